"""What to measure, and how to read plain folders of videos."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from drivegen.errors import DrivegenError

FEATURES = ("i3d", "vjepa2")
PARTS = ("fvd", "fvd-detail", "pixels", "lpips", "motion")
SMALLEST = 16  # pixels a side; VGG halves a picture four times


@dataclass(frozen=True, kw_only=True)
class Options:
    features: str = "i3d"
    i3d_weights: Path | None = None
    only: Collection[str] = PARTS
    baselines: bool = True
    frames: int | None = None  # score no further, counting the observed frames
    real: Path | None = None  # given this, the folders hold plain videos, read as follows
    observe: int | None = None
    size: int | None = None  # by default the generated videos' own, like the rate
    fps: float | None = None
    source_fps: float | None = None

    def __post_init__(self) -> None:
        for option, values, known in (
            ("--features", [self.features], FEATURES),
            ("--only", self.only, PARTS),
        ):
            if unknown := [value for value in values if value not in known]:
                raise DrivegenError(f"{option} takes {', '.join(known)}; not {unknown[0]}.")
        if self.i3d_weights and self.features != "i3d":
            raise DrivegenError(f"--features {self.features} does not use --i3d-weights; drop one.")
        limits = {"frames": 1, "observe": 0, "size": SMALLEST, "fps": 0.01, "source_fps": 0.01}
        for name, least in limits.items():
            value, option = getattr(self, name), f"--{name.replace('_', '-')}"
            if value is not None and not value >= least:
                raise DrivegenError(f"{option} must be at least {least}, not {value}.")
            if value is not None and name != "frames" and self.real is None:
                raise DrivegenError(f"{option} is for plain videos; give --real too, or drop it.")

    def wants(self, part: str) -> bool:
        return part in self.only or (part == "fvd" and "fvd-detail" in self.only)
