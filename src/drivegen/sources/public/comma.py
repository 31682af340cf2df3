"""comma2k19: `<route>/<segment>/video.hevc`, timed by `global_pose/frame_times`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drivegen.errors import DrivegenError
from drivegen.sources.recording import Load, Reading, Recording, Track
from drivegen.sources.timeline import usual_step

VIDEO, TIMES = "video.hevc", "global_pose/frame_times"
ROUTE = re.compile(r"[0-9a-f]{16}[|_]20")  # a device, then a date


def find(folder: Path) -> list[Recording] | None:
    known = ROUTE.match(folder.parent.name) or (folder / TIMES).parent.is_dir()
    if not known or not (folder / VIDEO).is_file():
        return None
    route = folder.parent.name.replace("|", "_")  # as it is spelt on Windows
    return [Segment(name=f"{route}-{folder.name}", path=folder / VIDEO, drive=route)]


@dataclass(frozen=True, kw_only=True)
class Segment(Recording):
    def tracks(self, reading: Reading, threads: int) -> Iterator[Track]:
        from drivegen.sources.decoding import open_video  # training runs where PyAV is missing

        path = self.path.parent / TIMES
        try:
            stored = np.lib.format.open_memmap(path, mode="r").ravel()
            times = (stored - stored[0]).tolist()
        except (OSError, ValueError, TypeError, IndexError) as error:
            raise DrivegenError(f"Cannot read {path} ({error}); download it again.") from error

        def shots(frames: Iterator[Load]) -> Iterator[tuple[float, Load]]:
            try:
                yield from zip(times, frames, strict=True)
            except ValueError as error:
                raise DrivegenError(
                    f"{self.path} does not have the {len(times)} frames that {TIMES} lists; "
                    "download it again."
                ) from error

        with open_video(self.path, reading.size, threads) as video:
            step = usual_step(times)
            yield Track(camera=self.cameras[0], shots=shots(video.numbered()), step=step)
