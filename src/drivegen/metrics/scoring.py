"""From what was measured on each clip to the figures of a whole set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drivegen.metrics.distances import Array, frechet_distance, kernel_distances
from drivegen.metrics.dynamics import STANDING_STILL, ratio_of_motion
from drivegen.metrics.measuring import GENERATED, REAL, Measured
from drivegen.metrics.records import ScoredClip, Scores, distance_names
from drivegen.metrics.uncertainty import Estimate, pooled_mean, resample

BY_STEP = ("psnr", "ssim", "lpips")
BY_FRAME = (*BY_STEP, "replayed", "diversity_psnr", "diversity_lpips")
RANGES = {"ssim": (-1.0, 1.0), "replayed": (0.0, 1.0)}  # the rest are from 0 up, but for KVD
HALVINGS = 20


@dataclass(frozen=True)
class Column:
    """One measurement of one side, from every clip that has it."""

    series: list[Array]
    identities: list[str]

    @classmethod
    def of(cls, clips: Sequence[Measured], side: str, what: str) -> "Column":
        having = [clip for clip in clips if what in clip.sides.get(side, {})]
        return cls([clip.sides[side][what] for clip in having], [clip.identity for clip in having])

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def counts(self) -> Array:
        return resample(self.identities)

    def mean(self) -> Estimate:
        return pooled_mean(self.series, self.counts)

    def at(self, step: int = 0) -> Array:
        """The values at one step, from the clips that reach it."""
        return np.array([values[step] for values in self.series if len(values) > step], np.float64)

    def steps(self) -> range:
        return range(max(map(len, self.series), default=0))


def score_side(
    clips: Sequence[Measured], side: str, network: str
) -> tuple[Scores, dict[str, Estimate]]:
    """The generated clips' figures, or a baseline's, and the estimates behind their intervals."""
    fd, kd = distance_names(network)
    estimates: dict[str, Estimate] = {}
    by_window: dict[str, list[float | None]] = {}

    def both(what: str) -> tuple[Column, Column]:
        return Column.of(clips, REAL, what), Column.of(clips, side, what)

    real, ours = both("features")
    if real and ours:
        estimates |= {fd: _frechet(real, ours), kd: _kernel(real, ours)}
    columns = {what: column for what in BY_FRAME if (column := Column.of(clips, side, what))}
    estimates |= {what: column.mean() for what, column in columns.items()}
    real, ours = both("motion")
    if real and ours and real.mean().value > STANDING_STILL:
        estimates["motion_ratio"] = ours.mean() / real.mean()
        steps = min(real.steps(), ours.steps(), key=len)
        by_window["motion_ratio"] = [ratio_of_motion(real.at(n), ours.at(n)) for n in steps]
    real, ours = both("with_observed")
    if real and ours:
        estimates[f"{fd}_with_observed"] = _frechet(real, ours)
    real, ours = both("windows")
    if real and ours:
        by_window[fd] = [frechet_distance(real.at(n), ours.at(n)) for n in real.steps()]

    values = {name: estimate.value for name, estimate in estimates.items()}
    if (halves := between_halves(clips, side)) is not None:
        values[f"{fd}_halves"] = halves
    intervals = {}
    for name, estimate in estimates.items():
        if interval := estimate.interval():
            least, most = RANGES.get(name, (-np.inf if name == kd else 0.0, np.inf))
            intervals[name] = max(interval[0], least), min(interval[1], most)
    by_step = {
        what: [float(column.at(step).mean()) for step in column.steps()]
        for what, column in columns.items()
        if what in BY_STEP
    }
    scores = Scores(values=values, intervals=intervals, by_step=by_step, by_window=by_window)
    return scores, estimates


def half_size(clips: Sequence[Measured]) -> int:
    """The clips on each side of `between_halves`, or 0 if they are too few."""
    real, generated = (len(Column.of(clips, side, "features")) for side in (REAL, GENERATED))
    size = min(real // 2, generated)
    return size if size >= 2 else 0


def between_halves(clips: Sequence[Measured], side: str) -> float | None:
    """The Fréchet distance from half of the real clips to `side`'s versions of the others.

    For the real side this is the floor, which a perfect generator would score. Every side gets
    the same halves, so all share the bias of that sample size.
    """
    if not (size := half_size(clips)):
        return None
    real, ours = Column.of(clips, REAL, "features"), Column.of(clips, side, "features")
    x, y, paired = real.at(), ours.at(), real.identities == ours.identities
    distances = []
    for halving in range(HALVINGS):
        rng = np.random.default_rng(halving)
        order = rng.permutation(len(x))
        others = order[size:] if paired else rng.permutation(len(y))
        distances.append(frechet_distance(x[order[:size]], y[others[:size]]))
    return float(np.mean(distances))


def score_clip(clip: Measured) -> ScoredClip:
    ours = clip.sides.get(GENERATED, {})
    values = {what: float(ours[what].mean()) for what in BY_FRAME if what in ours}
    if "psnr" in clip.sides.get("freeze", {}):
        values["psnr_over_freeze"] = values["psnr"] - float(clip.sides["freeze"]["psnr"].mean())
    if "motion" in clip.sides.get(REAL, {}):
        ratio = ratio_of_motion(clip.sides[REAL]["motion"], ours["motion"])
        values |= {} if ratio is None else {"motion_ratio": ratio}
    return ScoredClip(name=clip.name, frames=clip.frames, values=values)


def _frechet(real: Column, ours: Column) -> Estimate:
    x, y = real.at(), ours.at()
    values = [
        frechet_distance(x, y, counts) for counts in zip(real.counts, ours.counts, strict=True)
    ]
    return Estimate(np.array(values), min(len(x), len(y)))


def _kernel(real: Column, ours: Column) -> Estimate:
    with np.errstate(all="ignore"):  # a resample of one clip alone has no pairs
        values = kernel_distances(real.at(), ours.at(), (real.counts, ours.counts))
    return Estimate(values, min(len(real), len(ours)))
