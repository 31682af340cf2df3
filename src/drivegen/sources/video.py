"""A video file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from drivegen.sources.naming import drive_in
from drivegen.sources.recording import Load, Reading, Recording, Track, rate_of_untimed

SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".mxf", ".nut", ".y4m", ".gif"),
    *(".h264", ".264", ".hevc", ".h265", ".265", ".mjpeg"),
)


def recording(path: Path) -> Recording:
    return Video(name=path.stem, path=path, drive=drive_in(path.stem))


@dataclass(frozen=True, kw_only=True)
class Video(Recording):
    def tracks(self, reading: Reading, threads: int) -> Iterator[Track]:
        from drivegen.sources.decoding import open_video  # training runs where PyAV is missing

        with open_video(self.path, reading.size, threads) as video:
            shots: Iterator[tuple[float, Load]]
            if video.bare:
                stated = None if reading.source_fps else video.codec.framerate
                fps, notes = (float(stated), []) if stated else rate_of_untimed(reading)
                step, shots = 1 / fps, ((i / fps, load) for i, load in enumerate(video.numbered()))
                video.notes += notes
            else:
                step, shots = video.timed(reading.start)
            yield Track(camera=self.cameras[0], shots=shots, step=step, notes=video.notes)
