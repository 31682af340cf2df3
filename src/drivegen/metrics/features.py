"""A network that turns a whole clip into one vector."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drivegen.frames import Frames
from drivegen.metrics.cache import fingerprint, keep, recall
from drivegen.metrics.distances import Array
from drivegen.metrics.records import Network
from drivegen.tensors import to_tensor

FRAMES_PER_PASS = 64


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True, kw_only=True)
class FeatureExtractor:
    network: Network
    forward: Callable[[Tensor], Tensor]  # (B, T, 3, size, size) in [-1, 1] to (B, D)
    device: torch.device
    size: int
    shortest: int  # frames in a clip
    longest: int | None = None
    span: int | None = None  # a longer clip gets the mean feature of parts this long

    def __call__(self, clips: Sequence[Frames]) -> Array:
        """Features `(len(clips), D)`. A clip that was seen before is not computed again."""
        if self.span is None:
            return self._cached(clips)
        return np.stack([self._cached(_cover(clip, self.span)).mean(0) for clip in clips])

    def _cached(self, clips: Sequence[Frames]) -> Array:
        keys = [f"{self.network.sha256} {self.network.precision} {fingerprint(c)}" for c in clips]
        clip_of = dict(zip(keys, clips, strict=True))
        known = {key: row for key in clip_of if (row := recall(key)) is not None}
        new = sorted((key for key in clip_of if key not in known), key=lambda k: len(clip_of[k]))
        for length, group in groupby(new, lambda key: len(clip_of[key])):
            alike, step = list(group), max(1, FRAMES_PER_PASS // length)
            for batch in (alike[at : at + step] for at in range(0, len(alike), step)):
                rows = self._compute([clip_of[key] for key in batch])
                known |= {key: keep(key, row) for key, row in zip(batch, rows, strict=True)}
        return np.stack([known[key] for key in keys])

    @torch.inference_mode()
    def _compute(self, clips: Sequence[Frames]) -> Array:
        size = (self.size, self.size)
        videos = torch.empty(len(clips), len(clips[0]), *size, 3, device=self.device).movedim(-1, 2)
        for clip, video in zip(clips, videos, strict=True):
            for at in range(0, len(clip), 16):  # a long clip at full size is too large as floats
                frames = to_tensor(clip[at : at + 16], self.device)
                video[at : at + 16] = F.interpolate(frames, size, mode="bilinear")
        return self.forward(videos).float().cpu().numpy()


def _cover(clip: Frames, span: int) -> list[Frames]:
    """Consecutive parts, the last of them moved back to end with the clip."""
    last = max(0, len(clip) - span)
    return [clip[at : at + span] for at in [*range(0, last, span), last]]
