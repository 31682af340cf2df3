"""The paper preset. The defaults are the 80.4M-parameter model."""

import math
from dataclasses import dataclass
from typing import Literal

from drivegen.errors import DrivegenError
from drivegen.models.interface import ModelConfig

MULTIPLIERS = {  # of `channels` at each level, by frame size
    32: (1, 2, 2, 2),
    64: (1, 2, 3, 4),
    128: (1, 1, 2, 3, 4),
    256: (1, 1, 2, 2, 4, 4),
}


@dataclass(frozen=True, kw_only=True)
class PaperConfig(ModelConfig):
    channels: int = 128
    res_blocks: int = 1  # at each level
    heads: int = 4
    groups: int = 32  # of each norm; with one channel in each, a network barely learns colour
    attention_sizes: tuple[int, ...] = (16, 8)  # the levels, in pixels, that attend
    dropout: float = 0.0
    diffusion_steps: int = 1000
    noise_schedule: Literal["linear", "cosine"] = "linear"
    predicts: Literal["noise", "clean"] = "noise"
    variance: Literal["large", "small"] = "large"  # of a DDPM step: β, or the posterior's
    span: int = 175  # frames; a training task is drawn from a stretch this long

    def __post_init__(self) -> None:
        rules = {
            "size": (self.size in MULTIPLIERS, "32, 64, 128 or 256"),
            "groups": (self.groups > 0, "at least 1"),
            "channels": (
                0 < self.channels <= 1024 and self.channels % math.lcm(2, self.groups or 1) == 0,
                f"even, a multiple of its {self.groups} groups and at most 1024",
            ),
            "res_blocks": (1 <= self.res_blocks <= 16, "from 1 to 16"),
            "heads": (self.heads > 0 and self.channels % self.heads == 0, "a divisor of channels"),
            "dropout": (0 <= self.dropout < 1, "at least 0 and below 1"),
            "diffusion_steps": (20 < self.diffusion_steps <= 100_000, "from 21 to 100,000"),
            "window": (self.window >= 2, "at least 2"),
            "span": (self.span >= self.window, "at least the window"),
        }
        for name, (kept, allowed) in rules.items():
            if not kept:
                raise DrivegenError(
                    f"The paper preset's {name} must be {allowed}, not {getattr(self, name)}."
                )
