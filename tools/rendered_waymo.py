"""Write rendered three-camera drives as Waymo v2 files, to try `drivegen reproduce` on.

python -m tools.rendered_waymo FOLDER [--segments 12] [--frames 175] [--size 128]
"""

from pathlib import Path

import typer

from drivegen.frames import stretch
from drivegen.progress import track
from drivegen.sources.rendered import render_drive
from tools.waymo_files import Segment, write_parquet

CAMERAS = ("front", "front-left", "front-right")
TIMES = {"day": "Day", "dusk": "Dawn/Dusk", "night": "Night"}


def write_segments(folder: Path, segments: int = 12, frames: int = 175, size: int = 128) -> None:
    for seed in track(range(segments), "Segments"):
        drives = {c: render_drive(seed, frames=frames, size=size, camera=c) for c in CAMERAS}
        front = drives["front"]
        width = round(size * front.clip.aspect)
        segment = Segment(
            name=f"rendered_{seed:03d}",
            cameras={name: stretch(each.clip.frames, width, size) for name, each in drives.items()},
            time_of_day=TIMES[front.clip.labels["time_of_day"]],
            weather=front.clip.labels["weather"],
            location="location_other",
            speed=front.speed,
            yaw_rate=-front.yaw_rate,  # Waymo counts turns to the left
        )
        write_parquet(folder / "training", segment)


if __name__ == "__main__":
    typer.run(write_segments)
