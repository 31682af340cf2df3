"""Sources in, clips out."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from drivegen.errors import DrivegenError
from drivegen.progress import say
from drivegen.sources.clip import Clip
from drivegen.sources.discovery import find_recordings, report
from drivegen.sources.prepared import Split
from drivegen.sources.recording import Reading, Recording


def read_clips(
    sources: Sequence[Path],
    *,
    size: int = 128,
    fps: float = 10.0,
    start: float = 0.0,
    frames: int | None = None,
    source_fps: float | None = None,
    cameras: Sequence[str] = (),
    split: Split | None = None,
    labels: Path | None = None,
) -> Iterator[Clip]:
    """Every clip in `sources`, decoded one recording at a time and no further than `frames`."""
    reading = Reading(size=size, fps=fps, start=start, frames=frames, source_fps=source_fps)
    recordings = find_recordings(sources, cameras=cameras, split=split, labels=labels)
    return read_recordings(recordings, reading)


def read_recordings(recordings: Iterable[Recording], reading: Reading) -> Iterator[Clip]:
    """Decode some of what `find_recordings` listed, such as one shard.

    Each distinct note is printed once. A broken recording is named and skipped; it is an error
    only if all are broken.
    """
    problems: list[DrivegenError] = []
    said: set[str] = set()
    usable = False
    for recording in recordings:
        try:
            clips = recording.read(reading)
            usable = True
        except DrivegenError as error:
            clips = []
            problems.append(error)
        if usable:
            report(problems, usable=True)
            problems.clear()
        for clip in clips:
            for note in clip.notes:
                if note not in said:
                    say(f"{clip.name}: {note}")
            said.update(clip.notes)
            yield clip
    if problems:
        report(problems, usable=False)
