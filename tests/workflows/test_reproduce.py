"""The whole paper at a tiny scale, on rendered drives in Waymo's format."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from drivegen import metrics, training
from drivegen.errors import DrivegenError, UnavailableError
from drivegen.frames import save_frames
from drivegen.report.reproduction import write_reproduction_report
from drivegen.workflows.reproduce import Settings, make_plan, paper, reproduce
from tools.rendered_waymo import write_segments

TINY = Settings(scale=1e-5, size=32, frames=14, observe=4, config={"width": 32, "window": 10})
OPTIONS = ["--scale", 1e-5, "--size", 32, "--frames", 14, "--observe", 4, "--width", 32]


class Thumbnails(torch.nn.Module):
    """Called like I3D, at a thousandth of the cost."""

    def forward(self, x, rescale: bool = False, resize: bool = False, return_features: bool = True):
        return 50 * F.adaptive_avg_pool2d(x.mean((1, 2)), 20).flatten(1)


@pytest.fixture(scope="module")
def waymo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waymo")
    write_segments(folder, segments=4, frames=14, size=32)
    return folder


@pytest.fixture(scope="module")
def settings(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("instruments")
    torch.jit.script(Thumbnails()).save(folder / "i3d.pt")
    scoring = metrics.Options(i3d_weights=folder / "i3d.pt", only=("fvd", "pixels", "lpips"))
    eilev = str(shared / "reference" / "eilev" / "checkpoint")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIVEGEN_CACHE", str(folder / "cache"))
        yield replace(TINY, steps=1, scoring=scoring, vlm=eilev, narrated=1)


@pytest.fixture(scope="module")
def finished(waymo, settings, tmp_path_factory, missing):
    """A reproduction that was stopped after the first camera, then run again."""
    out, train = tmp_path_factory.mktemp("reproduction"), training.train

    def only_the_first(dataset, folder, settings):
        if settings.init:
            raise KeyboardInterrupt
        return train(dataset, folder, settings)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "train", only_the_first)
        reproduce(make_plan(waymo, settings), out)
    result = reproduce(make_plan(waymo, settings), out)
    if why := result.left_out.get("adaptive-hierarchy-2"):
        missing(why)
    return out, result


def written(out):
    files = [*out.glob("models/**/*.*"), *out.glob("samples/**/*.*"), *out.glob("dataset/*/*.npy")]
    return {path: path.stat().st_mtime_ns for path in files}


def test_each_camera_starts_from_the_one_before(finished):
    out, _ = finished
    records = [
        json.loads((out / "models" / c / "training.json").read_text()) for c in paper.CAMERAS
    ]
    assert [record["step"] for record in records] == [2, 2, 1]
    assert [record["recipe"]["camera"] for record in records] == [[c] for c in paper.CAMERAS]
    starts = [record["recipe"]["init"] for record in records]
    assert starts == [None, *(str(out.resolve() / "models" / c) for c in ("front", "front-right"))]


def test_every_scheme_is_sampled_on_held_out_clips_scored_and_narrated(finished):
    out, result = finished
    clips = json.loads((out / "dataset" / "manifest.json").read_text())["clips"]
    assert result.left_out == {}
    for camera in result.cameras:
        held_out = {c["name"] for c in clips if (c["split"], c["camera"]) == ("test", camera.name)}
        for run, (scheme, results) in zip(
            camera.evaluation.runs, camera.samples.items(), strict=True
        ):
            assert {each.name for each in results} == held_out and len(held_out) == 2
            assert run.name == scheme == results[0].meta.settings["scheme"]
            assert results[0].meta.settings["solver"] == "ddpm"
            assert run.scores.values["fvd"] > run.baselines["freeze"].values["fvd"]  # it is noise
    assert [each.meta.camera for each, _ in result.narrated.clips] == list(paper.CAMERAS)
    assert len(result.narrated.examples) > 1


def test_the_report_holds_both_tables_and_says_what_it_is_not(finished):
    out, result = finished
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "These are not Waymo results" in page
    ours = result.cameras[2].evaluation.runs[2].scores.values["fvd"]
    assert re.search(rf"front-left<small>.*?{ours:,.1f}.*?1,295.7.*?812.4", page, re.DOTALL)
    assert all(f"<th>{name}</th>" in page for name in result.departures)
    assert str(out.parent) not in page
    assert "from i3d.pt" in page and result.departures["I3D’s weights"][1].endswith("i3d.pt")
    assert page.count('poster="data:image/jpeg') == page.count("<video") == 3


def test_the_report_says_when_two_schemes_gave_the_same_frames(finished, tmp_path):
    def page(cameras):
        path = write_reproduction_report(tmp_path / "a", replace(finished[1], cameras=cameras))
        return path.read_text(encoding="utf-8")

    front = finished[1].cameras[0]
    twins = replace(front, samples=front.samples | {"autoreg": front.samples["hierarchy-2"]})
    assert "hierarchy-2 and autoreg gave identical frames" in page([twins])
    assert "and autoreg gave identical" not in page([twins, front])


def test_a_second_run_redoes_nothing(finished, waymo, settings):
    out, result = finished
    before = written(out)
    again = reproduce(make_plan(waymo, settings), out)
    assert written(out) == before
    assert [c.evaluation for c in again.cameras] == [c.evaluation for c in result.cameras]


def test_another_experiment_is_refused_by_name(finished, waymo, settings):
    with pytest.raises(DrivegenError, match=r"--scale 1e-05, not 0.5"):
        reproduce(make_plan(waymo, replace(settings, scale=0.5)), finished[0])
    with pytest.raises(DrivegenError, match="holds rendered_000, which is not in"):
        reproduce(replace(make_plan(waymo, settings), drives={"another"}), finished[0])


def test_offline_the_report_says_what_is_missing(finished, waymo, tmp_path, monkeypatch):
    def refuse(name, *_, **__):
        raise UnavailableError(f"{name} could not be downloaded.")

    for name in ("metrics.i3d.fetch_file", "perceptual.fetch_file", "narration.load_narrator"):
        monkeypatch.setattr(f"drivegen.{name}", refuse)
    monkeypatch.setenv("DRIVEGEN_CACHE", str(tmp_path / "cache"))
    out = shutil.copytree(finished[0], tmp_path / "moved", ignore=shutil.ignore_patterns("*.pt"))
    result = reproduce(make_plan(waymo, replace(TINY, solver="ddim", steps=1)), out)
    assert result.left_out.keys() == {"adaptive-hierarchy-2", "FVD", "LPIPS", "Narration"}
    assert f"{paper.VLM} could not be" in (out / "report.html").read_text(encoding="utf-8")


def test_the_defaults_are_the_papers(tmp_path, waymo):
    one = next((waymo / "training" / "camera_image").iterdir())
    (tmp_path / "camera_image").mkdir()
    for number in range(50):
        shutil.copy(one, tmp_path / "camera_image" / f"{number}_3580_000_3600_000.parquet")
    with torch.device("meta"):
        plan = make_plan(tmp_path, Settings())
    assert plan.is_waymo and (plan.train_videos, plan.test_videos) == (36, 10)
    assert list(plan.iterations.values()) == [200_000, 150_000, 100_000]
    assert (plan.sampling.solver, plan.sampling.steps) == ("ddpm", 1000)
    unavoidable = plan.departures().keys()
    assert len(unavoidable - {"Precision"}) == 6
    assert make_plan(waymo, TINY).departures().keys() - unavoidable == {
        "Data",
        "Training videos for each camera",
        "Test videos for each camera",
        "Frame size",
        "Frames in a video",
        "Observed frames",
        *(f"Iterations on {camera}" for camera in paper.CAMERAS),
        "Sampling steps",
        "The model’s channels",
        "The model’s window",
    }


def test_a_dry_run_prints_the_plan_and_writes_nothing(cli, waymo, tmp_path):
    result = cli("reproduce", waymo, "--out", tmp_path / "out", "--dry-run", *OPTIONS)
    assert result.returncode == 0 and not (tmp_path / "out").exists()
    assert "Sample 6 videos by 3 schemes: 180 network calls" in result.stdout
    assert re.search(r"In all.* \d+ (seconds|minutes|hours) +[\d.]+ MB", result.stdout)


def test_footage_of_one_camera_is_refused_in_this_commands_words(tmp_path):
    save_frames(tmp_path / "a.npy", np.zeros((2, 8, 8, 3), np.uint8))
    with pytest.raises(DrivegenError, match="has no front-right camera; name a Waymo Open folder"):
        make_plan(tmp_path, TINY)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--scale", 0], "--scale"),
        (["--test-videos", 4], "--test-videos"),
        (["--observe", 14], "--observe"),
        (["--solver", "euler"], "--solver"),
        (["--preset", "fast", "--solver", "ddim"], "--solver"),
        ([], "holds other work"),
    ],
)
def test_mistakes_are_refused_before_any_work(cli, waymo, tmp_path, options, named):
    (tmp_path / "report.html").write_text("mine")
    result = cli("reproduce", waymo, "--out", tmp_path, *OPTIONS, *options)
    assert result.returncode == 1 and named in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
