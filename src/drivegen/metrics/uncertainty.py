"""Bootstrap intervals, from resampling whole clips."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from drivegen.metrics.distances import Array

RESAMPLES = 200
FEWEST_CLIPS = 3


@dataclass(frozen=True)
class Estimate:
    values: Array  # on the clips as they are, then on each resample
    clips: int

    @property
    def value(self) -> float:
        return float(self.values[0])

    def interval(self) -> tuple[float, float] | None:
        """95%: Student's t times the bootstrap's standard error, on either side.

        Percentiles would be too narrow for ten clips, and for FVD they lie above the estimate,
        because a resample holds fewer distinct clips.
        """
        if self.clips < FEWEST_CLIPS:
            return None
        resampled = self.values[1:][np.isfinite(self.values[1:])]
        error = resampled.std(ddof=1) * np.sqrt(self.clips / (self.clips - 1))
        margin = float(stdtrit(self.clips - 1, 0.975) * error)
        return self.value - margin, self.value + margin

    def __sub__(self, other: "Estimate") -> "Estimate":
        with np.errstate(invalid="ignore"):  # resamples that have no value are left out later
            return Estimate(self.values - other.values, min(self.clips, other.clips))

    def __truediv__(self, other: "Estimate") -> "Estimate":
        ratios = self.values / np.where(other.values > 0, other.values, np.nan)
        return Estimate(ratios, min(self.clips, other.clips))


def digest(identities: Sequence[str]) -> str:
    return hashlib.sha256(" ".join(identities).encode()).hexdigest()


def resample(identities: Sequence[str]) -> Array:
    """How often each clip is drawn, `(1 + RESAMPLES, clips)`; in the first row, once each.

    The clips are the seed. So estimates on the same clips share their resamples, which makes
    their difference a paired one, and estimates on other clips are independent.
    """
    count = len(identities)
    rng = np.random.default_rng(int(digest(identities), 16))
    drawn = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack([np.ones(count), drawn])


def pooled_mean(series: Sequence[Array], counts: Array) -> Estimate:
    """The mean of every value in every clip's series."""
    totals = np.array([values.sum(dtype=np.float64) for values in series])
    lengths = np.array([len(values) for values in series])
    return Estimate(counts @ totals / (counts @ lengths), len(series))
