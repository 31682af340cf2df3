"""Resampling by timestamp: which recorded frame stands at each tick, and where a clip ends."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

GAP_STEPS = 2.5  # one lost frame is bridged; two in a row are a gap
SHORTEST_GAP = 0.25  # seconds; phones and nuScenes stall for less than this all the time
LONGEST_STEP = 2.0  # seconds between frames; anything slower is not video
TIE = 0.001  # seconds; containers round times to this, and must still break ties alike
JITTER = 0.1  # of a step; a last frame that is late by less than this earns no further tick


class Tick(NamedTuple, Generic[T]):
    run: int  # changes at every gap
    time: float
    item: T


def usual_step(times: Sequence[float], default: float = 0.1) -> float:
    """The median time between frames."""
    steps = [later - earlier for earlier, later in pairwise(sorted(set(times)))]
    return statistics.median_low(steps) if steps else default


def in_order(timed: Sequence[tuple[float, T]]) -> tuple[float, list[tuple[float, T]]]:
    """The usual step, and the items by seconds since the earliest."""
    ordered = sorted((pair for pair in timed if math.isfinite(pair[0])), key=lambda pair: pair[0])
    ordered = [(time - ordered[0][0], item) for time, item in ordered]
    return usual_step([time for time, _ in ordered]), ordered


def resample(
    timed: Iterable[tuple[float, T]],
    step: float,
    fps: float,
    start: float = 0.0,
    frames: int | None = None,
) -> Iterator[Tick[T]]:
    """The nearest item to each tick from `start` on, looking only one item ahead.

    Ticks begin anew after a gap, and stop for good once a run holds `frames` of them.
    """
    step = min(step, LONGEST_STEP)
    gap = max(SHORTEST_GAP, GAP_STEPS * step)
    run, count, origin = 0, 0, None
    for now, following in pairwise(chain(timed, [None])):
        assert now is not None
        time, item = now
        ahead = following[0] - time if following else math.inf
        last = not -step <= ahead <= gap
        reach = time + (step * (1 - JITTER) if last else ahead / 2 + min(TIE, step / 4))
        if origin is None:
            origin = max(start, time)
        while (tick := origin + count / fps) < reach:
            yield Tick(run, tick, item)
            count, start = count + 1, -math.inf
            if count == frames:
                return
        if last:
            run, count, origin = run + 1, 0, None
