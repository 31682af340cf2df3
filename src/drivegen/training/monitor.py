"""What the user sees of a run: a progress bar or log lines, and TensorBoard events."""

import math
from collections import deque
from datetime import timedelta
from pathlib import Path
from statistics import fmean

from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar
from torch.utils.tensorboard import SummaryWriter

from drivegen.progress import console, say
from drivegen.training.settings import Settings
from drivegen.training.trainer import Progress

FORECAST_AFTER = 5.0  # seconds of training before the first line, which says how long it will take
LINE_EVERY = 60.0  # seconds between later lines, where there is no terminal for a bar


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class Monitor:
    def __init__(self, folder: Path, settings: Settings, start: Progress, samples: int) -> None:
        """`samples` is the number in one step, over all processes."""
        self.settings, self.samples = settings, samples
        self.losses: deque[float] = deque(maxlen=50)
        self.laps: deque[float] = deque(maxlen=50)
        self.next_line = start.seconds + FORECAST_AFTER
        # Events from after the last save belong to steps that are about to be taken again.
        self.events = SummaryWriter(str(folder), purge_step=start.step + 1, flush_secs=30)
        self.bar = Bar(
            BarColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self.task = self.bar.add_task("Starting", total=None)
        self.bar.start()

    def step(self, progress: Progress, scalars: dict[str, float], lap: float) -> None:
        """Record a step that took `lap` seconds."""
        self.laps.append(lap)
        if math.isfinite(scalars["loss"] + scalars["grad_norm"]):
            self.losses.append(scalars["loss"])
        else:
            say(f"Step {progress.step} was skipped: its loss or gradient is not finite.")
        rate = self.samples / fmean(self.laps)
        self.log("train", scalars | {"samples_per_second": rate}, progress.step)

        done, total = self.settings.length(progress.step, progress.seconds)
        left = max(0, total - done) * (1 if self.settings.minutes else fmean(self.laps))
        loss = fmean(self.losses or [math.nan])
        line = f"step {progress.step}  loss {loss:.4g}  {rate:.3g} samples/s  {clock(left)} left"
        self.bar.update(self.task, completed=done, total=total, description=line)
        if progress.seconds >= self.next_line:
            say(line)
            self.next_line = math.inf if console.is_terminal else progress.seconds + LINE_EVERY

    def log(self, group: str, scalars: dict[str, float], step: int) -> None:
        for name, value in scalars.items():
            self.events.add_scalar(f"{group}/{name}", value, step)

    def close(self) -> None:
        self.bar.stop()
        self.events.close()
