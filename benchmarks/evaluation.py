"""`evaluate`'s speed, memory and intervals: `python -m benchmarks.evaluation --help`."""

import os
import subprocess
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import scipy.linalg
import torch
import typer
from torch.nn import functional as F

from benchmarks.quality import NEAR, load_footage
from drivegen import metrics
from drivegen.frames import save_frames
from drivegen.metrics.measuring import Measured
from drivegen.metrics.records import Network
from drivegen.metrics.scoring import score_side
from drivegen.metrics.uncertainty import Estimate
from drivegen.tensors import to_tensor
from tools.build_i3d import stand_in

app = typer.Typer(add_completion=False)


@contextmanager
def empty_cache() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        os.environ["DRIVEGEN_CACHE"] = str(Path(folder, "cache"))
        yield Path(folder)


@torch.no_grad()
def common_features(i3d: torch.nn.Module, clips: list[np.ndarray]) -> np.ndarray:
    features = []
    for batch in to_tensor(np.stack(clips)).split(2):  # larger batches are no faster on a CPU
        videos = torch.stack([F.interpolate(clip, 224, mode="bilinear") for clip in batch])
        features.append(i3d(videos.transpose(1, 2).contiguous(), return_features=True))
    return torch.cat(features).double().numpy()


def common_fvd(i3d: torch.nn.Module, real: Path, generated: Path) -> float:
    """The usual script: fp32 I3D on both sets in batches, then a matrix square root."""
    gaussians = []
    for folder in (real, generated):
        x = common_features(i3d, [np.load(file) for file in sorted(folder.glob("*.npy"))])
        gaussians.append((x.mean(0), np.cov(x.T)))
    (mean_a, a), (mean_b, b) = gaussians
    return np.square(mean_a - mean_b).sum() + np.trace(a + b - 2 * scipy.linalg.sqrtm(a @ b).real)


@app.command()
def speed(
    footage: Path,
    clips: int = 24,
    sets: int = 3,
    cpu_time: bool = False,
    weights: Path | None = None,
) -> None:
    """FVD of one set, and of several against the same real set, each from an empty cache.

    --cpu-time counts processor seconds, for a single thread on a busy machine.
    """
    clock = (lambda: sum(os.times()[:4])) if cpu_time else time.perf_counter

    def timed(work: Callable, *arguments: object, **keywords: object) -> tuple[Any, float]:
        with empty_cache():
            start = clock()
            return work(*arguments, **keywords), clock() - start

    def python(*arguments: object) -> float:
        return timed(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)[
            1
        ]

    weights, windows = weights or stand_in(), load_footage(footage).near[:clips]
    with TemporaryDirectory() as work, warnings.catch_warnings(action="ignore"):
        real, folders = Path(work, "real"), [Path(work, name) for name in metrics.BASELINES][:sets]
        for index, window in enumerate(windows):
            save_frames(real / f"{index}.npy", window.future)
            for folder in folders:
                predicted = metrics.BASELINES[folder.name](window.observed, NEAR)
                save_frames(folder / f"{index}.npy", predicted)

        i3d, loading = timed(torch.jit.load, weights)
        expected, seconds = zip(*(timed(common_fvd, i3d, real, f) for f in folders), strict=True)
        start_up = python("-c", "import torch, scipy.linalg")
        options = metrics.Options(real=real, i3d_weights=weights, only=["fvd"])
        flags = ["--real", real, "--i3d-weights", weights, "--only", "fvd"]
        for count in sorted({1, len(folders)}):
            common = loading + sum(seconds[:count])
            evaluation, ours = timed(metrics.evaluate, folders[:count], options)
            whole = python("-m", "drivegen", "evaluate", *folders[:count], *flags)
            for how, a, b in (("Python", common, ours), ("command", common + start_up, whole)):
                print(
                    f"{count}×{len(windows)} clips, {how}: {b:.1f} s against {a:.1f}, {a / b:.1f}×"
                )
    for run, theirs in zip(evaluation.runs, expected, strict=True):
        fvd = run.scores.values["fvd"]
        print(f"{run.name}: FVD {fvd:.1f} against {theirs:.1f}, {fvd / theirs - 1:+.2%}")


@app.command()
def memory(clips: int = 2000) -> None:
    """Peak memory on a tenth of the clips and on all, with a projection in place of I3D."""
    projection = torch.randn(3 * 8 * 8, 400)
    extractor = metrics.FeatureExtractor(
        network=Network(name="projection", weights="random", sha256="", precision="float32"),
        forward=lambda videos: videos.mean(1).flatten(1) @ projection,
        device=torch.device("cpu"),
        size=8,
        shortest=1,
    )
    rng, evaluate = np.random.default_rng(0), metrics.evaluate
    for count in (clips // 10, clips):
        with empty_cache() as work:
            for index, side in np.ndindex(count, 2):
                frames = rng.integers(256, size=(16, 32, 32, 3), dtype=np.uint8)
                save_frames(work / str(side) / f"{index}.npy", frames)
            tracemalloc.start()
            evaluate(
                [work / "1"], metrics.Options(real=work / "0", only=["fvd"]), extractor=extractor
            )
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        on_disk = 2 * count * frames.nbytes
        print(f"{count} clips ({on_disk / 2**20:.0f} MiB of frames): peak {peak / 2**20:.0f} MiB")


@app.command()
def intervals(clips: int = 10, trials: int = 200) -> None:
    """How often FVD's interval holds its expected value, and equal generators seem to differ."""
    rng, scales = np.random.default_rng(0), 1 / np.arange(1, 101) ** 0.5  # few axes dominate
    estimates = []
    for trial in range(trials):
        real, *errors = rng.normal(size=(3, clips, 1, len(scales))) * scales
        difficulty = rng.lognormal(-0.7, 0.5, (clips, 1, 1))
        sides = {"real": real} | {str(n): real + difficulty * e for n, e in enumerate(errors)}
        measured = [
            Measured("", f"{trial} {n}", NEAR, {k: {"features": x[n]} for k, x in sides.items()})
            for n in range(clips)
        ]
        estimates.append([score_side(measured, side, "i3d")[1]["fvd"] for side in "01"])

    def holds(estimate: Estimate, value: float) -> bool:
        low, high = estimate.interval()
        return low <= value <= high

    expected = np.mean([first.value for first, _ in estimates])
    print(f"covered: {np.mean([holds(first, expected) for first, _ in estimates]):.1%}")
    print(f"false alarms: {np.mean([not holds(b - a, 0) for a, b in estimates]):.1%}")


if __name__ == "__main__":
    app()
