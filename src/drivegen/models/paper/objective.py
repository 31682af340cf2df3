"""FDM's training: denoise any subset of a video's frames, given any other."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from drivegen.device import autocast
from drivegen.frames import Frames
from drivegen.models.interface import Objective
from drivegen.tensors import to_tensor

if TYPE_CHECKING:
    from drivegen.models.paper.model import PaperModel


def draw_task(rng: np.random.Generator, frames: int, window: int) -> tuple[list[int], list[int]]:
    """Given and latent frames: evenly spaced groups, until one overflows the window.

    This is Algorithm 2 of Harvey et al. 2022.
    """
    given: set[int] = set()
    latent = _draw_group(rng, frames, window)
    while len(given) + len(latent) < min(window, frames):
        group = _draw_group(rng, frames, window) - given - latent
        if len(given) + len(latent) + len(group) > window:
            break
        (given if rng.random() < 0.5 else latent).update(group)
    return sorted(given), sorted(latent)


def _draw_group(rng: np.random.Generator, frames: int, window: int) -> set[int]:
    size = int(rng.integers(min(window, frames))) + 1
    spacing = (frames / (size - 0.999)) ** rng.random()
    start = rng.random() * (frames - spacing * (size - 1))
    return {int(start + n * spacing) for n in range(size)}


class PaperObjective(Objective):
    """Squared error at a uniform timestep: zero on given frames, and averaged over all slots."""

    def __init__(
        self, model: "PaperModel", clips: Sequence[Frames], batch_size: int, checkpointing: bool
    ) -> None:
        super().__init__()
        self.model, self.clips = model, clips
        self.batch_size, self.checkpointing = batch_size, checkpointing
        self.ends = np.cumsum([len(clip) for clip in clips])

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), learning_rate, weight_decay=0, fused=True)

    def forward(self, rng: np.random.Generator) -> dict[str, Tensor]:
        model, diffusion = self.model, self.model.diffusion
        windows = [self.draw_window(rng) for _ in range(self.batch_size)]
        frames, *flags = (np.stack(column) for column in zip(*windows, strict=True))
        indices, is_given, is_padding = (torch.from_numpy(f).to(model.device) for f in flags)
        wanted = int((~flags[1]).sum(1).max())  # given frames come last and need no output

        clean = to_tensor(frames, model.device)
        noise = torch.from_numpy(rng.standard_normal(clean.shape, np.float32)).to(model.device)
        t = torch.from_numpy(rng.integers(diffusion.steps, size=self.batch_size))
        given = is_given[..., None, None, None]
        with autocast(model.device):
            prediction = model.unet(
                torch.where(given, clean, diffusion.noised(clean, noise, t)),
                is_given,
                indices,
                diffusion.network_time(t).to(model.device),
                is_padding=is_padding,
                wanted=wanted,
                checkpointing=self.checkpointing,
            )
        target = noise if model.config.predicts == "noise" else clean
        error = (prediction - target[:, :wanted]).square() * ~given[:, :wanted]
        return {"loss": error.sum() / clean.numel()}

    def draw_window(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Frames, indices, and the given and padding flags of a task that is padded to the window.

        Padding is random frames of a second draw of video. It is denoised too, but is never given
        and attends only to itself.
        """
        window = self.model.config.window
        video, other = self._draw_video(rng), self._draw_video(rng)
        given, latent = draw_task(rng, len(video), window)
        padding = rng.integers(len(other), size=window - len(given) - len(latent)).tolist()
        kind = np.repeat([0, 1, 2], [len(latent), len(padding), len(given)])
        frames = np.concatenate([video[latent], other[padding], video[given]])
        return frames, np.array(latent + padding + given), kind == 2, kind == 1

    def _draw_video(self, rng: np.random.Generator) -> Frames:
        """Up to `span` frames of a clip that is drawn in proportion to its length."""
        clip = self.clips[int(np.searchsorted(self.ends, rng.integers(self.ends[-1]), "right"))]
        span = self.model.config.span
        start = rng.integers(max(len(clip) - span, 0) + 1)
        return clip[start : start + span]
