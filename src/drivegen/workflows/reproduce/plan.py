"""A user's options and files become a plan, and the list of its departures from the paper."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from drivegen import generation, metrics, training
from drivegen.device import best_device, fast_dtype
from drivegen.errors import DrivegenError
from drivegen.models import SampleOptions, VideoModel
from drivegen.progress import counted
from drivegen.sources import find_recordings
from drivegen.sources.public.waymo import Waymo
from drivegen.training.start import starting_model
from drivegen.workflows.reproduce import paper

FEWEST_SAMPLING_STEPS = 10
SEGMENT = re.compile(r"\d+_\d+_\d{3}_\d+_\d{3}")  # as in 1024360143612057520_3580_000_3600_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `drivegen reproduce`. The defaults are the paper's choices."""

    preset: str = "paper"
    scale: float = 1.0  # multiplies the training iterations and the DDPM steps
    init: Path | str | None = None  # what the first camera starts from
    config: Mapping[str, Any] = field(default_factory=dict)
    checkpointing: bool = False
    seed: int = 0
    size: int = paper.SIZE
    frames: int = paper.FRAMES
    observe: int = paper.OBSERVED
    train_videos: int | None = None  # the paper's count, or its share of fewer segments
    test_videos: int | None = None
    solver: str | None = None
    steps: int | None = None
    scoring: metrics.Options = field(default_factory=metrics.Options)
    vlm: str = paper.VLM
    examples: Path | None = None  # a table; by default, worded from the clips' labels
    narrated: int = 2  # clips for each camera

    def __post_init__(self) -> None:
        if not 0 < self.scale < math.inf:
            raise DrivegenError(f"--scale must be above zero, not {self.scale}.")


@dataclass(frozen=True, kw_only=True)
class Plan:
    source: Path
    settings: Settings
    drives: set[str]  # all that the source holds
    is_waymo: bool  # whether the source is in Waymo's format and named as Waymo names segments
    train_videos: int
    test_videos: int
    model: VideoModel  # as the first camera starts
    iterations: dict[str, int]  # by camera
    sampling: generation.Settings  # but for the scheme

    def training(self, camera: str, init: Path | str | None) -> training.Settings:
        settings = self.settings
        return training.Settings(
            preset=settings.preset,
            init=init,
            config=settings.config,
            cameras=[camera],
            steps=self.iterations[camera],
            seed=settings.seed,
            checkpointing=settings.checkpointing,
        )

    def departures(self) -> dict[str, tuple[str, str]]:
        """The paper's choice and ours, wherever they differ."""
        settings, model, sampling = self.settings, self.model, self.sampling
        mixed = fast_dtype(best_device()) != torch.float32
        choices: dict[str, tuple[object, object]] = {
            "Data": ("Waymo Open", "Waymo Open" if self.is_waymo else "other footage"),
            "Training videos for each camera": (paper.TRAIN_VIDEOS, self.train_videos),
            "Test videos for each camera": (paper.TEST_VIDEOS, self.test_videos),
            "Frame size": (paper.SIZE, settings.size),
            "Frames in a video": (paper.FRAMES, settings.frames),
            "Observed frames": (paper.OBSERVED, settings.observe),
            "Preset": ("paper", model.preset),
            "First weights": ("random", settings.init or "random"),
            "Batch": (1, model.batch_size),
            "Learning rate": (1e-4, model.learning_rate),
            **{f"Iterations on {c}": (n, self.iterations[c]) for c, n in paper.ITERATIONS.items()},
            "Sampler": (paper.SOLVER, sampling.solver or f"the {model.preset} model’s own"),
            "Sampling steps": (paper.SAMPLING_STEPS, sampling.steps),
            "Features of the Fréchet distance": ("i3d", settings.scoring.features),
            "I3D’s weights": ("published", settings.scoring.i3d_weights or "published"),
            "VLM": (paper.VLM, settings.vlm if settings.narrated else "none"),
            "Precision": ("fp32 in FDM’s code", "mixed bf16" if mixed else "fp32 in FDM’s code"),
        }
        if model.preset == "paper":
            ours = asdict(model.config)
            for name, value in asdict(model.config_type(size=settings.size)).items():
                choices[f"The model’s {name}"] = (value, ours[name])
        listed = {name: (_shown(a), _shown(b)) for name, (a, b) in choices.items() if a != b}
        examples = "from your table" if settings.examples else "worded from the clips’ labels"
        return listed | {
            "Segments": ("not listed", f"drawn with seed {settings.seed}"),
            "Warm-up": ("none in FDM’s code", "for the learning rate and the EMA"),
            "Padding in training": ("sometimes given in FDM’s code", "never given"),
            "LPIPS of the adaptive scheme": ("AlexNet in FDM’s code", "VGG-16"),
            "Frames that FVD scores": ("not stated; all in FDM’s code", "the predicted ones"),
            "In-context examples": ("not listed", examples),
        }


def _shown(choice: object) -> str:
    return f"{choice:,}" if type(choice) is int else str(choice)


def make_plan(source: Path, settings: Settings) -> Plan:
    """Check everything that can be checked without decoding or downloading."""
    recordings = find_recordings([source])
    for camera in paper.CAMERAS:
        if not any(camera in recording.cameras for recording in recordings):
            raise DrivegenError(f"{source} has no {camera} camera; name a Waymo Open folder.")
    train_videos, test_videos = _split(
        sum("front" in recording.cameras for recording in recordings), source, settings
    )
    first = training.Settings(preset=settings.preset, init=settings.init, config=settings.config)
    model = starting_model(first, settings.size, paper.FPS)

    solver, steps = settings.solver, settings.steps
    if model.preset == "paper" and solver in (None, paper.SOLVER):
        scaled = round(paper.SAMPLING_STEPS * min(1, settings.scale))
        solver, steps = paper.SOLVER, steps or max(FEWEST_SAMPLING_STEPS, scaled)
    options = model.resolve(SampleOptions(solver=solver, steps=steps), settings.observe)
    return Plan(
        source=source,
        settings=settings,
        drives={each.drive or each.name for each in recordings},
        is_waymo=all(isinstance(each, Waymo) and SEGMENT.search(each.name) for each in recordings),
        train_videos=train_videos,
        test_videos=test_videos,
        model=model,
        iterations={c: max(1, round(n * settings.scale)) for c, n in paper.ITERATIONS.items()},
        sampling=generation.Settings(
            observe=settings.observe,
            frames=settings.frames,
            solver=options.solver,
            steps=options.steps,
            seed=settings.seed,
        ),
    )


def _split(segments: int, source: Path, settings: Settings) -> tuple[int, int]:
    """Training and test videos for each camera. FVD needs two test videos."""
    share = round(segments * paper.TEST_VIDEOS / (paper.TRAIN_VIDEOS + paper.TEST_VIDEOS))
    test = settings.test_videos or max(1, min(paper.TEST_VIDEOS, max(2, share), segments - 1))
    train = settings.train_videos or max(1, min(paper.TRAIN_VIDEOS, segments - test))
    if train + test > segments:
        raise DrivegenError(
            f"{source} holds {counted(segments, 'segment')}, too few for {train} to train on and "
            f"{test} to test; add segments, or lower --train-videos or --test-videos."
        )
    return train, test
