"""Waymo Open Dataset v1: `segment-<name>_with_camera_labels.tfrecord`, one `Frame` a record."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drivegen.errors import DrivegenError
from drivegen.sources.public.tfrecord import Message, records
from drivegen.sources.public.waymo import CAMERAS, MAX_BYTES, Segment, Waymo
from drivegen.sources.recording import Reading, Recording
from drivegen.sources.timeline import SHORTEST_GAP

# Field numbers, from waymo_open_dataset/dataset.proto.
FRAME_CONTEXT, FRAME_TIME, FRAME_POSE, FRAME_IMAGES = 1, 2, 3, 4
CONTEXT_STATS, IMAGE_CAMERA, IMAGE_JPEG, TRANSFORM_VALUES = 4, 1, 2, 1
STATS = {"time_of_day": 2, "location": 3, "weather": 4}


def recording(path: Path) -> Recording:
    name = path.stem.removeprefix("segment-").removesuffix("_with_camera_labels")
    return WaymoRecords(name=name, path=path, drive=name)


@dataclass(frozen=True, kw_only=True)
class WaymoRecords(Waymo):
    def segment(self, reading: Reading, threads: int) -> Segment:
        if self.path.stat().st_size > MAX_BYTES:
            raise DrivegenError(f"{self.path} is over the limit of 4 GiB for one segment.")
        segment = Segment({camera: {} for camera in self.cameras})
        # With this much unbroken time after --start, later frames cannot matter.
        enough = ((reading.frames or math.inf) / reading.fps + SHORTEST_GAP) * 1e6
        try:
            with self.path.open("rb") as file:
                begin = previous = 0.0
                for record in records(file):
                    time = self._add(Message(record), segment, reading.size)
                    if not previous:
                        begin = time + reading.start * 1e6
                    elif not 0 < time - previous <= SHORTEST_GAP * 1e6:
                        begin = max(begin, time)
                    if time - begin > enough:
                        break
                    previous = time
        except ValueError as error:
            raise DrivegenError(
                f"{self.path} is cut off or damaged ({error}); download it again."
            ) from error
        return segment

    def _add(self, frame: Message, segment: Segment, size: int) -> int:
        time = frame.number(FRAME_TIME)
        if not time:
            raise DrivegenError(
                f"{self.path} has frames with no timestamp, as in Waymo's shuffled end-to-end "
                "files; use the Perception dataset."
            )
        for image in frame.messages(FRAME_IMAGES):
            camera = CAMERAS.get(image.number(IMAGE_CAMERA))
            if camera in segment.pictures:
                segment.pictures[camera][time] = self.picture(image.data(IMAGE_JPEG), time, size)
        stats = frame.message(FRAME_CONTEXT).message(CONTEXT_STATS)
        segment.stats[time] = {key: stats.text(field) for key, field in STATS.items()}
        pose = frame.message(FRAME_POSE).data(TRANSFORM_VALUES)
        segment.poses[time] = np.frombuffer(pose, "<f8").tolist()
        return time
