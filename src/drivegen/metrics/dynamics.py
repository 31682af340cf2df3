"""What FVD overlooks: whether a video moves, and whether it only repeats what it was shown."""

from itertools import pairwise

import cv2
import numpy as np

from drivegen.frames import Frames
from drivegen.metrics.distances import Array
from drivegen.metrics.pixels import decibels

WINDOW = 16  # frames; the customary length for FVD, and short enough that a turn does not cancel
REPLAY_FROM = 40  # before this frame, a good prediction still resembles the observed ones
REPLAY_PSNR = 32.0
REPLAY_CORRELATION = 0.8
STANDING_STILL = 0.01  # pixels a frame; a ratio to less real motion than this is noise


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


def windows(frames: Frames) -> list[Frames]:
    """Consecutive whole windows, or the clip itself if it is shorter than one."""
    starts = range(0, len(frames) - WINDOW + 1, WINDOW)
    return [frames[start : start + WINDOW] for start in starts] or [frames]


def motion_by_window(frames: Frames) -> Array:
    return np.array([motion(window) for window in windows(frames)])


def motion_ratio(real: Frames, predicted: Frames) -> float | None:
    """Predicted over real motion. `None` for one frame, or where the real clip stands still."""
    if min(len(real), len(predicted)) < 2:
        return None
    return ratio_of_motion(motion_by_window(real), motion_by_window(predicted))


def ratio_of_motion(real: Array, predicted: Array) -> float | None:
    return float(predicted.mean() / real.mean()) if real.mean() > STANDING_STILL else None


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
