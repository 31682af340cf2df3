import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image, ImageColor

from drivegen.generation import diagram_svg, make_schedule
from drivegen.generation.diagram import COLOURS, LEFT, TOP, WIDTH
from drivegen.models import new_model, save_model

SHORT = ("--observe", 2, "--frames", 4, "--steps", 1)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The start of a command on three clips."""
    folder = tmp_path_factory.mktemp("job")
    torch.manual_seed(0)
    model = new_model("paper", size=32, channels=32, window=4, predicts="clean")
    torch.nn.init.normal_(model.unet.out[-1].weight, std=0.03)
    save_model(model, folder / "model")
    for seed, name in enumerate("abc"):
        frames = np.random.default_rng(seed).integers(256, size=(6, 24, 40, 3), dtype=np.uint8)
        np.save(folder / f"{name}.npy", frames)
    return ["generate", *sorted(folder.glob("*.npy")), "--model", folder / "model", *SHORT]


def test_torchrun_shares_out_the_clips_and_changes_no_sample(cli, job, tmp_path):
    assert cli(*job, "--out", tmp_path / "one").returncode == 0
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--standalone", "--local-addr=127.0.0.1", "-m", "drivegen"]
    command = [*torchrun, *map(str, job), "--out", tmp_path / "two"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=True)
    assert "Finished 2 clips" in done.stderr and "Finished 1 clip" in done.stderr
    for name in "abc":
        one, two = (np.load(tmp_path / out / name / "sample-0.npy") for out in ("one", "two"))
        assert one[2:].std() > 10
        assert np.abs(one.astype(int) - two).mean() < 0.5
    assert "3 clips finished already" in cli(*job, "--out", tmp_path / "two").stderr


def test_a_share_of_broken_files_does_not_stop_the_others(cli, job, tmp_path, monkeypatch):
    (tmp_path / "empty.npy").touch()
    alone = cli("generate", tmp_path / "empty.npy", *job[4:], "--out", tmp_path / "out")
    assert alone.returncode == 1 and "empty.npy" in alone.stderr
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("RANK", "3")
    shared = cli(*job, tmp_path / "empty.npy", "--out", tmp_path / "out")
    assert shared.returncode == 0 and "empty.npy" in shared.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--observe", 4), "--observe (4) must be at least 0 and below --frames (4)"),
        (("--scheme", "zigzag"), "--scheme 'zigzag' is unknown"),
        (("--frames", 10**9), "at most 100,000"),
        (("--samples", 0), "--samples (0) must be at least 1"),
        (("--per-stage", 4), "--per-stage (4)"),
        (("--steer", 0.5), "cannot be steered"),
        (("--model", "nowhere"), "nowhere is not a model"),
    ],
)
def test_a_mistake_gets_one_sentence_and_writes_nothing(cli, job, tmp_path, options, message):
    done = cli(*job, "--out", tmp_path / "out", *options)
    assert done.returncode == 1 and message in done.stderr.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_schedule_prints_stages(cli):
    done = cli("schedule", "--scheme", "long-range", "--frames", 60)
    assert done.stdout.splitlines() == [
        "  1  sample 40-49  given 30-39",
        "  2  sample 50-59  given 35-39,45-49",
    ]


def test_schedule_reads_its_own_json_back(cli, tmp_path):
    printed = cli("schedule", "--scheme", "adaptive-hierarchy-3", "--json").stdout
    assert set(json.loads(printed)["stages"][0]) == {"given", "sample"}
    (tmp_path / "stages.json").write_text(printed, encoding="utf-16")  # as PowerShell's > does
    assert cli("schedule", "--scheme", tmp_path / "stages.json", "--json").stdout == printed


def test_schedules_do_not_import_torch():
    code = "import sys, drivegen.cli, drivegen.generation; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=600).returncode == 0


def test_the_diagram_colours_each_frame_by_its_part(cli, tmp_path):
    assert cli("schedule", "--frames", 60, "--plot", tmp_path / "a.png").returncode == 0
    picture = Image.open(tmp_path / "a.png")
    for frame, part in {0: "known", 35: "given", 45: "sampled", 55: "not yet known"}.items():
        spot = (round(2 * (LEFT + (frame + 0.5) * WIDTH / 60)), 2 * (TOP + 5))
        assert picture.getpixel(spot) == ImageColor.getrgb(COLOURS[part])
    assert "must end in .svg or .png" in cli("schedule", "--plot", tmp_path / "a.txt").stderr


def test_the_diagram_of_a_long_video_stays_small():
    svg = diagram_svg(make_schedule("hierarchy-2", 10_000, 40).stages)
    assert ElementTree.fromstring(svg).tag.endswith("svg")
    assert len(svg) < 200_000
