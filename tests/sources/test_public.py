"""Small downloads in the layouts of nuScenes, KITTI, Argoverse 2, comma2k19 and BDD100K."""

import json
import shutil

import numpy as np
import pytest

from drivegen.errors import DrivegenError
from tests.sources.footage import counting, numbers, read, save_pictures, save_video

STEPS = [0, 1, 3, 5, 6, 8, 10, 11, 13, 15, 16, 18, 20]  # of 50 ms, which nuScenes calls 12 Hz


def nuscenes(root, rename=lambda filename: filename):
    channels = ["LIDAR_TOP", "CAM_BACK_LEFT", "CAM_FRONT"]
    rows = []
    for scene in (0, 1):
        for channel in channels:
            for step in STEPS:
                filename = f"{'sweeps' if step % 10 else 'samples'}/{channel}/{scene}-{step}.jpg"
                save_pictures(root, counting(1, 100 * scene + step), [filename])
                rows.append(
                    {
                        "token": filename,
                        "sample_token": f"sample{scene}",
                        "calibrated_sensor_token": f"calibrated {channel}",
                        "timestamp": 1532402927612460 + 50_000 * step + 30_000_000 * scene,
                        "filename": rename(filename),
                    }
                )
    tables = {
        "sensor": [{"token": f"sensor {name}", "channel": name} for name in channels],
        "calibrated_sensor": [
            {"token": f"calibrated {name}", "sensor_token": f"sensor {name}"} for name in channels
        ],
        "sample": [{"token": f"sample{i}", "scene_token": f"scene{i}"} for i in (0, 1)],
        "scene": [
            {"token": f"scene{i}", "name": f"scene-000{i}", "log_token": "log", "description": text}
            for i, text in enumerate(["Parked truck", "Night, after rain"])
        ],
        "sample_data": rows[::-1],
    }
    (root / "v1.0-mini").mkdir()
    for name, table in tables.items():
        (root / f"v1.0-mini/{name}.json").write_text(json.dumps(table))
    return root


def test_nuscenes(tmp_path):
    clips = read(nuscenes(tmp_path))
    assert [clip.name for clip in clips] == [
        f"scene-000{scene}-{camera}" for scene in (0, 1) for camera in ("front", "rear-left")
    ]
    assert numbers(clips[0]) == [0, 1, 3, 6, 8, 10, 11, 13, 16, 18, 20]
    assert numbers(clips[2])[0] == 100
    assert [clip.labels["time_of_day"] for clip in clips] == ["day", "day", "night", "night"]
    assert len({clip.drive for clip in clips}) == 1


def test_nuscenes_without_sweeps_keeps_real_time_and_says_so(tmp_path):
    shutil.rmtree(nuscenes(tmp_path) / "sweeps")
    clip = read(tmp_path / "v1.0-mini", cameras=["front"])[0]
    assert numbers(clip)[:11] == [0] * 3 + [10] * 5 + [20] * 3
    assert "10 of 13 pictures are missing" in clip.notes[0]
    assert "repeated" in clip.notes[1]


@pytest.mark.parametrize("lead", ["../other/", "sweeps/../../other/", "..\\other\\", "{}/other/"])
def test_a_table_cannot_lead_outside_its_folder(tmp_path, lead, capsys):
    nuscenes(tmp_path / "other")
    root = nuscenes(tmp_path / "root", lambda name: lead.format(tmp_path) + name)
    with pytest.raises(DrivegenError):
        read(root)
    assert "outside that folder" in capsys.readouterr().err


@pytest.mark.parametrize("content", ['[{"token": "a"', "[]", "7", '[{"token": []}]'])
def test_a_broken_nuscenes_table_is_named(tmp_path, content):
    (nuscenes(tmp_path) / "v1.0-mini/sample.json").write_text(content)
    with pytest.raises(DrivegenError, match=r"v1\.0-mini"):
        read(tmp_path)


def kitti_raw(root, lines, count):
    drive = root / "2011_10_03/2011_10_03_drive_0027_sync"
    for camera, first in (("image_00", 100), ("image_02", 0)):
        names = [f"{i:010}.png" for i in range(count)]
        save_pictures(drive / camera / "data", counting(count, first), names)
        (drive / camera / "timestamps.txt").write_text("\n".join(lines) + "\n")
    return drive


def clock(*tenths):
    return [f"2011-10-03 12:55:{34 + tenth / 10:012.9f}" for tenth in tenths]


def test_kitti_raw_and_odometry_share_their_drives(tmp_path):
    drive = kitti_raw(tmp_path, clock(0, 1, 2, 9, 10), 5)
    sequence = tmp_path / "dataset/sequences/00"
    save_pictures(sequence / "image_0", counting(4), [f"{i:06}.png" for i in range(4)])
    (sequence / "times.txt").write_text("".join(f"{i * 0.1036:e}\n" for i in range(4)))
    clips = read(tmp_path)
    assert [numbers(clip) for clip in clips] == [[0, 1, 2], [3, 4], [0, 1, 2, 3, 3]]
    assert {(clip.drive, clip.camera) for clip in clips} == {("2011_10_03_drive_0027", "front")}
    assert numbers(read(drive / "image_00/data")[0]) == [100, 101, 102]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([*clock(0, 1), "", *clock(2, 3), ""], [0, 1, 2, 3]),  # a blank line too many
        ([*clock(0, 1), "", *clock(2)], [0, 1, 3]),  # a picture with no time
    ],
)
def test_kitti_blank_lines_do_not_shift_the_times(tmp_path, lines, expected):
    assert numbers(read(kitti_raw(tmp_path, lines, 4))[0]) == expected


def test_kitti_without_its_times_is_named(tmp_path):
    (kitti_raw(tmp_path, [], 2) / "image_02/timestamps.txt").unlink()
    with pytest.raises(DrivegenError, match=r"timestamps\.txt"):
        read(tmp_path)


def test_argoverse(tmp_path):
    rig = tmp_path / "val/02678d04/sensors/cameras"
    for offset, camera in enumerate(["ring_front_center", "ring_rear_left", "stereo_front_left"]):
        names = [f"{315969904359876000 + 50_000_000 * i + offset * 7_000}.jpg" for i in range(8)]
        save_pictures(rig / camera, counting(8, height=32 if offset else 128), names)
    front, rear = read(tmp_path)
    assert (front.name, numbers(front), front.aspect) == ("02678d04-front", [0, 2, 4, 6], 0.5)
    assert (rear.camera, rear.drive) == ("rear-left", front.drive)
    assert [clip.name for clip in read(rig / "ring_rear_left")] == [rear.name]


def comma_segment(folder, frames, times):
    options = {"x265-params": "log-level=0:pools=none"}
    save_video(folder / "video.hevc", counting(frames), 25, codec="libx265", options=options)
    (folder / "global_pose").mkdir()
    with (folder / "global_pose/frame_times").open("wb") as file:
        np.save(file, 46408.5 + np.arange(times) / 20)
    return folder


def test_comma2k19_is_timed_by_its_table_and_grouped_by_route(tmp_path):
    route = tmp_path / "Chunk_1/b0c9d2329ad1606b_2018-08-02--08-34-47"
    comma_segment(route / "9", 12, 12)
    comma_segment(route / "10", 12, 12)
    clips = read(tmp_path)
    assert [clip.name for clip in clips] == [f"{route.name}-9", f"{route.name}-10"]
    assert {clip.drive for clip in clips} == {route.name}
    assert numbers(read(route / "9/video.hevc")[0]) == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize("times", [10, 14])
def test_comma2k19_counts_must_agree(tmp_path, times):
    with pytest.raises(DrivegenError, match=f"the {times} frames"):
        read(comma_segment(tmp_path / "0", 12, times))


def test_bdd100k(tmp_path):
    save_video(
        tmp_path / "videos/train/b1c66a42-6f7d68ca.mov",
        np.rot90(counting(12), axes=(1, 2)),
        30,
        edit=lambda stream: stream.set_display_rotation(-90),
    )
    stills = [f"0000000{i}-0000000{i}.jpg" for i in range(3)]
    save_pictures(tmp_path / "images/100k/train", counting(3), stills)
    tracked = [f"b1c66a42-02a11ac3/b1c66a42-02a11ac3-{i:07}.jpg" for i in range(3)]
    save_pictures(tmp_path / "images/track/train", counting(3), tracked)
    pictures, video = read(tmp_path)
    assert (numbers(video), numbers(pictures)) == ([0, 3, 6, 9], [0, 0, 1, 1, 2, 2])
    assert video.drive == pictures.drive
