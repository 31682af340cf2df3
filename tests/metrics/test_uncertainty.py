import numpy as np
import pytest
import scipy.stats

from drivegen.metrics.measuring import Measured
from drivegen.metrics.scoring import between_halves, score_side
from drivegen.metrics.uncertainty import pooled_mean, resample


def measured(trial, **sides):
    return [
        Measured(
            "", f"{trial} {n}", 16, {side: {"features": x[n, None]} for side, x in sides.items()}
        )
        for n in range(len(sides["real"]))
    ]


def test_the_interval_of_a_mean_is_students():
    values = np.random.default_rng(0).normal(size=12)
    low, high = pooled_mean(list(values[:, None]), resample(list("abcdefghijkl"))).interval()
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    assert (low + high) / 2 == pytest.approx(values.mean())
    assert high - low == pytest.approx(expected.high - expected.low, rel=0.15)


def test_equal_generators_are_seldom_told_apart_and_unequal_ones_are():
    rng, false_alarms, found = np.random.default_rng(0), 0, 0
    for trial in range(20):
        real = rng.normal(size=(10, 30))
        a, b, c = (real + noise * rng.normal(size=real.shape) for noise in (0.5, 0.5, 0.8))
        clips = measured(trial, real=real, a=a, b=b, c=c)
        first, same, worse = (score_side(clips, side, "i3d")[1]["fvd"] for side in "abc")
        low, high = (same - first).interval()
        false_alarms += not low < 0 < high
        found += (worse - first).interval()[0] > 0
    assert false_alarms <= 2
    assert found >= 18


def test_a_perfect_generator_scores_the_floor():
    real, fresh = np.random.default_rng(0).normal(size=(2, 40, 30))
    clips = measured(0, real=real, copy=real, generated=fresh, shifted=fresh + 1)
    floor = between_halves(clips, "real")
    assert between_halves(clips, "copy") == floor > 0
    assert between_halves(clips, "generated") == pytest.approx(floor, rel=0.15)
    assert between_halves(clips, "shifted") == pytest.approx(floor + 30, rel=0.15)
