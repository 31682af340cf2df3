"""What guides each future frame: its flow, and fresh scenery for where the picture is worn out.

Driving forward magnifies the picture, so its detail runs out. `wear` counts that loss, as the log
of the magnification. A worn wedge around the vanishing point is offered a patch from an observed
still, drawn at random and from then on moved by the *predicted* flow. The order of the stills
plays no part, so new scenery looks like the old, but what was seen happening is not played again.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from drivegen.frames import Frames
from drivegen.models.fast.course import Course, length, strain
from drivegen.models.fast.scene import Map, Scene, blur
from drivegen.models.interface import Control
from drivegen.motion import Flow, pixel_grid, warp

Picture = NDArray[np.uint8]  # (H, W, 3)

WEDGES = 12  # directions around the vanishing point; one wedge spans three of them
WORN_OUT = 0.7  # magnified twice over
HEAD_START = 0.15  # what was really in view is kept for this much longer
PATCH_AT = 0.03  # the share of the frame, worn out within one wedge, that calls for a patch
FADE_WEAR, FADE_STEPS = 0.4, 8  # a patch fades in over this much wear, or this many steps
MOST_BORROWED = 0.6  # of a pixel in one step
STRIP = 0.5  # the share of a still's width that a side camera takes before drawing another
CANDIDATES = 8  # stills tried, so that a patch of road has its dashes in the right place


@dataclass(frozen=True)
class Guide:
    flow: Flow
    scenery: Picture
    borrow: Map  # the share of each pixel to take from `scenery`; 0 where nothing is worn
    wear: Map
    damage: Map  # the wear of this step alone


def carry(picture: Picture, flow: Flow) -> Picture:
    """Warp by Lanczos, which survives being repeated; bicubic rings more with every step."""
    return warp(picture, flow, cv2.INTER_LANCZOS4)


def blend(picture: Picture, other: Picture, share: Map) -> Picture:
    return np.asarray(cv2.blendLinear(picture, other, 1 - share, share), np.uint8)


class Forecast:
    """The guides of one future, in order. They depend on no generated frame."""

    def __init__(self, stills: Frames, scene: Scene, fps: float, seed: int) -> None:
        size = stills.shape[1]
        motion, self.rng = np.random.default_rng(seed).spawn(2)
        self.course, self.stills, self.scene = Course(scene, fps, motion), stills, scene
        self.scenery = stills[-1]
        self.wear, self.unfaded = np.zeros((2, size, size), np.float32)
        self.wear -= HEAD_START
        self.strip, self.slid = stills[-1], float(size)  # for side cameras
        self.spared = (
            0.5 + 3 * scene.sideways
        )  # a side camera's patches keep to where scenery enters
        x, y = np.moveaxis(pixel_grid(size, size) * 2 / size - 1 - scene.focus, -1, 0)
        y *= 1 - scene.sideways  # a side camera's wedges are the left and right of the frame
        bearings = np.arange(WEDGES)[:, None, None] * 2 * np.pi / WEDGES
        closeness = (x * np.cos(bearings) + y * np.sin(bearings) + 0.05) / (np.hypot(x, y) + 0.01)
        self.wedges = np.clip((closeness - 0.6) / 0.2, 0, 1).astype(np.float32)

    def step(self, control: Control) -> Guide:
        flow = self.course.step(control)
        damage = damage_of(flow)
        self.wear = warp(self.wear, flow, cv2.INTER_LINEAR) + damage
        self.unfaded = warp(self.unfaded, flow, cv2.INTER_LINEAR)
        self.scenery = carry(self.scenery, flow)
        self.slid += float(flow[..., 0].mean())
        for _ in range(2):  # one for each side of the road
            self._patch()
        fading = np.minimum(np.clip(damage / FADE_WEAR, 1 / FADE_STEPS, 0.5), self.unfaded)
        borrow = np.minimum(fading / (self.unfaded + 0.15), MOST_BORROWED)
        self.unfaded -= fading
        return Guide(flow, self.scenery, borrow, self.wear, damage)

    def _patch(self) -> None:
        """Give fresh scenery to the most worn wedge, if enough of it is worn out."""
        spent = np.einsum("whx,hx", self.wedges, np.float32(self.wear > WORN_OUT)) / self.wear.size
        spent *= self.rng.uniform(0.5, 1.5, WEDGES)
        if spent.max() < PATCH_AT:
            return
        patch = self.wedges[spent.argmax()] * np.clip(5 * self.wear / WORN_OUT - self.spared, 0, 1)
        still = self._sliding_in() if self.scene.sideways > 0.5 else self._choose(patch)
        share = patch / (patch + (1 - patch) * self.unfaded + 1e-3)
        self.scenery = blend(self.scenery, still, share)
        self.wear, self.unfaded = self.wear * (1 - patch), np.maximum(self.unfaded, patch)

    def _choose(self, patch: Map) -> Picture:
        """Any still; on the road, the one of a few whose lane marks lie where they are due."""
        candidates = self.rng.integers(len(self.stills), size=CANDIDATES)
        road = patch * self.scene.road
        if road.sum() < 0.2 * patch.sum():
            return self.stills[candidates[0]]
        marks = np.stack([_lane_marks(self.stills[index]) for index in candidates])
        overlap = np.tensordot(marks, _lane_marks(self.scenery) * road, 2)
        match = overlap / np.sqrt(np.tensordot(marks**2, road, 2) + 1)
        return self.stills[candidates[match.argmax()]]

    def _sliding_in(self) -> Picture:
        """Patches at a side camera's edge are slivers, so they continue one strip for a while."""
        size = len(self.strip)
        if abs(self.slid) > STRIP * size:
            onward = np.sign(self.course.travel[..., 0].mean())
            start = int(self.rng.uniform(0.15, 1 - STRIP) * size * onward)
            self.strip, self.slid = np.roll(self.rng.choice(self.stills), -start, 1), 0.0
        return np.roll(self.strip, -round(self.slid), 1)


def damage_of(flow: Flow) -> Map:
    """The wear of one step: stretching, resampling, and pixels that come from outside the frame."""
    size, (across, down) = len(flow), strain(flow)
    resampling = 0.012 * np.minimum(length(flow) * 128 / size, 2)
    outside = np.abs(pixel_grid(size, size) + flow - (size - 1) / 2) - size / 2
    entering = np.clip(np.maximum(outside[..., 0], outside[..., 1]) + 0.5, 0, 1)
    return blur((abs(across) + abs(down)) / 2 + resampling + 0.7 * entering, 2)


def _lane_marks(picture: Picture) -> Map:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return cv2.subtract(grey, cv2.blur(grey, (len(grey) // 14, 1))).astype(np.float32)
