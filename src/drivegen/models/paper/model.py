"""The paper preset behind the interface that generation and training use."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from drivegen.device import autocast, fast_dtype
from drivegen.errors import DrivegenError
from drivegen.frames import Frames
from drivegen.models.interface import Objective, SampleOptions, Sampler, Task, VideoModel
from drivegen.models.paper.config import PaperConfig
from drivegen.models.paper.diffusion import SOLVERS, Diffusion
from drivegen.models.paper.objective import PaperObjective
from drivegen.models.paper.unet import UNet
from drivegen.progress import progress_bar

DEFAULT_SOLVER, DEFAULT_STEPS = "dpm++", 20  # from the table in docs/paper-model.md


class PaperModel(VideoModel):
    preset = "paper"
    config_type = PaperConfig
    learning_rate = 1e-4
    batch_size = 1
    ema_decay = 0.9999
    config: PaperConfig

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.config, self.unet, self.diffusion = config, UNet(config), Diffusion(config)

    def resolve(self, options: SampleOptions, observed: int) -> SampleOptions:
        if options.controls is not None:
            raise DrivegenError(
                "The paper preset cannot be steered; drop --steer, --speed and --plan, "
                "or use a model of the fast preset."
            )
        solver, most = options.solver or DEFAULT_SOLVER, self.diffusion.steps
        if solver not in SOLVERS:
            raise DrivegenError(f"--solver {solver!r} is unknown; choose {', '.join(SOLVERS)}.")
        steps = options.steps or (most if solver == "ddpm" else DEFAULT_STEPS)
        if not 1 <= steps <= most:
            raise DrivegenError(f"--steps ({steps}) must be from 1 to {most} for this model.")
        return replace(options, solver=solver, steps=steps)

    def sampler(self, observed: Frames, options: SampleOptions) -> Sampler:
        return _Sampler(self, self.resolve(options, len(observed)))

    def objective(
        self, clips: Sequence[Frames], batch_size: int, *, checkpointing: bool = False
    ) -> Objective:
        return PaperObjective(self, clips, batch_size, checkpointing)


class _Sampler:
    def __init__(self, model: PaperModel, options: SampleOptions) -> None:
        assert options.solver and options.steps
        self.solve, self.steps, self.seed = SOLVERS[options.solver], options.steps, options.seed
        self.diffusion, self.device = model.diffusion, model.device
        self.unet = model.unet.for_sampling(fast_dtype(self.device))

    @torch.no_grad()
    def sample(self, tasks: Sequence[Task]) -> list[Tensor]:
        # Padding would change the answers, so only tasks of one shape share a batch.
        batches = defaultdict(list)
        for number, task in enumerate(tasks):
            batches[len(task.given_at), len(task.sample_at)].append(number)
        answers: dict[int, Tensor] = {}
        for batch in batches.values():
            answers.update(zip(batch, self._sample([tasks[n] for n in batch]), strict=True))
        return [answers[number] for number in range(len(tasks))]

    def _sample(self, tasks: list[Task]) -> Tensor:
        given = torch.stack([task.given for task in tasks])
        indices = torch.tensor([[*t.sample_at, *t.given_at] for t in tasks], device=self.device)
        wanted = len(tasks[0].sample_at)
        is_given = (torch.arange(indices.shape[1], device=self.device) >= wanted).expand_as(indices)
        streams = [np.random.default_rng([self.seed, *task.sample_at]) for task in tasks]

        def noise() -> Tensor:
            draws = [rng.standard_normal((wanted, *given.shape[2:]), np.float32) for rng in streams]
            return torch.from_numpy(np.stack(draws)).to(self.device)

        def denoise(x: Tensor, t: int) -> Tensor:
            time = self.diffusion.network_time(torch.tensor([t], device=self.device))
            prediction = self.unet(torch.cat([x, given], 1), is_given, indices, time, wanted=wanted)
            bar.advance(steps)
            return self.diffusion.clean_estimate(x, prediction, t)

        with progress_bar() as bar, autocast(self.device):
            steps = bar.add_task("Steps", total=self.steps)
            return self.solve(self.diffusion, denoise, noise, self.steps)
