"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

SOURCE_HELP = "A video, a .npy clip, a folder of those or of pictures, or a dataset's folder."

Sources = Annotated[list[Path], typer.Argument(metavar="SOURCE...", help=SOURCE_HELP)]
Cameras = Annotated[
    list[str] | None,
    typer.Option("--camera", help="Such as front or front-left; repeat it.", show_default="all"),
]
Start = Annotated[float, typer.Option("--start", min=0, help="Seconds to skip in each source.")]
SourceFps = Annotated[
    float | None,
    typer.Option(
        "--source-fps",
        help="The rate of pictures and .npy clips, which store none.",
        show_default="10",
    ),
]
Labels = Annotated[
    Path | None,
    typer.Option(
        "--labels",
        help="A CSV table with a `file` column, and `drive`, `camera` or any labels.",
        show_default="the nearest manifest.csv",
    ),
]


OnlySplit = Annotated[
    Literal["train", "test"] | None,
    typer.Option("--split", help="One side of a prepared dataset.", show_default="both"),
]

Model = Annotated[
    str, typer.Option("--model", help="A model folder, an FDM .pt file or `starter`.")
]
Scheme = Annotated[
    str,
    typer.Option(
        "--scheme",
        help="autoreg, long-range, hierarchy-2 to -5, adaptive-autoreg, adaptive-hierarchy-2 or "
        "-3, or a JSON file of stages.",
    ),
]
Observe = Annotated[int, typer.Option("--observe", help="Frames given to the model.")]
TotalFrames = Annotated[int, typer.Option("--frames", help="Observed and predicted together.")]
Steps = Annotated[
    int | None,
    typer.Option("--steps", help="Network calls for each frame.", show_default="the model's"),
]
Solver = Annotated[
    str | None,
    typer.Option(
        "--solver", help="The paper preset's: ddpm, ddim or dpm++.", show_default="the model's"
    ),
]
Samples = Annotated[int, typer.Option("--samples", help="Futures of each clip.")]
Seed = Annotated[int, typer.Option("--seed", help="The same seed gives the same futures.")]
PerStage = Annotated[
    int | None,
    typer.Option(
        "--per-stage", help="The most frames that a stage samples.", show_default="half the window"
    ),
]
Steer = Annotated[float | None, typer.Option("--steer", help="-1 hard left to 1 hard right.")]
Speed = Annotated[float | None, typer.Option("--speed", help="A multiple of the observed speed.")]
PlanFile = Annotated[
    Path | None, typer.Option("--plan", help="A CSV or JSON table of time, steer and speed.")
]
