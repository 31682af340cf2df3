import json
import shutil
import signal
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from drivegen.errors import DrivegenError
from drivegen.files import sole_writer
from drivegen.training import Settings, train
from drivegen.training.trainer import Trainer
from tests.training.conftest import make_dataset

pytestmark = pytest.mark.usefixtures("toy")

SETTINGS = Settings(steps=8, save_every=2)


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def checkpoints(folder):
    return sorted((folder / "checkpoints").iterdir())


def events(folder, tag):
    return EventAccumulator(str(folder / "events")).Reload().Scalars(tag)


def interrupt(dataset, out, step, settings=SETTINGS):
    """Press Ctrl-C during `step`."""
    take_step = Trainer.step

    def press(self, share):
        if self.progress.step + 1 == step:
            signal.raise_signal(signal.SIGINT)
        return take_step(self, share)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "step", press)
        train(dataset, out, settings)


@pytest.fixture
def unbroken(dataset, tmp_path, toy):
    train(dataset, tmp_path / "unbroken", SETTINGS)
    return tmp_path / "unbroken"


def test_ctrl_c_saves_and_the_same_call_resumes_exactly(dataset, tmp_path, unbroken, capsys):
    interrupt(dataset, tmp_path / "run", 3)
    assert weights(tmp_path / "run") != weights(unbroken)
    assert train(dataset, tmp_path / "run", SETTINGS).step == 8
    assert "Resuming from step 3" in capsys.readouterr().err
    assert weights(tmp_path / "run") == weights(unbroken)


def test_the_seed_decides_the_weights(dataset, tmp_path, unbroken):
    train(dataset, tmp_path / "run", replace(SETTINGS, seed=1))
    assert weights(tmp_path / "run") != weights(unbroken)


def test_saving_and_validating_leave_the_weights_alone(dataset, tmp_path, unbroken):
    train(dataset, tmp_path / "run", replace(SETTINGS, save_every=None, validate_every=3))
    assert weights(tmp_path / "run") == weights(unbroken)


def test_old_checkpoints_are_pruned(unbroken):
    assert [path.stem for path in checkpoints(unbroken)] == ["step-000000006", "step-000000008"]


def flip_a_bit(path):
    tensor = torch.load(path)["local"][0]["pool"]
    data = bytearray(path.read_bytes())
    data[data.index(bytes(tensor.untyped_storage().tolist())) + 5] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [flip_a_bit, lambda p: p.write_bytes(p.read_bytes()[:999]), lambda p: p.write_bytes(b"")],
    ids=["one bit", "cut off", "empty"],
)
def test_a_damaged_checkpoint_falls_back(dataset, unbroken, capsys, damage):
    expected = weights(unbroken)
    damage(checkpoints(unbroken)[-1])
    train(dataset, unbroken, SETTINGS)
    said = capsys.readouterr().err
    assert "step-000000008.pt is damaged" in said and "Resuming from step 6" in said
    assert weights(unbroken) == expected
    assert [event.step for event in events(unbroken, "train/loss")] == list(range(1, 9))


@pytest.mark.parametrize("damage", [lambda p: p.write_bytes(b"?"), lambda p: p.unlink()])
def test_a_model_without_a_sound_checkpoint_is_not_trained_over(dataset, unbroken, damage):
    for path in checkpoints(unbroken):
        damage(path)
    before = contents(unbroken)
    with pytest.raises(DrivegenError, match=r"damaged or missing.*--init"):
        train(dataset, unbroken, SETTINGS)
    assert contents(unbroken) == before


@pytest.mark.usefixtures("capsys")  # which keeps messages out of the files that the limit covers
@pytest.mark.parametrize(("room", "file"), [(9000, "step-000000006.pt"), (50, "tfevents")])
def test_a_failed_write_loses_no_earlier_save(dataset, tmp_path, unbroken, room, file):
    resource = pytest.importorskip("resource")
    out = tmp_path / "run"
    interrupt(dataset, out, 5)
    before = contents(out / "checkpoints"), weights(out)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(DrivegenError, match=rf"{file}.*File too large.*make room"):
            train(dataset, out, SETTINGS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (contents(out / "checkpoints"), weights(out)) == before
    train(dataset, out, SETTINGS)
    assert weights(out) == weights(unbroken)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 3}, "--seed was 0 and is now 3"),
        ({"learning_rate": 0.5}, "--learning-rate was 0.02 and is now 0.5"),
        ({"batch_size": 3}, "--batch-size was 2"),
        ({"accumulate": 2}, "--accumulate was 1"),
        ({"cameras": ["front"]}, "--camera was unset and is now front"),
        ({"config": {"width": 5}}, "width was 4 and is now 5"),
    ],
)
def test_changed_settings_are_refused_by_name(dataset, unbroken, change, named):
    before = contents(unbroken)
    with pytest.raises(DrivegenError, match=named):
        train(dataset, unbroken, replace(SETTINGS, steps=9, **change))
    assert contents(unbroken) == before


def test_a_dataset_may_move_but_not_change(dataset, tmp_path, unbroken):
    moved = shutil.copytree(dataset, tmp_path / "moved")
    assert train(moved, unbroken, replace(SETTINGS, steps=9)).step == 9
    with pytest.raises(DrivegenError, match="the training data was"):
        train(make_dataset(tmp_path / "other", seed=1), unbroken, replace(SETTINGS, steps=10))


def test_a_finished_run_stays_as_it_is_and_restores_a_lost_model(dataset, unbroken, capsys):
    expected = weights(unbroken)
    (unbroken / "model.safetensors").unlink()
    assert train(dataset, unbroken, replace(SETTINGS, steps=4)).step == 8
    assert "already trained to step 8" in capsys.readouterr().err
    assert weights(unbroken) == expected


def test_a_second_process_is_refused(dataset, tmp_path):
    with sole_writer(tmp_path), pytest.raises(DrivegenError, match="Another process"):
        train(dataset, tmp_path, SETTINGS)


def test_someone_elses_model_is_not_overwritten(dataset, unbroken):
    (unbroken / "training.json").unlink()
    with pytest.raises(DrivegenError, match="cannot be resumed"):
        train(dataset, unbroken, SETTINGS)


def test_a_newer_format_is_refused(dataset, unbroken):
    (unbroken / "training.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(DrivegenError, match="upgrade"):
        train(dataset, unbroken, SETTINGS)


def test_minutes_count_over_all_starts(dataset, tmp_path):
    first = train(dataset, tmp_path, Settings(minutes=0.001, validate_every=0))
    assert first.seconds >= 0.06
    assert train(dataset, tmp_path, Settings(minutes=0.001)) == first


def test_events_hold_each_step_and_validation_beside_the_frozen_picture(dataset, tmp_path):
    train(dataset, tmp_path, Settings(steps=100, validate_every=5, learning_rate=0.05))
    assert [event.step for event in events(tmp_path, "train/loss")] == list(range(1, 101))
    ours, frozen = events(tmp_path, "validation/psnr"), events(tmp_path, "validation/psnr_frozen")
    assert ours[-1].value > ours[0].value + 3
    # Four frames are predicted, and the scene brightens by 5 levels a frame.
    assert frozen[0].value == pytest.approx(np.mean(20 * np.log10(255 / np.arange(5, 25, 5))))
    assert (tmp_path / "samples" / "step-000000100.mp4").stat().st_size > 0


def test_validation_says_when_nothing_is_held_out_or_pyav_is_missing(tmp_path, monkeypatch, capsys):
    dataset = make_dataset(tmp_path / "footage", test_videos=0)
    monkeypatch.setitem(sys.modules, "av", None)
    train(dataset, tmp_path / "run", Settings(steps=2, validate_every=2))
    said = capsys.readouterr().err
    assert "on training clips" in said and "PyAV is not installed" in said
    assert not (tmp_path / "run" / "samples").exists()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--steps", 1, "--minutes", 1], "--steps and --minutes"),
        (["--minutes", "nan"], "--minutes"),
        (["--learning-rate", 0], "--learning-rate"),
        (["--camera", "front-left"], "front-left"),
        (["--init", "nowhere"], "nowhere"),
        (["--config", "size=64"], "prepare"),
        (["--config", "size"], "NAME=VALUE"),
    ],
)
def test_bad_options_get_a_sentence_and_make_nothing(cli, dataset, tmp_path, options, named):
    result = cli("train", dataset, "--out", tmp_path / "run", *options)
    assert result.returncode == 1 and named in result.stderr
    assert not (tmp_path / "run").exists()
