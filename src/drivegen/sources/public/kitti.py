"""KITTI raw (`<drive>/image_02/data/`) and odometry (`sequences/<nn>/image_2/`)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from drivegen.errors import DrivegenError
from drivegen.sources.images import SUFFIXES, timed_pictures
from drivegen.sources.recording import Reading, Recording, Track

# All four look ahead, so one is read: left colour, else right colour, else a grey one.
PREFERENCE = (2, 3, 0, 1)
# The raw drives that odometry sequences 00 to 10 repeat, from the odometry devkit.
RAW_DRIVES = {
    "00": "2011_10_03_drive_0027",
    "01": "2011_10_03_drive_0042",
    "02": "2011_10_03_drive_0034",
    "03": "2011_09_26_drive_0067",
    "04": "2011_09_30_drive_0016",
    "05": "2011_09_30_drive_0018",
    "06": "2011_09_30_drive_0020",
    "07": "2011_09_30_drive_0027",
    "08": "2011_09_30_drive_0028",
    "09": "2011_09_30_drive_0033",
    "10": "2011_09_30_drive_0034",
}


def find(folder: Path) -> list[Recording] | None:
    """`folder` is a drive, or one camera's folder within it."""
    if folder.name == "data" and re.fullmatch("image_0[0-3]", folder.parent.name):
        cameras = [folder.parent]
    elif re.fullmatch("image_0?[0-3]", folder.name):
        cameras = [folder]
    else:
        cameras = [folder / f"image_{zero}{number}" for number in PREFERENCE for zero in ("0", "")]
    for camera in cameras:
        drive = camera.parent
        if (camera / "data").is_dir():
            name = re.sub("_(sync|extract)$", "", drive.name)
            times = camera / "timestamps.txt"
            return [Kitti(name=drive.name, path=camera / "data", drive=name, times=times)]
        if camera.is_dir() and (
            (drive / "times.txt").is_file() or drive.parent.name == "sequences"
        ):
            name = RAW_DRIVES.get(drive.name, f"kitti-odometry-{drive.name}")
            times = drive / "times.txt"
            return [Kitti(name=f"sequence-{drive.name}", path=camera, drive=name, times=times)]
    return None


@dataclass(frozen=True, kw_only=True)
class Kitti(Recording):
    times: Path  # line i times picture number i

    def files(self) -> list[Path]:
        pictures = (file for file in self.path.iterdir() if file.suffix.lower() in SUFFIXES)
        return sorted(file for file in pictures if file.stem.isdecimal())

    def tracks(self, reading: Reading, threads: int) -> Iterator[Track]:
        files = {int(file.stem): file for file in self.files()}
        try:
            lines = self.times.read_text(encoding="utf-8-sig").rstrip().splitlines()
            if sum(map(bool, lines)) == len(files) != len(lines) != max(files) + 1:
                lines = list(filter(None, lines))  # the blank lines stand for no picture
            times = {number: _seconds(line) for number, line in enumerate(lines) if line.strip()}
        except (OSError, ValueError) as error:
            raise DrivegenError(
                f"Cannot read the times in {self.times} ({error}); download that file too."
            ) from error
        pictures = [
            (time, files.get(number, self.path / f"{number}.png")) for number, time in times.items()
        ]
        track = timed_pictures(self.cameras[0], pictures, reading.size)
        if untimed := files.keys() - times.keys():
            track.notes.append(f"{len(untimed)} pictures have no time in {self.times}.")
        yield track


def _seconds(line: str) -> float:
    if ":" in line:
        return datetime.fromisoformat(line.strip()).replace(tzinfo=UTC).timestamp()
    return float(line)
