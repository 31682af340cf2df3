"""`drivegen generate`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drivegen.cli import options
from drivegen.errors import DrivegenError
from drivegen.progress import counted, say

if TYPE_CHECKING:
    from drivegen.sources import Clip


def generate(
    sources: options.Sources,
    out: Annotated[Path, typer.Option(help="Gets a folder for each clip.")],
    model: options.Model = "starter",
    scheme: options.Scheme = "autoreg",
    observe: options.Observe = 40,
    frames: options.TotalFrames = 175,
    steps: options.Steps = None,
    solver: options.Solver = None,
    samples: options.Samples = 1,
    seed: options.Seed = 0,
    steer: options.Steer = None,
    speed: options.Speed = None,
    plan: options.PlanFile = None,
    window: Annotated[
        int | None, typer.Option(help="The most frames in a stage.", show_default="the model's")
    ] = None,
    per_stage: options.PerStage = None,
    cameras: options.Cameras = None,
    split: options.OnlySplit = None,
    start: options.Start = 0.0,
    source_fps: options.SourceFps = None,
    labels: options.Labels = None,
) -> None:
    """Predict what comes next in each clip. The same command finishes an interrupted job."""
    from drivegen import generation
    from drivegen.sources import Reading, find_recordings, read_recordings

    settings = generation.Settings(
        scheme=scheme,
        observe=observe,
        frames=frames,
        steps=steps,
        solver=solver,
        samples=samples,
        seed=seed,
        window=window,
        per_stage=per_stage,
        controls=generation.make_plan(steer, speed, plan),
    )
    recordings = find_recordings(sources, cameras=cameras or (), split=split, labels=labels)

    from drivegen.models import load_model

    loaded = load_model(model)
    size, fps = loaded.config.size, loaded.config.fps
    reading = Reading(size=size, fps=fps, start=start, frames=frames, source_fps=source_fps)
    # Under torchrun each process takes its share. They never need to hear from one another.
    shard = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
    share = recordings[shard[0] :: shard[1]]

    def clips() -> "Iterator[Clip]":
        try:
            yield from read_recordings(share, reading)
        except DrivegenError as error:
            if share == recordings:
                raise
            say(f"Skipped: {error}")  # failing would make torchrun stop the other shares

    names = [each.clip_name(camera) for each in recordings for camera in each.cameras]
    results = generation.generate(clips(), out, loaded, settings, names=names, shard=shard)
    if results:
        say(f"Finished {counted(len(results), 'clip')} in {out}")
