"""What every source becomes."""

from dataclasses import dataclass, field

from drivegen.frames import Frames


@dataclass(frozen=True, kw_only=True)
class Clip:
    """An unbroken run of evenly timed frames from one camera."""

    name: str
    frames: Frames
    fps: float
    aspect: float  # the source's width over its height, before any stretching
    source: str  # the file or folder it was read from
    drive: str  # clips that share it belong on the same side of a split
    camera: str = "front"
    start: float = 0.0  # seconds into the source
    labels: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what the user should know about how it was read
