"""Closed-loop driving: one control in, one frame out."""

from collections import deque
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from drivegen.frames import Frames, check_frames, stretch
from drivegen.generation.controls import Cue
from drivegen.generation.prediction import sample_options
from drivegen.generation.settings import Settings
from drivegen.models import Control, Task, VideoModel
from drivegen.tensors import to_frames, to_tensor


class Stream:
    """A future of `observed` that goes on for as long as it is stepped, in constant memory.

    The same seed and controls give the frames of `predict` with the `autoreg` scheme.
    """

    def __init__(
        self, model: VideoModel, observed: Frames, *, seed: int = 0, steps: int | None = None
    ) -> None:
        size = model.config.size
        observed = stretch(check_frames(observed, "`observed`"), size, size)
        self._control, self._index, self._device = Control(), len(observed), model.device
        self._latest = deque(np.array(observed[-1:]), maxlen=model.config.window // 2)
        options = sample_options(model, observed, Settings(seed=seed, steps=steps))
        options = replace(options, controls=lambda _: self._control)
        self._sampler = model.sampler(observed, model.resolve(options, len(observed)))

    def step(self, steer: float | None = None, speed: float | None = None) -> NDArray[np.uint8]:
        """The next frame, `(H, W, 3)`. Controls ease in; `None` lets the model choose."""
        cue = Cue(steer=steer, speed=speed)  # checks their range
        self._control = Control(cue.steer, cue.speed)
        given = to_tensor(np.stack(self._latest), self._device)
        task = Task(given, range(self._index - len(given), self._index), [self._index])
        frame = to_frames(self._sampler.sample([task])[0])[0]
        self._latest.append(frame.copy())
        self._index += 1
        return frame
