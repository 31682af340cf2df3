import os
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from markupsafe import escape

from drivegen import narration
from drivegen.errors import UnavailableError
from drivegen.frames import save_frames
from drivegen.hub import fetch_model
from drivegen.results import load_results
from drivegen.sources.rendered import render_drive
from drivegen.workflows.run import score_clip

QUICK = ("--observe", 6, "--frames", 10, "--no-narrate")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "[red]drive.npy"
    save_frames(path, render_drive(2, frames=8).clip.frames)
    return path


def page(out):
    return (out / "report.html").read_text(encoding="utf-8")


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_hub_that_never_answers_costs_only_the_narration(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "empty"),
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, "-m", "drivegen", "run", "--frames", "44", "--out", tmp_path]
        done = subprocess.run(command, env=os.environ | hub, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr
    (result,) = load_results(tmp_path)
    assert result.sample().shape == result.real().shape == (44, 128, 128, 3)
    assert np.array_equal(result.sample()[:40], result.real()[:40])
    assert (result.folder / "sample-0.mp4").is_file()
    assert f"<code>hf download {narration.DEFAULT_VLM}</code>" in page(tmp_path)
    assert 'class="measured"' in page(tmp_path)
    assert ">None<" not in page(tmp_path)
    assert "Frozen picture" in page(tmp_path)


def test_the_default_vlm_narrates_the_built_in_drive(cli, tmp_path, missing):
    try:
        fetch_model(narration.DEFAULT_VLM)
    except UnavailableError as error:
        missing(str(error))
    done = cli("run", "--out", tmp_path, "--observe", 10, "--frames", 16)
    assert done.returncode == 0, done.stderr
    sentence = done.stderr.split("Narration: ")[1].splitlines()[0]
    assert " at dusk, with " in sentence
    assert escape(sentence) in page(tmp_path)
    assert narration.NOTICE in page(tmp_path)
    assert "Left out" not in page(tmp_path)


def test_a_named_vlm_that_cannot_load_fails_but_keeps_the_report(cli, source, tmp_path):
    done = cli("run", source, "--out", tmp_path, "--observe", 6, "--frames", 8, "--vlm", tmp_path)
    assert done.returncode == 1
    assert "holds no config.json" in done.stderr
    assert "holds no config.json" in page(tmp_path)


def test_only_predicted_frames_with_a_real_future_are_scored(cli, source, tmp_path):
    assert cli("run", source, "--out", tmp_path, *QUICK).returncode == 0
    (result,) = load_results(tmp_path)
    real, sample = result.real().astype(float), result.sample()

    def psnr(a, b):
        return 10 * np.log10(255**2 / np.mean((a - b) ** 2))

    scores = score_clip(result)
    assert scores.prediction.psnr == pytest.approx([psnr(real[n], sample[n]) for n in (6, 7)])
    assert scores.frozen.psnr == pytest.approx([psnr(real[n], real[5]) for n in (6, 7)])
    assert f"{np.mean(scores.prediction.psnr):.1f} dB" in page(tmp_path)
    assert str(source.parent) not in page(tmp_path)


def test_a_short_source_is_used_whole(cli, source, tmp_path):
    done = cli("run", source, "--out", tmp_path, "--observe", 9, "--frames", 11, "--no-narrate")
    assert done.returncode == 0, done.stderr
    assert load_results(tmp_path)[0].meta.observed == 8
    assert "[red]drive: The source has only 8" in done.stderr
    assert "used whole" in page(tmp_path)
    assert "no real future" in page(tmp_path)


def test_what_if_narrates_each_choice_from_its_predicted_frames(cli, source, tmp_path, monkeypatch):
    class Checksummer:
        def narrate(self, clips):
            blank = narration.Narration(name="", start=0, end=1)
            return [replace(blank, narration=f"sum {clip.frames.sum()}") for clip in clips]

    monkeypatch.setattr(narration, "load_narrator", lambda vlm: Checksummer())
    done = cli("run", source, "--out", tmp_path, "--observe", 6, "--frames", 12, "--what-if")
    assert done.returncode == 0, done.stderr
    text, sums = page(tmp_path), set()
    for title, steer in {"Left": -0.5, "Straight": 0, "Right": 0.5, "Stop": 0}.items():
        (result,) = load_results(tmp_path / "what-if" / title.lower())
        assert result.meta.settings["controls"]["cues"][0]["steer"] == steer
        sums.add(total := result.sample()[6:].sum())
        assert f"sum {total}<" in text.split(f"<h3>{title}</h3>")[1].split("<h3>")[0]
    assert len(sums) == 4


def test_a_folder_is_reused_only_for_the_same_job(cli, source, tmp_path):
    job = ("run", source, "--out", tmp_path, *QUICK, "--steer", 0.25)
    assert cli(*job).returncode == 0
    assert "from 0 s steer 0.25" in page(tmp_path)
    assert "finished already" in cli(*job).stderr
    before = files(tmp_path)
    for other in ([*job, "--seed", 1, "--what-if"], ["run", "--out", tmp_path, *QUICK]):
        assert "already holds other results" in cli(*other).stderr
        assert files(tmp_path) == before


def test_someone_elses_report_is_kept(cli, source, tmp_path):
    (tmp_path / "report.html").write_bytes(b"mine")
    assert "choose another --out" in cli("run", source, "--out", tmp_path, *QUICK).stderr
    assert files(tmp_path) == {tmp_path / "report.html": b"mine"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["missing.mp4"], "missing.mp4"),
        (["empty.mp4"], "empty.mp4"),
        (["--observe", 50, "--frames", 50], "--observe"),
        (["--observe", 0], "--observe"),
        (["--scheme", "sideways"], "sideways"),
        (["--steer", 2], "--steer"),
        (["--camera", "roof"], "roof"),
        (["--start", 3], "--start"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(cli, tmp_path, monkeypatch, arguments, named):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.mp4").touch()
    done = cli("run", *arguments, "--out", "out")
    assert done.returncode == 1
    assert named in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()
