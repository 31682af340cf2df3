"""Steering and speed over time, from options or from a plan file."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drivegen.errors import DrivegenError
from drivegen.tables import read_table

if TYPE_CHECKING:
    from drivegen.models.interface import Control

RANGES = {"time": (0.0, math.inf), "steer": (-1.0, 1.0), "speed": (0.0, 3.0)}


@dataclass(frozen=True)
class Cue:
    """From `time` seconds after the observed frames, hold these. `None` lets the model choose."""

    time: float = 0.0
    steer: float | None = None
    speed: float | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in RANGES.items():
            value = getattr(self, name)
            if value is not None and not (math.isfinite(value) and low <= value <= high):
                allowed = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
                raise DrivegenError(f"{name} must be {allowed}, not {value:g}.")


@dataclass(frozen=True)
class Plan:
    """Cues in order of time. Each holds until the next; before the first, the model chooses."""

    cues: tuple[Cue, ...]

    def by_frame(self, observed: int, fps: float) -> Callable[[int], "Control"]:
        """The control at each frame index, where time 0 is the first predicted frame."""
        from drivegen.models.interface import Control

        starts = [observed + cue.time * fps - 1e-6 for cue in self.cues]
        controls = [Control(), *(Control(cue.steer, cue.speed) for cue in self.cues)]
        return lambda index: controls[bisect_right(starts, index)]


def make_plan(
    steer: float | None = None, speed: float | None = None, file: Path | None = None
) -> Plan | None:
    """The plan that `--steer`, `--speed` and `--plan` ask for, if any."""
    if steer is None and speed is None:
        return None if file is None else read_plan(file)
    if file is not None:
        raise DrivegenError("--plan already sets steering and speed; drop --steer and --speed.")
    try:
        return Plan((Cue(0.0, steer, speed),))
    except DrivegenError as error:
        raise DrivegenError(f"--{error}") from None


def read_plan(path: Path) -> Plan:
    """Read a CSV table, or a JSON list of objects, with `time` and `steer`, `speed` or both."""
    cues: list[Cue] = []
    for place, row in read_table(path, ["time"]):
        try:
            cue = _cue(row)
            if cues and cue.time <= cues[-1].time:
                raise DrivegenError(f"time {cue.time:g} must come after {cues[-1].time:g}.")
        except DrivegenError as error:
            raise DrivegenError(f"{path}, {place}: {error}") from None
        cues.append(cue)
    if not cues:
        raise DrivegenError(f"{path} has no rows; give at least one time with a steer or speed.")
    return Plan(tuple(cues))


def _cue(row: dict[str, Any]) -> Cue:
    values: dict[str, float] = {}
    for name, cell in row.items():
        if name not in RANGES:
            raise DrivegenError(f"{name!r} is not one of the columns time, steer and speed.")
        if cell is None or cell == "":
            continue
        if name == "time" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", str(cell)):
            raise DrivegenError(f"time {cell} could be read in two ways; write it with no comma.")
        try:
            values[name] = float(str(cell).replace(",", ".").replace("−", "-"))
        except ValueError:
            raise DrivegenError(f"{name} must be a number, not {cell!r}.") from None
    if "time" not in values:
        raise DrivegenError("time is missing; give seconds after the observed frames.")
    return Cue(**values)
