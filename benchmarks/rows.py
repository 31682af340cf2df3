"""The rows of `python -m benchmarks`. An argument that names one of `INPUTS` becomes its path."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks import jobs

Job = tuple[Callable[..., float], *tuple[object, ...]]
SIZES = (64, 128, 256)


class Baseline(NamedTuple):
    label: str
    job: Job | None  # `None` takes one second
    times: float = 1


class Row(NamedTuple):
    name: str
    job: Job
    baseline: Baseline


def command(line: str) -> Job:
    return (jobs.python, "-m", "drivegen", *line.split())


def real_time(seconds: float) -> Baseline:
    return Baseline("Real time", None, seconds)


def decoding(source: str) -> Baseline:
    return Baseline("Decoding alone", (jobs.decode, source))


def importing(module: str) -> Baseline:
    return Baseline(f"`import {module}`", (jobs.python, "-c", f"import {module}"))


def against_arithmetic(name: str, *job: object) -> Row:
    return Row(name, job, Baseline("Arithmetic alone", (jobs.arithmetic, *job)))


def prepare(name: str, source: str) -> Row:
    return Row(f"prepare/{name}", command(f"prepare {source} --out out"), decoding(source))


ROWS = [
    Row("help", command("--help"), importing("typer")),
    Row("schedule/175", command("schedule --scheme hierarchy-2"), importing("typer")),
    Row(
        "schedule/10000",
        (jobs.schedule, 10_000),
        Baseline("175 frames, scaled", (jobs.schedule, 175), 9960 / 135),
    ),
    Row("render/128px", command("render --drives 1 --out out"), real_time(17.5)),
    Row("render/256px", (jobs.render, 256, 50), real_time(5)),
    prepare("5s", "240p-5s.mp4"),
    Row(
        "prepare/hour",
        command("prepare 240p-hour.mp4 --out out"),
        Baseline("Decoding alone, scaled from 20 s", (jobs.decode, "240p-20s.mp4"), 180),
    ),
    prepare("4k", "4k-5s.mp4"),
    prepare("200-clips", "200-clips"),
    *(
        Row(f"prepare/{px}px", (jobs.prepare, "1080p-20s.mp4", px), decoding("1080p-20s.mp4"))
        for px in SIZES
    ),
    Row("train/start", command("train dataset-128 --steps 1 --out out"), importing("torch")),
    *(against_arithmetic(f"train/{px}px", jobs.train, f"dataset-{px}", 4) for px in SIZES),
    Row("generate/175", command("generate 240p-20s.mp4 --out out"), real_time(13.5)),
    Row(
        "generate/10000",
        command("generate 240p-20s.mp4 --model model-64 --frames 10000 --out out"),
        real_time(996),
    ),
    Row("generate/200-clips", command("generate 200-clips --frames 42 --out out"), real_time(40)),
    *(
        against_arithmetic(f"generate/{px}px", jobs.predict, "240p-5s.mp4", f"model-{px}", 80)
        for px in SIZES
    ),
    Row(
        "generate/hierarchy",
        (jobs.predict, "240p-5s.mp4", "starter", 175, "hierarchy-2"),
        real_time(13.5),
    ),
    Row("generate/stream", (jobs.stream, "240p-5s.mp4", 100), real_time(10)),
    Row(
        "evaluate/1-clip",
        command("evaluate results-175 --report out.html"),
        # The prediction and its three baselines, each against the real future
        Baseline("The `lpips` package, scaled from 8 pairs", (jobs.usual_lpips, 4 * 135)),
    ),
    Row(
        "evaluate/200-clips",
        command(
            "evaluate 200-others --real 200-clips --only fvd --i3d-weights i3d.pt --report out.html"
        ),
        Baseline("fp32 I3D, scaled from 4 clips", (jobs.usual_fvd, "200-others", "i3d.pt")),
    ),
    *(
        against_arithmetic(f"evaluate/{px}px", jobs.evaluate, f"results-{px}", "i3d.pt")
        for px in SIZES
    ),
    Row("narrate/5s", command("narrate 4k-5s.mp4"), real_time(5)),
    Row("narrate/4-clips", (jobs.narrate, "8-clips", 4), real_time(18)),
    Row("run/20s", command("run 1080p-20s.mp4 --out out"), Baseline("The target", None, 30)),
    Row(
        "run/hour",
        command("run 240p-hour.mp4 --start 3000 --no-narrate --out out"),
        real_time(13.5),
    ),
    Row("run/call", (jobs.run, "240p-20s.mp4"), real_time(13.5)),
    Row(
        "reproduce/plan",
        command("reproduce waymo --preset fast --dry-run --out out"),
        importing("torch"),
    ),
    against_arithmetic("reproduce/call", jobs.reproduce, "waymo", "i3d.pt"),
]
