import json
import re
import subprocess
import sys

import numpy as np
import pytest

from drivegen.errors import UnavailableError
from drivegen.metrics import frechet_distance, load_i3d
from drivegen.narration.records import Agreement, Validation


def blank(future, sample):
    return np.full_like(future, 128)


@pytest.fixture
def clips(pan):
    return [pan(seed, 8 + 9) for seed in range(3)]


def test_json_through_the_real_i3d(cli, clips, write_run, i3d_file, offline):
    folder = write_run("run", clips[:2], blank)
    options = ("--i3d-weights", i3d_file, "--only", "fvd", "--no-baselines", "--json")
    document = json.loads(cli("evaluate", folder, *options).stdout)
    features = load_i3d(i3d_file)([clips[0][8:], clips[1][8:], blank(clips[0][8:], 0)])
    assert document["fvd"] == pytest.approx(frechet_distance(features[:2], features[[2, 2]]))
    assert document["protocol"]["network"]["weights"] == "i3d.pt"


def test_offline_the_rest_is_still_given(cli, clips, write_run, offline):
    folder = write_run("run", clips, blank)
    done = cli("evaluate", folder, "--json")
    document = json.loads(done.stdout, parse_constant=pytest.fail)
    assert (done.returncode, document["clips"]) == (0, 3)
    assert [document[key] for key in ("fvd", "kvd", "lpips")] == [None] * 3
    assert all(isinstance(document[key], float) for key in ("psnr", "ssim", "motion_ratio"))
    assert "--i3d-weights" in document["reasons"]["fvd"]
    assert document["baselines"]["flow"]["psnr"] > document["baselines"]["freeze"]["psnr"]
    assert "<video" in (folder / "report.html").read_text(encoding="utf-8")


def test_tables_show_names_as_they_are(cli, clips, write_run, offline):
    folders = write_run("[red]a", clips, blank), write_run("b", clips)
    shown = cli("evaluate", *folders).stdout
    assert shown.count("freeze") == 1
    assert "b minus [red]a:\n  beyond noise: PSNR +" in shown
    assert (folders[0] / "comparison.html").exists()


def test_only_an_earlier_evaluation_is_replaced(cli, clips, write_run):
    folder = write_run("run", clips[:1])
    (folder / "report.html").write_text("mine")
    for _ in range(2):
        cli("evaluate", folder, "--only", "pixels")
    assert sorted(page.name for page in folder.glob("*.html")) == ["evaluation.html", "report.html"]
    assert (folder / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent", "absent does not exist"),
        ("run/clip0", "--real"),
        ("run run", "once"),
        ("run --frames 8", "counts the 8 observed"),
        ("run --observe 3", "give --real too"),
        ("run --real run --size 4", "--size must be at least 16"),
        ("run --real absent", "absent does not exist"),
        ("run --only fid", "not fid"),
        ("run --i3d-weights absent.pt", "absent.pt is not a file"),
        ("run --i3d-weights x --features vjepa2", "drop one"),
        ("run --report run/clip0/real.npy", "must name an .html file"),
        ("run --vlm x", "--narration"),
    ],
)
def test_mistakes(arguments, message, cli, clips, write_run, monkeypatch, offline):
    monkeypatch.chdir(write_run("run", clips[:1]).parent)
    done = cli("evaluate", *arguments.split())
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_two_processes_give_the_same_document(cli, clips, write_run):
    arguments = ["evaluate", write_run("run", clips, blank), "--only", "pixels", "--json"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    torchrun += ["--local-addr", "127.0.0.1", "-m", "drivegen"]
    shared = subprocess.run([*torchrun, *arguments], capture_output=True, text=True, timeout=600)
    assert shared.returncode == 0, shared.stderr
    assert json.loads(shared.stdout) == json.loads(cli(*arguments).stdout)


def test_narration_is_shown_or_its_absence_explained(cli, clips, write_run, monkeypatch):
    def validate(results, narrator):
        agreement = {"weather": Agreement(len(results), 0.75, 0.25, None)}
        fields = {"by_time": [], "accuracy": {}, "notes": []}
        return Validation(vlm=narrator, clips=len(results), agreement=agreement, **fields)

    def unavailable(name):
        raise UnavailableError("No VLM.")

    arguments = ("evaluate", write_run("run", clips[:1]), "--only", "motion", "--narration")
    monkeypatch.setattr("drivegen.narration.validate", validate)
    monkeypatch.setattr("drivegen.narration.load_narrator", str)
    assert re.search(r"weather +75% +- +25% +1", cli(*arguments).stdout)
    monkeypatch.setattr("drivegen.narration.load_narrator", unavailable)
    document = json.loads(cli(*arguments, "--json").stdout)
    assert (document["narration"], document["reasons"]["narration"]) == (None, "No VLM.")
