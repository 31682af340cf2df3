"""Time and peak memory of every verb, as a Markdown table. It needs Linux or macOS."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from typing import Annotated, Any

import typer

from benchmarks import jobs
from benchmarks.inputs import INPUTS, made
from benchmarks.rows import ROWS, Job, Row


def isolated(work: Callable, *arguments: object) -> Any:
    """This process stays small, because on Linux a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


@cache
def resolved(argument: object) -> object:
    return isolated(made, argument) if argument in INPUTS else argument


@cache
def measured(job: Job) -> tuple[float, float]:
    return isolated(jobs.measure, *map(resolved, job))


def cells(row: Row) -> list[str]:
    work, *arguments = row.job
    words = list(map(str, arguments))
    call = " ".join(words[1:]) if work is jobs.python else f"{work.__name__}({', '.join(words)})"
    seconds, peak = measured(row.job)
    label, job, times = row.baseline
    base = times * (measured(job)[0] if job else 1)
    figures = [f"{seconds:.2f}", f"{peak:,.0f}", f"{label}, {base:.2f} s", f"{seconds / base:.2f}"]
    return [row.name, f"`{call.removesuffix(' --out out')}`", *figures]


def main(
    names: Annotated[
        list[str] | None, typer.Argument(help="Rows whose names hold any of these, such as 256px.")
    ] = None,
) -> None:
    """Time each command, start-up included, and each Python call, without it.

    The ratio is the row's time over its baseline's, so lower is better.
    """
    rows = [row for row in ROWS if any(name in row.name for name in names or [""])]
    if not rows:
        raise typer.BadParameter(f"choose from {', '.join(row.name for row in ROWS)}.")
    print("| Row | Command or call | Seconds | Peak MB | Baseline | Ratio |")
    print("|---|---|--:|--:|---|--:|")
    failed = False
    for row in rows:
        try:
            line = cells(row)
        except Exception as error:  # the other rows are still worth having
            line, failed = [row.name, f"Failed: {error}", "", "", "", ""], True
        print(f"| {' | '.join(line)} |", flush=True)
    raise typer.Exit(failed)


if __name__ == "__main__":
    typer.run(main)
