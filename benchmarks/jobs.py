"""What the rows of `python -m benchmarks` time. Each job returns seconds.

A job has a process and a folder to itself, and imports what it needs before its clock starts.
"""

import os
import resource
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3  # in the unit of ru_maxrss


def measure(job: Callable[..., float], *arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes, from an empty cache of features."""
    with TemporaryDirectory() as folder, chdir(folder), redirect_stderr(StringIO()):
        os.environ["DRIVEGEN_CACHE"] = str(Path(folder, "cache"))
        seconds = job(*arguments)
    usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return seconds, max(each.ru_maxrss for each in usage) / MEGABYTE


def timed(work: Callable, *arguments: object, **keywords: object) -> float:
    start = perf_counter()
    work(*arguments, **keywords)
    return perf_counter() - start


def python(*arguments: object) -> float:
    start = perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[-1])
    return perf_counter() - start


def schedule(frames: int) -> float:
    from drivegen.generation import make_schedule

    return timed(make_schedule, "hierarchy-2", frames, 40)


def render(size: int, frames: int) -> float:
    from drivegen.sources.rendered import render_drive

    return timed(render_drive, 1, frames=frames, size=size)


def prepare(source: Path, size: int) -> float:
    import av  # noqa: F401 (the reader would import it on the clock)

    from drivegen.dataset import prepare

    return timed(prepare, [source], Path("out"), size=size)


def predict(source: Path, model: Path | str, frames: int, scheme: str = "autoreg") -> float:
    from drivegen.generation import Settings, predict
    from drivegen.models import load_model
    from drivegen.sources import read_clips

    loaded = load_model(model)
    (clip,) = read_clips([source], size=loaded.config.size, frames=40)
    return timed(predict, loaded, clip.frames, Settings(frames=frames, scheme=scheme))


def stream(source: Path, steps: int) -> float:
    from drivegen.generation import Stream
    from drivegen.models import load_model
    from drivegen.sources import read_clips

    driving = Stream(load_model(), next(read_clips([source], frames=40)).frames)
    return sum(timed(driving.step, steer=0.2) for _ in range(steps))


def train(dataset: Path, steps: int) -> float:
    """The steps alone, as the trainer counts them."""
    from drivegen.training import Settings, train

    return train(dataset, Path("out"), Settings(steps=steps, validate_every=0)).seconds


def evaluate(results: Path, i3d: Path) -> float:
    from drivegen.metrics import Options, evaluate

    return timed(evaluate, [results], Options(i3d_weights=i3d, baselines=False))


def narrate(source: Path, clips: int) -> float:
    from drivegen.narration import load_narrator
    from drivegen.sources import read_clips

    return timed(load_narrator().narrate, list(read_clips([source], frames=45))[:clips])


def run(source: Path) -> float:
    from drivegen.generation import Settings
    from drivegen.models import load_model
    from drivegen.sources import read_clips
    from drivegen.workflows.run import run

    (clip,) = read_clips([source], frames=175)
    return timed(run, clip, Path("out"), load_model(), Settings(), vlm=None)


def reproduce(waymo: Path, i3d: Path) -> float:
    from drivegen.metrics import Options
    from drivegen.workflows.reproduce import Settings, make_plan, reproduce

    small = {"preset": "fast", "scale": 2e-5, "size": 64, "frames": 49, "narrated": 0}
    settings = Settings(**small, scoring=Options(i3d_weights=i3d, only=["fvd"], baselines=False))
    return timed(reproduce, make_plan(waymo, settings), Path("out"))


def decode(source: Path) -> float:
    """PyAV decodes every frame on all cores, and does nothing with them."""
    import av

    def drain(path: Path) -> None:
        with av.open(path) as file:
            file.streams.video[0].thread_type = "AUTO" if path == source else "NONE"
            for _ in file.decode(video=0):
                pass

    files = sorted(source.glob("*.mp4")) or [source]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return timed(lambda: list(pool.map(drain, files)))


def usual_fvd(source: Path, i3d: Path) -> float:
    """The usual script's features for as many real clips as generated ones, from timing four."""
    import torch

    from benchmarks.evaluation import common_features
    from drivegen.sources import read_clips

    clips, network = [clip.frames for clip in read_clips([source])], torch.jit.load(i3d)
    return min(timed(common_features, network, clips[:4]) for _ in range(2)) * 2 * len(clips) / 4


def usual_lpips(pairs: int) -> float:
    """The authors' package on this many pairs of 128 px frames, from timing eight."""
    import lpips
    import torch

    network = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False).requires_grad_(False)
    return min(timed(network, *torch.rand(2, 8, 3, 128, 128)) for _ in range(2)) * pairs / 8


def arithmetic(job: Callable[..., float], *arguments: object) -> float:
    """The job's convolutions and matrix products, at the rate of one large matrix product."""
    from torch.utils.flop_counter import FlopCounterMode

    from benchmarks.paper import matrix_rate
    from drivegen.device import best_device

    with FlopCounterMode(display=False) as counter:
        job(*arguments)
    return counter.get_total_flops() / 1e9 / matrix_rate(best_device())
