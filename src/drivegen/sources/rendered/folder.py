"""Rendered drives as a folder of footage, which every command takes as a source."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from drivegen.errors import DrivegenError
from drivegen.files import atomic, write_json
from drivegen.sources.labels import TABLE
from drivegen.sources.rendered.camera import Camera
from drivegen.sources.rendered.drive import RenderedDrive
from drivegen.video import write_video


@dataclass(frozen=True, kw_only=True)
class Truth:
    """The `.json` beside each video."""

    format: int = 1
    camera: Camera
    speed: list[float]
    yaw_rate: list[float]


def write_drives(drives: Iterable[RenderedDrive], out: Path) -> None:
    """Write each drive's video and true motion, and a table of their labels."""
    if out.exists() and (not out.is_dir() or any(out.glob("[!.]*"))):
        raise DrivegenError(f"--out {out} is not an empty folder; choose another.")
    rows = []
    for drive in drives:
        clip = drive.clip
        video = out / f"{clip.name}.mp4"
        write_video(video, clip.frames, clip.fps, clip.aspect)
        speed, yaw_rate = drive.speed.round(4).tolist(), drive.yaw_rate.round(5).tolist()
        write_json(
            video.with_suffix(".json"), Truth(camera=drive.camera, speed=speed, yaw_rate=yaw_rate)
        )
        rows.append({"file": video.name, "drive": clip.drive, "camera": clip.camera, **clip.labels})
        # Written after every drive, so that an interrupted folder is still labelled.
        with (
            atomic(out / TABLE) as partial,
            partial.open("w", encoding="utf-8", newline="") as file,
        ):
            table = csv.DictWriter(file, list(rows[0]))
            table.writeheader()
            table.writerows(rows)
