"""The training loss of the fast model.

At moderate noise the model learns to denoise real frames. At full noise there is no one right
answer, and its mistakes feed back into its next draft; so there it continues its own rollouts and
is judged on looking real while staying near the draft.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from drivegen.device import autocast
from drivegen.frames import Frames
from drivegen.models.fast.critics import Critics, Features, texture_distance
from drivegen.models.fast.denoiser import SIGMA_DRAFT, SIGMA_MAX, Condition, Denoiser
from drivegen.models.fast.rollouts import Footage, Rollout
from drivegen.models.interface import Objective, VideoModel
from drivegen.tensors import to_frames, to_tensor

POOL = 6  # rollouts kept for each one in a batch
SIGMAS = (0.04, 0.6)  # of real steps, drawn log-uniformly
WEIGHTS = {"denoising": 0.2, "drift": 2.0, "texture": 1.0, "realism": 0.2, "critics": 1.0}


class FastObjective(Objective):
    def __init__(
        self, model: VideoModel, denoiser: Denoiser, clips: Sequence[Frames], batch_size: int
    ) -> None:
        super().__init__()
        self.model, self.denoise = model, denoiser.__call__
        self.features, self.critics = Features(), Critics()
        self.to(model.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.footage = Footage(clips, model.config.fps)
        self.real_steps = -(-batch_size // 8)
        self.rolled = max(batch_size - self.real_steps, 1)
        self.pool: dict[int, Rollout] = {}

    def forward(self, rng: np.random.Generator) -> dict[str, Tensor]:
        device, rolled = self.model.device, self.rolled
        slots = rng.choice(POOL * rolled, rolled, replace=False)
        rollouts = [self._rollout(int(slot), int(rng.integers(2**62))) for slot in slots]
        examples = [rollout.advance(rng) for rollout in rollouts]
        examples += [self.footage.real_step(rng) for _ in range(self.real_steps)]
        condition = Condition.of([e.carried for e in examples], [e.guide for e in examples], device)
        real = to_tensor(np.stack([example.real for example in examples]), device)
        low, high = np.log(SIGMAS)
        levels = [SIGMA_MAX] * rolled + list(np.exp(rng.uniform(low, high, self.real_steps)))
        sigma, draft = real.new_tensor(levels), condition.draft
        noise = torch.from_numpy(rng.standard_normal(real.shape, np.float32)).to(device)
        noisy = torch.cat([draft[:rolled], real[rolled:]]) + sigma[:, None, None, None] * noise

        frames = self.denoise(noisy, sigma, condition)
        made = frames[:rolled]
        for rollout, picture in zip(rollouts, to_frames(made.nan_to_num()), strict=True):
            rollout.picture = picture
        with autocast(device):
            seen, imagined = self.features(real[:rolled]), self.features(made.clamp(-1, 1))
            terms = {
                "texture": texture_distance(seen, imagined),
                "realism": self.critics.verdict(imagined),
                "critics": self.critics.own_loss(seen, imagined),
            }
        errors = (frames[rolled:] - real[rolled:]).square().mean((1, 2, 3))
        terms["denoising"] = (errors * (sigma[rolled:] ** -2 + SIGMA_DRAFT**-2)).mean()  # as EDM
        change = made - draft[:rolled]
        terms["drift"] = F.avg_pool2d(change, 4).abs().mean() + 0.25 * change.abs().mean()
        return terms | {"loss": torch.stack([WEIGHTS[k] * v for k, v in terms.items()]).sum()}

    def _rollout(self, slot: int, seed: int) -> Rollout:
        if slot not in self.pool or self.pool[slot].age >= self.pool[slot].life:
            self.pool[slot] = Rollout(self.footage, seed)
        return self.pool[slot]

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        trained = [*self.model.parameters(), *self.critics.parameters()]
        return torch.optim.Adam(trained, learning_rate, betas=(0.5, 0.99), fused=True)

    def local_state(self) -> dict[str, Tensor]:
        keys = [[slot, rollout.seed, rollout.age] for slot, rollout in self.pool.items()]
        pictures = np.array([rollout.picture for rollout in self.pool.values()])
        return {"rollouts": torch.tensor(keys), "pictures": torch.from_numpy(pictures)}

    def load_local_state(self, state: dict[str, Tensor]) -> None:
        self.pool = {}
        for (slot, seed, age), picture in zip(
            state["rollouts"].tolist(), state["pictures"], strict=True
        ):
            self.pool[slot] = Rollout(self.footage, seed, age)
            self.pool[slot].picture = picture.cpu().numpy()
