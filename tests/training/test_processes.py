"""Real processes, really killed. They are forked from one server, which spares each the imports."""

import multiprocessing
import signal
import socket
import sys
from dataclasses import replace

import pytest
import torch

from drivegen.training import Settings
from tests.training.worker import work

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

SETTINGS = Settings(steps=6, save_every=2, accumulate=2, validate_every=4)


def launch(dataset, out, *, processes=1, fault=None, settings=SETTINGS):
    """Exit codes, by rank. `fault` strikes the last process."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["drivegen.training", "torch._dynamo"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    workers = []
    for rank in range(processes):
        environment = {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": 1}
        if processes > 1:  # what torchrun sets
            environment |= {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": processes}
            environment |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
            environment["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
        environment = {name: str(value) for name, value in environment.items()}
        arguments = dataset, out, settings, environment, fault if rank == processes - 1 else None
        workers.append(context.Process(target=work, args=arguments, daemon=True))
        workers[-1].start()
    for worker in workers:
        worker.join(600)
    return [worker.exitcode for worker in workers]


def weights(out):
    return (out / "model.safetensors").read_bytes()


def said(out, rank=0):
    return out.with_name(f"{out.name}-{rank}.log").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def alone(dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone") / "run"
    assert launch(dataset, out) == [0]
    return out


@pytest.fixture(scope="module")
def pair(dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("pair") / "run"
    assert launch(dataset, out, processes=2) == [0, 0]
    return out


# A run writes training.json, then four files at each save, the checkpoint first.
@pytest.mark.parametrize(
    ("moment", "count", "message"),
    [
        ("step", 1, "Training"),
        ("write", 2, "Training"),
        ("step", 3, "Resuming from step 2"),
        ("write", 6, "Resuming from step 2"),
        ("rename", 6, "Resuming from step 4"),
        ("write", 7, "Resuming from step 4"),
        ("rename", 11, "already trained to step 6"),  # a sample video came between
    ],
)
def test_kill_9_costs_no_bit(dataset, tmp_path, alone, moment, count, message):
    out = tmp_path / "run"
    assert launch(dataset, out, fault=(signal.SIGKILL, moment, count)) == [-signal.SIGKILL]
    assert launch(dataset, out) == [0]
    assert message in said(out)
    assert weights(out) == weights(alone)
    assert not list(out.rglob(".partial-*"))


def test_sigterm_saves_first(dataset, tmp_path, alone):
    out = tmp_path / "run"
    assert launch(dataset, out, fault=(signal.SIGTERM, "step", 3)) == [-signal.SIGTERM]
    assert launch(dataset, out) == [0]
    assert "Resuming from step 3" in said(out)
    assert weights(out) == weights(alone)


def test_two_processes_keep_the_same_weights_and_see_different_data(pair, alone):
    first, second = (torch.load(pair.with_name(f"run-{rank}.pt")) for rank in (0, 1))
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)
    assert not torch.equal(first["pool"], second["pool"])
    assert weights(pair) != weights(alone)
    assert said(pair, rank=1) == ""


@pytest.mark.parametrize(("name", "step"), [("SIGKILL", 2), ("SIGTERM", 3)])
def test_two_processes_resume_after_one_is_stopped(dataset, tmp_path, pair, name, step):
    out, number = tmp_path / "run", signal.Signals[name]
    first, second = launch(dataset, out, processes=2, fault=(number, "step", 3))
    assert first not in (0, None) and second == -number
    assert launch(dataset, out, processes=2) == [0, 0]
    assert f"Resuming from step {step}" in said(out)
    assert weights(out) == weights(pair)


def test_every_process_hears_that_their_number_changed(dataset, alone):
    assert launch(dataset, alone, processes=2, settings=replace(SETTINGS, steps=8)) == [1, 1]
    assert "the number of processes was 1 and is now 2" in said(alone, rank=1)
