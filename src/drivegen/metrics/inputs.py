"""The two kinds of input, `generate`'s output and plain folders of videos, as pairs of videos."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from drivegen.errors import DrivegenError
from drivegen.frames import Frames, load_frames
from drivegen.metrics.options import SMALLEST, Options
from drivegen.metrics.sharding import Team
from drivegen.results import load_result
from drivegen.sources import Reading, Recording, find_recordings

MOST_BYTES = 2**30  # of one clip's frames
LARGEST_DEFAULT = 256  # pixels a side; no network here sees more


@dataclass(frozen=True)
class Video:
    frames: int  # the observed ones included
    load: Callable[[], Frames]


@dataclass(frozen=True)
class Pair:
    """A real clip and its generated futures. In unpaired sets, each has one side only."""

    name: str
    real: Video | None
    samples: tuple[Video, ...]
    aspect: float

    @property
    def frames(self) -> int:
        return min(video.frames for video in (self.real, *self.samples) if video)


@dataclass(frozen=True, kw_only=True)
class Inputs:
    pairs: list[Pair]
    paired: bool = True
    observed: int
    fps: float
    size: int
    settings: dict[str, Any] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # why, by clip
    notes: list[str] = field(default_factory=list)


def read_inputs(folders: Sequence[Path], options: Options, team: Team) -> list[Inputs]:
    """Each folder's clips that have frames to score. No frames are held."""
    for folder in folders:
        if not folder.exists():
            raise DrivegenError(f"{folder} does not exist; check the path.")
    if options.real is None:
        found = [_from_results(folder, options.frames) for folder in folders]
    else:
        found = _from_videos(folders, options.real, options, team)
    return [_scorable(inputs, options) for inputs in found]


def _from_results(folder: Path, most: int | None) -> Inputs:
    def video(path: Path) -> Video:
        frames = load_frames(path)[:most]
        if frames.shape[1:3] != (size, size):
            raise DrivegenError(f"{path} is not {size}×{size} like the rest; generate it again.")
        return Video(len(frames), partial(load_frames, path))

    places = _results_in(folder)
    if not places:
        raise DrivegenError(
            f"{folder} holds no results of `drivegen generate`; "
            "to score other videos, name the real ones with --real."
        )
    first = load_result(places[0])
    size, pairs = first.sample().shape[1], []
    shared, observed = first.meta.settings, Counter[int]()
    for place in places:
        meta = load_result(place).meta
        samples = tuple(video(place / f"sample-{n}.npy") for n in range(meta.samples))
        pair = Pair(place.name, video(place / "real.npy"), samples, meta.aspect)
        if pair.frames > meta.observed:  # otherwise a short source may have been used whole
            observed[meta.observed] += 1
        if meta.fps != first.meta.fps or len(observed) > 1:
            raise DrivegenError(
                f"{place} differs from the rest of {folder} in its rate or its observed frames; "
                "keep it in a folder of its own."
            )
        shared = {key: value for key, value in shared.items() if meta.settings.get(key) == value}
        pairs.append(pair if pair.frames > meta.observed else replace(pair, real=None))
    return Inputs(
        pairs=pairs,
        observed=next(iter(observed), first.meta.observed),
        fps=first.meta.fps,
        size=size,
        settings=shared,
    )


def _results_in(folder: Path) -> list[Path]:
    metas = sorted(folder.glob("*/meta.json"))
    return [meta.parent for meta in metas if any(meta.parent.glob("sample-*"))]


def _from_videos(folders: Sequence[Path], real: Path, options: Options, team: Team) -> list[Inputs]:
    recordings = [find_recordings([folder]) for folder in folders]
    sizes, rates = zip(*(_native(found[0], options) for found in recordings), strict=True)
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
    matched = []
    for folder, survey in zip(folders, surveys, strict=True):
        stored = [load_result(place).meta.observed for place in _results_in(folder)]
        observed = max(stored, default=0) if options.observe is None else options.observe
        matched.append(_match(replace(survey, observed=observed), reals))
    return matched


def _native(recording: Recording, options: Options) -> tuple[int, float]:
    """The shorter side and the rate of a recording as it is stored."""
    import av

    size, rate, file = Reading.size, Reading.fps, recording.files()[0]
    # A broken file is named when it is read, and a dataset's own container has no one size.
    with suppress(DrivegenError, av.FFmpegError, IndexError):
        rate = 1 / next(recording.tracks(Reading(source_fps=options.source_fps), 1)).step
        if file.suffix.lower() == ".npy":
            size = min(load_frames(file).shape[1:3])
        else:
            with av.open(file) as container:
                size = min(container.streams.video[0].width, container.streams.video[0].height)
    return size, rate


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
    """Pair videos by name if each generated one has a namesake; otherwise keep two sets."""
    real = {pair.name: pair.samples[0] for pair in reals.pairs}
    notes = generated.notes + reals.notes
    left_out = dict(generated.left_out)
    strays = [
        p.name for p in generated.pairs if p.name not in real and p.name not in reals.left_out
    ]
    if strays:
        notes.append(f"No real video is named {strays[0]}, so the folders are two unpaired sets.")
        left_out |= {f"real/{name}": why for name, why in reals.left_out.items()}
        pairs = generated.pairs + [
            Pair(f"real/{pair.name}", real[pair.name], (), pair.aspect) for pair in reals.pairs
        ]
    else:
        pairs = [replace(pair, real=real.get(pair.name)) for pair in generated.pairs]
        left_out |= {p.name: reals.left_out[p.name] for p in pairs if p.name in reals.left_out}
        if unused := len(real.keys() - {pair.name for pair in pairs}):
            notes.append(f"Real videos with no generated namesake are not used: {unused}.")
    notes = list(dict.fromkeys(notes))
    return replace(generated, pairs=pairs, paired=not strays, left_out=left_out, notes=notes)


def _scorable(inputs: Inputs, options: Options) -> Inputs:
    if inputs.size < SMALLEST:
        raise DrivegenError(f"Frames of {inputs.size} px are too small to score; {SMALLEST} do.")
    if options.frames is not None and options.frames <= inputs.observed:
        raise DrivegenError(
            f"--frames ({options.frames}) counts the {inputs.observed} observed frames; raise it."
        )
    pairs, left_out = [], dict(inputs.left_out)
    for pair in inputs.pairs:
        if pair.frames * 3 * inputs.size**2 > MOST_BYTES:
            most = MOST_BYTES // (3 * inputs.size**2)
            raise DrivegenError(f"{pair.name} is too long to score; give --frames {most} or fewer.")
        if pair.frames > inputs.observed and (pair.real or not inputs.paired):
            pairs.append(pair)
        else:
            left_out.setdefault(pair.name, "It has no real future to be compared with.")
    return replace(inputs, pairs=pairs, left_out=left_out)
