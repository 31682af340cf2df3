"""What the observed frames say about how this scene moves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from drivegen.frames import Frames
from drivegen.motion import Flow, consensus, fit_ego_motion, optical_flow, travel_field, warp

Map = NDArray[np.float32]  # (H, W)

RECENT = 5  # steps that give the motion now
EARLIER = 11  # steps, spread over the rest, that give the motion in general
ROAD_SPEEDS = np.geomspace(0.03, 3.0, 17)  # a step's length over the distance of the nearest road
UNDERREAD = 1.5  # optical flow smooths thin and fast things into their slow background
NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Scene:
    """Flows are in pixels a step, at the speed of the last observed steps, without turning."""

    recent: Flow  # how each thing in the last frame moves
    steady: Flow  # how scenery at each place in the frame usually moves: road, verge, sky
    mobile: Map  # 0 on the bonnet, which never moves; 1 elsewhere
    road: Map  # 1 where the flow is that of flat ground
    focus: tuple[float, float] = (0.0, 0.0)  # where the road leads, from -1 to 1 across the frame
    turn: float = 0.0  # pixels a step
    shake: float = 0.0  # the deviation of the camera's pitch, in pixels a step
    moving: float = 0.0  # 0 for a stopped car, 1 for a moving one
    sideways: float = 0.0  # 0 for a camera that looks along the road, 1 for one that looks across


def blur(picture: NDArray[Any], sigma: float) -> NDArray[np.float32]:
    """Gaussian blur, with `sigma` in pixels of a 128 px frame."""
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), sigma * len(picture) / 128), np.float32)


def survey(observed: Frames) -> Scene:
    """Measure the scene from a few steps, however many frames there are."""
    size, last = observed.shape[1], len(observed) - 1
    if not last:
        still = np.zeros((size, size, 2), np.float32)
        return Scene(still, still, np.ones((size, size), np.float32), still[..., 0])
    earlier = np.linspace(0, max(last - RECENT - 1, 0), EARLIER).round().astype(int)
    steps = np.union1d(earlier, np.arange(max(last - RECENT, 0), last))
    flows = np.concatenate([optical_flow(observed[step : step + 2]) for step in steps])
    ego = fit_ego_motion(observed[steps + 1], flows)
    rotations = np.stack([ego.turn, ego.pitch], -1) * size
    moving = float(np.clip((np.median(ego.moving[-3:]) - 0.45) / 0.15, 0, 1))
    # Pace follows the scenery as well as the speed, so only half of its change is believed.
    pace = cv2.medianBlur(ego.pace[None], 5)[0]
    speeds = np.sqrt(pace / max(float(pace[-RECENT:].mean()), 1e-5)) * (ego.moving > 0.4)

    # Least squares over time for each pixel's nearness, damped where travel shows no flow.
    outward = travel_field(ego.heading, size) * (size / 2)
    mean = np.tensordot(speeds, flows - rotations[:, None, None], 1) / max(speeds @ speeds, 1e-5)
    reach = blur((outward**2).sum(-1), 2) + (size / 32) ** 2
    nearness = np.maximum(blur((mean * outward).sum(-1), 2) / reach, 0)
    # Scenery crosses the whole of a side camera's view, so it has to slide as one piece.
    sideways = float(np.clip(4 * abs(ego.heading[0]) - 2.6, 0, 1)) * moving
    nearness += sideways * (np.median(nearness) - nearness)
    usual = UNDERREAD * nearness[..., None] * outward

    before, after = (
        np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in observed[indices]])
        for indices in (steps, steps + 1)
    )

    def misfit(field: Flow) -> Map:
        """How badly `field` carries each frame to the next, in grey levels."""
        moves = zip(before, after, speeds, rotations, strict=True)
        return np.mean([_miss(old, new, field * s + turn) for old, new, s, turn in moves], 0)

    focus = ego.heading[:2] * ego.heading[2] / max(ego.heading[2] ** 2, 0.25)
    below = np.maximum((np.arange(size, dtype=np.float32) + 0.5) * 2 / size - 1 - focus[1], 0)
    plane, road = _fit_road(usual, outward, below, misfit)
    mobile = _above_bonnet(after[speeds > 0], int(np.argmax(below > 0.15)))
    road = road * (1 - sideways)
    steady = usual + road * (plane - usual)
    # A vehicle that keeps pace is better explained by no motion at all.
    held = np.clip(blur(misfit(steady) - misfit(0 * steady), 2) - 0.5, 0, 1)
    held = blur(cv2.dilate(held, NEIGHBOURS), 1) * (1 - sideways)
    steady *= (mobile * (1 - held) * moving)[..., None]
    recent = consensus(flows[-RECENT:] - rotations[-RECENT:, None, None] * mobile[..., None])
    return Scene(
        recent=recent + np.maximum(road * moving, sideways) * (steady - recent),
        steady=steady,
        mobile=mobile,
        road=road[..., 0],
        focus=(float(np.clip(focus[0], -0.6, 0.6)), float(np.clip(focus[1], -0.6, 0.6))),
        turn=float(rotations[-2:, 0].mean()),
        shake=min(float(rotations[:, 1].std()), size / 256),
        moving=moving,
        sideways=sideways,
    )


def _miss(old: NDArray[np.uint8], new: NDArray[np.uint8], flow: Flow) -> Map:
    """Missing by a pixel costs little, or a solid line would outvote the dashes."""
    moved = warp(old, flow, cv2.INTER_LINEAR)
    brighter = cv2.subtract(new, cv2.dilate(moved, NEIGHBOURS))
    darker = cv2.subtract(cv2.erode(moved, NEIGHBOURS), new)
    near: Map = np.minimum(cv2.absdiff(moved, new), 40, dtype=np.float32)
    return np.minimum(np.maximum(brighter, darker), 80).astype(np.float32) + np.float32(0.1) * near


def _fit_road(
    usual: Flow, outward: Flow, below: NDArray[np.float32], misfit: Callable[[Flow], Map]
) -> tuple[Flow, NDArray[np.float32]]:
    """The flow of a flat road, and where it applies, `(H, W, 1)`.

    Optical flow sees little on bare asphalt, so the road's speed is searched for, by its marks.
    """
    below = below[:, None, None]
    planes = [below / (below + 1 / float(speed)) * outward for speed in ROAD_SPEEDS]
    rival, misfits = misfit(usual), [misfit(plane) for plane in planes]
    gains = [np.maximum(blur(rival - m, 1.5), -0.2)[below[:, 0, 0] > 0.05].sum() for m in misfits]
    padded = np.pad(gains, 2, mode="edge")  # the true speed is a peak on a slope
    best = int(np.argmax(1.3 * padded[2:-2] - (padded[:-4] + padded[4:]) / 2))
    fits = np.clip(4 - 2.4 * (blur(misfits[best], 2.5) + 3) / (blur(rival, 2.5) + 3), 0, 1)
    faster = np.linalg.norm(planes[best], axis=-1) > np.linalg.norm(usual, axis=-1)
    return planes[best], blur(fits * faster, 1.5)[..., None]


def _above_bonnet(greys: NDArray[np.uint8], highest: int) -> Map:
    """The bonnet's rim is the topmost shallow arc that stays an edge while the car moves."""
    size = greys.shape[1]
    mobile = np.ones((size, size), np.float32)
    if len(greys) < RECENT:
        return mobile
    smoothed = np.stack([cv2.blur(grey, (size // 16, 1)) for grey in greys])
    contrast = np.gradient(np.log(smoothed + np.float32(20)), axis=1)
    lasting = np.clip(np.abs(contrast.mean(0)) - 0.5 * contrast.std(0), 0, 0.04)
    lasting = np.pad(cv2.dilate(lasting, NEIGHBOURS), ((0, size), (0, 0)))
    tops = np.arange(max(highest, size * 2 // 3), size - 2)
    sags = np.linspace(0, size / 8, 7)[:, None] * np.linspace(-1, 1, size) ** 2
    arcs = (tops[:, None, None] + sags.round().astype(int)).reshape(-1, size)
    strength = lasting[arcs, np.arange(size)].mean(1)
    if strength.max(initial=0) > 0.035:
        rim = arcs[np.argmax(strength > 0.97 * strength.max())]
        mobile[np.arange(size)[:, None] >= rim - 1] = 0
    return blur(mobile, 1)
