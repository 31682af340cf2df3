import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drivegen.device import fast_dtype
from drivegen.errors import DrivegenError
from drivegen.generation import Settings, make_plan, predict
from drivegen.models import SampleOptions, Task, new_model
from drivegen.models.paper.objective import draw_task

CLIP = np.random.default_rng(0).integers(256, size=(9, 32, 32, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    model = new_model("paper", size=32, channels=32, window=4, predicts="clean")
    for parameter in model.parameters():  # many start at zero, which would hide their layers
        parameter.data.add_(0.03 * torch.randn_like(parameter))
    return model


@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(2, 20))
def test_training_tasks_are_valid(seed, frames, window):
    known, latent = draw_task(np.random.default_rng(seed), frames, window)
    used = known + latent
    assert latent and len(set(used)) == len(used) <= window
    assert min(used) >= 0 and max(used) < frames


def test_training_tasks_cover_what_the_schemes_ask():
    rng = np.random.default_rng(0)
    tasks = [draw_task(rng, 175, 20) for _ in range(1000)]
    assert any(not known for known, _ in tasks)
    assert any(known and max(known) < min(latent) for known, latent in tasks)
    assert any(
        known and min(known) < min(latent) < max(latent) < max(known) for known, latent in tasks
    )
    assert {len(latent) for _, latent in tasks} == set(range(1, 21))


def test_padding_is_never_given_even_where_its_index_is(model):
    numbered = np.broadcast_to(np.arange(9, dtype=np.uint8)[:, None, None, None], CLIP.shape)
    objective, rng, collisions = model.objective([numbered], 1), np.random.default_rng(0), 0
    for _ in range(200):
        frames, indices, is_given, is_padding = objective.draw_window(rng)
        assert frames[:, 0, 0, 0].tolist() == indices.tolist()
        assert not (is_given & is_padding).any()
        collisions += bool(set(indices[is_given]) & set(indices[is_padding]))
    assert collisions


def test_an_untrained_loss_is_the_share_of_slots_that_are_not_given():
    objective = new_model("paper", size=32, channels=32, window=4).objective([CLIP], 3)
    rng = np.random.default_rng(1)
    share = 1 - np.mean([objective.draw_window(rng)[2] for _ in range(3)])
    assert share < 0.95
    assert objective(np.random.default_rng(1))["loss"].item() == pytest.approx(share, rel=0.03)


def test_checkpointing_keeps_the_gradients_and_saves_memory(model):
    def run(checkpointing):
        saved = []
        objective = model.objective([CLIP], 1, checkpointing=checkpointing)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: saved.append(tensor.numel()) or tensor, lambda tensor: tensor
        ):
            loss = objective(np.random.default_rng(0))["loss"]
        return torch.autograd.grad(loss, list(model.parameters())), sum(saved)

    (plain, everything), (recomputed, inputs_alone) = run(False), run(True)
    torch.testing.assert_close(recomputed, plain)
    assert inputs_alone < everything / 4


def test_an_answer_depends_on_the_seed_and_its_task_alone(model, monkeypatch):
    monkeypatch.setenv("DRIVEGEN_FP32", "1")
    frames = torch.rand(3, 3, 32, 32)
    tasks = [Task(frames[:1], [0], [1]), Task(frames[:2], [0, 1], [4]), Task(frames[2:], [5], [7])]

    def sample(tasks, seed=0):
        return model.sampler(CLIP, SampleOptions(seed=seed, steps=2, solver="ddpm")).sample(tasks)

    together = sample(tasks)
    torch.testing.assert_close(together, [sample([task])[0] for task in tasks], atol=1e-3, rtol=0)
    assert (sample(tasks[:1], seed=1)[0] - together[0]).abs().mean() > 0.01
    assert (sample([Task(frames[1:2], [0], [1])])[0] - together[0]).abs().mean() > 1e-3


def test_it_samples_with_nothing_observed(model):
    video = predict(model, CLIP, Settings(scheme="hierarchy-2", observe=0, frames=6, steps=1))
    assert video.shape == (6, 32, 32, 3) and video.std(axis=(1, 2, 3)).min() > 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"controls": make_plan(steer=0.5)}, "cannot be steered"),
        ({"solver": "euler"}, "--solver 'euler' is unknown"),
        ({"steps": 1001}, "from 1 to 1000"),
        ({"window": 5}, "at most this model's, 4"),
    ],
)
def test_what_it_cannot_honour_is_refused(model, settings, message):
    with pytest.raises(DrivegenError, match=message):
        predict(model, CLIP, Settings(observe=2, frames=4, **settings))


def test_training_runs_at_the_machines_fast_precision(model):
    seen = []
    convolution = [m for m in model.modules() if isinstance(m, torch.nn.Conv2d)][1]
    with convolution.register_forward_hook(lambda _, __, output: seen.append(output.dtype)):
        loss = model.objective([CLIP], 1)(np.random.default_rng(0))["loss"]
    assert set(seen) == {fast_dtype(model.device)}
    assert loss.dtype == torch.float32
