"""nuScenes: tables in `v1.0-*/`, pictures in `samples/` and `sweeps/`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from drivegen.errors import DrivegenError
from drivegen.sources.images import timed_pictures
from drivegen.sources.naming import camera_name
from drivegen.sources.recording import Reading, Recording, Track, inside


def find(folder: Path) -> list[Recording] | None:
    """`folder` is the root, or one version's tables within it."""
    if folder.name.startswith("v1.0-") and (folder / "scene.json").is_file():
        versions = [folder]
    else:
        versions = sorted(table.parent for table in folder.glob("v1.0-*/scene.json"))
    scenes: list[Recording] = []
    for version in versions:
        try:
            scenes += _scenes(version)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise DrivegenError(
                f"The tables in {version} do not fit together ({error!r}); download them again."
            ) from error
    return scenes or None


@dataclass(frozen=True, kw_only=True)
class Scene(Recording):
    token: str
    pictures: dict[str, list[tuple[float, str]]]  # by camera: seconds, and a path in `path`

    @cached_property
    def source(self) -> str:
        return f"{self.path.resolve()}#{self.token}"

    def files(self) -> list[Path]:
        return [inside(self.path, name) for each in self.pictures.values() for _, name in each]

    def tracks(self, reading: Reading, threads: int) -> Iterator[Track]:
        for camera in self.cameras:
            pictures = [(time, inside(self.path, name)) for time, name in self.pictures[camera]]
            yield timed_pictures(camera, pictures, reading.size)


def _scenes(version: Path) -> Iterator[Scene]:
    channels = dict(_table(version, "sensor", "token", "channel"))
    cameras = {
        token: camera_name(channels[sensor].removeprefix("CAM_").replace("BACK", "REAR"))
        for token, sensor in _table(version, "calibrated_sensor", "token", "sensor_token")
        if channels[sensor].startswith("CAM_")
    }
    scene_of = dict(_table(version, "sample", "token", "scene_token"))
    pictures: dict[str, dict[str, list[tuple[float, str]]]] = defaultdict(lambda: defaultdict(list))
    columns = ("sample_token", "calibrated_sensor_token", "timestamp", "filename")
    for sample, sensor, micros, filename in _table(version, "sample_data", *columns):
        if sensor in cameras:
            pictures[scene_of[sample]][cameras[sensor]].append((micros / 1e6, str(filename)))
    columns = ("token", "name", "log_token", "description")
    for token, name, log, description in _table(version, "scene", *columns):
        if token in pictures:
            words = (description or "").lower()
            labels = {"time_of_day": "night" if "night" in words else "day"}
            yield Scene(
                name=name.strip(),
                path=version.parent,
                cameras=tuple(sorted(pictures[token])),
                rig=True,
                drive=f"nuscenes-{log}" if log else None,  # a log is one outing, cut into scenes
                labels=labels | {"description": description} if description else {},
                token=token,
                pictures=pictures[token],
            )


def _table(version: Path, name: str, *columns: str) -> list[tuple[Any, ...]]:
    """Rows are cut down to `columns` as they are parsed, for `sample_data` has millions."""
    path = version / f"{name}.json"
    try:
        with path.open(encoding="utf-8") as file:
            return json.load(file, object_hook=lambda row: tuple(map(row.get, columns)))
    except ValueError as error:
        raise DrivegenError(
            f"{path} is cut off or damaged ({error}); download it again."
        ) from error
