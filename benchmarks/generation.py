"""Speed and memory of the starter model: `python -m benchmarks.generation VIDEO`.

Memory is read from child processes, so this needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import typer

from drivegen.generation import Settings, Stream, predict
from drivegen.models import load_model
from drivegen.sources import read_clips

MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3  # in the unit of ru_maxrss


def command(*arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one `drivegen` command with a fresh `--out`."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        line = [sys.executable, "-m", "drivegen", *map(str, arguments), "--out", out]
        _, status, usage = os.wait4(subprocess.Popen(line, stderr=subprocess.DEVNULL).pid, 0)
        if status:
            raise SystemExit(f"Failed: {' '.join(line)}")
        return time.perf_counter() - start, usage.ru_maxrss / MEGABYTE


def main(video: Path, long: int = 1750, narrate: bool = True) -> None:
    # Children come first, because on Linux their peak starts from this process's.
    for frames in (175, long):
        seconds, peak = command("generate", video, "--frames", frames)
        output = frames * 128 * 128 * 3 / 1e6
        print(f"generate, {frames} frames: {seconds:.1f} s, {peak:.0f} MB ({output:.0f} of output)")
    for options in [["--no-narrate"], []][: 1 + narrate]:
        seconds, peak = command("run", video, *options)
        print(f"{' '.join(['run', *options])}: {seconds:.1f} s, {peak:.0f} MB")

    model, observed = load_model(), next(read_clips([video], frames=40)).frames
    for scheme, repeats in (("autoreg", 3), ("hierarchy-2", 1)):
        rates = []
        for _ in range(repeats):
            start = time.perf_counter()
            predicted = len(predict(model, observed, Settings(scheme=scheme))) - len(observed)
            rates.append(predicted / (time.perf_counter() - start))
        rate = median(rates)
        print(f"predict, {scheme}: {rate:.0f} frames a second, {rate / 10:.1f}× real time")

    stream, times = Stream(model, observed), [time.perf_counter()]
    for _ in range(100):
        stream.step(steer=0.2)
        times.append(time.perf_counter())
    usual, slow = np.quantile(np.diff(times), [0.5, 0.99]) * 1000
    print(f"Stream.step: median {usual:.0f} ms, 99th percentile {slow:.0f} ms")


if __name__ == "__main__":
    typer.run(main)
