"""Frames kept as a `.npy` file of uint8 `(T, H, W, 3)`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from drivegen.frames import Frames, load_frames, stretch
from drivegen.sources.recording import Load, Picture, Reading, Recording, Track, rate_of_untimed


@dataclass(frozen=True, kw_only=True)
class Array(Recording):
    fps: float | None = None  # these two are known for arrays that drivegen wrote
    aspect: float | None = None

    def tracks(self, reading: Reading, threads: int) -> Iterator[Track]:
        count, height, width, _ = load_frames(self.path).shape
        fps, notes = (self.fps, []) if self.fps else rate_of_untimed(reading)
        # Pages stay resident while they are mapped, so a long array is mapped afresh in blocks.
        block = max(1, 2**26 // (height * width * 3))

        def load(frames: Frames, index: int) -> Picture:
            pixels = stretch(frames[index : index + 1], reading.size, reading.size)[0]
            return Picture(pixels, self.aspect or width / height)

        def shots() -> Iterator[tuple[float, Load]]:
            for first in range(min(count, int(reading.start * fps)), count, block):
                frames = np.asarray(load_frames(self.path))
                for index in range(first, min(count, first + block)):
                    yield index / fps, partial(load, frames, index)

        resized = (height, width) != (reading.size, reading.size)
        yield Track(
            camera=self.cameras[0], shots=shots(), step=1 / fps, parallel=resized, notes=notes
        )
