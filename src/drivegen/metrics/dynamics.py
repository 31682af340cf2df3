"""What FVD overlooks: whether a video moves, and whether it only repeats what it was shown."""

from itertools import pairwise

import cv2
import numpy as np

from drivegen.frames import Frames
from drivegen.metrics.distances import Array
from drivegen.metrics.pixels import decibels

REPLAY_FROM = 40  # before this frame, a good prediction still resembles the observed ones
REPLAY_PSNR = 32.0
REPLAY_CORRELATION = 0.8


def motion(frames: Frames) -> float:
    """Pixels a frame: the mean length of the optical flow after averaging it over time.

    Flicker and shake cancel in that average, so only sustained motion counts.
    """
    total = np.zeros((*frames.shape[1:3], 2), np.float32)
    for before, after in pairwise(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames):
        if not np.array_equal(before, after):
            flow = np.empty_like(total)
            total += cv2.calcOpticalFlowFarneback(before, after, flow, 0.5, 3, 11, 3, 5, 1.1, 0)
    return float(np.linalg.norm(total, axis=2).mean() / (len(frames) - 1))


def replayed(observed: Frames, predicted: Frames) -> float:
    """The share of predicted frames, from `REPLAY_FROM` on, that repeat an observed one.

    A repeat is nearly the same picture, or the same change from its part's mean picture.
    """
    late = predicted[REPLAY_FROM:]
    if not len(late) or not len(observed):
        raise ValueError(f"Needs observed frames and over {REPLAY_FROM} predicted ones.")
    alike = (_changes(late) @ _changes(observed).T).max(1) > REPLAY_CORRELATION
    errors = [
        min(cv2.norm(frame, seen, cv2.NORM_L2SQR) for seen in observed) / frame.size
        for frame in late
    ]
    return float(np.mean(alike | (decibels(np.array(errors)) > REPLAY_PSNR)))


def _changes(frames: Frames) -> Array:
    """Each frame's 16×16 difference from the mean picture, as a centred unit vector."""
    small = np.stack(
        [cv2.resize(frame, (16, 16), interpolation=cv2.INTER_AREA) for frame in frames]
    )
    changes = small.reshape(len(frames), -1).astype(np.float64)
    changes -= changes.mean(0)
    changes -= changes.mean(1, keepdims=True)
    return changes / np.maximum(np.linalg.norm(changes, axis=1, keepdims=True), 1e-6)
