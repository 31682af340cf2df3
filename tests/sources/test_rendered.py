import json

import cv2
import numpy as np
import pytest

from drivegen.errors import DrivegenError
from drivegen.sources import read_clips
from drivegen.sources.rendered import CAMERAS, ENVIRONMENTS, render_drive
from drivegen.sources.rendered.raster import _transmit


def test_a_seed_is_one_drive_whatever_the_length_size_or_camera():
    short = render_drive(3, frames=2, size=32)
    long = render_drive(3, frames=60, size=32)
    side = render_drive(3, frames=2, size=16, camera="side-left")
    assert long.clip.frames.shape == (60, 32, 32, 3)
    assert np.array_equal(short.clip.frames, long.clip.frames[:2])
    assert np.array_equal(short.speed, side.speed)
    assert (side.clip.drive, side.clip.labels) == (short.clip.drive, short.clip.labels)
    assert not np.array_equal(short.clip.frames, render_drive(4, frames=2, size=32).clip.frames)


@pytest.mark.parametrize("environment", ENVIRONMENTS)
def test_night_is_darker_than_day(environment):
    day, night = (
        render_drive(1, frames=1, size=32, environment=environment, time_of_day=time).clip
        for time in ("day", "night")
    )
    assert night.frames[0, :8].mean() < 0.5 * day.frames[0, :8].mean()
    assert night.labels["environment"] == environment
    assert night.labels["time_of_day"] == "night"


def _error_after_moving(drive, speed, yaw_rate):
    """Mean difference between frame 1, and frame 0 carried there by its depth and this motion."""
    lens, (before, after) = drive.camera, drive.clip.frames.astype(np.float32)
    size = len(after)
    row, column = (np.mgrid[:size, :size] + 0.5) / size
    z = np.minimum(drive.depth[1], 1e5)
    x, y = (column - 0.5) / lens.focal * z, (row - lens.horizon) * z
    turn, step = yaw_rate / drive.clip.fps, speed / drive.clip.fps
    x, z = x * np.cos(turn) + z * np.sin(turn), z * np.cos(turn) - x * np.sin(turn)
    x, z = x + step * np.sin(turn / 2 - lens.yaw), z + step * np.cos(turn / 2 - lens.yaw)
    places = np.float32([0.5 + lens.focal * x / z, lens.horizon + y / z]) * size - 0.5
    carried = cv2.remap(before, *places, cv2.INTER_LINEAR)
    return np.abs(carried - after)[12:-12, 24:-24].mean()


@pytest.mark.parametrize("camera", CAMERAS)
def test_the_stated_camera_depth_and_motion_explain_the_pictures(camera):
    drive = render_drive(
        22, frames=2, camera=camera, environment="residential", traffic=False, depth=True
    )
    speed, yaw_rate = drive.speed.mean(), drive.yaw_rate.mean()
    assert drive.clip.labels["motion"] == "right"
    true = _error_after_moving(drive, speed, yaw_rate)
    assert true < 4
    for wrong in ((0.85, 1), (1.15, 1), (1, 0.7), (1, 1.3)):
        assert true < _error_after_moving(drive, speed * wrong[0], yaw_rate * wrong[1])


def test_a_stopped_car_in_an_empty_street_sees_one_picture():
    drive = render_drive(18, frames=3, size=32, environment="city", traffic=False)
    stopped = drive.clip.frames[drive.speed == 0]
    assert len(stopped) > 1
    assert (stopped == stopped[0]).all()


def test_fragments_dim_those_behind_them_in_their_own_pixel():
    reaching, left = _transmit(np.array([2, 0, 2, 2]), np.array([0.5, 0.1, 0.2, 0.75]), 3)
    assert reaching == pytest.approx([1, 1, 0.5, 0.4])
    assert left == pytest.approx([0.9, 1, 0.1])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"camera": "roof"}, "front-left"), ({"seed": -1}, "seed"), ({"size": 5000}, "1024")],
)
def test_bad_choices_are_named(options, message):
    with pytest.raises(DrivegenError, match=message):
        render_drive(**options)


def test_a_rendered_folder_reads_back_with_its_labels(cli, tmp_path):
    options = ["--drives", 2, "--frames", 5, "--size", 36, "--time-of-day", "dusk"]
    made = cli("render", "--out", tmp_path, *options, "--camera", "front", "--camera", "SIDE_LEFT")
    assert made.returncode == 0, made.stderr
    clips = {clip.name: clip for clip in read_clips([tmp_path], size=36)}
    assert len(clips) == 4

    clip = clips["rendered-1-side-left"]
    drive = render_drive(1, frames=5, size=36, camera="side-left", time_of_day="dusk")
    assert (clip.drive, clip.camera, clip.labels) == ("rendered-1", "side-left", drive.clip.labels)
    assert clip.aspect == pytest.approx(16 / 9)
    assert np.abs(clip.frames.astype(int) - drive.clip.frames).mean() < 8
    truth = json.loads((tmp_path / "rendered-1-side-left.json").read_bytes())
    assert truth["speed"] == pytest.approx(drive.speed, abs=1e-4)

    again = cli("render", "--out", tmp_path)
    assert again.returncode == 1
    assert "not an empty folder" in again.stderr
