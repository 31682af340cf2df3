"""`drivegen prepare`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from drivegen.cli.options import Cameras, Labels, SourceFps, Sources, Start


def prepare(
    sources: Sources,
    out: Annotated[Path, typer.Option(help="The dataset to make, resume or add to.")],
    cameras: Cameras = None,
    size: Annotated[int, typer.Option(min=1, help="Frames are stretched to this square.")] = 128,
    fps: Annotated[float, typer.Option(help="The rate to resample to.")] = 10.0,
    frames: Annotated[
        int | None, typer.Option(min=1, help="Cut each video to this many frames.")
    ] = None,
    test_videos: Annotated[
        int | None,
        typer.Option(
            min=0, help="Videos to hold out for each camera.", show_default="a tenth of the drives"
        ),
    ] = None,
    train_videos: Annotated[
        int | None,
        typer.Option(min=1, help="Videos to train on for each camera.", show_default="the rest"),
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides which drives are held out.")] = 0,
    start: Start = 0.0,
    source_fps: SourceFps = None,
    labels: Labels = None,
    shard: Annotated[
        str, typer.Option(metavar="I/N", help="Read only share I of N, counting from 0.")
    ] = "0/1",
    workers: Annotated[
        int | None, typer.Option(min=1, help="Cores to use.", show_default="all")
    ] = None,
) -> None:
    """Turn videos, pictures or a public dataset into a dataset to train on."""
    share = re.fullmatch(r"(\d+)/(\d+)", shard)
    if not share:
        raise typer.BadParameter("write it as I/N, such as 0/4.", param_hint="--shard")

    from rich.console import Console

    from drivegen import dataset
    from drivegen.progress import say

    prepared = dataset.prepare(
        sources,
        out,
        size=size,
        fps=fps,
        start=start,
        frames=frames,
        source_fps=source_fps,
        cameras=cameras or (),
        labels=labels,
        test_videos=test_videos,
        train_videos=train_videos,
        seed=seed,
        shard=(int(share[1]), int(share[2])),
        workers=workers,
    )
    Console().print(dataset.summary_table(prepared))
    say(f"See what was found in {dataset.write_contact_sheet(prepared)}")
