"""One optimiser step, and the state that it changes."""

import copy
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object, send_to_device
from torch import Tensor, nn

from drivegen.errors import DrivegenError
from drivegen.frames import Frames
from drivegen.models import VideoModel
from drivegen.training.settings import Recipe

WARMUP_STEPS = 20
STRIKES = 10  # how far skipped steps may outnumber good ones before the run stops


@dataclass
class Progress:
    """How far a run has come, over all its starts."""

    step: int = 0
    seconds: float = 0.0
    strikes: int = 0  # up by one for a skipped step, down by one for a good step


def rate_factor(step: int, share: float, cooldown: float) -> float:
    """Linear warm-up, then constant, then linear to zero over the last `cooldown` of the run."""
    warm = min(1.0, (step + 1) / WARMUP_STEPS)
    return warm * min(1.0, (1 - share) / cooldown) if cooldown else warm


@torch.no_grad()
def update_average(average: nn.Module, model: nn.Module, decay: float, step: int) -> None:
    """An EMA whose memory grows with the run, so that a short run forgets its random start."""
    decay = min(decay, step / (step + 9))
    torch._foreach_lerp_(list(average.parameters()), list(model.parameters()), 1 - decay)
    for kept, buffer in zip(average.buffers(), model.buffers(), strict=True):
        kept.copy_(buffer)


class Trainer:
    """A model's objective, optimiser and moving average, in step on every process."""

    def __init__(
        self,
        model: VideoModel,
        clips: Sequence[Frames],
        recipe: Recipe,
        accelerator: Accelerator,
        *,
        checkpointing: bool = False,
    ) -> None:
        self.recipe, self.accelerator, self.progress = recipe, accelerator, Progress()
        self.model = model.to(accelerator.device).train().requires_grad_()
        self.average = copy.deepcopy(model).eval().requires_grad_(False)
        self.objective = model.objective(clips, recipe.batch_size, checkpointing=checkpointing)
        self.parallel = accelerator.prepare_model(self.objective)
        self.optimizer = self.objective.optimizer(recipe.learning_rate)
        self.rates = [group["lr"] for group in self.optimizer.param_groups]

    def step(self, share: float) -> dict[str, float]:
        """Take one step, `share` of the way through the run, and return scalars to log."""
        progress = self.progress
        factor = rate_factor(progress.step, share, self.model.cooldown)
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * factor

        try:
            terms = self._backward()
        except torch.OutOfMemoryError as error:
            raise DrivegenError(
                f"Step {progress.step + 1} does not fit in the device's memory; use "
                "--checkpointing, or lower --batch-size and raise --accumulate."
            ) from error
        terms["loss"] = self.accelerator.reduce(terms["loss"], "mean")
        weights = list(self.objective.parameters())
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        terms["grad_norm"] = norm = nn.utils.get_total_norm(gradients)
        scalars = {name: value.item() for name, value in terms.items()}

        # Both are the same on every process, so all of them skip or none does.
        if math.isfinite(scalars["loss"]) and math.isfinite(scalars["grad_norm"]):
            if self.model.max_grad_norm is not None:
                nn.utils.clip_grads_with_norm_(weights, self.model.max_grad_norm, norm)
            self.optimizer.step()
            update_average(self.average, self.model, self.model.ema_decay, progress.step)
            progress.strikes = max(0, progress.strikes - 1)
        else:
            progress.strikes += 1
        self.optimizer.zero_grad()
        progress.step += 1
        self.check_strikes(STRIKES)
        return scalars | {"learning_rate": self.recipe.learning_rate * factor}

    def check_strikes(self, limit: int) -> None:
        if self.progress.strikes >= limit:
            raise self._diverged("The loss or its gradient keeps coming out non-finite")

    def _backward(self) -> dict[str, Tensor]:
        """Accumulate the gradients of this step's micro-steps, and average their scalars."""
        count, rank = self.recipe.accumulate, self.accelerator.process_index
        terms = defaultdict(list)
        for micro in range(count):
            # All randomness follows from this key, so a checkpoint needs no random state.
            rng = np.random.default_rng([self.recipe.seed, self.progress.step, micro, rank])
            torch.manual_seed(int(rng.integers(2**63)))
            with self.accelerator.no_sync(self.parallel) if micro < count - 1 else nullcontext():
                scalars = self.parallel(rng)
                self.accelerator.backward(scalars["loss"] / count)
            for name, value in scalars.items():
                terms[name].append(value.detach().float())
        return {name: torch.stack(values).mean() for name, values in terms.items()}

    def state(self) -> dict[str, Any]:
        """All that `restore` needs. Every process must call this together."""
        weights = self.objective.state_dict()
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise self._diverged("The weights are no longer finite")
        return {
            "progress": asdict(self.progress),
            "objective": weights,
            "average": self.average.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "local": gather_object([send_to_device(self.objective.local_state(), "cpu")]),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.progress = Progress(**state["progress"])
        self.objective.load_state_dict(state["objective"])
        self.average.load_state_dict(state["average"])
        self.optimizer.load_state_dict(state["optimizer"])
        local = state["local"][self.accelerator.process_index]
        self.objective.load_local_state(send_to_device(local, self.accelerator.device))

    def _diverged(self, reason: str) -> DrivegenError:
        return DrivegenError(
            f"{reason} at step {self.progress.step}, so training stopped without saving; "
            "start a new run with a lower --learning-rate, and --init if a model was saved."
        )
