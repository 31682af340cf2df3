"""Sampling schemes: which frames each stage samples, and which it is given. Plain index logic.

The named schemes are those of Harvey et al. 2022, "Flexible Diffusion Modeling of Long Videos".
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from drivegen.errors import DrivegenError
from drivegen.files import read_json

MAX_FRAMES = 100_000  # 2.8 hours at 10 fps, and 4.9 GB at 128 px
MAX_WINDOW = 1_000


@dataclass(frozen=True)
class Stage:
    given: list[int]
    sample: list[int]


@dataclass(frozen=True)
class Adaptation:
    """How an adaptive scheme adds to each stage's `given`, once the frames can be compared."""

    slots: int  # given frames in all
    ties: Literal["earliest", "latest"]


@dataclass(frozen=True)
class Schedule:
    stages: list[Stage]
    adaptation: Adaptation | None = None

    def digest(self) -> str:
        return f"{zlib.crc32(repr(self.stages).encode()):08x}"


@dataclass(frozen=True)
class _Layout:
    frames: int
    observed: int
    window: int
    per_stage: int


def make_schedule(
    scheme: str, frames: int, observed: int, window: int = 20, per_stage: int | None = None
) -> Schedule:
    """The stages of a named scheme, or those in a JSON file. `per_stage` is half the window."""
    per_stage = window // 2 if per_stage is None else per_stage
    check_request(scheme, frames, observed)
    if window > MAX_WINDOW:
        raise DrivegenError(f"--window ({window:,}) must be at most {MAX_WINDOW:,}.")
    if not 0 < per_stage < window:
        raise DrivegenError(
            f"--per-stage ({per_stage}) must be at least 1 and below --window ({window})."
        )
    layout = _Layout(frames, observed, window, per_stage)
    if scheme not in SCHEMES:
        return Schedule(_read_stages(Path(scheme), layout))
    stages = list(SCHEMES[scheme](layout))
    if not scheme.startswith("adaptive"):
        return Schedule(stages)
    ties: Literal["earliest", "latest"] = "earliest" if "hierarchy" in scheme else "latest"
    return Schedule(stages, Adaptation(window - per_stage, ties))


def check_request(scheme: str, frames: int, observed: int) -> None:
    """Refuse what is wrong whatever the model."""
    if scheme not in SCHEMES and not Path(scheme).is_file():
        raise DrivegenError(
            f"--scheme {scheme!r} is unknown; name a JSON file of stages or one of "
            f"{', '.join(SCHEMES)}."
        )
    if not 0 <= observed < frames:
        raise DrivegenError(
            f"--observe ({observed}) must be at least 0 and below --frames ({frames}), "
            "which counts the observed frames too."
        )
    check_length(frames)


def check_length(frames: int, size: int = 128, most: int = MAX_FRAMES) -> None:
    """Refuse a video that takes more memory than `most` frames do at 128 px."""
    most = most * 128**2 // max(size, 128) ** 2
    if frames > most:
        at = f" at {size} px" if size > 128 else ""
        raise DrivegenError(f"--frames ({frames:,}) must be at most {most:,}{at}.")


def _forward(layout: _Layout, given: Callable[[int, int, int], list[int]]) -> Iterator[Stage]:
    """Sample in order, given `given(first frame to sample, observed, free slots)`."""
    observed = layout.observed
    if not observed:
        observed = min(layout.window, layout.frames)
        yield Stage([], list(range(observed)))
    for first in range(observed, layout.frames, layout.per_stage):
        sample = range(first, min(first + layout.per_stage, layout.frames))
        yield Stage(given(first, observed, layout.window - layout.per_stage), list(sample))


def _latest(first: int, observed: int, slots: int) -> list[int]:
    return list(range(first)[-slots:])


def _latest_and_observed(first: int, observed: int, slots: int) -> list[int]:
    latest = range(first)[-max(slots // 2, 1) :]
    older = range(min(observed, latest[0]))[::-1][: slots - len(latest)]
    return [*reversed(older), *latest]


def _last(first: int, observed: int, slots: int) -> list[int]:
    return [first - 1]


def _hierarchy(layout: _Layout, levels: int, adaptive: bool = False) -> Iterator[Stage]:
    """Sample frames far apart, then fill the gaps level by level, at ever finer strides."""
    frames, observed = layout.frames, layout.observed
    known = bytearray([1] * observed + [0] * (frames - observed))
    level, last = 1, observed - 1  # `last` is the previous stage's last sample
    if not observed:
        opening = _spread(0, frames - 1, min(layout.window, frames))
        yield Stage([], opening)
        for index in opening:
            known[index] = 1
        observed, last = len(opening), frames - 1

    def stride(count: int) -> int:
        coarsest = (frames - observed) / max(count - 1, 1)
        return max(int(coarsest ** ((levels - level) / (levels - 1))), 1)

    remaining = frames - observed
    while remaining:
        # Sample fewer frames until, with those between them given, two slots are left.
        for count in range(layout.per_stage, 0, -1):
            cursor = last + stride(count)
            while known.find(0, cursor) < 0:
                level, last = level + 1, 0
                cursor = known.find(0) - 1 + stride(count)
            if level == 1:
                sample = _spread(observed, frames - 0.001, count)
            else:
                sample = list(islice(_scan(known, 0, cursor, stride(count)), count))
            between = list(_scan(known, 1, sample[0], stop=sample[-1]))
            slots = layout.window - count
            free = slots - len(between)
            if free >= 2:
                break

        earlier, later = _scan_back(known, sample[0]), _scan(known, 1, sample[-1])
        if adaptive:
            given = [*between, *islice(earlier, 2), *islice(later, 1)][:slots]
        else:
            given = [*between, *islice(later, free // 2)]
            free = slots - len(given)
            given += _spread(0, observed - 0.001, free) if level == 1 else islice(earlier, free)
        yield Stage(sorted(given), sample)
        for index in sample:
            known[index] = 1
        last, remaining = sample[-1], remaining - len(sample)


def _spread(first: float, last: float, count: int) -> list[int]:
    return sorted({int(position) for position in np.linspace(first, last, count)})


def _scan(
    known: bytearray, state: int, start: int, stride: int = 1, stop: int | None = None
) -> Iterator[int]:
    """Frames that are known (1) or not (0), from `start` on and at least `stride` apart."""
    while (start := known.find(state, start, stop)) >= 0:
        yield start
        start += stride


def _scan_back(known: bytearray, stop: int) -> Iterator[int]:
    while (stop := known.rfind(1, 0, stop)) >= 0:
        yield stop


SCHEMES: dict[str, Callable[[_Layout], Iterator[Stage]]] = {
    "autoreg": partial(_forward, given=_latest),
    "long-range": partial(_forward, given=_latest_and_observed),
    **{f"hierarchy-{n}": partial(_hierarchy, levels=n) for n in (2, 3, 4, 5)},
    "adaptive-autoreg": partial(_forward, given=_last),
    **{f"adaptive-hierarchy-{n}": partial(_hierarchy, levels=n, adaptive=True) for n in (2, 3)},
}


@dataclass(frozen=True)
class _StagesFile:
    stages: list[Stage]


def _read_stages(path: Path, layout: _Layout) -> list[Stage]:
    stages = read_json(path, _StagesFile).stages
    known = set(range(layout.observed))
    for number, stage in enumerate(stages, 1):
        if fault := _fault(stage, known, layout):
            raise DrivegenError(f"Stage {number} of {path} {fault}.")
        known.update(stage.sample)
    if len(known) < layout.frames:
        first = min(set(range(layout.frames)) - known)
        raise DrivegenError(
            f"{path} never samples frame {first}; with {layout.observed} observed and --frames "
            f"{layout.frames} it must sample {layout.observed} to {layout.frames - 1}."
        )
    return [Stage(sorted(stage.given), sorted(stage.sample)) for stage in stages]


def _fault(stage: Stage, known: set[int], layout: _Layout) -> str | None:
    used = stage.given + stage.sample
    if not stage.sample:
        return "samples nothing; remove it"
    if len(used) > layout.window:
        return f"uses {len(used)} frames; the window holds {layout.window}"
    if outside := [index for index in used if not 0 <= index < layout.frames]:
        return f"names frame {outside[0]}; --frames allows 0 to {layout.frames - 1}"
    if early := [index for index in stage.given if index not in known]:
        return f"is given frame {early[0]}, which must first be observed or sampled"
    if again := [index for index in stage.sample if index in known]:
        return f"samples frame {again[0]}, which is already observed or sampled"
    if len(set(used)) < len(used):
        return "names a frame twice; name each once"
    return None
