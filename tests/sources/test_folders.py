"""Arrays, pictures, folders of anything, and tables of labels."""

import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from drivegen.errors import DrivegenError
from drivegen.frames import stretch
from drivegen.sources import find_recordings
from drivegen.sources.images import load_picture
from drivegen.sources.naming import drive_in
from tests.sources.footage import counting, numbers, read, save_pictures, save_video, scene


def save_array(path, count=3, first=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, counting(count, first))
    return path


def test_an_array_comes_back_exactly_and_its_rate_is_assumed(tmp_path, capsys):
    frames = np.random.default_rng(0).integers(0, 256, (7, 32, 32, 3), np.uint8)
    np.save(tmp_path / "a.npy", np.asfortranarray(frames))
    assert np.array_equal(read(tmp_path / "a.npy")[0].frames, frames)
    assert "10 fps is assumed" in capsys.readouterr().err
    (clip,) = read(tmp_path / "a.npy", source_fps=20, start=0.1, frames=2)
    assert np.array_equal(clip.frames, frames[[2, 4]])
    assert not clip.notes


@pytest.mark.parametrize(
    "array",
    [np.zeros((2, 8, 8, 3)), np.zeros((2, 3, 8, 8), np.uint8), np.array([print], dtype=object)],
)
def test_other_arrays_are_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(DrivegenError, match=r"a\.npy"):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "option", [{"size": 10**5}, {"fps": 0}, {"fps": float("nan")}, {"start": -1}, {"frames": 0}]
)
def test_absurd_options_are_refused_before_anything_is_opened(tmp_path, option):
    with pytest.raises(DrivegenError, match=f"--{next(iter(option))} must be"):
        read(tmp_path / "absent.mp4", **option)


def test_pictures_are_read_in_natural_order_without_strays(tmp_path):
    names = [f"{i}.{'PNG' if i % 2 else 'jpg'}" for i in range(12)]
    save_pictures(tmp_path / "trip", counting(14), [*names, "cover.png", ".3.png"])
    (tmp_path / "trip/Thumbs.db").write_text("x")
    (clip,) = read(tmp_path / "trip")
    assert (clip.name, numbers(clip), clip.aspect) == ("trip", list(range(12)), 2)


def test_a_missing_or_broken_picture_splits_the_clip(tmp_path):
    kept = [*range(10), *range(15, 25)]
    save_pictures(tmp_path, counting(25)[kept], [f"frame{i:03}.png" for i in kept])
    (tmp_path / "frame020.png").write_bytes((tmp_path / "frame020.png").read_bytes()[:60])
    clips = read(tmp_path)
    assert [numbers(clip) for clip in clips] == [kept[:10], kept[10:15], kept[16:]]
    assert any("frame020.png" in note for note in clips[0].notes)


def test_pictures_numbered_by_a_stride_are_consecutive(tmp_path):
    save_pictures(tmp_path, counting(5), [f"{i * 30}.png" for i in range(5)])
    assert numbers(read(tmp_path)[0]) == list(range(5))


def test_two_cameras_in_one_folder_are_two_clips_of_one_drive(tmp_path):
    names = [f"cam{camera}_{i}.png" for camera in (1, 2) for i in range(5)]
    one, two = read(save_pictures(tmp_path / "rig", counting(10), names))
    assert (one.name, numbers(one)) == ("rig-cam1", [0, 1, 2, 3, 4])
    assert (two.name, numbers(two), two.drive) == ("rig-cam2", [5, 6, 7, 8, 9], one.drive)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_orientation_tags_are_applied(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(scene(192, 256))).save(tmp_path / f"a.{suffix}", exif=exif)
    picture = load_picture(tmp_path / f"a.{suffix}", 32)
    assert picture.aspect == pytest.approx(4 / 3)
    assert np.abs(picture.pixels.astype(int) - scene(32, 32)).mean() < 4


def test_sixteen_bit_grey_is_scaled_rather_than_clipped(tmp_path):
    Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)).save(tmp_path / "a.png")
    assert (load_picture(tmp_path / "a.png", 8).pixels == 100).all()


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    content = bytearray((tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", 9000, 9000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(DrivegenError, match="9000×9000"):
        load_picture(bytes(content), 8, "a.png")


def test_broken_files_are_named_and_the_rest_is_kept(tmp_path, capsys):
    (tmp_path / "a[red].mp4").write_text("broken")
    save_video(tmp_path / "deep/er/b.mp4", counting(3))
    save_pictures(
        tmp_path, counting(4), ["deep/er/b.jpg", "docs/logo.png", "docs/map.png", "c.png"]
    )
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    assert [clip.name for clip in read(tmp_path, tmp_path / "absent.npy")] == ["b"]
    messages = capsys.readouterr().err
    assert "a[red].mp4 is cut off" in messages
    assert "absent.npy does not exist" in messages


def test_it_is_an_error_when_nothing_is_usable(tmp_path):
    with pytest.raises(DrivegenError, match="holds no videos"):
        read(tmp_path)
    for name in ("a.mp4", "b.npy"):
        (tmp_path / name).write_text("broken")
    with pytest.raises(DrivegenError, match="None of the sources"):
        read(tmp_path)


def test_names_are_unique_and_safe_as_folders(tmp_path):
    for name in (
        "a/x.npy",
        "b/X.npy",
        "b/x-2.npy",
        "c/x@part2.npy",
        "c/report.html.npy",
        "d/é .npy",
    ):
        save_array(tmp_path / name)
    names = [each.name for each in find_recordings([tmp_path, tmp_path / "a/x.npy"])]
    assert names == ["x", "X-2", "x-2-2", "report.html-2", "x_part2", "é_"]


@pytest.mark.parametrize(
    ("one", "same", "other"),
    [
        ("20240301_081500_NF", "20240301_081600_NR", "20240302_081500_NF"),
        ("2024_0301_081500_001F", "2024_0301_081800_002F", "2024_0401_081500_003F"),
        ("2024-03-01_08-15-00-front", "2024-03-01_08-15-00-back", "2023-03-01_08-15-00-front"),
        ("GH010123", "GH020123", "GH010124"),
        ("b1c66a42-6f7d68ca", "b1c66a42-02a11ac3", "b1c81faa-3df17267"),
    ],
)
def test_file_names_reveal_drives(one, same, other):
    assert drive_in(one) == drive_in(same) != drive_in(other)


def test_a_table_gives_drives_cameras_and_labels(tmp_path):
    for name in ("clips/a.npy", "clips/b.npy", "clips/trip/c.npy", "clips/d.npy"):
        save_array(tmp_path / name)
    as_excel_saves_it = (
        "\ufeffFile,Drive,Camera,weather\r\nclips\\a.npy,monday,,rain\r\n"
        "clips/b.npy, monday ,FRONT_LEFT,\r\nclips/trip,tuesday\r\n,,,\r\n"
    )
    (tmp_path / "manifest.csv").write_bytes(as_excel_saves_it.encode())
    clips = read(tmp_path / "clips")
    assert [(clip.drive, clip.camera, clip.labels) for clip in clips] == [
        ("monday", "front", {"weather": "rain"}),
        ("monday", "front-left", {}),
        ("d", "front", {}),
        ("tuesday", "front", {}),
    ]
    assert [clip.name for clip in read(tmp_path / "clips", cameras=["front-left"])] == ["b"]
    with pytest.raises(DrivegenError, match="choose from front, front-left"):
        read(tmp_path / "clips", cameras=["rear"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,drive\na.npy,x\n", "column named file"),
        (b"file\n\xe9\n", "UTF-8"),
        (b"file\nb.npy\n", "none of"),
    ],
)
def test_a_table_that_cannot_apply_is_refused(tmp_path, content, cause):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(DrivegenError, match=cause):
        read(save_array(tmp_path / "a.npy"), labels=tmp_path / "table.csv")


def test_one_drive_saved_three_ways_gives_the_same_frames(shared, tmp_path):
    with_colours = {"colorspace": 1, "color_range": 2}
    frames = read(shared / "footage/train/jaad-0004.mp4", size=160, frames=4)[0].frames
    np.save(tmp_path / "array.npy", frames)
    save_pictures(tmp_path / "pictures", frames, [f"{i}.png" for i in range(4)])
    tripled = np.repeat(frames, 3, axis=0)
    save_video(
        tmp_path / "video.mkv", tripled, 30, codec="ffv1", pixels="yuv444p", tags=with_colours
    )
    array, video, pictures = read(tmp_path, size=128)
    assert np.array_equal(array.frames, stretch(frames, 128, 128))
    assert np.array_equal(array.frames, pictures.frames)
    assert np.abs(video.frames.astype(int) - array.frames).mean() < 1  # 8-bit YUV rounds
