"""Waymo Open Dataset v2: `<split>/<component>/<segment>.parquet`."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from drivegen.errors import DrivegenError
from drivegen.sources.naming import camera_name
from drivegen.sources.public.waymo import CAMERAS, MAX_BYTES, Segment, Waymo
from drivegen.sources.recording import Load, Reading, threaded
from drivegen.sources.timeline import in_order, resample

SEGMENT, TIME, CAMERA = "key.segment_context_name", "key.frame_timestamp_micros", "key.camera_name"
IMAGE = "[CameraImageComponent].image"
POSE = "[VehiclePoseComponent].world_from_vehicle.transform"
STATS = {key: f"[StatsComponent].{key}" for key in ("time_of_day", "weather", "location")}
MAX_ROWS = 200_000  # a segment has about 1,000


def hold_pictures(files: list[Path]) -> bool:
    """Whether one folder's parquet files are `camera_image`, rather than another component."""
    return any(file.parent.name == "camera_image" or _has_pictures(file) for file in files[:3])


def _has_pictures(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return IMAGE in pq.read_schema(file).names
    except (pa.ArrowException, OSError, ValueError):
        return False


@dataclass(frozen=True, kw_only=True)
class WaymoParquet(Waymo):
    def segment(self, reading: Reading, threads: int) -> Segment:
        with _open(self.path, [SEGMENT, TIME, CAMERA, IMAGE]) as file:
            keys = _rows(file, [SEGMENT, TIME, CAMERA])
            if len({name for name, _, _ in keys}) > 1:
                raise ValueError("it mixes several segments")
            rows: dict[str, dict[int, int]] = defaultdict(dict)  # by camera and time
            for row, (_, time, camera) in enumerate(keys):
                rows[CAMERAS.get(camera) or camera_name(str(camera))][int(time)] = row
            chosen = {camera: rows[camera] for camera in self.cameras if camera in rows}
            wanted = {row for times in chosen.values() for row in _needed(times, reading)}

            def shrink(row: int, jpeg: bytes) -> tuple[int, Load]:
                """Decode at once where that takes less memory. A fault is met again in its turn."""
                load = self.picture(jpeg, keys[row][1], reading.size)
                if len(jpeg) > 3 * reading.size**2:
                    with suppress(DrivegenError):
                        picture = load()
                        return row, lambda: picture
                return row, load

            loads = dict(threaded(lambda pair: shrink(*pair), _jpegs(file, wanted), threads))
        unread = self.picture(b"", 0, reading.size)  # such rows lend only their times
        segment = Segment(
            {
                camera: {time: loads.get(row, unread) for time, row in times.items()}
                for camera, times in chosen.items()
            }
        )
        for time, *values in self._component("stats", list(STATS.values()), segment):
            segment.stats[time] = dict(zip(STATS, values, strict=True))
        for time, pose in self._component("vehicle_pose", [POSE], segment):
            segment.poses[time] = pose or ()
        return segment

    def _component(self, name: str, columns: list[str], segment: Segment) -> list[tuple[Any, ...]]:
        """Rows of the same segment's file in another component, where that was downloaded."""
        path = self.path.parent.parent / name / self.path.name
        if not path.is_file():
            return []
        try:
            with _open(path, [TIME, *columns]) as file:
                return [(int(time), *values) for time, *values in _rows(file, [TIME, *columns])]
        except DrivegenError as error:
            segment.notes.append(f"Some labels are missing. {error}")
            return []


@contextmanager
def _open(path: Path, columns: list[str]) -> Iterator[pq.ParquetFile]:
    try:
        with (
            pa.OSFile(os.fsencode(path)) as stored,  # Arrow takes text only if it is UTF-8
            # Buffered, since Arrow otherwise loads each 80 MB column chunk whole.
            pq.ParquetFile(stored, buffer_size=2**20, pre_buffer=False) as file,
        ):
            if absent := [name for name in columns if name not in file.schema_arrow.names]:
                raise DrivegenError(
                    f"{path} has no column {absent[-1]}; give Waymo's folder, or a file from its "
                    "camera_image component."
                )
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            if file.metadata.num_rows > MAX_ROWS or size > MAX_BYTES:
                raise DrivegenError(f"{path} is over the limit of {MAX_ROWS:,} rows or 4 GiB.")
            yield file
    except (pa.ArrowException, OSError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise DrivegenError(
            f"{path} is cut off or damaged ({cause}); download it again."
        ) from error


def _rows(file: pq.ParquetFile, columns: list[str]) -> list[tuple[Any, ...]]:
    table = file.read(columns, use_threads=False)
    return list(zip(*(table[name].to_pylist() for name in columns), strict=True))


def _needed(rows: dict[int, int], reading: Reading) -> set[int]:
    """The rows that resampling will pick from one camera's."""
    step, timed = in_order([(time / 1e6, row) for time, row in rows.items()])
    return {tick.item for tick in resample(timed, step, reading.fps, reading.start, reading.frames)}


def _jpegs(file: pq.ParquetFile, wanted: set[int]) -> Iterator[tuple[int, bytes]]:
    """Stream the `wanted` rows, reading no row group further than its last one."""
    first = 0
    for group in range(file.num_row_groups):
        rows = range(first, first + file.metadata.row_group(group).num_rows)
        needed = [row for row in rows if row in wanted]
        batches = file.iter_batches(16, [group], [IMAGE], use_threads=False)
        cells = (cell for batch in batches for cell in batch[IMAGE])
        for row, cell in zip(range(first, max(needed, default=-1) + 1), cells, strict=False):
            if row in wanted:
                yield row, cell.as_py() or b""
        first = rows.stop
