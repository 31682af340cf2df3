"""The training loop: step, save, validate, stop."""

import time
from contextlib import ExitStack, closing

import torch

from drivegen.progress import say
from drivegen.training.folder import RunFolder
from drivegen.training.monitor import Monitor, clock
from drivegen.training.processes import StopRequest, deferred_signals, on_main
from drivegen.training.settings import Settings
from drivegen.training.trainer import Trainer
from drivegen.training.validation import Validation

SAVE_AFTER = 120.0  # seconds between saves by the clock, or more so that
SAVE_SHARE = 0.01  # they take at most this share of the run
FINAL_STRIKES = 3  # a run that ends on so many skipped steps has no time left to recover
WORTH_VALIDATING = 20  # steps; a shorter run would spend longer validating than training


class Loop:
    """Steps from wherever a trainer stands to the end. Only the main process writes."""

    def __init__(
        self, trainer: Trainer, folder: RunFolder, settings: Settings, validation: Validation
    ) -> None:
        self.trainer, self.folder, self.settings = trainer, folder, settings
        self.validation = validation
        self.accelerator, self.progress = trainer.accelerator, trainer.progress
        self.next_save = self.progress.seconds + SAVE_AFTER
        self.monitor: Monitor | None = None

    def finish(self) -> None:
        progress, recipe = self.progress, self.folder.recipe
        if self._share() >= 1:
            # The last start may have died between its checkpoint and its model.
            on_main(self.accelerator, self._publish)
            self._say(
                f"{self.folder.path} is already trained to step {progress.step}; "
                "raise --steps or --minutes to go on."
            )
            return
        millions = sum(p.numel() for p in self.trainer.model.parameters()) / 1e6
        self._say(
            f"{f'Resuming from step {progress.step}' if progress.step else 'Training'}: "
            f"{recipe.preset} preset, {millions:.1f}M parameters, {recipe.dataset}, "
            f"on {recipe.processes} × {self.accelerator.device.type}."
        )
        with deferred_signals() as stop, ExitStack() as stack:
            if self.accelerator.is_main_process:
                samples = recipe.batch_size * recipe.accumulate * recipe.processes
                monitor = Monitor(self.folder.path / "events", self.settings, progress, samples)
                self.monitor = stack.enter_context(closing(monitor))
            self._steps(stop)

    def _steps(self, stop: StopRequest) -> None:
        progress, settings = self.progress, self.settings
        mark, last = time.perf_counter(), False
        while not last:
            began = time.perf_counter()
            scalars = self.trainer.step(self._share())
            now = time.perf_counter()
            # Processes must agree on the time and on stopping, or one would wait for ever.
            elapsed, signal = self._highest(now - mark, stop.signal)
            progress.seconds, mark = progress.seconds + elapsed, now
            if self.monitor:
                self.monitor.step(progress, scalars, now - began)

            if finished := self._share() >= 1:
                self.trainer.check_strikes(FINAL_STRIKES)
            last = finished or bool(signal)
            every = settings.save_every
            if last or (progress.step % every == 0 if every else progress.seconds > self.next_save):
                self._save()
            every, final = settings.validate_every, last and progress.step >= WORTH_VALIDATING
            if every and not signal and (progress.step % every == 0 or final):
                on_main(self.accelerator, self._validate)
        where = f"step {progress.step} ({clock(progress.seconds)} of training)"
        if signal:
            stop.signal = int(signal)
            self._say(f"Stopped and saved at {where}; run the same command to resume.")
        else:
            self._say(f"Saved {self.folder.path} at {where}.")

    def _save(self) -> None:
        began = time.perf_counter()
        state = self.trainer.state()
        on_main(self.accelerator, lambda: self.folder.save(state))
        on_main(self.accelerator, self._publish)
        (took,) = self._highest(time.perf_counter() - began)
        self.next_save = self.progress.seconds + max(SAVE_AFTER, took / SAVE_SHARE)
        if self.monitor:
            self.monitor.log("train", {"save_seconds": took}, self.progress.step)

    def _validate(self) -> None:
        step = self.progress.step
        scores = self.validation.run(self.trainer.average, step, self.folder.path / "samples")
        if self.monitor:
            self.monitor.log("validation", scores, step)

    def _publish(self) -> None:
        self.folder.publish(self.trainer.average, self.progress.step, self.progress.seconds)

    def _share(self) -> float:
        done, total = self.settings.length(self.progress.step, self.progress.seconds)
        return done / total if done < total else 1.0

    def _highest(self, *values: float) -> list[float]:
        """The highest of each value over all processes."""
        mine = torch.tensor([values], dtype=torch.float32, device=self.accelerator.device)
        return self.accelerator.gather(mine).amax(0).tolist()

    def _say(self, message: str) -> None:
        if self.accelerator.is_main_process:
            say(message)
