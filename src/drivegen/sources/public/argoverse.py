"""Argoverse 2 sensor logs: `<log>/sensors/cameras/<camera>/<nanoseconds>.jpg`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from drivegen.sources.images import timed_pictures
from drivegen.sources.recording import Reading, Recording, Track

FOLDERS = {
    "front": "ring_front_center",
    **{
        f"{place}-{side}": f"ring_{place}_{side}"
        for place in ("front", "side", "rear")
        for side in ("left", "right")
    },
}


def find(folder: Path) -> list[Recording] | None:
    """`folder` is a log's `cameras`, or one camera within it."""
    one = folder.name in FOLDERS.values()
    rig = folder.parent if one else folder
    cameras = tuple(
        camera
        for camera, name in FOLDERS.items()
        if (name == folder.name if one else (rig / name).is_dir())
    )
    if not cameras:
        return None
    log = rig.parent.parent if rig.match("sensors/cameras") else rig
    return [Log(name=log.name, path=folder, cameras=cameras, rig=True, drive=log.name)]


@dataclass(frozen=True, kw_only=True)
class Log(Recording):
    def files(self) -> list[Path]:
        return sorted(self.path.glob("*.jpg" if self.path.name in FOLDERS.values() else "*/*.jpg"))

    def tracks(self, reading: Reading, threads: int) -> Iterator[Track]:
        files = [file for file in self.files() if file.stem.isdecimal()]
        for camera in self.cameras:
            own = [file for file in files if file.parent.name == FOLDERS[camera]]
            yield timed_pictures(camera, [(int(f.stem) / 1e9, f) for f in own], reading.size)
