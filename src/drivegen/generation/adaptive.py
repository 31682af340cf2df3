"""The adaptive schemes' choice of given frames: those that differ most from one another."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import torch
from torch import Tensor

from drivegen.frames import Frames
from drivegen.generation.schemes import Adaptation, Stage
from drivegen.tensors import to_tensor

Embed = Callable[[list[int]], Tensor]  # frame indices to (N, D); squared distance is LPIPS

CANDIDATES = 512  # the newest known frames compete, which bounds a stage's time and memory
SKETCH = 16_381  # a prime, so that no bucket lines up with a pixel or a channel


def adapt(
    stages: list[Stage], adaptation: Adaptation, observed: int, embed: Embed
) -> Iterator[Stage]:
    """Yield each stage with its slots filled. Sample it before asking for the next."""
    last_given = {index: number for number, stage in enumerate(stages) for index in stage.given}
    newest = deque(range(observed), maxlen=CANDIDATES)
    embeddings: dict[int, Tensor] = {}
    for number, stage in enumerate(stages):
        given = sorted({*newest, *stage.given}, reverse=adaptation.ties == "latest")
        if len(given) > max(adaptation.slots, len(stage.given)):
            if fresh := [index for index in given if index not in embeddings]:
                embeddings.update(zip(fresh, embed(fresh), strict=True))
            points = torch.stack([embeddings[index] for index in given])
            seeds = [given.index(index) for index in stage.given]
            given = [given[row] for row in _farthest_points(points, seeds, adaptation.slots)]
        yield Stage(sorted(given), stage.sample)
        newest.extend(stage.sample)
        for index in embeddings.keys() - set(newest):
            if last_given.get(index, 0) <= number:
                del embeddings[index]


def _farthest_points(points: Tensor, seeds: list[int], count: int) -> list[int]:
    """Grow `seeds` to `count` rows, each time by the row farthest from its nearest chosen one."""
    chosen = list(seeds)
    nearest = torch.cdist(points[chosen], points).amin(0)
    while len(chosen) < count:
        nearest[chosen] = -1
        chosen.append(int(nearest.argmax()))
        nearest = nearest.minimum(torch.cdist(points[chosen[-1:]], points)[0])
    return chosen


def lpips_embedder(video: Frames, device: torch.device) -> Embed:
    """Embed frames of `video`, which may be filled in later."""
    from drivegen.perceptual import load_lpips

    lpips = load_lpips()

    def embed(indices: list[int]) -> Tensor:
        batches = (indices[start : start + 4] for start in range(0, len(indices), 4))
        return torch.cat([sketch(lpips.embed(to_tensor(video[at], device))) for at in batches])

    return embed


def sketch(embeddings: Tensor) -> Tensor:
    """Fold `(N, D)` to `(N, SKETCH)`, keeping squared distances to about 1% (a count sketch).

    An LPIPS embedding of a 128 px frame takes 8 MB, and its sketch 64 kB.
    """
    count, width = embeddings.shape
    signed = embeddings.float().cpu() * _signs(width)
    return torch.nn.functional.pad(signed, (0, -width % SKETCH)).view(count, -1, SKETCH).sum(1)


@cache
def _signs(width: int) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).choice([-1, 1], width)).float()
