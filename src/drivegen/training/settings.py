"""What a user chooses about a run, and the part of it that a resumed run must keep."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from drivegen.errors import DrivegenError
from drivegen.progress import counted
from drivegen.sources.clip import Clip

DEFAULT_STEPS = 10_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `drivegen train`. `None` is the preset's default unless noted."""

    preset: str | None = None  # that of `init`, else "fast"
    init: Path | str | None = None  # a model to start from
    config: Mapping[str, Any] = field(default_factory=dict)  # fields of the preset's config
    cameras: Sequence[str] = ()
    steps: int | None = None  # in all, counting those before a resume
    minutes: float | None = None  # likewise
    seed: int = 0
    learning_rate: float | None = None
    batch_size: int | None = None  # for each process and micro-step
    accumulate: int = 1  # micro-steps in each step
    checkpointing: bool = False  # recompute activations to save memory
    save_every: int | None = None  # steps; `None` saves by the clock
    validate_every: int = 1000  # steps; 0 turns validation off

    def __post_init__(self) -> None:
        if self.steps is not None and self.minutes is not None:
            raise DrivegenError("--steps and --minutes both set the run's length; give only one.")
        for name in ("steps", "seed", "validate_every"):
            if (getattr(self, name) or 0) < 0:
                raise DrivegenError(f"{_option(name)} cannot be negative.")
        for name in ("minutes", "learning_rate", "batch_size", "accumulate", "save_every"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise DrivegenError(f"{_option(name)} must be above zero, not {value}.")

    def length(self, step: int, seconds: float) -> tuple[float, float]:
        """How far a run has come and how far it goes, in steps or in seconds."""
        if self.minutes is not None:
            return seconds, 60 * self.minutes
        return step, DEFAULT_STEPS if self.steps is None else self.steps


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that decides the weights, apart from the run's length."""

    preset: str
    init: str | None
    camera: list[str]
    dataset: str
    config: dict[str, Any]
    seed: int
    learning_rate: float
    batch_size: int
    accumulate: int
    processes: int

    def changes(self, earlier: "Recipe") -> list[str]:
        """What differs from `earlier`, in the words of the command line."""
        old, new = earlier._named(), self._named()
        return [
            f"{name} was {old[name]} and is now {new[name]}"
            for name in new
            if name in old and old[name] != new[name]
        ]

    def _named(self) -> dict[str, Any]:
        fields = asdict(self)
        plain = {
            "the training data": fields.pop("dataset"),
            "the number of processes": fields.pop("processes"),
        }
        config = {f"the model's {name}": value for name, value in fields.pop("config").items()}
        fields["camera"] = ", ".join(self.camera) or None
        options = {_option(name): "unset" if v is None else v for name, v in fields.items()}
        return options | plain | config


def fingerprint(clips: Sequence[Clip]) -> str:
    """Tell one set of clips from another, wherever it is stored, without reading all of it."""
    checksum = 0
    for clip in clips:
        checksum = zlib.crc32(clip.frames[[0, len(clip.frames) // 2, -1]].tobytes(), checksum)
    frames = sum(len(clip.frames) for clip in clips)
    return f"{counted(frames, 'frame')} in {counted(len(clips), 'clip')} (checksum {checksum:08x})"


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
