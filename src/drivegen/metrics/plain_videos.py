"""Plain folders of videos, such as another model's, read as both sides of an evaluation."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median_low

from drivegen.errors import DrivegenError
from drivegen.frames import Frames, load_frames
from drivegen.metrics.options import SMALLEST, Options
from drivegen.metrics.pairs import MOST_BYTES, Inputs, Pair, Video
from drivegen.metrics.sharding import Team
from drivegen.sources import Reading, Recording, find_recordings

LARGEST_DEFAULT = 256  # pixels a side; no network here sees more


def match_videos(folders: Sequence[Path], real: Path, options: Options, team: Team) -> list[Inputs]:
    """Each folder against the real videos, all at one size and one rate."""
    recordings = [find_recordings([folder]) for folder in folders]
    sizes, rates = zip(*(_native(found, options.source_fps) for found in recordings), strict=True)
    size = options.size or max(SMALLEST, min(*sizes, LARGEST_DEFAULT))
    reading = Reading(
        size=size,
        fps=options.fps or min(rates),
        frames=options.frames or MOST_BYTES // (3 * size * size) + 1,
        source_fps=options.source_fps,
    )
    surveys = [_survey(found, reading, team) for found in recordings]
    longest = max(pair.frames for survey in surveys for pair in survey.pairs)
    reals = _survey(find_recordings([real]), replace(reading, frames=longest), team)
    return [_match(survey, reals) for survey in surveys]


def _native(recordings: list[Recording], source_fps: float | None) -> tuple[int, float]:
    """The shorter side and the rate that a folder's first few recordings are stored at."""
    import av

    sizes, rates = [], []
    for recording in recordings[:9]:
        # A broken file is named when it is read, and a dataset's own container has no size.
        with suppress(DrivegenError, OSError, av.FFmpegError):
            track = next(recording.tracks(Reading(source_fps=source_fps), threads=1))
            rates.append(1 / track.step)
            if (file := recording.files()[0]).suffix.lower() == ".npy":
                sizes.append(min(load_frames(file).shape[1:3]))
                continue
            with av.open(file) as container:
                for stream in container.streams.video[:1]:
                    sizes.append(min(stream.codec_context.width, stream.codec_context.height))
                    # Time stamps may be whole milliseconds, which would turn 30 into 30.3.
                    if math.isclose(stream.guessed_rate or 0, rates[-1], rel_tol=0.05):
                        rates[-1] = float(stream.guessed_rate or 0)
    return median_low(sizes or [Reading.size]), median_low(rates or [Reading.fps])


def _survey(recordings: list[Recording], reading: Reading, team: Team) -> Inputs:
    """Decode once to learn each clip's length, which containers do not state reliably."""

    def count(recording: Recording) -> tuple[list[Pair], list[str]] | DrivegenError:
        try:
            clips = recording.read(replace(reading, size=SMALLEST))
        except DrivegenError as error:
            return error
        pairs = []
        for index, clip in enumerate(clips):
            video = Video(len(clip.frames), partial(_decode, recording, reading, index))
            pairs.append(Pair(clip.name, None, (video,), clip.aspect))
        return pairs, [note for clip in clips for note in clip.notes]

    survey = Inputs(pairs=[], observed=0, fps=reading.fps, size=reading.size)
    for recording, found in zip(recordings, team.map(count, recordings, "Reading"), strict=True):
        if isinstance(found, DrivegenError):
            survey.left_out[recording.name] = str(found)
        else:
            survey.pairs.extend(found[0])
            survey.notes.extend(found[1])
    if not survey.pairs:
        raise DrivegenError(next(iter(survey.left_out.values())))
    return survey


def _decode(recording: Recording, reading: Reading, index: int) -> Frames:
    return recording.read(reading)[index].frames


def _match(generated: Inputs, reals: Inputs) -> Inputs:
    """Pair videos by name if most generated ones have a namesake; otherwise keep two sets."""
    real = {pair.name: pair.samples[0] for pair in reals.pairs}
    names = {pair.name for pair in generated.pairs}
    if len(names) == len(real) == 1:  # two lone videos belong together, whatever they are called
        real = dict(zip(names, real.values(), strict=True))
    paired = 2 * len(names & real.keys()) > len(names)
    notes = generated.notes + reals.notes
    if paired:
        pairs = [replace(pair, real=real.get(pair.name)) for pair in generated.pairs]
        broken = {name: why for name, why in reals.left_out.items() if name in names}
        if unused := len(real.keys() - names):
            notes.append(f"Real videos with no generated namesake are not used: {unused}.")
    else:
        lone = [Pair(f"real/{p.name}", real[p.name], (), p.aspect) for p in reals.pairs]
        pairs = generated.pairs + lone
        broken = {f"real/{name}": why for name, why in reals.left_out.items()}
        notes.append("The folders' file names differ, so they are scored as two unpaired sets.")
    return replace(
        generated,
        pairs=pairs,
        paired=paired,
        left_out=generated.left_out | broken,
        notes=list(dict.fromkeys(notes)),
    )
