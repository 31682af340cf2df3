"""What `generate` wrote, as clips without their observed frames, which would give answers away."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from drivegen.errors import DrivegenError
from drivegen.frames import Frames, load_frames
from drivegen.results import Result, load_result
from drivegen.sources import Clip, Reading, Recording, read_recordings


def predicted_clip(result: Result) -> Clip:
    """The predicted frames of the first sample."""
    return future_clip(result, result.sample())


def future_clip(result: Result, frames: Frames) -> Clip:
    """What follows the observed frames in `frames`, which are a sample's or the source's."""
    meta = result.meta
    return Clip(
        name=result.name,
        frames=frames[meta.observed :],
        fps=meta.fps,
        aspect=meta.aspect,
        source=meta.source,
        drive=meta.drive,
        camera=meta.camera,
        start=meta.start + meta.observed / meta.fps,
        labels=meta.labels,
    )


def result_of(recording: Recording) -> Result | None:
    """The result whose sample `recording` is, if it is one."""
    path = recording.path
    if path.match("sample-*.npy") and path.with_name("meta.json").is_file():
        return load_result(path.parent)
    return None


def read_futures(recordings: Sequence[Recording], reading: Reading) -> Iterator[Clip]:
    """Footage as `reading` says, then any samples, which start at their first predicted frame."""
    results = [result_of(recording) for recording in recordings]
    footage = [each for each, result in zip(recordings, results, strict=True) if result is None]
    yield from read_recordings(footage, reading)
    for recording, result in zip(recordings, results, strict=True):
        if result is not None:
            clip = future_clip(result, load_frames(recording.path))
            frames = clip.frames[round(reading.start * clip.fps) :][: reading.frames]
            if not len(frames):
                raise DrivegenError(f"{recording.path} ends before --start {reading.start:g}.")
            yield replace(clip, name=recording.name, frames=frames)
