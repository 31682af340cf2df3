"""A user's table of files: which belong to one drive, from which camera, with what labels."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeAlias

from drivegen.errors import DrivegenError
from drivegen.progress import say
from drivegen.sources.naming import camera_name
from drivegen.sources.recording import Recording
from drivegen.tables import read_table

TABLE = "manifest.csv"
MEASURED = ("frames", "fps", "width", "height")  # these describe the file, not the clip

Table: TypeAlias = dict[Path, dict[str, str]]


def apply_labels(recordings: list[Recording], table: Path | None) -> list[Recording]:
    """Label from `table`, or else from any `manifest.csv` in a folder above each recording."""
    given = _read_table(table) if table else None

    @cache
    def above(folder: Path) -> Table:
        further = above(folder.parent) if folder.parent != folder else {}
        try:
            return further | _read_table(folder / TABLE) if (folder / TABLE).is_file() else further
        except DrivegenError as error:  # it may be some other program's
            say(f"Skipped: {error}")
            return further

    def row_of(path: Path) -> dict[str, str] | None:
        rows = above(path.parent) if given is None else given
        places = (path.resolve(), *path.resolve().parents) if rows else ()
        return next((rows[place] for place in places if place in rows), None)

    rows = [row_of(recording.path) for recording in recordings]
    if table and all(row is None for row in rows):
        raise DrivegenError(
            f"{table} lists none of the sources; write paths relative to the table."
        )
    return [_labelled(each, row or {}) for each, row in zip(recordings, rows, strict=True)]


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
    table = {}
    for _, cells in read_table(path, ["file"]):
        row = {column: str(cell) for column, cell in cells.items() if cell not in ("", None)}
        if "file" in row:
            table[(path.parent / row.pop("file").replace("\\", "/")).resolve()] = row
    return table
