"""The `fast` preset behind the interface of every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from drivegen.errors import DrivegenError
from drivegen.frames import Frames
from drivegen.models.fast.denoiser import Denoiser
from drivegen.models.fast.sampler import FastSampler
from drivegen.models.interface import ModelConfig, Objective, SampleOptions, Sampler, VideoModel

MOST_STEPS = 16


@dataclass(frozen=True, kw_only=True)
class FastConfig(ModelConfig):
    width: int = 32  # channels at the finest level
    depth: int = 2  # blocks at the coarsest

    def __post_init__(self) -> None:
        if self.size % 16 or not 32 <= self.size <= 1024:
            raise DrivegenError(
                f"The fast preset needs a size from 32 to 1024 that 16 divides, not {self.size}."
            )
        if not (1 <= self.width <= 512 and 0 <= self.depth <= 64):
            raise DrivegenError("The fast preset needs a width of 1 to 512 and a depth of 0 to 64.")


class FastModel(VideoModel):
    preset = "fast"
    config_type = FastConfig
    learning_rate = 6e-4
    batch_size = 8
    ema_decay = 0.998
    cooldown = 0.5
    max_grad_norm = 5.0

    def __init__(self, config: FastConfig) -> None:
        super().__init__()
        self.config = config
        self.denoiser = Denoiser([config.width * times for times in (1, 2, 4, 5)], config.depth)

    def resolve(self, options: SampleOptions, observed: int) -> SampleOptions:
        if not observed:
            raise DrivegenError(
                "The fast model continues a drive, so --observe must be at least 1."
            )
        if options.solver is not None:
            raise DrivegenError("The fast model has one way of sampling; drop --solver.")
        if (options.steps or 1) > MOST_STEPS:
            raise DrivegenError(f"The fast model takes 1 to {MOST_STEPS} --steps.")
        return replace(options, steps=options.steps or 1)

    def sampler(self, observed: Frames, options: SampleOptions) -> Sampler:
        return FastSampler(self.denoiser, observed, self.config.fps, options)

    def objective(
        self, clips: Sequence[Frames], batch_size: int, *, checkpointing: bool = False
    ) -> Objective:
        from drivegen.models.fast.objective import FastObjective

        if checkpointing:
            raise DrivegenError("The fast preset is too small to need --checkpointing; drop it.")
        return FastObjective(self, self.denoiser, clips, batch_size)
