import json
import shutil
import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from drivegen.dataset import load_dataset, preparation, prepare
from drivegen.errors import DrivegenError
from drivegen.files import sole_writer
from drivegen.frames import stretch
from drivegen.sources.rendered import render_drive
from tests.sources.footage import counting, numbers, read, save_video
from tools.waymo_files import Segment, write_parquet


def footage(folder, indices):
    folder.mkdir(exist_ok=True)
    for index in indices:
        np.save(folder / f"drive{index}.npy", counting(4, first=4 * index))
    return folder


def sides(dataset):
    return {entry.name: entry.split for entry in dataset.entries}


@pytest.fixture
def decoded(monkeypatch):
    """The names of the clips that `prepare` decodes from here on."""
    names, store = [], preparation.store_recording

    def spy(*arguments, **options):
        entries = store(*arguments, **options)
        names.extend(entry.name for entry in entries)
        return entries

    monkeypatch.setattr(preparation, "store_recording", spy)
    return names


def run(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)


def test_the_command_writes_the_contract(tmp_path, cli):
    source, out = footage(tmp_path / "in", range(3)), tmp_path / "out"
    save_video(source / "video.mp4", counting(150, first=50), 30)
    (source / "broken.mp4").write_text("broken")
    done = cli("prepare", source, "--out", out, "--size", 32)
    assert done.returncode == 0
    assert "broken.mp4" in done.stderr
    assert "drive0 and 2 more: No frame rate" in done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["Split", "train", "test"]
    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["format"] == 1
    assert [clip["frames"] for clip in manifest["clips"]] == [4, 4, 4, 50]
    for entry, clip in zip(manifest["clips"], read(source), strict=True):
        assert (entry["name"], entry["camera"]) == (clip.name, "front")
        assert np.array_equal(np.load(out / entry["file"]), clip.frames)
    assert Image.open(out / "contact-sheet.jpg").width > 1000


def test_the_papers_layout_is_one_command_and_survives_a_broken_segment(tmp_path, cli, decoded):
    cameras = ["front", "front-left", "front-right"]
    for index in range(50):
        frames = dict.fromkeys([*cameras, "side-left"], counting(3, 3 * index, 8, 8))
        path = write_parquet(tmp_path / "waymo/training", Segment(f"s{index}", frames))
        if index < 2:
            path.write_text("broken")
    chosen = [word for camera in cameras for word in ("--camera", camera)]
    counts = ["--frames", 2, "--train-videos", 36, "--test-videos", 10, "--size", 8]
    done = cli("prepare", tmp_path / "waymo", "--out", tmp_path / "out", *chosen, *counts)
    assert "Skipped" in done.stderr
    entries = load_dataset(tmp_path / "out").entries
    assert Counter((entry.camera, entry.split, entry.frames) for entry in entries) == {
        (camera, split, 2): count
        for camera in cameras
        for split, count in (("train", 36), ("test", 10))
    }
    assert len({(entry.drive, entry.split) for entry in entries}) == 46
    assert len(decoded) == 138


def test_a_dataset_is_a_source_and_can_be_moved(tmp_path):
    prepare([footage(tmp_path / "in", range(4))], tmp_path / "made", size=32, fps=5, test_videos=2)
    dataset = load_dataset((tmp_path / "made").rename(tmp_path / "moved"))
    again = read(dataset.folder, fps=5, split="test")
    assert len(again) == 2
    for stored, clip in zip(dataset.clips("test"), again, strict=True):
        assert (clip.name, clip.aspect, clip.notes) == (stored.name, 2, ())
        assert np.array_equal(clip.frames, stored.frames)
    with pytest.raises(DrivegenError, match="needs a prepared dataset"):
        read(tmp_path / "in", split="test")


def test_adding_reads_only_what_is_new_and_moves_nothing(tmp_path, decoded):
    source = footage(tmp_path / "in", range(5))
    out = source / "dataset"  # inside its own source, where it must not be taken for footage
    before = sides(prepare([source], out, size=32))
    decoded.clear()
    after = sides(prepare([footage(source, range(5, 20))], out, size=32))
    assert sorted(decoded) == sorted(after.keys() - before.keys())
    assert before.items() <= after.items()
    assert Counter(after.values()) == {"train": 18, "test": 2}


def test_moved_changed_namesake_and_lost_files(tmp_path, decoded):
    out = tmp_path / "out"
    before = sides(prepare([footage(tmp_path / "a", range(3))], out, size=32))
    decoded.clear()
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert (sides(prepare([moved], out, size=32)), decoded) == (before, [])

    np.save(moved / "drive1.npy", counting(6, first=100))
    (out / load_dataset(out).entries[2].file).write_bytes(b"")
    namesake = footage(tmp_path / "c", [9])
    (namesake / "drive9.npy").rename(namesake / "drive0.npy")
    dataset = prepare([moved, namesake], out, size=32)
    firsts = {clip.name: numbers(clip)[0] for clip in dataset.clips()}
    assert firsts == {"drive0": 0, "drive0-2": 36, "drive1": 100, "drive2": 8}
    assert before.items() <= sides(dataset).items()
    assert len(list(out.rglob("*.npy"))) == 4


def test_a_camera_added_later_joins_its_drives_side(tmp_path, decoded):
    for index in range(3):
        frames = dict.fromkeys(["front", "side-left"], counting(2, 2 * index))
        write_parquet(tmp_path / "in", Segment(f"s{index}", frames))
    prepare([tmp_path / "in"], tmp_path / "out", size=8, cameras=["front"])
    dataset = prepare([tmp_path / "in"], tmp_path / "out", size=8, seed=5)
    assert len(decoded) == len(dataset.entries) == 6
    assert len({(entry.drive, entry.split) for entry in dataset.entries}) == 3


def test_drives_that_turn_out_to_be_one_leave_the_test_split(tmp_path):
    source, out = footage(tmp_path / "in", range(2)), tmp_path / "out"
    assert set(sides(prepare([source], out, size=8)).values()) == {"train", "test"}
    (source / "manifest.csv").write_text("file,drive,weather\n.,monday,rain\n")
    entries = prepare([source], out, size=8).entries
    assert [(entry.split, entry.labels) for entry in entries] == [
        ("train", {"weather": "rain"})
    ] * 2


def test_copies_and_conversions_of_a_file_are_one_drive(tmp_path):
    source = footage(tmp_path / "in", range(2))
    shutil.copy(source / "drive0.npy", source / "backup.npy")
    save_video(source / "drive1.mp4", counting(4, first=4))
    split = sides(prepare([source], tmp_path / "out", size=8))
    assert split["backup"] == split["drive0"] != split["drive1"] == split["drive1-2"]


def test_a_reencoded_copy_joins_its_original_and_a_lookalike_drive_does_not(tmp_path, cli):
    alike = {"size": 48, "frames": 30, "environment": "highway", "time_of_day": "night"}
    first, second = (render_drive(seed, **alike).clip.frames for seed in (1, 2))
    save_video(tmp_path / "in/20240301_081500.mp4", first)
    save_video(tmp_path / "in/other.mp4", second)
    export = stretch(first, 64, 36).repeat(3, axis=0)
    save_video(tmp_path / "in/20250101_120000.avi", export, 30, codec="mpeg4")
    for index in range(2):  # nothing to tell them by
        np.save(tmp_path / f"in/black{index}.npy", np.zeros((9 + index, 8, 8, 3), np.uint8))
    for said in (1, 0):
        done = cli("prepare", tmp_path / "in", "--out", tmp_path / "out", "--size", 32)
        assert done.stderr.count("2025-01-01 and 2024-03-01 hold the same video") == said
    drives = [entry.drive for entry in load_dataset(tmp_path / "out").entries]
    assert drives == ["2024-03-01", "2024-03-01", "black0", "black1", "other"]


def test_shards_agree_with_one_run_whether_or_not_they_share_a_folder(tmp_path, decoded):
    source, options = footage(tmp_path / "in", range(12)), {"size": 8, "test_videos": 4}
    whole = sides(prepare([source], tmp_path / "whole", **options))
    apart = {}
    for index in (2, 0, 1):
        together = prepare([source], tmp_path / "together", shard=(index, 3), **options)
        apart |= sides(prepare([source], tmp_path / f"{index}", shard=(index, 3), **options))
        shutil.copytree(tmp_path / f"{index}", tmp_path / "merged", dirs_exist_ok=True)
    merged = prepare([source], tmp_path / "merged", **options)
    assert whole == apart == sides(together) == sides(merged)
    assert len(decoded) == 3 * 12


def test_a_killed_run_resumes(tmp_path, decoded):
    source, out = footage(tmp_path / "in", range(6)), tmp_path / "out"
    dies_in_the_fourth_file = """
import os, sys
from drivegen.dataset import prepare
from drivegen.sources import array
stretch, calls = array.stretch, iter(range(14))
array.stretch = lambda *given: os._exit(9) if next(calls, None) is None else stretch(*given)
prepare([sys.argv[1]], sys.argv[2], size=32, workers=1)
"""
    assert run(dies_in_the_fourth_file, source, out).returncode == 9
    assert list(out.rglob(".partial*"))
    resumed = prepare([source], out, size=32)
    assert sorted(decoded) == ["drive3", "drive4", "drive5"]
    assert resumed.entries == prepare([source], tmp_path / "unbroken", size=32).entries
    assert not list(out.rglob(".partial*"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 16}, "prepared with --size 8"),
        ({"size": 8, "frames": 2}, "read without --frames"),
        ({"size": 8, "test_videos": 3}, "at most 2"),
        ({"size": 8, "shard": (2, 2)}, "count from 0"),
    ],
)
def test_options_that_do_not_fit_change_nothing(tmp_path, options, cause):
    source = footage(tmp_path / "in", range(3))
    before = prepare([source], tmp_path / "out", size=8)
    with pytest.raises(DrivegenError, match=cause):
        prepare([source], tmp_path / "out", **options)
    assert load_dataset(tmp_path / "out") == before


def test_other_peoples_folders_are_left_alone(tmp_path):
    source = footage(tmp_path / "in", [0])
    with pytest.raises(DrivegenError, match="other than a dataset"):
        prepare([source], source)
    (source / "manifest.json").write_text('{"name": "mine"}')
    with pytest.raises(DrivegenError, match=r"manifest\.json"):
        prepare([source], source)
    assert (source / "manifest.json").read_text() == '{"name": "mine"}'


def test_a_run_with_nothing_usable_leaves_no_dataset(tmp_path, cli):
    (tmp_path / "a.mp4").touch()
    done = cli("prepare", tmp_path / "a.mp4", "--out", tmp_path / "out")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert not (tmp_path / "out").exists()


def test_a_dataset_is_not_added_to_itself_nor_written_twice_at_once(tmp_path):
    source, out = footage(tmp_path / "in", [0]), tmp_path / "out"
    before = prepare([source], out, size=8)
    with pytest.raises(DrivegenError, match="its own source"):
        prepare([out], out, size=8)
    with sole_writer(out), pytest.raises(DrivegenError, match="Another process"):
        prepare([footage(source, [1])], out, size=8)
    assert load_dataset(out) == before


@pytest.mark.parametrize(("key", "value"), [("file", "../in/drive0.npy"), ("frames", 9)])
def test_a_tampered_manifest_is_refused(tmp_path, key, value):
    prepare([footage(tmp_path / "in", [0])], tmp_path / "out", size=8)
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    manifest["clips"][0][key] = value
    (tmp_path / "out/manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(DrivegenError, match=r"outside|does not match"):
        load_dataset(tmp_path / "out").clips()


def test_memory_does_not_grow_with_a_videos_length(tmp_path):
    path = save_video(tmp_path / "long.mp4", counting(1000), options={"preset": "ultrafast"})
    tracemalloc.start()
    dataset = prepare([path], tmp_path / "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < dataset.clips()[0].frames.nbytes / 5


def test_clips_load_without_pyav_and_hold_no_file_open(tmp_path):
    pytest.importorskip("resource")
    prepare([footage(tmp_path / "in", range(60))], tmp_path / "out", size=8)
    script = """
import resource, sys
sys.modules["av"] = sys.modules["google_crc32c"] = None
from drivegen.dataset import load_dataset
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
print(sum(len(clip.frames.copy()) for clip in load_dataset(sys.argv[1]).clips()))
"""
    assert run(script, tmp_path / "out").stdout == "240\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such a name")
def test_paths_that_are_not_utf8(tmp_path):
    source, out = footage(tmp_path / "in", [0]), tmp_path / "donn\udce9es"
    (source / "drive0.npy").rename(source / "caf\udce9.npy")
    save_video(source / "video.mp4", counting(4, first=20))
    write_parquet(source / "waymo", Segment("s", {"front": counting(3, 40, 8, 8)}))
    source = source.rename(tmp_path / "vid\udce9os")
    for _ in range(2):
        clips = prepare([source], out, size=8).clips()
    assert [clip.name for clip in clips] == ["caf_", "s-front", "video"]
