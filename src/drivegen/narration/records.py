"""What narration and its validation return. None of it needs a model to import."""

from dataclasses import dataclass, field
from typing import Literal

DEFAULT_VLM = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
NOTICE = "Narration and advice are research output, not for controlling a vehicle."

# The closed fields and every value that each can take.
FIELDS = {
    "camera": ("front", "front-left", "front-right", "side-left", "side-right", "rear"),
    "environment": ("highway", "city", "residential", "rural"),
    "time_of_day": ("day", "dusk", "night"),
    "weather": ("clear", "cloudy", "rain", "snow", "fog"),
    "motion": ("stopped", "straight", "left", "right"),
    "pace": ("steady", "speeding up", "slowing"),
}

Basis = Literal["measured", "model"]  # from optical flow, or said by the VLM


@dataclass(frozen=True, kw_only=True)
class Moment:
    """One stretch of a clip. A field is None where nothing could tell its value."""

    start: float  # seconds from the first narrated frame
    end: float
    narration: str | None = None
    camera: str | None = None
    environment: str | None = None
    time_of_day: str | None = None
    weather: str | None = None
    motion: str | None = None
    pace: str | None = None
    confidence: dict[str, float] = field(default_factory=dict)  # 0 to 1, by field with a value
    basis: dict[str, Basis] = field(default_factory=dict)  # likewise

    def values(self) -> dict[str, str]:
        """The closed fields that have a value, in the order of `FIELDS`."""
        return {name: value for name in FIELDS if (value := getattr(self, name)) is not None}


@dataclass(frozen=True, kw_only=True)
class Narration(Moment):
    """A whole clip. Show `NOTICE` wherever its advice is shown."""

    name: str
    advice: str | None = None
    no_advice: str | None = None  # why the advisor gave none, if it failed
    timeline: list[Moment] = field(default_factory=list)  # empty if the clip is one moment long


@dataclass(frozen=True)
class Agreement:
    """How often a real future got the same value as something else. Shares are 0 to 1."""

    count: int  # real futures compared
    prediction: float  # its own prediction
    blank: float  # control: blank frames
    other_clip: float | None  # control: the futures of other drives; None if there is only one


@dataclass(frozen=True)
class Period:
    start: float  # seconds after the last observed frame
    end: float
    agreement: dict[str, Agreement]


@dataclass(frozen=True)
class Accuracy:
    """Balanced accuracy against the source's labels: the mean recall of the labelled classes."""

    count: int  # labelled clips
    classes: int  # a constant answer scores 1 / classes
    real: float
    prediction: float


@dataclass(frozen=True, kw_only=True)
class Validation:
    """Whether a VLM reads predictions as it reads their real futures. Keys are field names."""

    vlm: str
    clips: int  # those with a real future
    agreement: dict[str, Agreement]
    by_time: list[Period]
    accuracy: dict[str, Accuracy]  # only the fields that have labels
    notes: list[str]
