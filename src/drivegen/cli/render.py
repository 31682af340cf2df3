"""`drivegen render`."""

from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from drivegen.progress import counted, say, track

LONGEST = 20_000  # frames at 128 px; the renderer holds a whole drive in memory


def render(
    out: Annotated[Path, typer.Option(help="A new folder for the videos and their labels.")],
    drives: Annotated[int, typer.Option(min=1, help="How many.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="The first drive's; the rest count up.")] = 0,
    frames: Annotated[int, typer.Option(min=1, help="In each video, at 10 fps.")] = 175,
    size: Annotated[
        int, typer.Option(min=16, max=1024, help="The videos' height; they are 16:9.")
    ] = 128,
    cameras: Annotated[
        list[str] | None,
        typer.Option(
            "--camera",
            help="front, front-left, front-right, side-left or side-right; repeat it.",
            show_default="front",
        ),
    ] = None,
    environment: Annotated[
        str | None, typer.Option(help="highway, city, residential or rural.", show_default="any")
    ] = None,
    time_of_day: Annotated[
        str | None, typer.Option(help="day, dusk or night.", show_default="any")
    ] = None,
    weather: Annotated[
        str | None, typer.Option(help="clear, cloudy, snow or fog.", show_default="any")
    ] = None,
) -> None:
    """Render labelled drives with known motion, to train and test on."""
    from drivegen.files import sole_writer
    from drivegen.generation.schemes import check_length
    from drivegen.sources.naming import chosen_cameras
    from drivegen.sources.rendered import CAMERAS, render_drive, write_drives

    check_length(frames, size, LONGEST)
    views = sorted(chosen_cameras(cameras or ["front"], list(CAMERAS)))
    jobs = track(product(range(seed, seed + drives), views), "Rendering", drives * len(views))
    rendered = (
        render_drive(
            number,
            frames=frames,
            size=size,
            camera=camera,
            environment=environment,
            time_of_day=time_of_day,
            weather=weather,
        )
        for number, camera in jobs
    )
    with sole_writer(out):
        write_drives(rendered, out)
    say(f"Wrote {counted(drives * len(views), 'labelled video')} to {out}")
