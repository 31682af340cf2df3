"""What the user sees of a run: a progress bar or log lines, and TensorBoard events."""

import math
import time
from collections import deque
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any

from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from drivegen.progress import console, say
from drivegen.training.folder import write_failure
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
        # Not SummaryWriter: its thread would meet a full disk with a traceback.
        folder.mkdir(exist_ok=True)
        self.file = (folder / f"events.out.tfevents.{time.time_ns()}").open("wb", buffering=0)
        self._write(file_version="brain.Event:2")
        # TensorBoard then drops the events of steps that are about to be taken again.
        self._write(step=start.step + 1, session_log=SessionLog(status=SessionLog.START))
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
        values = [{"tag": f"{group}/{k}", "simple_value": v} for k, v in scalars.items()]
        self._write(step=step, summary={"value": values})

    def close(self) -> None:
        self.bar.stop()
        self.file.close()

    def _write(self, **event: Any) -> None:
        try:
            RecordWriter(self.file).write(Event(wall_time=time.time(), **event).SerializeToString())
        except OSError as error:
            raise write_failure(self.file.name, error) from error
