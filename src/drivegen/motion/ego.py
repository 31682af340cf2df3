"""The camera's own motion, separated into turning and travel.

In coordinates that run from -1 to 1 across the frame, a still scene's backward flow at p is

    rotation + nearness(p) · (heading_xy − heading_z · p)

where `nearness` is distance travelled over depth. Depth is unknown, but the part of the flow
across the direction of travel does not depend on it, which fixes heading and rotation.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from drivegen.frames import Frames, stretch
from drivegen.motion.flow import Flow, optical_flow

Floats = NDArray[np.float32]

SIZE = 128  # frames are measured at this size
CELLS = 16  # and their flow is read on a grid of this many cells a side
TOLERANCE = 0.004  # a quarter of a pixel: flow that misses by more starts to lose its vote


@dataclass(frozen=True)
class EgoMotion:
    """One value for each step between frames, in frame widths a step."""

    heading: Floats  # (3,) unit direction of travel: x right, y down, z into the picture
    turn: Floats  # how far the far scene slides left; positive in a right turn
    pitch: Floats  # how far it slides up
    pace: Floats  # how far travel moves the textured part of the scene, on average
    moving: Floats  # the share of that part that moves: under half when only traffic does


def ego_motion(frames: Frames) -> EgoMotion:
    """Measure how the camera moved. A side camera cannot tell turning from travel: it reads 0."""
    frames = stretch(frames, SIZE, SIZE)
    return fit_ego_motion(frames[1:], optical_flow(frames))


def travel_field(heading: Floats, size: int) -> Floats:
    """The backward flow of unit nearness at each pixel, `(..., size, size, 2)` in half widths."""
    axis = (np.arange(size, dtype=np.float32) + 0.5) * 2 / size - 1
    heading = heading[..., None, None, :]
    return heading[..., :2] - heading[..., 2:] * np.stack(np.meshgrid(axis, axis), -1)


def fit_ego_motion(frames: Frames, flows: Flow) -> EgoMotion:
    """Fit one heading, and a rotation for each step, to square `frames` and their `flows`."""
    if not len(flows):
        nothing = np.zeros(0, np.float32)
        return EgoMotion(np.array([0, 0, 1], np.float32), nothing, nothing, nothing, nothing)
    cells = [_read_cells(frame, flow) for frame, flow in zip(frames, flows, strict=True)]
    flow, weight = (np.stack(part) for part in zip(*cells, strict=True))
    few = slice(None, None, -(-len(flow) // 10))
    heading = _best_heading(flow[few], weight[few])
    along = _directions(heading[None])
    rotation = _fit_rotation(along, flow, weight)[0][0]
    travel = ((flow - rotation[:, None]) * along).sum(-1)
    pace = (travel * weight).sum(-1)
    moving = ((np.linalg.norm(flow, axis=-1) > TOLERANCE / 2) * weight).sum(-1)
    turn, pitch = rotation.T / 2
    return EgoMotion(heading, turn, pitch, np.maximum(pace, 0) / 2, moving)


def _read_cells(frame: Frames, flow: Flow) -> tuple[Floats, Floats]:
    """Each cell's flow in half widths, and its share of the vote: corners count, sky does not."""
    corners = np.sqrt(cv2.cornerMinEigenVal(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), 3).clip(0))
    both = np.dstack([flow * corners[..., None], corners]).astype(np.float32)
    cells = cv2.resize(both, (CELLS, CELLS), interpolation=cv2.INTER_AREA).reshape(-1, 3)
    texture = cells[:, 2] + 1e-6
    weight = np.minimum(texture, np.quantile(texture, 0.8))
    motion = cells[:, :2] / texture[:, None] * (2 / len(frame))
    return motion.astype(np.float32), (weight / weight.sum()).astype(np.float32)


def _directions(headings: Floats) -> Floats:
    """The unit direction of travel's flow in each cell: `(headings, cells, 2)`."""
    field = travel_field(headings, CELLS).reshape(len(headings), -1, 2)
    return field / (np.linalg.norm(field, axis=-1, keepdims=True) + 1e-6)


def _fit_rotation(along: Floats, flow: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """For each heading, the `(steps, 2)` rotations by reweighted least squares, and the misfit."""
    across = np.stack([-along[..., 1], along[..., 0]], -1)
    outer = (across[..., :, None] * across[..., None, :]).reshape(len(along), -1, 4)
    sideways, forwards = (np.einsum("hck,sck->hsc", axis, flow) for axis in (across, along))
    length = np.linalg.norm(flow, axis=-1)
    tolerance = TOLERANCE + 0.1 * length
    # What stays put while the rest moves is a bonnet or a caption, and says nothing of turning.
    moving = length / ((length * weight).sum(-1, keepdims=True) + 1e-9)
    weight = weight * np.clip(3 * moving, 0.05, 1)
    vote = np.broadcast_to(weight, sideways.shape)
    for _ in range(4):
        normal = (vote @ outer).reshape(*vote.shape[:2], 2, 2)
        ridge = 0.01 * vote.sum(-1)[..., None, None] * np.eye(2, dtype=np.float32)
        rotation = np.linalg.solve(normal + ridge, ((vote * sideways) @ across)[..., None])[..., 0]
        backwards = np.minimum(forwards - rotation @ along.swapaxes(1, 2), 0)  # negative depth
        error = ((sideways - rotation @ across.swapaxes(1, 2)) ** 2 + backwards**2) / tolerance**2
        vote = weight / (1 + error)
    return rotation, (weight * np.log1p(error)).sum(-1).mean(-1)


def _best_heading(flow: Floats, weight: Floats) -> Floats:
    """Search coarse to fine. A faint pull to straight ahead decides when nothing moves."""
    best = np.zeros(2)
    for bearings, dips in (
        (np.arange(-7, 9) * np.pi / 8, np.array([-0.5, -0.1, 0.1, 0.4])),
        *((np.arange(-2, 3) * step, np.arange(-2, 3) * step) for step in (0.13, 0.04)),
    ):
        angles = best + np.stack(np.meshgrid(bearings, dips), -1).reshape(-1, 2)
        bearing, dip = angles.T
        headings = np.stack(
            [np.sin(bearing) * np.cos(dip), np.sin(dip), np.cos(bearing) * np.cos(dip)], -1
        ).astype(np.float32)
        misfit = _fit_rotation(_directions(headings), flow, weight)[1]
        index = np.argmin((misfit + 0.02) * (1 + 0.25 * (1 - headings[:, 2])))
        best = angles[index]
    return headings[index]
