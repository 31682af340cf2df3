import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivegen.sources.timeline import in_order, resample


def runs(times, fps=10.0, **options):
    step, timed = in_order([(time, index) for index, time in enumerate(times)])
    found = {}
    for tick in resample(timed, step, fps, **options):
        found.setdefault(tick.run, []).append(tick.item)
    return list(found.values())


@pytest.mark.parametrize("rate", [5, 8, 10, 12, 15, 24, 25, 30, 60, 100])
def test_five_seconds_give_fifty_frames(rate):
    (run,) = runs(np.arange(5 * rate) / rate)
    assert len(run) == 50


def test_ties_break_alike_however_times_are_rounded():
    exact = np.arange(45) / 15
    assert runs(exact) == runs(exact.round(3)) == [[tick * 3 // 2 for tick in range(30)]]


def test_a_clock_with_jitter_keeps_every_frame_once():
    times = np.arange(199) * 0.100004 + np.random.default_rng(0).uniform(-1e-4, 1e-4, 199)
    assert runs(times) == [list(range(199))]


def test_one_lost_frame_is_bridged_and_two_are_a_gap():
    assert runs([0, 0.1, 0.2, 0.4, 0.5, 0.8, 0.9]) == [[0, 1, 2, 2, 3, 4], [5, 6]]


def test_start_in_a_gap_begins_after_it():
    assert runs([0, 0.1, 0.2, 5.03, 5.13, 5.23], start=2) == [[3, 4, 5]]


def test_reading_stops_at_the_first_full_clip():
    times = [0, 0.1, 2, 2.1, 2.2, 2.3, 4, 4.1]
    assert runs(times, frames=3) == [[0, 1], [2, 3, 4]]


@given(st.lists(st.floats(0.005, 0.24), min_size=1, max_size=60), st.floats(1, 60), st.floats(0, 2))
def test_every_tick_takes_the_nearest_frame(steps, fps, start):
    times = np.cumsum([0, *steps])
    step, timed = in_order([(time, time) for time in times])
    ticks = list(resample(timed, step, fps, start))
    assert [tick.time for tick in ticks] == pytest.approx(start + np.arange(len(ticks)) / fps)
    assert start + len(ticks) / fps >= times[-1]
    for tick in ticks:
        assert abs(tick.item - tick.time) <= np.abs(times - tick.time).min() + 0.0021
