"""What holds for every command: faults of the machine get one sentence, in any encoding."""

import errno
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from drivegen import generation
from drivegen.errors import DrivegenError
from drivegen.files import atomic, sole_writer
from drivegen.frames import save_frames


@pytest.mark.parametrize(
    ("error", "sentence"),
    [
        (OSError(errno.ENOSPC, "No space left"), "a.svg: No space left; make room"),
        (OSError(errno.EROFS, "Read-only"), "a.svg: Read-only; name a place"),
        (MemoryError(), "Out of memory"),
        (torch.OutOfMemoryError("CUDA is full. It has 8 GiB."), "Out of memory (CUDA is full);"),
    ],
)
def test_a_failed_write_gets_one_sentence_and_keeps_the_old_file(
    cli, tmp_path, monkeypatch, error, sentence
):
    def fail(descriptor):
        raise error

    cli("schedule", "--frames", 50, "--plot", plot := tmp_path / "a.svg")
    old = plot.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    done = cli("schedule", "--plot", plot)
    assert done.returncode == 1
    assert sentence in done.stderr and len(done.stderr.splitlines()) == 1
    assert list(tmp_path.iterdir()) == [plot] and plot.read_bytes() == old


@pytest.mark.parametrize("name", ["a.svg", "a.png"])
def test_a_diagram_replaces_only_a_diagram(cli, tmp_path, name):
    plot = tmp_path / name
    assert [cli("schedule", "--plot", plot).returncode for _ in range(2)] == [0, 0]
    plot.write_bytes(b"mine")
    assert "choose another name" in cli("schedule", "--plot", plot).stderr
    assert plot.read_bytes() == b"mine"


def test_a_clip_that_does_not_fit_on_the_disk_says_why(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError) as failure:
            save_frames(tmp_path / "a.npy", np.zeros((9, 64, 64, 3), np.uint8))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG and not any(tmp_path.iterdir())


@pytest.mark.parametrize("verb", ["run", "render"])
def test_a_folder_in_use_is_refused(cli, tmp_path, verb):
    with sole_writer(tmp_path):
        assert "already working" in cli(verb, "--frames", 41, "--out", tmp_path).stderr
    assert not any(tmp_path.iterdir())


def test_ctrl_c_before_any_command_gets_no_traceback():
    program = (
        "from unittest.mock import Mock; from drivegen import __main__, cli; "
        "cli.main = Mock(side_effect=KeyboardInterrupt); __main__.start()"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=600)
    assert (done.returncode, done.stderr) == (130, b"")


def test_a_bug_keeps_its_traceback(cli, monkeypatch):
    monkeypatch.setattr(generation, "make_schedule", None)
    with pytest.raises(TypeError):
        cli("schedule")


def test_an_error_about_another_file_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"), atomic(tmp_path / "a"):
        (tmp_path / "absent").read_bytes()


def test_only_the_shares_of_one_job_may_write_together(tmp_path):
    with (
        sole_writer(tmp_path),
        sole_writer(tmp_path, share=1),
        pytest.raises(DrivegenError, match="already working"),
        sole_writer(tmp_path),
    ):
        pass
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("verb", ["run", "evaluate", "reproduce"])
def test_help_needs_neither_torch_nor_utf8(verb):
    command = [sys.executable, "-X", "importtime", "-m", "drivegen", verb, "--help"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii", "COLUMNS": "60"}
    done = subprocess.run(command, env=ascii_only, capture_output=True, timeout=600)
    assert done.returncode == 0 and b"Usage" in done.stdout
    assert b" torch\n" not in done.stderr.replace(b"\r", b"")


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("schedule --window 1001", "at most 1,000."),
        ("render --out out --frames 20001", "at most 20,000."),
        ("render --out out --frames 5001 --size 256", "at most 5,000 at 256 px."),
        ("run --out out --frames 10001", "at most 10,000."),
    ],
)
def test_sizes_past_a_limit_are_refused(cli, tmp_path, monkeypatch, command, limit):
    monkeypatch.chdir(tmp_path)
    done = cli(*command.split())
    assert done.returncode == 1 and limit in done.stderr
    assert not any(tmp_path.iterdir())
