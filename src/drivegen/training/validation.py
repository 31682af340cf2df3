"""A quick look at a model in training: PSNR beside the frozen picture's, and a sample video."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from drivegen import generation
from drivegen.frames import Frames
from drivegen.metrics import psnr
from drivegen.models import SampleOptions, VideoModel
from drivegen.progress import say
from drivegen.sources.clip import Clip
from drivegen.video import write_video

WINDOWS = 4
OBSERVED, PREDICTED, SCORED = 40, 20, 10  # frames, where the clips are long enough
MOST_STEPS = 10  # network calls for each stage


class Validation:
    """The same few windows and the same noise each time, so that scores can be compared."""

    def __init__(self, test: Sequence[Clip], train: Sequence[Clip]) -> None:
        test = [clip for clip in test if len(clip.frames) > 1]
        self.held_out = bool(test)
        clips = test or train
        length = min(OBSERVED + PREDICTED, max(len(clip.frames) for clip in clips))
        clips = [clip for clip in clips if len(clip.frames) >= length]
        starts = [
            (clip, start)
            for clip in clips
            for start in range(0, len(clip.frames) - length + 1, PREDICTED)
        ]
        picked = np.unique(np.linspace(0, len(starts) - 1, WINDOWS).round().astype(int))
        self.windows = np.stack([starts[n][0].frames[starts[n][1] :][:length] for n in picked])
        self.observed = max(1, length * OBSERVED // (OBSERVED + PREDICTED))
        self.fps = clips[0].fps

    def run(self, model: VideoModel, step: int, samples: Path) -> dict[str, float]:
        """Say and return the scores, and write a video into the folder `samples`."""
        observed, length = self.observed, self.windows.shape[1]
        steps = min(MOST_STEPS, model.resolve(SampleOptions(), observed).steps or 1)
        settings = generation.Settings(observe=observed, frames=length, steps=steps)
        videos = np.stack([generation.predict(model, w[:observed], settings) for w in self.windows])
        frozen = np.broadcast_to(self.windows[:, observed - 1 : observed], videos.shape)
        ours, baseline = self._psnr(videos), self._psnr(frozen)
        clips = "held-out clips" if self.held_out else "training clips, as none is held out"
        say(f"Step {step}: PSNR {ours:.2f} dB, frozen picture {baseline:.2f} dB, on {clips}.")

        if find_spec("av"):
            rows = [np.concatenate(list(row), axis=2) for row in (self.windows, videos)]
            sheet = np.concatenate(rows, axis=1)[max(0, observed - SCORED) :]  # real on top
            write_video(samples / f"step-{step:09d}.mp4", sheet, self.fps)
        else:
            say("No sample video was written, because PyAV is not installed.")
        name = "psnr" if self.held_out else "psnr_on_training_clips"
        return {name: ours, f"{name}_frozen": baseline}

    def _psnr(self, videos: Frames) -> float:
        scored = slice(self.observed, self.observed + SCORED)
        pairs = zip(videos[:, scored], self.windows[:, scored], strict=True)
        return float(np.mean([psnr(video, real) for video, real in pairs]))
