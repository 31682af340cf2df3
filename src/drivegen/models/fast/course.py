"""The motion of one future: the car's speed, turn and shake, and the flow that follows."""

import math
from typing import Any

import cv2
import numpy as np

from drivegen.models.fast.scene import Map, Scene, blur
from drivegen.models.interface import Control
from drivegen.motion import Flow, warp

FULL_LOCK = 0.2  # frame widths a second that the far scene crosses at steer = 1
EASE = 0.35  # seconds; a control is within 6% of its setting after one second
TURN_MEMORY, TURN_SPREAD = 2.0, 0.025  # seconds, and frame widths a second, left to itself
SPEED_MEMORY, SPEED_SPREAD = 5.0, 0.2  # seconds, and share of the observed speed
FORESEEN = 1.0  # seconds over which chance takes over from the observed motion
HANDOVER = 1.5  # seconds over which the things last seen give way to scenery in general


class Course:
    """Samples how the car drives on, or obeys a control, one frame at a time."""

    def __init__(self, scene: Scene, fps: float, rng: np.random.Generator) -> None:
        self.scene, self.fps, self.rng = scene, fps, rng
        self.travel = scene.recent
        seen = np.maximum(length(scene.recent), length(scene.steady))
        self.fastest = 2 * np.maximum(seen, blur(seen, 6))  # growth feeds on itself if unbounded
        self.steps = 0
        self.turn = self.chosen_turn = scene.turn  # pixels a step
        self.speed, self.chosen_speed = 1.0, 0.0  # a multiple; and the model's choice, as its log
        self.sway = np.zeros(2)  # the camera's offset on its springs, in pixels

    def step(self, control: Control) -> Flow:
        scene, pixels = self.scene, len(self.travel) / self.fps
        # Drawn whatever the control, so that one seed's futures differ by their controls alone.
        self.steps += 1
        noise = self.rng.normal(size=4) * scene.moving * min(self.steps / (FORESEEN * self.fps), 1)
        self.chosen_turn = self._wander(
            self.chosen_turn, TURN_MEMORY, TURN_SPREAD * pixels * noise[0]
        )
        self.chosen_speed = self._wander(self.chosen_speed, SPEED_MEMORY, SPEED_SPREAD * noise[1])
        rolling = min(self.speed, 1.0)
        speed = math.exp(self.chosen_speed) if control.speed is None else control.speed
        turn = (
            self.chosen_turn * rolling
            if control.steer is None
            else control.steer * FULL_LOCK * pixels
        )
        self.speed += self._share(EASE) * (speed - self.speed)
        self.turn += self._share(EASE) * (turn - self.turn)
        jolt = -0.4 * self.sway + noise[2:] * (0.4, 0.8) * scene.shake * rolling
        self.sway += jolt

        shift = (float(jolt[0] + self.turn), float(jolt[1]), 0.0, 0.0)
        flow = scale(cv2.add(self.travel * self.speed, np.array(shift)), scene.mobile)
        # Things carry their motion with them, and move faster as they come nearer.
        across, down = strain(flow)
        growth = 1 + np.clip(-blur((across + down) / 2, 3), 0, 0.3)
        carried = blur(warp(self.travel, flow, cv2.INTER_LINEAR), 1)
        carried = scale(carried, np.minimum(growth, self.fastest / (length(carried) + 1e-6)))
        self.travel = carried + self._share(HANDOVER) * (scene.steady - carried)
        return flow

    def _share(self, seconds: float) -> float:
        """How much of a gap closes in one step, given its time constant."""
        return 1 - math.exp(-1 / (seconds * self.fps))

    def _wander(self, value: float, seconds: float, kick: float) -> float:
        """One step of an Ornstein–Uhlenbeck process whose deviation is that of `kick`."""
        kept = 1 - self._share(seconds)
        return kept * value + math.sqrt(1 - kept**2) * float(kick)


def length(flow: Flow) -> Map:
    return np.sqrt(flow[..., 0] ** 2 + flow[..., 1] ** 2)


def scale(planes: Any, by: Map) -> Flow:
    """Multiply each pixel's channels. numpy broadcasts slowly along so short an axis."""
    return planes * cv2.merge([by] * planes.shape[2])


def strain(flow: Flow) -> tuple[Map, Map]:
    """∂x/∂x and ∂y/∂y of a flow. Negative where the picture is being magnified."""
    return np.gradient(flow[..., 0], axis=1), np.gradient(flow[..., 1], axis=0)
