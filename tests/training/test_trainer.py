import copy

import numpy as np
import pytest
import torch
from torch import nn

from drivegen.dataset import load_dataset
from drivegen.errors import DrivegenError
from drivegen.training import Settings, train
from drivegen.training.processes import join
from drivegen.training.start import make_recipe
from drivegen.training.trainer import STRIKES, WARMUP_STEPS, Trainer, rate_factor, update_average
from tests.training.toy import ToyObjective, new_toy


def make_trainer(dataset, **settings):
    torch.manual_seed(0)
    clips, model = load_dataset(dataset).clips("train"), new_toy("toy", size=8)
    recipe = make_recipe(Settings(**settings), model, clips, 1)
    return Trainer(model, [clip.frames for clip in clips], recipe, join())


def spoil(monkeypatch, change):
    forward = ToyObjective.forward
    monkeypatch.setattr(
        ToyObjective, "forward", lambda self, rng: {"loss": change(forward(self, rng)["loss"])}
    )


def test_the_rate_warms_up_holds_and_cools_down():
    assert rate_factor(0, 0.0, 0.2) == 1 / WARMUP_STEPS
    assert rate_factor(800, 0.8, 0.2) == pytest.approx(1)
    assert rate_factor(900, 0.9, 0.2) == pytest.approx(0.5)
    assert rate_factor(999, 0.999, 0.0) == 1


def test_each_group_keeps_its_own_rate(dataset):
    trainer = make_trainer(dataset, learning_rate=0.2)
    trainer.step(0.0)
    trainer.step(0.0)
    rates = [group["lr"] for group in trainer.optimizer.param_groups]
    assert rates == pytest.approx([0.2 * 2 / WARMUP_STEPS, 0.1 * 2 / WARMUP_STEPS])


def test_the_average_forgets_its_start_at_once_and_reaches_its_decay():
    average, model = nn.Linear(1, 1), nn.Linear(1, 1)
    update_average(average, model, 0.9999, step=0)
    assert average.weight == model.weight
    nn.init.zeros_(average.weight), nn.init.ones_(model.weight)
    update_average(average, model, 0.9999, step=10**6)
    assert average.weight.item() == pytest.approx(1e-4)


def test_accumulation_averages_the_gradients_of_different_batches(dataset):
    trainer = make_trainer(dataset, accumulate=3, seed=5)
    twin, losses = copy.deepcopy(trainer.objective), []
    for micro in range(3):
        rng = np.random.default_rng([5, 0, micro, 0])
        torch.manual_seed(int(rng.integers(2**63)))
        losses.append(twin(rng)["loss"])
    mean = torch.stack(losses).mean()
    mean.backward()
    gradient = torch.cat([p.grad.flatten() for p in twin.parameters() if p.grad is not None])

    scalars = trainer.step(0.0)
    assert len({loss.item() for loss in losses}) == 3
    assert scalars["loss"] == pytest.approx(mean.item())
    assert scalars["grad_norm"] == pytest.approx(gradient.norm().item())


@pytest.mark.parametrize(
    "change",
    [lambda x: x * torch.nan, lambda x: x + torch.inf, lambda x: (x - x.detach()).sqrt()],
    ids=["nan", "infinite loss with a finite gradient", "finite loss with an infinite gradient"],
)
def test_a_non_finite_step_changes_no_weight_and_too_many_stop(dataset, monkeypatch, change):
    trainer = make_trainer(dataset)
    trainer.step(0.0)
    weights = [*trainer.objective.parameters(), *trainer.average.parameters()]
    before = [weight.clone() for weight in weights]
    spoil(monkeypatch, change)
    for _ in range(STRIKES - 1):
        trainer.step(0.0)
    with pytest.raises(DrivegenError, match=r"non-finite at step 11.*--learning-rate"):
        trainer.step(0.0)
    assert all(map(torch.equal, weights, before))


def test_a_run_outlives_the_odd_non_finite_step(dataset, monkeypatch):
    trainer = make_trainer(dataset)
    spoil(monkeypatch, lambda loss: loss * torch.nan if trainer.progress.step % 3 == 0 else loss)
    losses = [trainer.step(0.0)["loss"] for _ in range(6 * STRIKES)]
    assert losses[-1] < losses[1] / 2


def test_non_finite_weights_are_never_handed_over_for_saving(dataset):
    trainer = make_trainer(dataset)
    nn.init.constant_(trainer.objective.critic.bias, torch.inf)
    with pytest.raises(DrivegenError, match="no longer finite"):
        trainer.state()


def test_running_out_of_memory_names_the_remedies(dataset, monkeypatch):
    def exhaust(loss):
        raise torch.OutOfMemoryError

    spoil(monkeypatch, exhaust)
    with pytest.raises(DrivegenError, match=r"--checkpointing.*--batch-size"):
        make_trainer(dataset).step(0.0)


def test_a_short_run_that_ends_non_finite_saves_no_model(dataset, tmp_path, monkeypatch, toy):
    spoil(monkeypatch, lambda loss: loss * torch.nan)
    with pytest.raises(DrivegenError, match="non-finite at step 4"):
        train(dataset, tmp_path, Settings(steps=4))
    assert not (tmp_path / "model.safetensors").exists()
