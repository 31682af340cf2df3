"""What file names tell about footage, and the names that clips are given."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

from drivegen.errors import DrivegenError
from drivegen.sources.recording import Recording

DIGITS = re.compile(r"([0-9]+)")
UNSAFE = re.compile(r'[\x00-\x1f\x7f\ud800-\udfff<>:"/\\|?*]|^\.|[. ]$|@(?=part\d+$)')
BDD100K = re.compile(r"([0-9a-f]{8})-[0-9a-f]{8}")  # a ride, then a video of it
GOPRO = re.compile(r"G(?:OPR|[HXP]\d\d)(\d{4})")  # a chapter, then the recording's number
DATED = re.compile(r"(20\d\d)[-_]?([01]\d)[-_]?([0-3]\d)[-_ T]?[0-2]\d[-_.]?[0-5]\d[-_.]?[0-5]\d")


def drive_in(name: str) -> str | None:
    """Cameras cut a drive into many files, and their names give it away."""
    if ride := BDD100K.fullmatch(name):
        return f"bdd100k-{ride[1]}"
    if chapter := GOPRO.fullmatch(name):
        return f"gopro-{chapter[1]}"
    dated = DATED.search(name)  # a day counts as one drive, which errs on the safe side
    return "-".join(dated.groups()) if dated else None


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `2.png` before `10.png`."""
    return [int(part) if index % 2 else part for index, part in enumerate(DIGITS.split(name))]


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


class Names:
    """Names that are taken, whatever their case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.casefold() for name in taken}
        self._numbers: dict[str, int] = {}  # the last for each name, as thousands may share one

    def claim(self, name: str, endings: Sequence[str] = ("",)) -> str:
        """Take `name`, numbered if need be, with each of the `endings`."""
        for number in count(self._numbers.get(name, 1)):
            candidate = f"{name}-{number}" if number > 1 else name
            claims = [(candidate + ending).casefold() for ending in endings]
            if self._taken.isdisjoint(claims):
                break
        self._taken.update(claims)
        self._numbers[name] = number
        return candidate


def uniquely_named(recordings: list[Recording], taken: Names) -> list[Recording]:
    """Rename so that each clip's name can be a folder on any system, and is not yet `taken`."""
    named = []
    for recording in recordings:
        safe = UNSAFE.sub("_", recording.name).encode()[:180].decode(errors="ignore") or "clip"
        endings = [
            recording.clip_name(camera)[len(recording.name) :] for camera in recording.cameras
        ]
        named.append(replace(recording, name=taken.claim(safe, endings)))
    return named
