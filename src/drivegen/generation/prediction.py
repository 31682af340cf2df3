"""The paper's Algorithm 1: sample a video stage by stage, each given frames already known."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from time import perf_counter

import numpy as np
import torch

from drivegen.frames import Frames, check_frames, stretch
from drivegen.generation.adaptive import adapt, lpips_embedder
from drivegen.generation.schemes import Stage
from drivegen.generation.settings import Settings
from drivegen.models import SampleOptions, Task, VideoModel
from drivegen.progress import progress_bar
from drivegen.tensors import to_frames, to_tensor

BATCH = 4  # the most independent stages sampled at once


def predict(model: VideoModel, observed: Frames, settings: Settings, sample: int = 0) -> Frames:
    """`settings.frames` frames at the model's size: the observed ones, then the predicted.

    Only the first `settings.observe` frames of `observed` are read. `sample` picks a future.
    """
    if len(observed):
        check_frames(observed, "`observed`")
    observed = stretch(observed[: settings.observe], model.config.size, model.config.size)
    options = sample_options(model, observed, settings, sample)
    return sample_video(model, observed, settings, options)[0]


def sample_options(
    model: VideoModel, observed: Frames, settings: Settings, sample: int = 0, name: str = ""
) -> SampleOptions:
    """The model's options for one future.

    Each clip gets noise of its own, or a whole test set would drift the same way. The clip is
    told by its observed frames, and by `name` only when there are none.
    """
    clip = zlib.crc32(observed.tobytes() or name.encode(errors="replace"))
    seed = int(np.random.SeedSequence([settings.seed, sample, clip]).generate_state(1)[0])
    plan = settings.controls
    controls = plan.by_frame(len(observed), model.config.fps) if plan else None
    asked = SampleOptions(
        seed=seed, steps=settings.steps, solver=settings.solver, controls=controls
    )
    return model.resolve(asked, len(observed))


@torch.no_grad()
def sample_video(
    model: VideoModel, observed: Frames, settings: Settings, options: SampleOptions
) -> tuple[Frames, list[Stage]]:
    """The whole video, and its stages as they were run."""
    schedule = settings.schedule(model, len(observed))
    video = np.zeros((settings.frames, model.config.size, model.config.size, 3), np.uint8)
    video[: len(observed)] = observed
    batches: Iterable[list[Stage]] = _independent(schedule.stages)
    if schedule.adaptation:
        embed = lpips_embedder(video, model.device)
        adapted = adapt(schedule.stages, schedule.adaptation, len(observed), embed)
        batches = ([stage] for stage in adapted)

    sampler = model.sampler(observed, options)
    run: list[Stage] = []
    with progress_bar() as bar:
        frames = bar.add_task("Frames", total=settings.frames - len(observed))
        for batch in batches:
            tasks = [
                Task(to_tensor(video[stage.given], model.device), stage.given, stage.sample)
                for stage in batch
            ]
            for stage, answer in zip(batch, sampler.sample(tasks), strict=True):
                video[stage.sample] = to_frames(answer)
                run.append(stage)
                bar.advance(frames, len(stage.sample))
    return video, run


@torch.no_grad()
def seconds_per_call(
    model: VideoModel, observed: Frames, given: int, sampled: int, options: SampleOptions
) -> float:
    """Time one network call on this many frames, which follow the observed ones."""
    first, size = max(len(observed), given), model.config.size
    blank = torch.zeros(given, 3, size, size, device=model.device)
    task = Task(blank, range(first - given, first), range(first, first + sampled))
    sampler = model.sampler(observed, replace(options, steps=1))
    for _ in range(2):  # the first call also sets up kernels
        start = perf_counter()
        to_frames(sampler.sample([task])[0])
    return perf_counter() - start


def _independent(stages: list[Stage]) -> Iterator[list[Stage]]:
    """Runs of stages, in order, in which none is given a frame that another samples."""
    batch: list[Stage] = []
    for stage in stages:
        if len(batch) == BATCH or any(set(other.sample) & set(stage.given) for other in batch):
            yield batch
            batch = []
        batch.append(stage)
    yield batch
