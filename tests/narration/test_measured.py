from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivegen.narration import measure
from drivegen.narration.measured import spans
from drivegen.sources.rendered import CAMERAS, render_drive


def drive(seed, frames, **options):
    return render_drive(seed, frames=frames, time_of_day="day", weather="clear", **options).clip


@pytest.fixture(scope="module")
def straight():
    return replace(drive(10, 21, traffic=False, fps=30), fps=10)


@pytest.mark.parametrize("camera", CAMERAS)
def test_the_camera_is_measured_and_not_read_from_its_label(camera):
    (told,) = measure([replace(drive(10, 8, camera=camera), camera="rear")])
    assert (told.camera, told.basis["camera"]) == (camera, "measured")
    assert told.environment is told.narration is None


def test_a_drive_played_backwards_is_a_rear_cameras(straight):
    assert measure([replace(straight, frames=straight.frames[::-1])])[0].camera == "rear"


@pytest.mark.parametrize(("slide", "motion"), [(0, "straight"), (1, "left"), (-1, "right")])
def test_a_scene_that_slides_right_is_a_left_turn(straight, slide, motion):
    frames = np.stack([np.roll(f, slide * i, axis=1) for i, f in enumerate(straight.frames[:8])])
    assert measure([replace(straight, frames=frames)])[0].motion == motion


@pytest.mark.parametrize(
    ("steps", "pace"),
    [([1] * 10, "steady"), ([1] * 5 + [3] * 5, "speeding up"), ([3] * 5 + [1] * 5, "slowing")],
)
def test_pace(straight, steps, pace):
    frames = straight.frames[np.cumsum([0, *steps])]
    assert measure([replace(straight, frames=frames)])[0].pace == pace


def test_a_frozen_picture_is_stopped_and_shows_no_camera(straight):
    (told,) = measure([replace(straight, frames=straight.frames[[0] * 6])])
    assert told.values() == {"motion": "stopped", "pace": "steady"}
    assert told.confidence["motion"] == 1


@given(st.integers(1, 2000), st.sampled_from([0.1, 2.0, 10.0, 30.0]))
def test_moments_cover_a_clip_once(make_clip, length, fps):
    parts = spans(make_clip(np.zeros((length, 1, 1, 3), np.uint8), fps=fps))
    assert (parts[0].start, parts[-1].stop) == (0, length)
    assert all(one.stop == other.start for one, other in pairwise(parts))
    assert all(0 < part.stop - part.start <= max(7 * fps, 3) for part in parts)
