"""The fields that optical flow measures: motion, pace and the camera's direction.

A confidence here is the share of the evidence that points to the value reported.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drivegen.motion import EgoMotion, ego_motion
from drivegen.narration.records import Moment, Narration
from drivegen.sources import Clip

MOMENT = 4.5  # seconds; the usual 135 predicted frames make three
STILL = 0.3  # the car stands if less than this share of the scene moves
FLOWING = 0.5  # and its direction shows only if more than this share does
TURNING = 0.025  # frame widths a second: about 2° a second through a usual lens
PACE_CHANGE = 1.8  # flow also changes with the nearness of the scenery, so small changes say little
# Travel points this many degrees to the right of the camera's axis, at most, in a square frame.
BEARINGS = {
    "rear": -135,
    "side-right": -75,
    "front-right": -35,
    "front": 35,
    "front-left": 75,
    "side-left": 135,
}

Finding = tuple[str, float]  # a value and its confidence


def measure(clips: Iterable[Clip]) -> list[Narration]:
    """The measured fields alone, with no model and no download. The others are None."""
    return [_measure_clip(clip) for clip in clips]


def spans(clip: Clip) -> list[slice]:
    """A clip's moments. A remainder of less than half a moment joins the last one."""
    step = max(round(MOMENT * clip.fps), 2)
    starts = range(0, max(len(clip.frames) - step // 2, 1), step)
    return [slice(*ends) for ends in pairwise([*starts, len(clip.frames)])]


def _measure_clip(clip: Clip) -> Narration:
    parts = spans(clip)
    motions = [ego_motion(clip.frames[part]) for part in parts]
    camera = _camera(motions)
    sideways = any(name.startswith("side") for name, _ in camera.values())

    def between(first: int, last: int, motions: Sequence[EgoMotion]) -> dict[str, Any]:
        found = camera | _movement(motions, clip.fps, sideways)
        return {
            "start": first / clip.fps,
            "end": last / clip.fps,
            "confidence": {name: round(share, 3) for name, (_, share) in found.items()},
            "basis": dict.fromkeys(found, "measured"),
        } | {name: value for name, (value, _) in found.items()}

    timeline = [
        Moment(**between(part.start, part.stop, [motion]))
        for part, motion in zip(parts, motions, strict=True)
    ]
    whole = between(0, len(clip.frames), motions)
    return Narration(name=clip.name, timeline=timeline if len(parts) > 1 else [], **whole)


def _camera(motions: Sequence[EgoMotion]) -> dict[str, Finding]:
    """A vote among the moments in which the scene flows, each weighted by how much of it does."""
    voters = [(name, np.median(each.moving)) for each in motions if (name := _facing(each))]
    votes: dict[str, float] = {}
    for name, weight in voters:
        votes[name] = votes.get(name, 0) + float(weight) / len(voters)
    return {"camera": max(votes.items(), key=lambda vote: vote[1])} if votes else {}


def _facing(motion: EgoMotion) -> str | None:
    if not len(motion.moving) or np.median(motion.moving) <= FLOWING:
        return None
    bearing = np.degrees(np.arctan2(motion.heading[0], motion.heading[2]))
    name = next((name for name, most in BEARINGS.items() if bearing <= most), "rear")
    # A sharp turn slides the scene as travelling sideways would.
    swerving = np.abs(motion.turn).mean() > np.median(motion.pace) / 2
    return None if swerving and name not in ("front", "rear") else name


def _movement(motions: Sequence[EgoMotion], fps: float, sideways: bool) -> dict[str, Finding]:
    moving = np.concatenate([motion.moving for motion in motions])
    if len(moving) < 2:
        return {}
    if np.median(moving) < STILL:
        still = float(np.mean(moving < STILL))
        return {"motion": ("stopped", still), "pace": ("steady", still)}
    turn = np.concatenate([motion.turn for motion in motions]) * fps
    pace = np.concatenate([motion.pace for motion in motions]) * fps
    # The floor keeps the noise of a standing car from reading as a large ratio.
    early, late = np.array_split(np.log(pace + 0.005), 2)
    change = late[: len(early)] - early[: len(late)]
    steering = _grade(turn, turn.mean(), TURNING, ("left", "straight", "right"))
    return {
        # Seen sideways, turning looks like travel, so "straight" is one guess among three.
        "motion": ("straight", 1 / 3) if sideways else steering,
        "pace": _grade(
            change, np.median(change), np.log(PACE_CHANGE), ("slowing", "steady", "speeding up")
        ),
    }


def _grade(steps: NDArray[Any], overall: Any, limit: float, names: Sequence[str]) -> Finding:
    """Name `overall` as below, within or above ±`limit`, with the share of `steps` that agree."""
    grade = np.digitize(overall, (-limit, limit))
    return names[grade], float(np.mean(np.digitize(steps, (-limit, limit)) == grade))
