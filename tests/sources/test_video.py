from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from drivegen.errors import DrivegenError
from drivegen.frames import stretch
from drivegen.sources import decoding, hdr
from tests.sources.footage import counting, numbers, read, save_video, scene

QUIET_HEVC = {"x265-params": "log-level=0:pools=none"}


def difference(clip, picture):
    return np.abs(clip.frames[0].astype(int) - stretch(picture[None], 32, 32)[0]).mean()


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "options"),
    [
        ("a.mp4", "libx264", "yuv420p", None),
        ("a.MOV", "prores_ks", "yuv422p10le", None),
        ("a.mkv", "libx265", "yuv420p10le", QUIET_HEVC),
        ("a.mkv", "ffv1", "gray", None),
        ("a.webm", "libvpx-vp9", "yuv420p", None),
        ("a.avi", "libx264", "yuv420p", None),
        ("a.avi", "mpeg4", "yuv420p", {"bf": "2"}),
        ("a.avi", "mjpeg", "yuvj420p", None),
        ("a.ts", "libx264", "yuv420p", None),
        ("a.mpg", "mpeg2video", "yuv420p", {"bf": "2"}),
        ("a.wmv", "wmv2", "yuv420p", None),
        ("a.flv", "libx264", "yuv420p", None),
        ("a.h264", "libx264", "yuv420p", None),
    ],
)
def test_every_format_gives_the_same_frames_from_any_start(tmp_path, name, codec, pixels, options):
    options = {"g": "45"} | (options or {})
    path = save_video(
        tmp_path / name, counting(240), 30, codec=codec, pixels=pixels, options=options
    )
    (clip,) = read(path)
    assert numbers(clip) == list(range(0, 240, 3))
    assert (clip.aspect, clip.notes) == (2, ())
    (late,) = read(path, start=6.2, frames=10)
    assert (numbers(late), late.start) == (list(range(186, 216, 3)), 6.2)
    with pytest.raises(DrivegenError, match="ends before --start 60"):
        read(path, start=60)


@pytest.mark.parametrize(
    ("pixels", "tags"),
    [
        ("yuv420p", {}),
        ("yuv420p", {"colorspace": 1, "color_range": 1}),
        ("yuv420p", {"colorspace": 1, "color_range": 2}),
        ("yuv420p10le", {"colorspace": 1, "color_range": 2}),
        ("yuv444p10le", {"colorspace": 9, "color_range": 1}),
    ],
)
def test_colour_matrix_and_range_are_honoured(tmp_path, pixels, tags):
    for picture in (scene(), scene(272, 328)):  # the larger is first halved
        path = save_video(tmp_path / "a.mkv", [picture], codec="ffv1", pixels=pixels, tags=tags)
        assert difference(read(path)[0], picture) < 1.2


@pytest.mark.parametrize(
    ("transfer", "grey", "white"), [(hdr.PQ, 0.38, 0.58), (hdr.HLG, 0.38, 0.75)]
)
def test_hdr_reference_levels_land_where_they_should(tmp_path, transfer, grey, white):
    """BT.2408 puts an 18% grey card at 26 nits, and white at 203."""
    frames = [
        np.full((16, 16, 3), level * 65535).astype(np.uint16) for level in (0, grey, white, 1)
    ]
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    path = save_video(tmp_path / "a.mkv", frames, codec="ffv1", pixels="yuv420p10le", tags=tags)
    levels = read(path)[0].frames.mean(axis=(1, 2, 3))
    assert levels == pytest.approx([0, 255 * (26 / 203) ** (1 / 2.4), 250, 255], abs=2.5)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_pictures_come_out_upright(tmp_path, turns, mirrored):
    stored = np.rot90(scene()[:, ::-1] if mirrored else scene(), -turns)
    path = save_video(
        tmp_path / "a.mov",
        [stored],
        edit=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    (clip,) = read(path)
    assert difference(clip, scene()) < 4
    assert clip.aspect == pytest.approx(4 / 3)


def test_wide_pixels_widen_the_aspect(tmp_path):
    path = save_video(tmp_path / "a.mp4", [scene()], tags={"sample_aspect_ratio": Fraction(4, 3)})
    assert read(path)[0].aspect == pytest.approx(16 / 9)


def test_fine_detail_is_averaged_rather_than_aliased(tmp_path):
    stripes = np.zeros((500, 700, 3), np.uint8)
    stripes[:, ::2] = 200
    path = save_video(tmp_path / "a.mkv", [stripes], codec="ffv1")
    assert np.abs(read(path)[0].frames[:, :, 1:-1].astype(int) - 100).max() <= 3


def test_variable_rate_is_read_by_timestamp_and_split_at_a_gap(tmp_path):
    hundredths = [*range(0, 100, 2), *range(100, 150, 10), *range(220, 250, 5)]
    frames = counting(250)[hundredths]
    path = save_video(tmp_path / "a.mp4", frames, seconds=np.array(hundredths) / 100)
    before, after = read(path)
    assert (before.name, numbers(before)) == ("a", list(range(0, 150, 10)))
    assert (after.name, numbers(after), after.start) == ("a@part2", [220, 230, 240], 2.2)
    assert before.drive == after.drive
    assert "Gaps" in before.notes[0]


def test_a_stream_with_no_rate_is_taken_as_ten_and_says_so(tmp_path):
    options = {"x265-params": QUIET_HEVC["x265-params"] + ":vui-timing-info=0"}
    path = save_video(tmp_path / "a.hevc", counting(20), 20, codec="libx265", options=options)
    (clip,) = read(path)
    assert len(clip.frames) == 20
    assert "--source-fps" in clip.notes[0]
    assert numbers(read(path, source_fps=20)[0]) == list(range(0, 20, 2))


def test_only_the_wanted_stretch_is_decoded(tmp_path, monkeypatch):
    path = save_video(tmp_path / "a.mp4", counting(2000), options={"g": "20"})
    decode, seen = decoding.Decoder._frames, []
    monkeypatch.setattr(
        decoding.Decoder,
        "_frames",
        lambda *arguments: (seen.append(frame.time) or frame for frame in decode(*arguments)),
    )
    assert numbers(read(path, start=150, frames=5)[0]) == [n % 256 for n in range(1500, 1505)]
    assert len(seen) < 70


@pytest.mark.parametrize(
    ("name", "muxing"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "+faststart"}), ("a.mkv", {}), ("a.avi", {})],
)
def test_a_cut_off_file_is_refused(tmp_path, name, muxing):
    noise = np.random.default_rng(0).integers(0, 256, (40, 48, 64, 3), np.uint8)
    path = save_video(tmp_path / name, noise, muxing=muxing)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DrivegenError, match=f"{name} is cut off"):
        read(path)


def test_damage_midway_is_left_out_until_the_next_key_frame(tmp_path):
    path = save_video(
        tmp_path / "a.mp4", counting(60), options={"x264-params": "keyint=20:scenecut=0:bframes=0"}
    )
    with av.open(path) as file:
        broken = list(file.demux())[25]
    content = bytearray(path.read_bytes())
    content[broken.pos : broken.pos + broken.size] = b"\xff" * broken.size
    path.write_bytes(content)
    before, after = read(path)
    assert (numbers(before), numbers(after)) == (list(range(25)), list(range(40, 60)))
    assert "Damaged" in before.notes[0]


def save_sound(file, seconds):
    stream = file.add_stream("mp2", 32000, layout="mono")

    def write():
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 32000 * seconds), np.int16), layout="mono")
        sound.sample_rate, sound.pts = 32000, 0
        file.mux([*stream.encode(sound), *stream.encode()])

    return write


def test_sound_that_outlasts_the_picture_is_not_a_cut(tmp_path):
    path = save_video(
        tmp_path / "a.mkv", counting(10), edit=lambda stream: save_sound(stream.container, 4)()
    )
    assert numbers(read(path)[0]) == list(range(10))


def test_files_without_video_get_one_sentence(tmp_path):
    with av.open(tmp_path / "sound.mp4", "w") as file:
        save_sound(file, 1)()
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("not footage\n" * 500)
    (tmp_path / "page.mp4").write_text("<html>Sign in to download</html>")
    for name, cause in {
        "sound.mp4": "sound but no video",
        "empty.mp4": "is empty",
        "notes.txt": "no video",
        "page.mp4": "not a video",
        "absent.mp4": "does not exist",
    }.items():
        with pytest.raises(DrivegenError, match=f"{name} .*{cause}"):
            read(tmp_path / name)


def test_a_gif_can_be_entered_midway(tmp_path):
    first, *rest = map(Image.fromarray, counting(60))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=100)
    assert numbers(read(tmp_path / "a.gif", start=5)[0]) == list(range(50, 60))


def test_a_slide_show_is_refused_rather_than_inflated(tmp_path):
    path = save_video(tmp_path / "a.mkv", counting(3), seconds=[0, 3600, 7200], codec="ffv1")
    with pytest.raises(DrivegenError, match="too few for video"):
        read(path)


@pytest.mark.parametrize(
    ("name", "frames", "aspect"),
    [
        ("comma2016-100fps.mp4", 100, 2),
        ("phone-rotated.mp4", 101, 352 / 640),
        ("udacity-solidWhiteRight.mp4", 89, 16 / 9),
        ("udacity-test_video.mp4", 16, 16 / 9),
        ("night-mpeg4.mp4", 53, 16 / 9),
        ("jaad-video_0028.mp4", 41, 16 / 9),
        ("yolop-input1.gif", 90, 320 / 240 * 85 / 64),
    ],
)
def test_footage_as_recorded(shared, name, frames, aspect):
    path = shared / "footage/as-recorded" / name
    (clip,) = read(path, size=128)
    assert (len(clip.frames), clip.aspect) == (frames, pytest.approx(aspect))
    with av.open(path) as file:
        first = next(file.decode(video=0))
        plain = np.rot90(first.to_ndarray(format="rgb24"), first.rotation // 90)
    assert np.abs(clip.frames[0].astype(int) - stretch(plain[None], 128, 128)).mean() < 1.5
