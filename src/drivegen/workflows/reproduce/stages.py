"""The stages of a reproduction. Each keeps its work in the folder and skips what is done."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, with_config

from drivegen import generation, metrics, narration, training
from drivegen.dataset import Dataset, load_dataset, prepare
from drivegen.errors import DrivegenError, UnavailableError
from drivegen.files import read_json, sole_writer, to_json, write_json
from drivegen.models import load_model
from drivegen.progress import counted, say
from drivegen.report.reproduction import Camera, Narrated, Reproduction, write_reproduction_report
from drivegen.results import Result
from drivegen.training.folder import read_record
from drivegen.workflows.reproduce import paper
from drivegen.workflows.reproduce.plan import Plan

FORMAT = 1
Samples = dict[str, dict[str, list[Result]]]  # by camera, then by scheme


@with_config(ConfigDict(arbitrary_types_allowed=True))  # for its example videos, which stay empty
@dataclass(frozen=True, kw_only=True)
class Scores:
    """`scores.json`."""

    format: int = FORMAT
    inputs: str
    evaluation: metrics.Evaluation


@dataclass(frozen=True, kw_only=True)
class Narrations:
    """`narrations.json`."""

    format: int = FORMAT
    inputs: str
    clips: list[narration.Narration]


def reproduce(plan: Plan, out: Path) -> Reproduction:
    """Carry out `plan` in the folder `out`, or finish it, and write `out/report.html`."""
    settings = plan.settings
    examples = narration.read_examples(settings.examples) if settings.examples else []
    if not (out / "reproduce.json").exists() and any(out.glob("[!.]*")):
        raise DrivegenError(f"{out} holds other work; choose a new or empty folder for --out.")
    left_out: dict[str, str] = {}
    with sole_writer(out):
        _claim(plan, out)
        dataset = _prepare(plan, out / "dataset")
        seconds = _train(plan, dataset, out / "models")
        # Samples are kept by sampler, so that trying another one reuses the trained models.
        folder = out / "samples" / f"{plan.sampling.solver or 'steps'}-{plan.sampling.steps}"
        samples = _sample(plan, dataset, out / "models", folder, left_out)
        cameras = [
            Camera(
                name=name,
                iterations=plan.iterations[name],
                seconds=seconds[name],
                paper_iterations=paper.ITERATIONS[name],
                paper_hours=paper.GPU_HOURS[name],
                paper_fvd=paper.FVD[name],
                samples=samples[name],
                evaluation=_score(plan, samples[name], folder / name),
            )
            for name in paper.CAMERAS
        ]
        for camera in cameras:
            left_out |= _missing(camera.evaluation)
        try:
            narrated = _narrate(plan, examples, dataset, samples, folder)
        except DrivegenError as error:  # days of work should not end without their report
            narrated, left_out["Narration"] = None, str(error)
        reproduction = Reproduction(
            is_waymo=plan.is_waymo,
            cameras=cameras,
            narrated=narrated,
            departures=plan.departures() | _shortfalls(plan, dataset),
            left_out=left_out,
        )
        write_reproduction_report(out / "report.html", reproduction)
    return reproduction


def _claim(plan: Plan, out: Path) -> None:
    """Refuse options that would mix two experiments. Those of the later stages may change."""
    names = ("preset", "scale", "init", "config", "seed", "size", "frames", "observe")
    options = {name: getattr(plan.settings, name) for name in names}
    options |= {"train-videos": plan.train_videos, "test-videos": plan.test_videos}
    record = json.loads(to_json({"format": FORMAT, **options}))
    path = out / "reproduce.json"
    if any(out.glob("models/*/model.safetensors")):
        earlier = read_json(path, dict[str, Any], newest_format=FORMAT)
        for name, value in record.items():
            if earlier.get(name) != value:
                option = "the model's shape" if name == "config" else f"--{name}"
                raise DrivegenError(
                    f"{out} was begun with {option} {earlier.get(name)}, not {value}; "
                    "repeat that to resume it, or choose another --out."
                )
    write_json(path, record)


def _prepare(plan: Plan, folder: Path) -> Dataset:
    settings = plan.settings
    earlier = load_dataset(folder).entries if (folder / "manifest.json").exists() else []
    if others := {entry.drive for entry in earlier} - plan.drives:
        raise DrivegenError(
            f"{folder} holds {min(others)}, which is not in {plan.source}; "
            "name the source that it was begun with, or choose another --out."
        )
    say("Preparing the three cameras")
    dataset = prepare(
        [plan.source],
        folder,
        size=settings.size,
        fps=paper.FPS,
        frames=settings.frames,
        cameras=paper.CAMERAS,
        train_videos=plan.train_videos,
        test_videos=plan.test_videos,
        seed=settings.seed,
    )
    for camera in paper.CAMERAS:
        if not any(len(clip.frames) > settings.observe for clip in dataset.clips("test", [camera])):
            raise DrivegenError(
                f"No test video of the {camera} camera goes on past its {settings.observe} "
                "observed frames; use longer segments or lower --observe."
            )
    return dataset


def _train(plan: Plan, dataset: Dataset, models: Path) -> dict[str, float]:
    """Each camera's seconds of training."""
    seconds, init = {}, plan.settings.init
    for camera, iterations in plan.iterations.items():
        folder = models / camera
        done: Any = read_record(folder)
        if done is None or done.step < iterations:
            say(f"Training the {camera} camera")
            done = training.train(dataset, folder, plan.training(camera, init))
        seconds[camera], init = done.seconds, folder
    return seconds


def _sample(
    plan: Plan, dataset: Dataset, models: Path, folder: Path, left_out: dict[str, str]
) -> Samples:
    samples: Samples = defaultdict(dict)
    for camera in paper.CAMERAS:
        model, clips = load_model(models / camera), dataset.clips("test", [camera])
        for scheme in (scheme for scheme in paper.SCHEMES if scheme not in left_out):
            say(f"Sampling the {camera} camera by {scheme}")
            settings, out = replace(plan.sampling, scheme=scheme), folder / camera / scheme
            try:
                samples[camera][scheme] = generation.generate(clips, out, model, settings)
            except UnavailableError as error:
                left_out[scheme] = str(error)
    return samples


def _score(plan: Plan, samples: dict[str, list[Result]], folder: Path) -> metrics.Evaluation:
    options, path = plan.settings.scoring, folder / "scores.json"
    inputs = to_json([options, [_identity(results) for results in samples.values()]])
    if path.exists():
        stored = read_json(path, Scores, newest_format=FORMAT)
        # What was missing may have been downloaded since.
        if stored.inputs == inputs and not _missing(stored.evaluation):
            return stored.evaluation
    say(f"Scoring the {folder.name} camera")
    evaluation = metrics.evaluate([folder / scheme for scheme in samples], options)
    runs = [replace(run, best=[], worst=[]) for run in evaluation.runs]  # those hold frames
    evaluation = replace(evaluation, runs=runs)
    write_json(path, Scores(inputs=inputs, evaluation=evaluation))
    return evaluation


def _missing(evaluation: metrics.Evaluation) -> dict[str, str]:
    """Why the Fréchet distance or LPIPS is absent, where it is."""
    return {
        evaluation.figures[key].label: run.reasons[key]
        for key in (next(iter(evaluation.figures)), "lpips")
        for run in evaluation.runs
        if key in run.reasons
    }


def _narrate(
    plan: Plan,
    examples: Sequence[narration.Example],
    dataset: Dataset,
    samples: Samples,
    folder: Path,
) -> Narrated | None:
    """The first clips of each camera, as the last scheme (the paper's best) sampled them."""
    settings, path = plan.settings, folder / "narrations.json"
    results = [r for each in samples.values() for r in [*each.values()][-1][: settings.narrated]]
    if not results:
        return None
    examples = examples or narration.draw_examples(dataset.folder, size=settings.size)
    inputs = to_json([settings.vlm, [(e.clip.name, e.sentence) for e in examples]])
    inputs += to_json(_identity(results))
    stored = read_json(path, Narrations, newest_format=FORMAT) if path.exists() else None
    if stored is None or stored.inputs != inputs:
        say(f"Narrating {counted(len(results), 'clip')} after {counted(len(examples), 'example')}")
        narrator = narration.load_narrator(settings.vlm, examples=examples)
        clips = narrator.narrate(map(narration.predicted_clip, results), advice=False)
        write_json(path, stored := Narrations(inputs=inputs, clips=clips))
    return Narrated(settings.vlm, examples, list(zip(results, stored.clips, strict=True)))


def _identity(results: Sequence[Result]) -> list[tuple[str, ...]]:
    return [(r.name, r.meta.settings["scheme"], r.meta.settings["weights"]) for r in results]


def _shortfalls(plan: Plan, dataset: Dataset) -> dict[str, tuple[str, str]]:
    """Departures that only the decoded videos show."""
    found = {}
    lengths = [entry.frames for entry in dataset.entries]
    if min(lengths) < plan.settings.frames:
        found["Frames in a video"] = (str(paper.FRAMES), f"{min(lengths)} to {max(lengths)}")
    if len(lengths) != len(paper.CAMERAS) * (plan.train_videos + plan.test_videos):
        expected = len(paper.CAMERAS) * (paper.TRAIN_VIDEOS + paper.TEST_VIDEOS)
        found["Videos in all"] = (str(expected), str(len(lengths)))
    return found
