"""Optical flow. A flow is backward: at each pixel, the offset to where it was a frame before."""

from functools import cache
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from drivegen.frames import Frames

Flow: TypeAlias = NDArray[np.float32]  # (..., H, W, 2): x then y, in pixels


def optical_flow(frames: Frames) -> Flow:
    """DIS flow from each frame to the one before: `(T - 1, H, W, 2)`."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(0)
    grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    flows = np.zeros((len(frames) - 1, *frames.shape[1:3], 2), np.float32)
    for index in range(len(flows)):
        flows[index] = dis.calc(grey[index + 1], grey[index], None)  # type: ignore[call-overload]
    return flows


def steady_flow(frames: Frames) -> Flow:
    """The flow that the last six frames agree on; zero for a single frame."""
    return consensus(optical_flow(frames[-7:]))


def consensus(flows: Flow) -> Flow:
    """The mean of several flows without each pixel's extremes, blurred."""
    if not len(flows):
        return np.zeros(flows.shape[1:], np.float32)
    total, count = flows.sum(0), len(flows)
    if count > 2:
        total, count = total - flows.min(0) - flows.max(0), count - 2
    return np.asarray(cv2.GaussianBlur(total / count, (0, 0), 1.5), np.float32)


@cache
def pixel_grid(height: int, width: int) -> Flow:
    """Each pixel's own x and y."""
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1).astype(np.float32)
    grid.flags.writeable = False
    return grid


def warp(picture: NDArray[Any], flow: Flow, interpolation: int = cv2.INTER_CUBIC) -> NDArray[Any]:
    """Move an `(H, W, ...)` picture one step along `flow`, repeating its edges."""
    where = pixel_grid(*flow.shape[:2]) + flow
    return cv2.remap(picture, where, None, interpolation, borderMode=cv2.BORDER_REPLICATE)
