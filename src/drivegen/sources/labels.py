"""A user's table of files: which belong to one drive, from which camera, with what labels."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeAlias

from drivegen.errors import DrivegenError
from drivegen.sources.recording import Recording

TABLE = "manifest.csv"
MEASURED = ("frames", "fps", "width", "height")  # these describe the file, not the clip

Table: TypeAlias = dict[Path, dict[str, str]]


def camera_name(name: str) -> str:
    """`FRONT_LEFT` and `Front left` are both `front-left`."""
    return "-".join(name.lower().replace("_", " ").split())


def chosen_cameras(asked: Sequence[str], present: Sequence[str]) -> set[str]:
    """The cameras that were `asked` for, by default all that are `present`."""
    wanted = {camera_name(camera) for camera in asked}
    if unknown := wanted.difference(present):
        choices = ", ".join(dict.fromkeys(present))
        raise DrivegenError(f"There is no --camera {min(unknown)} here; choose from {choices}.")
    return wanted or set(present)


def apply_labels(recordings: list[Recording], path: Path | None) -> list[Recording]:
    """Label from the table at `path`, else from the nearest `manifest.csv` to list a recording."""
    if path is not None:
        table = _read_table(path)
        rows = [table.get(recording.path.resolve()) for recording in recordings]
        if all(row is None for row in rows):
            raise DrivegenError(
                f"{path} lists none of the sources; it needs comma-separated columns, with one "
                "named `file` that holds paths relative to the table."
            )
    else:

        @cache
        def above(folder: Path) -> Table:
            further = above(folder.parent) if folder.parent != folder else {}
            return further | _read_table(folder / TABLE) if (folder / TABLE).is_file() else further

        rows = [above(each.path.parent).get(each.path.resolve()) for each in recordings]
    return [
        _labelled(each, row) if row else each for each, row in zip(recordings, rows, strict=True)
    ]


def _labelled(recording: Recording, row: dict[str, str]) -> Recording:
    labels = {key: value for key, value in row.items() if key not in ("drive", "camera", *MEASURED)}
    own_camera = "camera" in row and not recording.rig
    return replace(
        recording,
        drive=row.get("drive", recording.drive),
        cameras=(camera_name(row["camera"]),) if own_camera else recording.cameras,
        labels=recording.labels | labels,
    )


def _read_table(path: Path) -> Table:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [
                {key.strip().lower(): value.strip() for key, value in row.items() if key and value}
                for row in csv.DictReader(file)
            ]
    except (UnicodeDecodeError, csv.Error) as error:
        raise DrivegenError(f"Cannot read {path} ({error}); save it as UTF-8 CSV.") from error
    return {
        (path.parent / row.pop("file").replace("\\", "/")).resolve(): row
        for row in rows
        if "file" in row
    }
