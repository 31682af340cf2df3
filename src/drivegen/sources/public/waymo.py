"""What the two Waymo formats share: cameras, labels, and the motion of the car."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from drivegen.sources.clip import Clip
from drivegen.sources.images import load_picture
from drivegen.sources.recording import Load, Reading, Recording, Track

CAMERAS = {1: "front", 2: "front-left", 3: "front-right", 4: "side-left", 5: "side-right"}
MAX_BYTES = 2**32  # in a file; a segment has under 1.2 GB
STOPPED = 0.5  # metres a second
TURN = 30  # degrees


@dataclass
class Segment:
    """A file's content, keyed by timestamp in microseconds."""

    pictures: dict[str, dict[int, Load]]  # by camera
    stats: dict[int, dict[str, str]] = field(default_factory=dict)
    poses: dict[int, Sequence[float]] = field(default_factory=dict)  # row-major 4×4
    notes: list[str] = field(default_factory=list)

    def labels(self, clip: Clip) -> dict[str, str]:
        begin = min(self.pictures[clip.camera]) + (clip.start - 0.05) * 1e6
        end = begin + len(clip.frames) / clip.fps * 1e6
        stats = [row for time, row in self.stats.items() if begin <= time < end]
        labels = {}
        for key in ("time_of_day", "weather", "location"):
            for value, _ in Counter(row[key] for row in stats if row.get(key)).most_common(1):
                labels[key] = value.lower().replace("dawn/dusk", "dusk")
        poses = {time: pose for time, pose in self.poses.items() if begin <= time < end}
        return labels | motion_labels(poses)


def motion_labels(poses: dict[int, Sequence[float]]) -> dict[str, str]:
    """Mean speed, the change of heading (positive to the left), and a word for the two."""
    times = sorted(time for time, pose in poses.items() if len(pose) == 16)
    matrices = np.array([poses[time] for time in times], float).reshape(-1, 4, 4)
    if len(times) < 2 or not np.isfinite(matrices).all():
        return {}
    metres = np.linalg.norm(np.diff(matrices[:, :2, 3], axis=0), axis=1).sum()
    speed = metres / ((times[-1] - times[0]) / 1e6)
    heading = np.degrees(np.unwrap(np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0])))
    left, right = heading.max() - heading[0] > TURN, heading[0] - heading.min() > TURN
    word = "mixed" if left and right else "left" if left else "right" if right else "straight"
    return {
        "ego_motion": "stopped" if speed < STOPPED else word,
        "speed_mps": f"{speed:.1f}",
        "turn_degrees": str(round(heading[-1] - heading[0])),
    }


@dataclass(frozen=True, kw_only=True)
class Waymo(Recording):
    cameras: tuple[str, ...] = tuple(CAMERAS.values())
    rig: bool = True

    @abstractmethod
    def segment(self, reading: Reading, threads: int) -> Segment:
        """Every chosen camera, from one pass over the file."""

    def tracks(self, reading: Reading, threads: int) -> Iterator[Track]:
        segment = self.segment(reading, threads)
        for camera, pictures in segment.pictures.items():
            track = Track.timed(camera, [(time / 1e6, load) for time, load in pictures.items()])
            yield replace(track, notes=list(segment.notes), labels=segment.labels)

    def picture(self, jpeg: bytes, time: int, size: int) -> Load:
        return partial(load_picture, jpeg, size, f"The picture at {time} in {self.path}")
