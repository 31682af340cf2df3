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
