"""Write frames as a Waymo segment, in the exact schema of v2 (parquet) or v1 (TFRecord).

Tests and benchmarks use this, since Waymo's own recordings may not be passed on.
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike
from PIL import Image

from drivegen.sources.public.tfrecord import checksum

NUMBERS = {"front": 1, "front-left": 2, "front-right": 3, "side-left": 4, "side-right": 5}
EPOCH = 1_553_735_853_462_203  # microseconds
TRANSFORM = pa.list_(pa.float64(), 16)


@dataclass(frozen=True)
class Segment:
    name: str
    cameras: Mapping[str, Sequence[np.ndarray | bytes] | np.ndarray]  # RGB frames, or JPEGs
    seconds: Sequence[float] | None = None  # 10 Hz by default
    time_of_day: str = "Day"  # or "Dawn/Dusk" or "Night"
    weather: str = "sunny"
    location: str = "location_sf"
    speed: ArrayLike = 10.0  # metres a second: one number, or one for each frame
    yaw_rate: ArrayLike = 0.0  # radians a second, positive to the left

    def times(self) -> list[int]:
        count = len(next(iter(self.cameras.values())))
        seconds = np.arange(count) / 10 if self.seconds is None else self.seconds
        return [EPOCH + round(second * 1e6) for second in seconds]

    def poses(self) -> list[list[float]]:
        elapsed = np.diff(self.times(), prepend=self.times()[0]) / 1e6
        heading = np.cumsum(elapsed * self.yaw_rate)
        cos, sin = np.cos(heading), np.sin(heading)
        x, y = np.cumsum(np.array([cos, sin]) * elapsed * self.speed, axis=1)
        return [
            [c, -s, 0, east, s, c, 0, north, 0, 0, 1, 0, 0, 0, 0, 1]
            for c, s, east, north in zip(cos, sin, x, y, strict=True)
        ]


def jpeg(picture: np.ndarray | bytes) -> bytes:
    if isinstance(picture, bytes):
        return picture
    Image.fromarray(picture).save(file := BytesIO(), "JPEG", quality=95)
    return file.getvalue()


def write_parquet(split: Path, segment: Segment, *, shuffle: bool = False) -> Path:
    """Write `camera_image`, `stats` and `vehicle_pose` under `split`, and return the first."""
    times, poses = segment.times(), segment.poses()
    rng = np.random.default_rng(0)

    def write(component: str, frames: Sequence[int], columns: dict[str, pa.Array]) -> Path:
        table = pa.table(
            {
                "key.segment_context_name": [segment.name] * len(frames),
                "key.frame_timestamp_micros": pa.array([times[i] for i in frames], pa.int64()),
                **columns,
            }
        )
        table = table.take(rng.permutation(len(table))) if shuffle else table
        path = split / component / f"{segment.name}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        options = {"compression": "brotli", "compression_level": 1}
        pq.write_table(table, path, row_group_size=-(-len(table) // 4), **options)
        return path

    every = range(len(times))
    stats = {
        f"[StatsComponent].{key}": pa.array([getattr(segment, key)] * len(times))
        for key in ("time_of_day", "location", "weather")
    }
    write("stats", every, stats)
    pose = {"[VehiclePoseComponent].world_from_vehicle.transform": pa.array(poses, TRANSFORM)}
    write("vehicle_pose", every, pose)

    rows = [(index, camera) for index in every for camera in segment.cameras]
    zeros = np.zeros(len(rows))
    seconds = pa.array([times[index] / 1e6 for index, _ in rows])
    images = {
        "image": pa.array([jpeg(segment.cameras[camera][i]) for i, camera in rows], pa.binary()),
        "pose.transform": pa.array([poses[index] for index, _ in rows], TRANSFORM),
        **{f"velocity.linear_velocity.{axis}": pa.array(zeros, pa.float32()) for axis in "xyz"},
        **{f"velocity.angular_velocity.{axis}": pa.array(zeros) for axis in "xyz"},
        "pose_timestamp": seconds,
        "rolling_shutter_params.shutter": pa.array(zeros),
        "rolling_shutter_params.camera_trigger_time": seconds,
        "rolling_shutter_params.camera_readout_done_time": seconds,
    }
    columns = {
        "key.camera_name": pa.array([NUMBERS[camera] for _, camera in rows], pa.int8()),
        **{f"[CameraImageComponent].{key}": column for key, column in images.items()},
    }
    return write("camera_image", [index for index, _ in rows], columns)


def write_tfrecord(folder: Path, segment: Segment) -> Path:
    stats = (segment.time_of_day, segment.location, segment.weather)
    stats_message = b"".join(field(2 + i, text.encode()) for i, text in enumerate(stats))
    context = field(1, segment.name.encode()) + field(4, stats_message)
    path = folder / f"segment-{segment.name}_with_camera_labels.tfrecord"
    folder.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for index, (time, pose) in enumerate(zip(segment.times(), segment.poses(), strict=True)):
            transform = b"".join(struct.pack("<Bd", 1 << 3 | 1, value) for value in pose)
            frame = field(1, context) + field(2, time) + field(3, transform)
            for camera, frames in segment.cameras.items():
                frame += field(4, field(1, NUMBERS[camera]) + field(2, jpeg(frames[index])))
            file.write(record(frame))
    return path


def record(payload: bytes) -> bytes:
    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
