"""A recording is found without being decoded. Reading it turns timed pictures into clips."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby, islice
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from drivegen.errors import DrivegenError
from drivegen.frames import Frames
from drivegen.sources.clip import Clip
from drivegen.sources.timeline import LONGEST_STEP, Tick, in_order, resample

T = TypeVar("T")
U = TypeVar("U")

ASSUMED_FPS = 10.0
MAX_SIZE = 2048
MAX_FPS = 1000.0
MAX_PIXELS = 8192 * 8192  # in one source frame
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Which frames to take from a recording."""

    size: int = 128
    fps: float = 10.0
    start: float = 0.0  # seconds to skip
    frames: int | None = None  # stop once a clip is this long
    source_fps: float | None = None  # the rate of a source that has none

    def __post_init__(self) -> None:
        for option, value, low, high in (
            ("--size", self.size, 1, MAX_SIZE),
            ("--fps", self.fps, 0.01, MAX_FPS),
            ("--start", self.start, 0, 10**7),
            ("--frames", self.frames, 1, 10**9),
            ("--source-fps", self.source_fps, 1 / LONGEST_STEP, MAX_FPS),
        ):
            if value is not None and not low <= value <= high:
                raise DrivegenError(f"{option} must be from {low:g} to {high:,.0f}, not {value}.")


class Picture(NamedTuple):
    pixels: NDArray[np.uint8]  # (size, size, 3)
    aspect: float


Load: TypeAlias = Callable[[], Picture]
Collect: TypeAlias = Callable[[str, Iterator[NDArray[np.uint8]]], Frames]


@dataclass(frozen=True, kw_only=True)
class Track:
    """One camera's frames in order: seconds since the first, and how to decode each."""

    camera: str
    shots: Iterable[tuple[float, Load]]
    step: float  # the usual time between frames
    parallel: bool = False  # whether to decode several frames at once
    notes: list[str] = field(default_factory=list)  # may grow while `shots` is consumed
    labels: Callable[[Clip], dict[str, str]] | None = None  # those that depend on the time span

    @classmethod
    def timed(cls, camera: str, shots: Sequence[tuple[float, Load]]) -> "Track":
        """Still pictures in any order, timed by any clock that counts seconds."""
        step, ordered = in_order(shots)
        return cls(camera=camera, shots=ordered, step=step, parallel=True)


def rate_of_untimed(reading: Reading) -> tuple[float, list[str]]:
    """The rate of a source that states none, and the note that it calls for."""
    if reading.source_fps:
        return reading.source_fps, []
    return ASSUMED_FPS, [
        f"No frame rate is stored, so {ASSUMED_FPS:g} fps is assumed; set it with --source-fps."
    ]


def inside(folder: Path, relative: str) -> Path:
    """A path from a dataset's table. The table cannot point out of `folder`; a user's links can."""
    written = PureWindowsPath(relative)  # knows both kinds of slash, and drives
    if written.anchor or ".." in written.parts or "\0" in relative:
        raise DrivegenError(
            f"A table in {folder} names {relative!r}, which is outside that folder."
        )
    return folder.joinpath(*written.parts)


def threaded(job: Callable[[T], U], items: Iterator[T], threads: int) -> Iterator[U]:
    """`map` over several threads, drawing only a few items ahead."""
    if threads == 1:
        yield from map(job, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        ahead = deque(pool.submit(job, item) for item in islice(items, 4 * threads))
        while ahead:
            ahead.extend(pool.submit(job, item) for item in islice(items, 1))
            yield ahead.popleft().result()


def in_memory(name: str, pictures: Iterator[NDArray[np.uint8]]) -> Frames:
    first = next(pictures)
    return np.fromiter(chain([first], pictures), np.dtype((np.uint8, first.shape)))


@dataclass(frozen=True, kw_only=True)
class Recording(ABC):
    """One file or folder of footage, from one camera or from several at once."""

    name: str
    path: Path
    cameras: tuple[str, ...] = ("front",)
    rig: bool = False  # the format has several cameras, so clip names say which
    drive: str | None = None  # `None` is a drive of its own
    labels: dict[str, str] = field(default_factory=dict)

    @abstractmethod
    def tracks(self, reading: Reading, threads: int) -> Iterator[Track]:
        """Each of `cameras`. A track is used up before the next is asked for."""

    @cached_property
    def source(self) -> str:
        """Tells this recording from every other on the machine."""
        return str(self.path.resolve())

    def files(self) -> list[Path]:
        return [self.path]

    def fingerprint(self) -> str:
        """A cheap stand-in for the content: every file's size, and samples of the middle one."""
        files = [file for file in self.files() if file.is_file()]
        digest = hashlib.sha256(repr([file.stat().st_size for file in files]).encode())
        if files:  # one that cannot be opened is reported when it is read
            with suppress(OSError), files[len(files) // 2].open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                for eighth in range(9):
                    file.seek(max(0, size - 2**14) * eighth // 8)
                    digest.update(file.read(2**14))
        return digest.hexdigest()[:16]

    def clip_name(self, camera: str) -> str:
        """The name of the camera's first clip. Those after a gap add `@part2` and so on."""
        return f"{self.name}-{camera}" if self.rig else self.name

    def read(
        self, reading: Reading, threads: int = CORES, collect: Collect = in_memory
    ) -> list[Clip]:
        """Decode into clips; `collect` gathers each one's frames. Raises if there are none."""
        clips: list[Clip] = []
        notes: list[str] = []
        try:
            for track in self.tracks(reading, threads):
                clips += self._clips(track, reading, threads, collect)
                notes += track.notes
        except OSError as error:
            if error.filename is None or not Path(error.filename).is_relative_to(self.path):
                raise  # such as a full disk, which is no fault of the recording
            raise DrivegenError(f"Cannot read {error.filename}: {error.strerror}.") from error
        if not clips and reading.start:
            raise DrivegenError(f"{self.path} ends before --start {reading.start:g}; lower it.")
        if not clips:
            cause = f": {notes[0]}" if notes else f" from {' or '.join(self.cameras)}."
            raise DrivegenError(f"{self.path} holds no usable frames{cause}")
        return clips

    def _clips(self, track: Track, reading: Reading, threads: int, collect: Collect) -> list[Clip]:
        if track.step > LONGEST_STEP:
            raise DrivegenError(
                f"{self.path} has one frame every {track.step:.3g} s, which is too few for video."
            )
        ticks = resample(track.shots, track.step, reading.fps, reading.start, reading.frames)
        decoded = _decode(ticks, threads if track.parallel else 1, track.notes)
        clips: list[Clip] = []
        for _, run in groupby(decoded, lambda tick: tick.run):
            first = next(run)
            name = self.clip_name(track.camera) + (f"@part{len(clips) + 1}" if clips else "")
            pixels = (tick.item.pixels for tick in chain([first], run))
            clip = Clip(
                name=name,
                frames=collect(name, pixels),
                fps=reading.fps,
                aspect=first.item.aspect,
                source=self.source,
                drive=self.drive or self.name,
                camera=track.camera,
                start=round(first.time, 6),
                labels=self.labels,
            )
            clips.append(
                replace(clip, labels=track.labels(clip) | clip.labels) if track.labels else clip
            )
        if len(clips) > 1:
            track.notes.append(f"Gaps in the recording split it into {len(clips)} clips.")
        return [replace(clip, notes=tuple(dict.fromkeys(track.notes))) for clip in clips]


def _decode(ticks: Iterator[Tick[Load]], threads: int, notes: list[str]) -> Iterator[Tick[Picture]]:
    """Decode each picture once, however many ticks it stands at. A broken one ends its run."""

    def attempt(same: list[Tick[Load]]) -> tuple[list[Tick[Load]], Picture | DrivegenError]:
        try:
            return same, same[0].item()
        except DrivegenError as error:
            return same, error

    groups = (list(same) for _, same in groupby(ticks, lambda tick: tick.item))
    broken = repeats = 0
    for same, picture in threaded(attempt, groups, threads):
        if isinstance(picture, DrivegenError):
            broken += 1
            notes += [str(picture)] if broken <= 3 else []
            continue
        repeats += len(same) - 1
        for tick in same:
            yield Tick(tick.run + broken, tick.time, picture)
    if broken > 3:
        notes.append(f"{broken - 3} more pictures are broken.")
    if repeats:
        notes.append("Some frames are repeated, where the source has too few for the frame rate.")
