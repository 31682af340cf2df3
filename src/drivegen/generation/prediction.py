"""The paper's Algorithm 1: sample a video stage by stage, each given frames already known."""

import zlib
from collections import defaultdict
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
    run: dict[int, Stage] = {}
    with progress_bar() as bar:
        frames = bar.add_task("Frames", total=settings.frames - len(observed))
        for batch in batches:
            tasks = [
                Task(to_tensor(video[stage.given], model.device), stage.given, stage.sample)
                for stage in batch
            ]
            for stage, answer in zip(batch, sampler.sample(tasks), strict=True):
                video[stage.sample] = to_frames(answer)
                run[stage.sample[0]] = stage
                bar.advance(frames, len(stage.sample))
    return video, [run[stage.sample[0]] for stage in schedule.stages]


@torch.no_grad()
def seconds_per_call(
    model: VideoModel, observed: Frames, stages: list[Stage], options: SampleOptions
) -> float:
    """Time one network call on a typical stage, with blank frames given."""
    stage, size = stages[len(stages) // 2], model.config.size
    blank = torch.zeros(len(stage.given), 3, size, size, device=model.device)
    sampler = model.sampler(observed, replace(options, steps=1))
    for _ in range(2):  # the first call also sets up kernels
        start = perf_counter()
        to_frames(sampler.sample([Task(blank, stage.given, stage.sample)])[0])
    return perf_counter() - start


def _independent(stages: list[Stage]) -> Iterator[list[Stage]]:
    """Batches of stages, each needing only frames from earlier batches."""
    depth_of: dict[int, int] = {}
    waves = defaultdict(list)
    for stage in stages:
        depth = 1 + max((depth_of.get(index, 0) for index in stage.given), default=0)
        depth_of.update(dict.fromkeys(stage.sample, depth))
        waves[depth].append(stage)
    for _, wave in sorted(waves.items()):
        for start in range(0, len(wave), BATCH):
            yield wave[start : start + BATCH]
