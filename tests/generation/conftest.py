import numpy as np
import pytest
import torch

from drivegen.models.interface import ModelConfig, VideoModel
from drivegen.tensors import to_frames


class Counter(VideoModel):
    """Frame n of its world has red = n mod 256. It counts on from the frames that it is given,
    so one wrong or unfinished given frame spoils the video. Green is the seed."""

    preset = "counter"

    def __init__(self):
        super().__init__()
        self.config, self.weight = ModelConfig(size=16), torch.nn.Parameter(torch.zeros(1))
        self.batches = []

    def resolve(self, options, observed):
        return options

    def objective(self, clips, batch_size, *, checkpointing=False):
        raise NotImplementedError

    def sampler(self, observed, options):
        self.options = options
        return self

    def sample(self, tasks):
        self.batches.append(len(tasks))
        return [self.answer(task) for task in tasks]

    def answer(self, task):
        drift = (to_frames(task.given)[:, 0, 0, 0] - np.array(task.given_at, int)) % 256
        levels = torch.zeros(len(task.sample_at), 3, 16, 16)
        levels[:, 0] = (torch.tensor(task.sample_at)[:, None, None] + drift.max(initial=0)) % 256
        levels[:, 1] = self.options.seed % 256
        return levels / 127.5 - 1


@pytest.fixture
def counter():
    return Counter()


@pytest.fixture
def counting():
    """The first `count` frames of the counter's world."""

    def frames(count, blue=0):
        video = np.zeros((count, 16, 16, 3), np.uint8)
        video[..., 0], video[..., 2] = np.arange(count)[:, None, None] % 256, blue
        return video

    return frames
