"""`drivegen run`."""

import webbrowser
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer

from drivegen.cli import options
from drivegen.errors import DrivegenError
from drivegen.progress import console, say

if TYPE_CHECKING:
    from drivegen.report import Run
    from drivegen.sources import Clip, Reading, Recording

LONGEST = 10_000  # frames at 128 px, since the page holds the video
BUILT_IN_DRIVE = 100_018  # a highway at dusk, far from the seeds that `drivegen render` starts at


def run(
    out: Annotated[Path, typer.Option(help="Gets report.html and a folder for the clip.")],
    source: Annotated[
        Path | None,
        typer.Argument(help=options.SOURCE_HELP, show_default="a built-in rendered drive"),
    ] = None,
    model: options.Model = "starter",
    scheme: options.Scheme = "autoreg",
    observe: options.Observe = 40,
    frames: options.TotalFrames = 175,
    steps: options.Steps = None,
    solver: options.Solver = None,
    seed: options.Seed = 0,
    steer: options.Steer = None,
    speed: options.Speed = None,
    plan: options.PlanFile = None,
    what_if: Annotated[
        bool, typer.Option("--what-if", help="Also show left, straight, right and stop.")
    ] = False,
    camera: Annotated[
        str | None, typer.Option(help="Such as front or front-left.", show_default="the first")
    ] = None,
    start: options.Start = 0.0,
    source_fps: options.SourceFps = None,
    narrate: Annotated[bool, typer.Option(help="Describe the prediction with a VLM.")] = True,
    vlm: Annotated[
        str | None, typer.Option(help="A VLM by hub name or folder.", show_default="SmolVLM2-500M")
    ] = None,
    show: Annotated[
        bool, typer.Option("--open/--no-open", help="On a terminal, open the report in a browser.")
    ] = True,
) -> None:
    """Predict what comes next in one drive, then score it, narrate it and write a report."""
    from drivegen.generation import Settings, make_plan
    from drivegen.generation.schemes import check_length
    from drivegen.sources import Reading, find_recordings

    if observe < 1:
        raise DrivegenError(f"--observe ({observe}) must be at least 1 to continue a drive.")
    if vlm and not narrate:
        raise DrivegenError("--vlm and --no-narrate contradict each other; drop one.")
    if source is None and (start or source_fps):
        raise DrivegenError("--start and --source-fps need a SOURCE; name one, or drop them.")
    settings = Settings(
        scheme=scheme,
        observe=observe,
        frames=frames,
        steps=steps,
        solver=solver,
        seed=seed,
        controls=make_plan(steer, speed, plan),
    )
    recordings = find_recordings([source], cameras=[camera] if camera else []) if source else []

    from drivegen.models import load_model
    from drivegen.narration import DEFAULT_VLM
    from drivegen.workflows import run as workflow

    loaded = load_model(model)
    size, fps = loaded.config.size, loaded.config.fps
    check_length(frames, size, LONGEST)
    reading = Reading(size=size, fps=fps, start=start, frames=frames, source_fps=source_fps)
    clip = _first_clip(recordings, reading) if source else _built_in(camera, reading)
    narrator = (vlm or DEFAULT_VLM) if narrate else None
    finished = workflow.run(clip, out, loaded, settings, vlm=narrator, what_if=what_if)
    _summarise(finished)
    say(f"Report: {out / workflow.REPORT}")
    if show and console.is_terminal:
        webbrowser.open((out / workflow.REPORT).resolve().as_uri())
    if vlm and finished.vlm is None:
        raise typer.Exit(1)  # a VLM that was asked for by name is not optional


def _first_clip(recordings: "list[Recording]", reading: "Reading") -> "Clip":
    from drivegen.sources import read_recordings

    clip = next(read_recordings(recordings, reading))
    count = sum(len(recording.cameras) for recording in recordings)
    if count == 1:
        return clip
    note = f"The source holds {count} clips and this is one; `drivegen generate` takes them all."
    say(f"{clip.name}: {note}")
    return replace(clip, notes=(*clip.notes, note))


def _built_in(camera: str | None, reading: "Reading") -> "Clip":
    from drivegen.sources.naming import camera_name
    from drivegen.sources.rendered import render_drive

    drive = render_drive(
        BUILT_IN_DRIVE,
        frames=reading.frames or 1,
        size=reading.size,
        fps=reading.fps,
        camera=camera_name(camera or "front"),
    )
    return replace(drive.clip, name="built-in-drive")


def _summarise(finished: "Run") -> None:
    from drivegen.narration import NOTICE

    if scores := finished.scores:
        ours, frozen = fmean(scores.prediction.psnr), fmean(scores.frozen.psnr)
        say(f"PSNR {ours:.1f} dB against the real future; the frozen picture gets {frozen:.1f}.")
    if finished.vlm and (narration := finished.future.narration):
        say(f"Narration: {narration.narration}")
        if narration.advice:
            say(f"Advice: {narration.advice} ({NOTICE})")
    for what, why in finished.left_out.items():
        say(f"{what} left out: {why}")
