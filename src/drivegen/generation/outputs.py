"""Futures of many clips, written to a folder that a later run can finish."""

import json
import math
from collections.abc import Collection, Iterable
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from drivegen.errors import DrivegenError
from drivegen.files import clear_partials, sole_writer, to_json, write_json
from drivegen.frames import Frames, load_frames, save_frames, stretch
from drivegen.generation.prediction import sample_options, sample_video, seconds_per_call
from drivegen.generation.settings import Settings
from drivegen.models import SampleOptions, VideoModel, identify
from drivegen.progress import counted, say, track
from drivegen.results import Meta, Result, load_result
from drivegen.sources.clip import Clip
from drivegen.video import write_video

LONG = 20.0  # seconds; a job that will take longer says so first
UNREADABLE = {"weights": "other weights", "controls": "other controls", "schedule": "other stages"}


def generate(
    clips: Iterable[Clip],
    out: Path,
    model: VideoModel,
    settings: Settings,
    *,
    names: Collection[str] | None = None,
    shard: tuple[int, int] = (0, 1),
) -> list[Result]:
    """Write `out/<clip>/` for each clip that is not finished already.

    `out` may hold no results but this job's. Where `clips` is read lazily, or is one `shard` (its
    number, and how many there are) of the job, pass the `names` of all the job's clips.
    """
    if names is None:
        clips = list(clips)
        names = [clip.name for clip in clips]
    if len(set(names)) < len(names):
        raise DrivegenError("Two clips have the same name; give each its own.")
    recipe = _recipe(model, settings)
    share, shares = shard
    results = []
    with sole_writer(out, share):
        finished = _check_folder(out, set(names), recipe)
        if finished:
            say(f"{out}: {counted(finished, 'clip')} finished already")
        waiting = math.ceil(max(len(names) - finished, 0) / shares)
        for clip in track(clips, "Clips", total=math.ceil(len(names) / shares)):
            folder = out / clip.name
            real = stretch(clip.frames[: settings.frames], model.config.size, model.config.size)
            _check_source(folder, real, clip)
            if not _is_finished(folder):
                if waiting:
                    _announce(model, real[: settings.observe], settings, waiting)
                    waiting = 0
                _write_clip(folder, replace(clip, frames=real), model, settings, recipe)
            results.append(load_result(folder))
    return results


def _write_clip(
    folder: Path, clip: Clip, model: VideoModel, settings: Settings, recipe: dict[str, Any]
) -> None:
    observed = clip.frames[: settings.observe]
    notes = []
    if len(observed) < settings.observe:
        notes.append(
            f"The source has only {len(observed)} of the {settings.observe} frames to observe, "
            "so it is used whole."
        )
    if not np.isclose(clip.fps, model.config.fps, rtol=0.01):
        notes.append(f"The clip is at {clip.fps:g} fps and the model at {model.config.fps:g}.")
    for note in notes:
        say(f"{clip.name}: {note}")
    clear_partials(folder)

    for sample in range(settings.samples):
        options = sample_options(model, observed, settings, sample, clip.name)
        video, stages = sample_video(model, observed, settings, options)
        if sample == 0:
            first_stages = stages
            save_frames(folder / "real.npy", clip.frames)
        save_frames(folder / f"sample-{sample}.npy", video)
        write_video(folder / f"sample-{sample}.mp4", video, clip.fps, clip.aspect)
        del video  # or two would be held at once
    meta = Meta(
        source=clip.source,
        start=clip.start,
        drive=clip.drive,
        camera=clip.camera,
        labels=clip.labels,
        fps=clip.fps,
        aspect=clip.aspect,
        observed=len(observed),
        frames=settings.frames,
        samples=settings.samples,
        settings=recipe,
        stages=[asdict(stage) for stage in first_stages],
        notes=[*clip.notes, *notes],
    )
    write_json(folder / "meta.json", meta)


def _recipe(model: VideoModel, settings: Settings) -> dict[str, Any]:
    """The settings as `meta.json` holds them, with the model's defaults filled in."""
    asked = SampleOptions(steps=settings.steps, solver=settings.solver)
    options = model.resolve(asked, settings.observe)
    window = settings.window or model.config.window
    filled = replace(
        settings,
        steps=options.steps,
        solver=options.solver,
        window=window,
        per_stage=window // 2 if settings.per_stage is None else settings.per_stage,
    )
    # The digest tells apart two versions of a user's file of stages.
    digest = filled.schedule(model, settings.observe).digest()
    return json.loads(to_json({**identify(model), **asdict(filled), "schedule": digest}))


def _check_folder(out: Path, names: set[str], recipe: dict[str, Any]) -> int:
    """Refuse a folder that holds another job's results, and count this job's."""
    folders = [meta.parent for meta in sorted(out.glob("*/meta.json"))]
    for folder in folders:
        # A recording with gaps yields more clips, named `<name>@part2` and so on.
        if folder.name not in names and folder.name.rpartition("@part")[0] not in names:
            raise _occupied(folder, "of a clip that is not among these sources")
        stored = load_result(folder).meta.settings
        for key, value in recipe.items():
            if key != "model" and stored.get(key) != value:  # a model may move; its digest stays
                how = f"{key} {stored.get(key)}, not {value}"
                raise _occupied(folder, f"made with {UNREADABLE.get(key, how)}")
    return sum(map(_is_finished, folders))


def _check_source(folder: Path, real: Frames, clip: Clip) -> None:
    """Samples may be replaced only beside this clip's own `real.npy`, which is written first."""
    if (folder / "real.npy").exists():
        ours = np.array_equal(load_frames(folder / "real.npy"), real)
    else:
        ours = (folder / "meta.json").exists() or not any(folder.glob("sample-*"))
    if not ours:
        raise _occupied(folder, f"of footage other than {clip.source}")


def _occupied(folder: Path, how: str) -> DrivegenError:
    return DrivegenError(
        f"{folder.parent} already holds other results ({folder.name}, {how}); choose another --out."
    )


def _is_finished(folder: Path) -> bool:
    if not (folder / "meta.json").exists():
        return False
    result = load_result(folder)
    samples = range(result.meta.samples)
    try:
        whole = all(len(result.sample(n)) == result.meta.frames for n in samples)
    except DrivegenError:  # missing, or cut off in a copy
        return False
    others = ["real.npy", *(f"sample-{n}.mp4" for n in samples)]
    return whole and all((folder / file).exists() for file in others)


def _announce(model: VideoModel, observed: Frames, settings: Settings, clips: int) -> None:
    options = sample_options(model, observed, settings)
    schedule = settings.schedule(model, len(observed))
    stages = schedule.stages
    steps = options.steps or 1
    calls = clips * settings.samples * len(stages) * steps
    if steps <= 4 and calls < 50:  # timing would be a noticeable part of so small a job
        return
    typical = stages[len(stages) // 2]
    given = schedule.adaptation.slots if schedule.adaptation else len(typical.given)
    seconds = calls * seconds_per_call(model, observed, given, len(typical.sample), options)
    if seconds > LONG:
        say(f"Sampling will take about {timedelta(seconds=round(seconds))} ({calls:,} steps).")
