"""Everything that is measured on one clip. The frames are let go afterwards."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np
from torch import Tensor

from drivegen.frames import Frames
from drivegen.metrics.baselines import BASELINES
from drivegen.metrics.cache import fingerprint, keep, recall, remembered
from drivegen.metrics.distances import Array
from drivegen.metrics.dynamics import REPLAY_FROM, WINDOW, motion_by_window, replayed, windows
from drivegen.metrics.features import FeatureExtractor
from drivegen.metrics.options import Options
from drivegen.metrics.pairs import Pair
from drivegen.metrics.pixels import psnr, ssim
from drivegen.perceptual import Lpips, between
from drivegen.tensors import to_tensor

REAL, GENERATED = "real", "generated"  # the sides, beside the baselines' names
Findings = dict[tuple[str, str], Array]  # by side and by what was measured


@dataclass(frozen=True)
class Measured:
    name: str
    identity: str  # of the real frames, or of the generated ones where there are none
    frames: int
    sides: dict[str, dict[str, Array]]  # by side, then by what was measured


@dataclass(frozen=True, kw_only=True)
class Bench:
    """The instruments, set up for one run."""

    options: Options
    observed: int
    baselines: bool
    extractor: FeatureExtractor | None = None
    fvd_frames: int = 0
    lpips: Lpips | None = None

    def measure(self, pair: Pair) -> Measured:
        count = pair.frames - self.observed
        samples = [sample.load()[: pair.frames] for sample in pair.samples]
        videos = {REAL: pair.real.load()[: pair.frames]} if pair.real else {}
        videos |= {GENERATED: samples[0]} if samples else {}
        first = next(iter(videos.values()))
        observed = first[: self.observed]
        futures = {side: video[self.observed :] for side, video in videos.items()}
        if self.baselines:
            futures |= {name: predict(observed, count) for name, predict in BASELINES.items()}

        sides: dict[str, dict[str, Array]] = defaultdict(dict)
        for found in (
            self._features(videos, futures),
            self._dynamics(observed, futures),
            self._likeness(futures, [sample[self.observed :] for sample in samples]),
        ):
            for (side, what), value in found.items():
                sides[side][what] = value
        return Measured(pair.name, fingerprint(first), count, dict(sides))

    def _features(self, videos: dict[str, Frames], futures: dict[str, Frames]) -> Findings:
        """`(1, D)` for a whole clip and `(windows, D)` over time."""
        length = self.fvd_frames
        if self.extractor is None or len(next(iter(futures.values()))) < length:
            return {}
        clips = {(side, "features"): [future[:length]] for side, future in futures.items()}
        if self.options.wants("fvd-detail"):
            for side, future in futures.items() if length >= WINDOW else ():
                clips[side, "windows"] = windows(future[:length])
            for side, video in videos.items() if self.observed else ():
                clips[side, "with_observed"] = [video[: self.observed + length]]
        rows = self.extractor([clip for group in clips.values() for clip in group])
        ends = np.cumsum([len(group) for group in clips.values()])
        return dict(zip(clips, np.split(rows, ends[:-1]), strict=True))

    def _dynamics(self, observed: Frames, futures: dict[str, Frames]) -> Findings:
        found = {}
        for side, future in futures.items() if self.options.wants("motion") else ():
            if len(future) > 1:
                key = f"motion {fingerprint(future)}"
                found[side, "motion"] = remembered(key, partial(motion_by_window, future))
            if side != REAL and len(observed) and len(future) > REPLAY_FROM:
                share = replayed(observed, future)
                found[side, "replayed"] = np.full(len(future) - REPLAY_FROM, share)
        return found

    def _likeness(self, futures: dict[str, Frames], samples: list[Frames]) -> Findings:
        """Frame by frame: each side against the real future, and each sample against the next."""
        sides = [side for side in futures if side != REAL] if REAL in futures else []
        pairs = [*((futures[REAL], futures[side]) for side in sides), *pairwise(samples)]
        series = {}
        if self.options.wants("pixels"):
            series["psnr"] = [psnr(*pair) for pair in pairs]
            series["ssim"] = [ssim(*pair) for pair in pairs[: len(sides)]]
        if self.lpips and pairs:
            series["lpips"] = _lpips(self.lpips, pairs, self.observed or len(pairs[0][0]))
        found: Findings = {}
        for what, values in series.items():
            found |= {(side, what): value for side, value in zip(sides, values, strict=False)}
            if among_samples := values[len(sides) :]:
                found[GENERATED, f"diversity_{what}"] = np.mean(among_samples, 0)
        return found


def _lpips(lpips: Lpips, pairs: list[tuple[Frames, Frames]], period: int) -> list[Array]:
    """LPIPS at each step of each pair of clips, embedding a frame that recurs only once."""
    count, *shape = pairs[0][0].shape

    @lru_cache(maxsize=len(BASELINES) + 5)  # one step's frames, and the step before's repeats
    def embed(pixels: bytes) -> Tensor:
        return lpips.embed(to_tensor(np.frombuffer(pixels, np.uint8).reshape(1, *shape)))

    keys = [f"lpips {lpips.identity} {fingerprint(a)} {fingerprint(b)}" for a, b in pairs]
    known = {key: values for key in keys if (values := recall(key)) is not None}
    new = {key: pair for key, pair in zip(keys, pairs, strict=True) if key not in known}
    fresh = {key: np.empty(count, np.float32) for key in new}
    for step in sorted(range(count), key=lambda step: step % period):  # replay's repeats adjoin
        for key, (a, b) in new.items():
            fresh[key][step] = between(embed(a[step].tobytes()), embed(b[step].tobytes()))[0]
    known |= {key: keep(key, values) for key, values in fresh.items()}
    return [known[key] for key in keys]
