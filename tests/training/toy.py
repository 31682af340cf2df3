"""A model small enough to train in a blink, with every kind of state that a real one has."""

from dataclasses import dataclass, replace

import torch
from torch import nn

from drivegen.models.interface import ModelConfig, Objective, VideoModel
from drivegen.tensors import to_tensor


@dataclass(frozen=True, kw_only=True)
class ToyConfig(ModelConfig):
    width: int = 4


class ToyModel(VideoModel):
    preset, config_type = "toy", ToyConfig
    learning_rate, batch_size, ema_decay = 0.02, 2, 0.99
    cooldown, max_grad_norm = 0.3, 1.0

    def __init__(self, config):
        super().__init__()
        self.config = config
        self.layers = nn.Sequential(
            nn.Conv2d(3, config.width, 1), nn.Dropout(0.1), nn.Conv2d(config.width, 3, 1)
        )

    def resolve(self, options, observed):
        return replace(options, steps=1)

    def sampler(self, observed, options):
        return self

    def sample(self, tasks):
        return [self.layers(t.given[-1:]).expand(len(t.sample_at), -1, -1, -1) for t in tasks]

    def objective(self, clips, batch_size, *, checkpointing=False):
        return ToyObjective(self, clips, batch_size)


class ToyObjective(Objective):
    def __init__(self, model, clips, batch_size):
        super().__init__()
        self.model, self.clips, self.batch_size = model, clips, batch_size
        self.critic = nn.utils.parametrizations.spectral_norm(nn.Linear(3, 2))
        self.unused = nn.Linear(1, 1)
        self.pool = torch.zeros(batch_size, 3, model.config.size, model.config.size)

    def forward(self, rng):
        clip = self.clips[rng.integers(len(self.clips))]
        real = to_tensor(clip[rng.integers(len(clip), size=self.batch_size)])
        drawn = self.model.layers(real + 0.1 * self.pool + 0.1 * torch.randn_like(real))
        self.pool = drawn.detach()
        error = (drawn - real).square().mean()
        return {"loss": error + self.critic(drawn.mean((2, 3))).square().mean(), "error": error}

    def optimizer(self, learning_rate):
        others = [*self.critic.parameters(), *self.unused.parameters()]
        groups = [{"params": self.model.parameters()}, {"params": others, "lr": learning_rate / 2}]
        return torch.optim.Adam(groups, learning_rate)

    def local_state(self):
        return {"pool": self.pool}

    def load_local_state(self, state):
        self.pool = state["pool"]


def new_toy(preset, **config):
    return ToyModel(ToyConfig(**config))
