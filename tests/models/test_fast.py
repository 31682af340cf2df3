import tracemalloc

import numpy as np
import pytest
import torch

from benchmarks.controls import far_drift
from drivegen import metrics
from drivegen.errors import DrivegenError, UnavailableError
from drivegen.frames import stretch
from drivegen.generation import Settings, Stream, make_plan, predict
from drivegen.models import Control, SampleOptions, Task, load_model, new_model
from drivegen.models.fast.denoiser import SIGMA_DRAFT, SIGMA_MAX, Condition
from drivegen.models.fast.forecast import Guide
from drivegen.models.fast.scene import survey
from drivegen.models.store import STARTER_FOLDER
from drivegen.sources.rendered import render_drive
from drivegen.tensors import to_frames, to_tensor


@pytest.fixture(scope="module")
def starter():
    return load_model()


@pytest.fixture(scope="module")
def drive():
    return render_drive(2, frames=30, environment="rural", time_of_day="day", traffic=False)


@pytest.fixture(scope="module")
def seen(drive):
    return drive.clip.frames[:20]


def future(model, observed, count, **settings):
    asked = Settings(observe=len(observed), frames=len(observed) + count, **settings)
    return predict(model, observed, asked)[len(observed) :]


def test_starter_fits_its_budget():
    assert (STARTER_FOLDER / "model.safetensors").stat().st_size <= 16 << 20


def test_starter_beats_the_frozen_picture_and_keeps_moving(starter, drive, seen):
    real, predicted = drive.clip.frames[20:], future(starter, seen, 40)
    frozen = np.stack([seen[-1]] * 5)
    assert (
        np.mean(metrics.psnr(real[:5], predicted[:5])) > np.mean(metrics.psnr(real[:5], frozen)) + 1
    )
    assert 0.5 < metrics.motion(predicted[-10:]) / metrics.motion(real) < 1.5


def test_seed_and_steps_decide_the_future(starter, seen):
    first, again, other = (future(starter, seen, 6, seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert 25 < np.mean(metrics.psnr(first, future(starter, seen, 6, steps=3))) < 60


def condition_of(carried, damage=0.05):
    none = np.zeros(carried.shape[:2], np.float32)
    guide = Guide(np.dstack([none + 1, none]), carried, none, none, none + damage)
    return Condition.of([carried], [guide], torch.device("cpu"))


@torch.no_grad()
def test_an_untrained_denoiser_is_the_gaussian_posterior_mean(seen):
    condition = condition_of(seen[0], damage=0.5)
    noisy, sigma = to_tensor(seen[1:2]), torch.tensor([SIGMA_DRAFT])
    denoised = new_model("fast", width=8).denoiser(noisy, sigma, condition)
    assert torch.allclose(denoised, (noisy + condition.draft) / 2, atol=1e-5)


@torch.no_grad()
def test_starter_denoises_better_than_an_untrained_model(starter, seen):
    clean, sigma = to_tensor(seen[1:2]), torch.tensor([0.2])
    noisy = clean + sigma * torch.randn(clean.shape, generator=torch.Generator().manual_seed(0))
    trained, untrained = (
        (model.denoiser(noisy, sigma, condition_of(seen[0])) - clean).square().mean()
        for model in (starter.cpu(), new_model("fast", width=8))
    )
    assert trained < 0.7 * untrained


@pytest.mark.parametrize("count", [1, 2, 12])
def test_a_stopped_scene_stays_as_it_is(starter, seen, count):
    stopped = np.stack([seen[0]] * count)
    assert (future(starter, stopped, 8, steps=2) == seen[0]).all()


@torch.no_grad()
def test_no_detail_is_added_where_the_scenery_is_plain(starter, seen):
    def change(scenery):
        none = np.zeros((128, 128), np.float32)
        guide = Guide(np.dstack([none + 1, none]), scenery, none, none + 0.5, none + 0.1)
        told = Condition.of([seen[0]], [guide], starter.device)
        frame = starter.denoiser(told.draft, told.draft.new_tensor([SIGMA_MAX]), told)
        return (frame - told.draft).abs().max()

    assert change(np.full_like(seen[0], 180)) < 1e-5
    assert change(seen[0]) > 0.01


def test_road_speed_is_recovered_from_its_marks():
    drive = render_drive(0, frames=20, environment="highway", time_of_day="day", traffic=False)
    lens, rows = drive.camera, np.arange(100, 124)
    below = rows + 0.5 - lens.horizon * 128
    depth, step = lens.focal * lens.aspect * 128 * lens.height / below, drive.speed[-1] / 10
    measured = survey(drive.clip.frames).steady[rows, 48:80, 1].mean(1)
    assert measured == pytest.approx(-below * step / (depth + step), rel=0.3)


def test_a_bonnet_is_held_still(starter, seen):
    with_bonnet = seen.copy()
    with_bonnet[:, 112:] = np.where(np.arange(128)[:, None] % 16 < 8, 200, 230)
    steered = future(starter, with_bonnet, 15, controls=make_plan(steer=1))
    assert np.abs(steered[-1, 120:].astype(int) - with_bonnet[0, 120:]).mean() < 4


@pytest.mark.parametrize("steer", [-1, 0.5])
def test_steering_moves_the_far_scene_as_documented(starter, seen, steer):
    straight, turned = (
        far_drift(future(starter, seen, 18, controls=make_plan(steer=s))[10:]) for s in (0, steer)
    )
    assert turned - straight == pytest.approx(0.2 * steer, rel=0.35)


def test_speed_scales_motion_down_to_a_stop(starter, seen):
    stop, half, full = (
        metrics.motion(future(starter, seen, 26, controls=make_plan(0, speed))[20:])
        for speed in (0, 0.5, 1)
    )
    assert stop < 0.05 * full
    assert 0.3 * full < half < 0.85 * full


def test_a_stream_gives_the_frames_of_predict(starter, seen):
    stream = Stream(starter, seen, seed=3)
    frames = [stream.step(steer=0.3) for _ in range(12)]
    assert np.array_equal(frames, future(starter, seen, 12, seed=3, controls=make_plan(0.3)))
    with pytest.raises(DrivegenError, match="steer must be from -1 to 1"):
        stream.step(steer=2)


def test_a_stream_keeps_to_constant_memory(seen):
    stream = Stream(new_model("fast", size=32, width=4), seen)
    tracemalloc.start()
    held = []
    for _ in range(2):
        for _ in range(60):
            stream.step()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 30 * 32 * 32 * 3


def test_a_model_that_cannot_be_steered_refuses_to_stream(seen):
    paper = new_model("paper", size=32, channels=32)
    with pytest.raises(DrivegenError, match="steer"):
        Stream(paper, seen)


def test_hierarchy_has_no_jumps_at_key_frames(starter, seen):
    frames = future(starter, seen, 45, scheme="hierarchy-2").astype(float)
    change = np.abs(np.diff(frames, axis=0)).mean((1, 2, 3))
    assert (change[1:-1] / ((change[:-2] + change[2:]) / 2)).max() < 1.5


def test_a_later_given_frame_draws_the_frames_before_it(starter, seen):
    options = SampleOptions(controls=lambda _: Control(0, 0))
    given = np.stack([seen[-1], seen[-1] // 2])
    task = Task(to_tensor(given, starter.device), [19, 26], range(20, 26))
    frames = to_frames(starter.sampler(seen, options).sample([task])[0])
    brightness = [frame[40:88, 40:88].mean() for frame in (given[0], *frames, given[1])]
    assert (np.diff(brightness) < 0).all()
    assert np.diff(brightness).min() > (brightness[-1] - brightness[0]) / 3


def test_restored_rollouts_give_the_same_loss(seen, missing):
    model, clips = new_model("fast", size=32, width=4), [stretch(seen, 32, 32)]
    try:
        first, second = (model.objective(clips, 2) for _ in range(2))
    except UnavailableError as error:
        missing(str(error))
    for step in range(8):
        first(np.random.default_rng(step))
    second.load_state_dict(first.state_dict())
    second.load_local_state(first.local_state())
    losses = [objective(np.random.default_rng(8))["loss"] for objective in (first, second)]
    assert losses[0] == losses[1]
    losses[0].backward()
    assert all(p.grad is not None for p in first.parameters() if p.requires_grad)
