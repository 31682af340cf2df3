"""What the model trains on: futures that it is itself in the middle of, and real steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from drivegen.errors import DrivegenError
from drivegen.frames import Frames
from drivegen.models.fast.forecast import Forecast, Guide, Picture, carry, damage_of
from drivegen.models.fast.scene import survey
from drivegen.models.interface import Control
from drivegen.motion import optical_flow

OBSERVED = 40
LIVES = (8, 136)  # the shortest and longest rollout, in frames


@dataclass(frozen=True)
class Example:
    carried: Picture  # the frame before, moved by the guide's flow
    guide: Guide
    real: Picture  # the true frame of a real step; any frame of the same drive for a rollout


class Footage:
    """Random stretches of the training clips, as other cameras might have seen them."""

    def __init__(self, clips: Sequence[Frames], fps: float) -> None:
        self.clips, self.fps = [clip for clip in clips if len(clip) > 1], fps
        if not self.clips:
            raise DrivegenError("Every training clip is a single frame; prepare longer ones.")
        weights = np.sqrt([len(clip) for clip in self.clips])  # lest one long drive be all it sees
        self.weights = weights / weights.sum()

    def draw(self, rng: np.random.Generator, count: int) -> Frames:
        """Up to `count` frames: sped up, cropped, mirrored, tinted and sometimes darkened."""
        clip = self.clips[rng.choice(len(self.clips), p=self.weights)]
        stride = 2 if len(clip) > count and rng.random() < 0.4 else 1
        start = rng.integers(max(len(clip) - count * stride, 0) + 1)
        size = clip.shape[1]
        height, width = (size * rng.uniform(0.8, 1.15, 2)).clip(max=size).astype(int)
        top, left = rng.integers(size - height + 1), rng.integers(size - width + 1)
        crops = clip[start::stride][:count, top : top + height, left : left + width]
        gamma = rng.uniform(1.6, 2.6) if rng.random() < 0.1 else np.exp(rng.normal(0, 0.2))
        gain = np.exp(rng.normal(0.05, 0.15) + rng.normal(0, 0.04, 3))
        curve = (255 * gain * np.linspace(0, 1, 256)[:, None, None] ** gamma).clip(0, 255)
        mirror = rng.choice([1, -1])
        return np.stack(
            [
                cv2.resize(
                    cv2.LUT(np.ascontiguousarray(crop[:, ::mirror]), curve.astype(np.uint8)),
                    (size, size),
                    interpolation=cv2.INTER_CUBIC,
                )
                for crop in crops
            ]
        )

    def real_step(self, rng: np.random.Generator) -> Example:
        """A true frame, and its draft by the measured flow."""
        before, after = pair = self.draw(rng, 2)
        flow = optical_flow(pair)[0]
        unworn = np.zeros(flow.shape[:2], np.float32)
        return Example(
            carry(before, flow), Guide(flow, before, unworn, unworn, damage_of(flow)), after
        )


class Rollout:
    """A future in progress. Its seed, age and latest picture are all that need saving."""

    def __init__(self, footage: Footage, seed: int, age: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self.stills = footage.draw(rng, OBSERVED)
        self.forecast = Forecast(self.stills, survey(self.stills), footage.fps, seed)
        steered = Control(rng.uniform(-1, 1), rng.uniform(0.5, 2))
        self.control = steered if rng.random() < 0.15 else Control()
        self.seed, self.age, self.life = seed, age, int(rng.integers(*LIVES))
        self.picture: Picture = self.stills[-1]
        for _ in range(age):
            self.forecast.step(self.control)

    def advance(self, rng: np.random.Generator) -> Example:
        """The next frame's example. The caller sets `picture` to what the model makes of it."""
        guide = self.forecast.step(self.control)
        self.age += 1
        return Example(carry(self.picture, guide.flow), guide, rng.choice(self.stills))
