"""What generation and training ask of every model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from drivegen.frames import Frames


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """What every preset's config holds; each preset extends it."""

    size: int = 128  # frames are size × size
    fps: float = 10.0
    window: int = 20  # the most frames, given and sampled together, in one task


@dataclass(frozen=True)
class Task:
    """Given these frames at these indices, sample the frames at those indices."""

    given: Tensor  # (G, 3, H, W) in [-1, 1]
    given_at: Sequence[int]
    sample_at: Sequence[int]


@dataclass(frozen=True)
class Control:
    """What the driver does. `None` leaves that choice to the model."""

    steer: float | None = None  # -1 hard left to 1 hard right
    speed: float | None = None  # a multiple of the observed speed


@dataclass(frozen=True, kw_only=True)
class SampleOptions:
    seed: int = 0
    steps: int | None = None  # network calls for each frame; `None` is the model's default
    solver: str | None = None
    controls: Callable[[int], Control] | None = None  # by frame index


class Sampler(Protocol):
    """One future of one clip."""

    def sample(self, tasks: Sequence[Task]) -> list[Tensor]:
        """Answer independent tasks, each with `(len(sample_at), 3, H, W)` in [-1, 1].

        An answer depends on the seed and its own task, not on what it was batched with.
        """


class Objective(nn.Module, ABC):
    """A model's training loss, with any critics and running state that the loss needs.

    The training loop saves `state_dict()` once, and `local_state()` for each process.
    """

    @abstractmethod
    def forward(self, rng: np.random.Generator) -> dict[str, Tensor]:
        """Draw a batch with `rng` alone and return scalars to log; `loss` is minimised."""

    @abstractmethod
    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        """An optimiser over everything that this objective trains."""

    def local_state(self) -> dict[str, Tensor]:
        return {}

    def load_local_state(self, state: dict[str, Tensor]) -> None:
        """Restore what `local_state` returned."""


class VideoModel(nn.Module, ABC):
    """A conditional diffusion model of video."""

    preset: ClassVar[str]
    config_type: ClassVar[type[Any]]
    learning_rate: ClassVar[float]  # training defaults
    batch_size: ClassVar[int]
    ema_decay: ClassVar[float]
    cooldown: ClassVar[float] = 0.0  # the last share of a run, over which the rate falls to zero
    max_grad_norm: ClassVar[float | None] = None
    config: ModelConfig

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def resolve(self, options: SampleOptions, observed: int) -> SampleOptions:
        """Fill in this model's defaults, or raise `DrivegenError` for what it cannot honour."""

    @abstractmethod
    def sampler(self, observed: Frames, options: SampleOptions) -> Sampler:
        """Begin a future of the `observed` frames, which have indices 0, 1, ..."""

    @abstractmethod
    def objective(
        self, clips: Sequence[Frames], batch_size: int, *, checkpointing: bool = False
    ) -> Objective:
        """The loss on `clips`, holding this model as its submodule `model`."""
