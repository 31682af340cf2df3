"""`drivegen schedule`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from drivegen.cli import options
from drivegen.progress import say


def schedule(
    scheme: options.Scheme = "autoreg",
    frames: options.TotalFrames = 175,
    observe: options.Observe = 40,
    window: Annotated[int, typer.Option(min=2, help="The most frames in a stage.")] = 20,
    per_stage: options.PerStage = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, which --scheme can read back.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the stages, as .svg or .png.")] = None,
) -> None:
    """Show which frames each stage of a scheme samples, and which it is given."""
    from drivegen.files import to_json
    from drivegen.generation import make_schedule, save_diagram

    planned = make_schedule(scheme, frames, observe, window, per_stage)
    if planned.adaptation:
        say(
            f"These given frames are the fixed ones; {scheme} fills up to "
            f"{planned.adaptation.slots} by looking at the video. See `stages` in meta.json."
        )
    if plot:
        save_diagram(plot, planned.stages)
        say(f"Drew {plot}")
    if as_json:
        print(to_json({"stages": planned.stages}))
    elif not plot:
        for number, stage in enumerate(planned.stages, 1):
            print(f"{number:>3}  sample {_ranges(stage.sample)}  given {_ranges(stage.given)}")


def _ranges(indices: list[int]) -> str:
    """1, 2, 3, 7 as `1-3,7`."""
    runs = (list(run) for _, run in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]))
    spans = ((run[0][1], run[-1][1]) for run in runs)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in spans) or "nothing"
