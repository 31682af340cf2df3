"""Sampling: draft each frame from the given frames around it, then denoise."""

import copy
from bisect import bisect_right
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from drivegen.device import fast_dtype
from drivegen.errors import DrivegenError
from drivegen.frames import Frames
from drivegen.models.fast.denoiser import Condition, Denoiser, noise_levels
from drivegen.models.fast.forecast import Forecast, Guide, Picture, blend, carry
from drivegen.models.fast.scene import survey
from drivegen.models.interface import Control, SampleOptions, Task
from drivegen.motion import pixel_grid, warp
from drivegen.tensors import to_frames, to_tensor

REMEMBERED = 60  # the latest observed frames, which give the scene and its scenery
BRIDGE = 8  # how many frames ahead a given frame starts to draw the draft toward it


class FastSampler:
    """One future. A distant frame is reached by walking through the frames before it."""

    def __init__(
        self, denoiser: Denoiser, observed: Frames, fps: float, options: SampleOptions
    ) -> None:
        self.device = next(denoiser.parameters()).device
        self.denoiser = copy.deepcopy(denoiser).to(
            fast_dtype(self.device)
        )  # cast once, not per call
        self.fps, self.options = fps, options
        self.observed, self.stills = len(observed), np.array(observed[-REMEMBERED:])
        self.scene = survey(self.stills)
        self._rewind()

    @torch.inference_mode()
    def sample(self, tasks: Sequence[Task]) -> list[Tensor]:
        return [self._answer(task) for task in tasks]

    def _answer(self, task: Task) -> Tensor:
        if min(task.sample_at) < self.observed:
            raise DrivegenError("The fast model only samples frames after the observed ones.")
        known = dict(zip(task.given_at, to_frames(task.given), strict=True))
        known.setdefault(self.observed - 1, self.stills[-1])
        ahead = sorted(known)
        for target in sorted(task.sample_at):
            start = max(index for index in known if index < target)
            picture = known[start]
            for index in range(start + 1, target + 1):
                draft = carry(picture, self._guide(index).flow)
                for after in ahead[bisect_right(ahead, index) :][:1]:
                    if after - index < BRIDGE:
                        draft = self._bridge(draft, index, known[after], after)
                picture = self._denoise(draft, index)
            known[target] = picture
        return to_tensor(np.stack([known[index] for index in task.sample_at]), self.device)

    def _denoise(self, draft: Picture, index: int) -> Picture:
        condition = Condition.of([draft], [self._guide(index)], self.device)
        rng = np.random.default_rng([self.options.seed, index])
        frame = condition.draft
        for sigma in noise_levels(self.options.steps or 1):
            noise = torch.from_numpy(rng.standard_normal(frame.shape, np.float32)).to(frame)
            frame = self.denoiser(frame + sigma * noise, frame.new_tensor([sigma]), condition)
        return to_frames(frame[0])

    def _bridge(self, draft: Picture, index: int, given: Picture, at: int) -> Picture:
        """Close an equal share of the way to a later given frame at each step."""
        size = len(draft)
        onward = np.zeros((size, size, 2), np.float32)  # from each pixel now to its place then
        for later in range(index + 1, at + 1):
            flow, previous = self._guide(later).flow, onward
            for _ in range(4):  # invert the backward flow by fixed-point iteration
                onward = previous - warp(flow, onward, cv2.INTER_LINEAR)
        margin = size / 2 - np.abs(pixel_grid(size, size) + onward - (size - 1) / 2).max(-1)
        share = np.clip(margin / 4, 0, 1).astype(np.float32) / (at - index + 1)
        return blend(draft, carry(given, onward), share)

    def _guide(self, index: int) -> Guide:
        """Only the latest guides are kept. Earlier ones are worked out again from the seed."""
        if index < self.reached and index not in self.guides:
            self._rewind()
        while self.reached <= index:
            control = self.options.controls(self.reached) if self.options.controls else Control()
            self.guides[self.reached] = self.forecast.step(control)
            self.guides.pop(self.reached - 2 * BRIDGE, None)
            self.reached += 1
        return self.guides[index]

    def _rewind(self) -> None:
        self.forecast = Forecast(self.stills, self.scene, self.fps, self.options.seed)
        self.guides: dict[int, Guide] = {}
        self.reached = self.observed
