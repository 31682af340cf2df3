"""Real and generated videos, matched up but not yet loaded."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from drivegen.frames import Frames

MOST_BYTES = 2**30  # of one clip's frames


@dataclass(frozen=True)
class Video:
    frames: int  # the observed ones included
    load: Callable[[], Frames]


@dataclass(frozen=True)
class Pair:
    """A real clip and its generated futures. In unpaired sets, each has one side only."""

    name: str
    real: Video | None
    samples: tuple[Video, ...]
    aspect: float

    @property
    def frames(self) -> int:
        return min(video.frames for video in (self.real, *self.samples) if video)


@dataclass(frozen=True, kw_only=True)
class Inputs:
    pairs: list[Pair]
    paired: bool = True
    observed: int
    fps: float
    size: int
    settings: dict[str, Any] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # why, by clip
    notes: list[str] = field(default_factory=list)
