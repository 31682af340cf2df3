import shutil
import tracemalloc

import numpy as np
import pytest

from drivegen import metrics
from drivegen.errors import DrivegenError, UnavailableError
from drivegen.frames import stretch
from drivegen.metrics import Options, evaluate, frechet_distance, kernel_distance
from drivegen.perceptual import load_lpips
from drivegen.tensors import to_tensor
from drivegen.video import write_video

pytestmark = pytest.mark.usefixtures("offline")


def darken(future, sample=0):
    return future - np.uint8(10 + 5 * sample)


@pytest.fixture
def clips(pan):
    return [pan(seed, 8 + 32) for seed in range(5)]


@pytest.fixture
def score(thumbnails):
    def run(*folders, **options):
        evaluation = evaluate(folders, Options(**options), extractor=thumbnails)
        return evaluation if len(folders) > 1 else evaluation.runs[0]

    return run


def save(folder, clips, prefix="clip"):
    folder.mkdir()
    for index, clip in enumerate(clips):
        np.save(folder / f"{prefix}{index}.npy", clip)
    return folder


def test_figures_follow_the_protocol(clips, write_run, score, thumbnails):
    run = score(write_run("dark", clips, darken, samples=2))
    values, futures = run.scores.values, [clip[8:] for clip in clips]
    real, generated = thumbnails(futures), thumbnails([*map(darken, futures)])
    whole = [np.concatenate([clip[:8], darken(clip[8:])]) for clip in clips]
    assert values["fvd"] == pytest.approx(frechet_distance(real, generated))
    assert values["kvd"] == pytest.approx(kernel_distance(real, generated))
    assert values["fvd_with_observed"] == pytest.approx(
        frechet_distance(thumbnails(clips), thumbnails(whole))
    )
    assert values["fvd_with_observed"] < values["fvd"]
    assert values["psnr"] == pytest.approx(20 * np.log10(255 / 10))
    assert values["diversity_psnr"] == pytest.approx(20 * np.log10(255 / 5))
    assert values["motion_ratio"] == pytest.approx(1, abs=0.02)
    assert run.scores.by_window["fvd"] == pytest.approx([values["fvd"]] * 2, rel=1e-3)
    frozen = [metrics.psnr(clip[8:], np.repeat(clip[7:8], 32, 0)) for clip in clips]
    assert run.baselines["freeze"].by_step["psnr"] == pytest.approx(np.mean(frozen, 0))
    assert run.baselines["freeze"].values["motion_ratio"] == 0
    protocol = run.protocol
    assert (protocol.clips, protocol.frames, protocol.fps, protocol.size) == (5, 32, 10, 32)
    assert (protocol.floor_clips, len(run.best), len(run.worst)) == (2, 3, 2)
    for scores in (run.scores, *run.baselines.values()):
        assert all(low <= scores.values[k] <= high for k, (low, high) in scores.intervals.items())


def test_every_missing_figure_has_a_reason(pan, write_run):
    for name, lengths, options, why in (
        ("offline", [24, 24], {}, "could not be downloaded"),
        ("alone", [24], {}, "at least 2 clips"),
        ("ended", [8, 5], {}, "No clip has a real future"),
        ("step", [9, 9], {"only": ["motion"], "baselines": False}, "--only"),
        ("other", [24, 24], {"features": "vjepa2"}, "defined on I3D"),
    ):
        folder = write_run(name, [pan(n, length) for n, length in enumerate(lengths)])
        evaluation = evaluate([folder], Options(**options))
        run = evaluation.runs[0]
        assert evaluation.document()["fvd"] is None
        assert why in run.reasons["fvd"]
        assert all((key in run.scores.values) != (key in run.reasons) for key in evaluation.figures)


def test_clips_under_nine_frames_give_everything_but_fvd(clips, write_run, score):
    run = score(write_run("short", clips), frames=8 + 8)
    assert "at least 9" in run.reasons["fvd"]
    assert run.scores.values["psnr"] == 100


def test_real_futures_of_any_length(pan, write_run, score):
    lengths = [3, 8, 12, 20, 40, 40]
    run = score(write_run("ragged", [pan(n, length) for n, length in enumerate(lengths)], darken))
    assert list(run.left_out) == ["clip0", "clip1"]
    assert [clip.frames for clip in run.per_clip] == [4, 12, 32, 32]
    assert run.protocol.clips_by_step == [4] * 4 + [3] * 8 + [2] * 20
    assert (run.protocol.clips, run.protocol.fvd_clips, run.protocol.fvd_frames) == (4, 2, 32)
    assert len(run.notes) == 2


def test_runs_share_the_real_features_and_are_compared(clips, write_run, score, thumbnails):
    folders = [
        write_run("a/out", clips, darken),
        write_run("b/out", clips[::-1], darken),
        write_run("c/out", clips, lambda future, _: darken(future, 2)),
        write_run("d/out", clips[:4], darken),
    ]
    evaluation = score(*folders, only=["fvd", "pixels"], baselines=False)
    assert len(thumbnails.forward.seen) == 3 * 5
    assert [run.name for run in evaluation.runs] == ["a/out", "b/out", "c/out", "d/out"]
    same, worse, fewer = evaluation.comparisons[:3]
    assert same.same_clips
    assert {(d.value, d.beyond_noise) for d in same.differences.values()} == {(0, False)}
    assert worse.differences["psnr"].value == pytest.approx(-20 * np.log10(2), abs=0.01)
    assert worse.differences["fvd"].beyond_noise
    assert not fewer.differences
    assert "differ in number" in fewer.reason


def test_plain_folders_score_as_generates_output_does(clips, write_run, score, tmp_path):
    folder = write_run("run", clips, darken)
    real = save(tmp_path / "real", [*clips, clips[0]])
    generated = save(tmp_path / "generated", map(np.load, sorted(folder.glob("*/sample-0.npy"))))
    (generated / "broken.mp4").write_text("not a video")
    np.save(generated / "stray.npy", clips[0])
    expected, plain = score(folder), score(generated, real=real, observe=8)
    assert (plain.scores, plain.baselines) == (expected.scores, expected.baselines)
    assert list(plain.left_out) == ["broken", "stray"]
    assert score(folder, real=real).scores == expected.scores  # it knows what was observed


def test_unpaired_folders_get_only_the_figures_of_sets(pan, score, thumbnails, tmp_path):
    real, generated = [pan(n, 30, size=48) for n in range(6)], [pan(n, 16) for n in range(7, 10)]
    run = score(save(tmp_path / "fake", generated, "x"), real=save(tmp_path / "real", real))
    expected = frechet_distance(
        thumbnails([stretch(clip[:16], 32, 32) for clip in real]), thumbnails(generated)
    )
    assert run.scores.values["fvd"] == pytest.approx(expected)
    assert run.scores.values["motion_ratio"] == pytest.approx(48 / 32, rel=0.1)
    assert (run.protocol.clips, run.protocol.fvd_real_clips, run.protocol.floor_clips) == (3, 6, 3)
    assert "named like" in run.reasons["psnr"]


@pytest.mark.parametrize(("suffix", "fps"), [("mp4", 8), ("mkv", 30)])
def test_two_videos_are_paired_at_the_generated_size_and_rate(suffix, fps, pan, score, tmp_path):
    write_video(tmp_path / "fake" / f"a.{suffix}", pan(0, 60, speed=2), fps)
    write_video(tmp_path / "real" / "b.mp4", stretch(pan(0, 120), 96, 64), 2 * fps)
    run = score(tmp_path / "fake", real=tmp_path / "real", only=["pixels"])
    assert (run.protocol.fps, run.protocol.size, run.protocol.frames) == (fps, 32, 60)
    assert min(run.scores.by_step["psnr"]) > 22


def test_lpips_of_each_side_is_the_plain_one(missing, monkeypatch, pan, write_run, tmp_path):
    monkeypatch.undo()
    monkeypatch.setenv("DRIVEGEN_CACHE", str(tmp_path / "cache"))
    try:
        lpips = load_lpips()
    except UnavailableError as error:
        missing(str(error))
    clip = pan(0, 7)
    folder = write_run("dark", [clip], darken, observed=2, samples=2)
    run, again = (evaluate([folder], Options(only=["lpips"])).runs[0] for _ in range(2))

    def plain(first, second):
        return pytest.approx(lpips.distances(to_tensor(first), to_tensor(second)), rel=0.03)

    assert np.array(run.scores.by_step["lpips"]) == plain(clip[2:], darken(clip[2:]))
    assert np.array(run.baselines["replay"].by_step["lpips"]) == plain(
        clip[2:], clip[[0, 1] * 2 + [0]]
    )
    assert run.scores.values["diversity_lpips"] > 0
    assert again.scores == run.scores


def test_frames_are_not_kept(pan, score, tmp_path):
    clip, peaks = pan(0, 40, size=64), []
    for count in (6, 6, 36):  # the first run also pays for imports
        folder = tmp_path / str(len(peaks))
        save(folder, [clip + np.uint8(n) for n in range(count)])
        tracemalloc.start()
        score(folder, real=folder, only=["fvd"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 2 * clip.nbytes


def test_results_that_do_not_belong_together(clips, pan, write_run, score):
    odd = {
        "its rate": write_run("rate", clips[:1], fps=5),
        "its observed frames": write_run("observed", clips[:1], observed=4),
        "is not 32×32": write_run("size", [pan(0, 40, size=16)]),
    }
    for index, (message, other) in enumerate(odd.items()):
        folder = write_run(f"mixed{index}", clips[:2])
        shutil.move(other / "clip0", folder / "odd")
        with pytest.raises(DrivegenError, match=message):
            score(folder)


def test_an_unfinished_result_is_counted_and_an_impossible_one_refused(clips, write_run, score):
    folder = write_run("run", clips[:3])
    (folder / "clip0" / "meta.json").unlink()
    (folder / "clip1" / "sample-0.npy").unlink()
    run = score(folder, only=["pixels"])
    assert (run.protocol.clips, list(run.left_out)) == (1, ["clip0", "clip1"])
    with pytest.raises(DrivegenError, match=r"meta\.json is not valid at fps"):
        score(write_run("stopped", clips[:1], fps=0))
