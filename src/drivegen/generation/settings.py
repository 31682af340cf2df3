"""What to generate, and how."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from drivegen.errors import DrivegenError
from drivegen.generation.controls import Plan
from drivegen.generation.schemes import Schedule, check_length, check_request, make_schedule

if TYPE_CHECKING:
    from drivegen.models import VideoModel


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`None` leaves a choice to the model."""

    scheme: str = "autoreg"  # a name in `SCHEMES`, or a JSON file of stages
    observe: int = 40
    frames: int = 175  # observed and predicted together
    steps: int | None = None  # network calls for each stage
    solver: str | None = None
    samples: int = 1  # futures of each clip
    seed: int = 0
    window: int | None = None  # the most frames in a stage, given and sampled together
    per_stage: int | None = None  # the most frames that a stage samples
    controls: Plan | None = None

    def __post_init__(self) -> None:
        check_request(self.scheme, self.frames, self.observe)
        for name, least in {"steps": 1, "samples": 1, "seed": 0, "window": 2}.items():
            value = getattr(self, name)
            if value is not None and value < least:
                raise DrivegenError(f"--{name} ({value}) must be at least {least}.")

    def schedule(self, model: VideoModel, observed: int) -> Schedule:
        check_length(self.frames, model.config.size)
        window = self.window or model.config.window
        if window > model.config.window:
            raise DrivegenError(
                f"--window ({window}) must be at most this model's, {model.config.window}."
            )
        return make_schedule(self.scheme, self.frames, observed, window, self.per_stage)
