"""What file names tell about footage, and the names that clips are given."""

import re
from collections.abc import Sequence
from dataclasses import replace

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


def unique_name(name: str, taken: set[str], endings: Sequence[str] = ("",)) -> str:
    """`name`, numbered if need be, and now `taken` with each ending, whatever its case."""
    candidate, number = name, 1
    while not taken.isdisjoint(claims := [(candidate + end).casefold() for end in endings]):
        number += 1
        candidate = f"{name}-{number}"
    taken.update(claims)
    return candidate


def uniquely_named(recordings: list[Recording], taken: set[str]) -> list[Recording]:
    """Rename so that each clip's name can be a folder on any system, and is not yet `taken`."""
    named = []
    for recording in recordings:
        safe = UNSAFE.sub("_", recording.name).encode()[:180].decode(errors="ignore") or "clip"
        endings = [
            recording.clip_name(camera)[len(recording.name) :] for camera in recording.cameras
        ]
        named.append(replace(recording, name=unique_name(safe, taken, endings)))
    return named
