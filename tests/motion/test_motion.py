import cv2
import numpy as np
import pytest

from drivegen.motion import ego_motion, steady_flow, warp
from drivegen.sources.rendered import render_drive


@pytest.fixture(scope="module")
def wall():
    noise = np.random.default_rng(0).uniform(0, 255, (40, 60, 3)).astype(np.uint8)
    return cv2.resize(noise, (300, 200), interpolation=cv2.INTER_CUBIC)


def test_steady_flow_carries_a_pan_on(wall):
    frames = np.stack([wall[:128, 2 * t : 2 * t + 128] for t in range(8)])
    flow = steady_flow(frames[:7])
    assert np.median(flow, (0, 1)) == pytest.approx([2, 0], abs=0.05)
    assert np.abs(warp(frames[6], flow).astype(int) - frames[7])[8:-8, 8:-8].mean() < 1


def test_a_zoom_gives_its_centre_as_the_heading(wall):
    centre = (80.0, 48.0)  # 0.25 right of the middle and 0.25 above it, in half widths
    zooms = [cv2.getRotationMatrix2D(centre, 0, 1.03**t) for t in range(6)]
    ego = ego_motion(np.stack([cv2.warpAffine(wall, zoom, (128, 128)) for zoom in zooms]))
    # A flat wall cannot tell a turn from a shifted heading, so the two are checked together.
    rotation = np.array([ego.turn.mean(), ego.pitch.mean()]) * 2
    still_point = ego.heading[:2] / ego.heading[2] + rotation / 0.03
    assert still_point == pytest.approx([0.25, -0.25], abs=0.08)
    assert (ego.moving > 0.9).all()


@pytest.mark.parametrize("count", [1, 5])
def test_a_still_picture_has_no_motion(wall, count):
    ego = ego_motion(np.stack([wall] * count))
    assert len(ego.turn) == count - 1
    assert not np.any([ego.turn, ego.pitch, ego.pace, ego.moving])
    assert ego.heading[2] > 0.99


def test_turn_matches_a_rendered_drive():
    drives = [render_drive(seed, frames=40, environment="rural") for seed in range(3)]
    measured = np.concatenate([ego_motion(d.clip.frames).turn for d in drives])
    true = np.concatenate([d.yaw_rate[1:] * d.camera.focal / d.clip.fps for d in drives])
    assert np.corrcoef(measured, true)[0, 1] > 0.9
    assert np.polyfit(true, measured, 1)[0] == pytest.approx(1, abs=0.3)  # it reads a fifth low


@pytest.mark.parametrize(("camera", "side"), [("side-left", 1), ("side-right", -1)])
def test_a_side_camera_travels_sideways(camera, side):
    drive = render_drive(1, frames=12, camera=camera, environment="city", time_of_day="day")
    assert side * ego_motion(drive.clip.frames).heading[0] > 0.8
