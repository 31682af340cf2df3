import shutil
import struct
from contextlib import suppress
from io import BytesIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from drivegen.errors import DrivegenError
from drivegen.sources.public import waymo, waymo_v2
from drivegen.sources.public.tfrecord import Message, checksum, records
from tests.sources.footage import counting, numbers, read
from tools.waymo_files import NUMBERS, Segment, field, record, write_parquet, write_tfrecord

WRITERS = {
    "v1": write_tfrecord,
    "v2": lambda folder, segment: write_parquet(folder, segment, shuffle=True),
}
SMALL = Segment("s", {"front": counting(3)})


@pytest.fixture(params=WRITERS)
def write(request):
    return WRITERS[request.param]


@pytest.fixture(scope="module")
def real_record(shared):
    return shared / "reference/waymo/pvps_data_one_frame.tfrecord"


def test_all_cameras_come_sorted_and_labelled(tmp_path, write):
    cameras = {camera: counting(20, first=40 * number) for camera, number in NUMBERS.items()}
    segment = Segment("s", cameras, time_of_day="Dawn/Dusk", weather="rain", speed=8, yaw_rate=-0.5)
    write(tmp_path / "training", segment)
    clips = read(tmp_path)
    assert [clip.name for clip in clips] == [f"s-{camera}" for camera in NUMBERS]
    for clip in clips:
        first = 40 * NUMBERS[clip.camera]
        assert (numbers(clip), clip.drive, clip.notes) == (list(range(first, first + 20)), "s", ())
        assert clip.labels == {
            "time_of_day": "dusk",
            "weather": "rain",
            "location": "location_sf",
            "ego_motion": "right",
            "speed_mps": "8.0",
            "turn_degrees": "-54",  # 0.5 rad/s for 1.9 s
        }


def test_a_gap_splits_the_clip_and_each_part_has_its_own_motion(tmp_path, write):
    seconds = [*np.arange(5) / 10, *(3 + np.arange(10) / 10)]
    speed = [0] * 5 + [12] * 10
    path = write(tmp_path, Segment("s", {"front": counting(15)}, seconds, speed=speed))
    before, after = read(path, frames=8)
    assert (numbers(before), before.labels["ego_motion"]) == (list(range(5)), "stopped")
    assert (numbers(after), after.labels["speed_mps"]) == (list(range(5, 13)), "12.0")
    assert numbers(read(path, start=3.4, frames=3)[0]) == [9, 10, 11]


def test_a_cut_off_file_is_named(tmp_path, write):
    path = write(tmp_path, SMALL)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DrivegenError, match=f"{path.name} is cut off"):
        read(tmp_path)


def test_root_split_component_and_file_are_the_same_source(tmp_path):
    path = write_parquet(tmp_path / "training", SMALL)
    for source in (path, *path.parents[:3]):
        (clip,) = read(source)
        assert (clip.name, numbers(clip), clip.labels["weather"]) == ("s-front", [0, 1, 2], "sunny")
    with pytest.raises(DrivegenError, match="camera_image"):
        read(tmp_path / "training/stats/s.parquet")


def test_pictures_are_kept_when_labels_are_broken_or_absent(tmp_path):
    write_parquet(tmp_path, SMALL)
    (tmp_path / "stats/s.parquet").write_text("broken")
    shutil.rmtree(tmp_path / "vehicle_pose")
    (clip,) = read(tmp_path)
    assert (len(clip.frames), clip.labels) == (3, {})
    assert "stats" in clip.notes[0]


def test_only_the_wanted_pictures_are_decoded_and_each_once(tmp_path, write, monkeypatch):
    path = write(tmp_path, Segment("s", {"front": counting(40), "side-left": counting(40)}))
    load, calls = waymo.load_picture, []
    monkeypatch.setattr(waymo, "load_picture", lambda *given: calls.append(given) or load(*given))
    (clip,) = read(path, size=8, cameras=["front"], start=1, frames=5)
    assert (numbers(clip), len(calls)) == (list(range(10, 15)), 5)


def test_a_broken_picture_splits_the_clip(tmp_path, write):
    pictures = [*counting(3), b"broken" * 100, *counting(2, first=4)]
    clips = read(write(tmp_path, Segment("s", {"front": pictures})), size=8)
    assert [numbers(clip) for clip in clips] == [[0, 1, 2], [4, 5]]
    assert "is not a picture" in clips[0].notes[0]


def test_the_real_record(real_record):
    clips = read(real_record, size=128)
    assert [(clip.camera, round(1920 / clip.aspect)) for clip in clips] == list(
        zip(NUMBERS, [1280, 1280, 1280, 886, 886], strict=True)
    )
    assert clips[0].labels == {"time_of_day": "day", "weather": "sunny", "location": "location_sf"}
    images = Message(real_record.read_bytes()[12:-4]).messages(4)
    jpegs = {image.number(1): image.data(2) for image in images}
    for clip in clips:
        whole = Image.open(BytesIO(jpegs[NUMBERS[clip.camera]]))
        usual = np.asarray(whole.resize((128, 128), Image.Resampling.BICUBIC), float)
        assert 10 * np.log10(255**2 / np.mean((clip.frames[0] - usual) ** 2)) > 35


def test_real_poses_and_the_types_of_the_real_files(shared, tmp_path):
    """Waymo's own test files have float32 poses, and name their cameras in words."""
    (poses,) = (shared / "reference/waymo/vehicle_pose").iterdir()
    path = write_parquet(tmp_path, Segment(poses.stem, {"front": counting(199)}))
    table = pq.read_table(path)
    table = table.set_column(1, waymo_v2.TIME, pq.read_table(poses)[waymo_v2.TIME])
    pq.write_table(table.set_column(2, waymo_v2.CAMERA, pa.array(["FRONT"] * 199)), path)
    shutil.copyfile(poses, tmp_path / "vehicle_pose" / poses.name)
    (clip,) = read(tmp_path)
    assert numbers(clip) == list(range(199))
    # SCHEMA.txt: the car covers 7.55 m in 19.8 s, and turns by half a degree.
    assert clip.labels == {"ego_motion": "stopped", "speed_mps": "0.4", "turn_degrees": "0"}


def test_the_checksum_is_masked_crc32c():
    assert checksum(struct.pack("<Q", 2_168_758)) == bytes.fromhex("58bd39b1")


def test_shuffled_end_to_end_files_are_refused(tmp_path):
    (tmp_path / "a.tfrecord").write_bytes(record(field(2, 0)))
    with pytest.raises(DrivegenError, match="end-to-end"):
        read(tmp_path)


def test_an_absurd_length_is_refused_unread():
    length = struct.pack("<Q", 2**60)
    with pytest.raises(ValueError, match="claims"):
        list(records(BytesIO(length + checksum(length))))


@given(st.lists(st.binary(max_size=20), min_size=1, max_size=3), st.data())
def test_any_changed_byte_or_cut_is_noticed(payloads, data):
    content = bytearray(b"".join(map(record, payloads)))
    assert list(records(BytesIO(content))) == payloads
    with pytest.raises(ValueError, match="record"):
        list(records(BytesIO(content[: -data.draw(st.integers(1, 15))])))
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(ValueError, match="record"):
        list(records(BytesIO(content)))


@pytest.fixture(scope="module")
def whole_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    payloads = list(records(BytesIO(write_tfrecord(folder, SMALL).read_bytes())))
    return folder, payloads, write_parquet(folder, SMALL).read_bytes()


@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
def test_mangled_files_give_clips_or_a_sentence(whole_files, random):
    """Records are mangled beneath their checksums, so that the parser itself is reached."""
    folder, payloads, parquet = whole_files

    def mangled(content):
        content = bytearray(content)
        for _ in range(random.randrange(4)):
            reach = random.choice([min(250, len(content)), len(content)])
            content[random.randrange(reach)] = random.randrange(256)
        return bytes(content)

    (folder / "a.tfrecord").write_bytes(b"".join(record(mangled(each)) for each in payloads))
    (folder / "a.parquet").write_bytes(mangled(parquet))
    for name in ("a.tfrecord", "a.parquet"):
        with suppress(DrivegenError):
            assert all(clip.frames.shape[1:] == (8, 8, 3) for clip in read(folder / name, size=8))
