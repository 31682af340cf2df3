"""One process of a toy run, which notes what it saw and can signal itself at a chosen moment."""

import os
import sys
from pathlib import Path

import torch

from drivegen.training import start, train
from drivegen.training.trainer import Trainer
from tests.training.toy import new_toy


def work(dataset, out, settings, environment, fault=None):
    """`fault` is a signal, a moment (a key of `moments`) and which time it comes round."""
    os.environ.update(environment)
    rank = environment.get("RANK", "0")
    sys.stderr = out.with_name(f"{out.name}-{rank}.log").open("w", 1, encoding="utf-8")
    torch.set_num_threads(1)
    start.new_model = new_toy

    def note(trainer, *_):
        seen = {"weights": trainer.model.state_dict(), "pool": trainer.objective.pool}
        torch.serialization.save(seen, out.with_name(f"{out.name}-{rank}.pt"))

    after(Trainer, "step", note)
    if fault:
        number, moment, count = fault
        countdown = iter(range(count - 1, -(10**6), -1))
        moments = {"step": (Trainer, "step"), "write": (os, "fsync"), "rename": (Path, "replace")}
        after(*moments[moment], lambda *_: next(countdown) or os.kill(os.getpid(), number))
    train(dataset, out, settings)


def after(owner, name, action):
    original = getattr(owner, name)

    def both(*arguments):
        result = original(*arguments)
        action(*arguments)
        return result

    setattr(owner, name, both)
