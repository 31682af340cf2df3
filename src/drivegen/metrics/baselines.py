"""Predictors that learn nothing. A score means little until it is set beside theirs."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from drivegen.frames import Frames
from drivegen.motion import steady_flow, warp

Predictor: TypeAlias = Callable[[Frames, int], Frames]  # observed frames, and how many to predict


def freeze(observed: Frames, count: int) -> Frames:
    """Repeat the last frame."""
    return np.broadcast_to(observed[-1], (count, *observed.shape[1:]))


def flow(observed: Frames, count: int) -> Frames:
    """Warp the last frame, again and again, by the flow that led up to it."""
    step, frame = steady_flow(observed), observed[-1]
    predicted = np.empty((count, *frame.shape), np.uint8)
    for index in range(count):
        predicted[index] = frame = warp(frame, step)
    return predicted


def replay(observed: Frames, count: int) -> Frames:
    """Loop the observed frames, which wins on FVD while predicting nothing."""
    return observed[np.arange(count) % len(observed)]


BASELINES: dict[str, Predictor] = {"freeze": freeze, "flow": flow, "replay": replay}
