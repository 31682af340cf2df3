"""`prepare`: sources in, a dataset out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from drivegen.dataset.copies import joined_drives
from drivegen.dataset.receipts import (
    Receipt,
    discard_outdated,
    load_receipts,
    reconcile,
    store_recording,
)
from drivegen.dataset.splits import Layout, check_layout, split_drives, videos_by_drive
from drivegen.dataset.store import Dataset, load_dataset
from drivegen.errors import DrivegenError
from drivegen.files import sole_writer, write_json
from drivegen.progress import say, track
from drivegen.sources import Reading, Recording, Split, find_recordings
from drivegen.sources.discovery import report
from drivegen.sources.naming import Names
from drivegen.sources.prepared import CLIPS, MANIFEST, Entry, Manifest, read_manifest
from drivegen.sources.recording import CORES

MANIFEST_LOCK = ".manifest.lock"  # shards take turns at the manifest


def prepare(
    sources: Sequence[Path],
    out: Path,
    *,
    size: int = 128,
    fps: float = 10.0,
    start: float = 0.0,
    frames: int | None = None,
    source_fps: float | None = None,
    cameras: Sequence[str] = (),
    labels: Path | None = None,
    test_videos: int | None = None,
    train_videos: int | None = None,
    seed: int = 0,
    shard: tuple[int, int] = (0, 1),
    workers: int | None = None,
) -> Dataset:
    """Add `sources` to the dataset at `out`, reading only what it does not hold yet.

    `shard` is an index and a count. Every shard is given the same sources and plans the same split.
    """
    out = Path(out)
    reading = Reading(size=size, fps=fps, start=start, frames=frames, source_fps=source_fps)
    layout = Layout(test_videos=test_videos, train_videos=train_videos, seed=seed)
    index, shards = shard
    if not 0 <= index < shards:
        raise DrivegenError(f"--shard {index}/{shards} must count from 0, as in 0/4 to 3/4.")
    listed = find_recordings(sources, cameras=cameras, labels=labels)
    if any(Path(recording.source).is_relative_to(out.resolve() / CLIPS) for recording in listed):
        raise DrivegenError(f"{out} cannot be its own source; choose another --out.")
    mine = {recording.source for recording in listed[index::shards]}
    with _claim(out, reading, shard):
        unread = reconcile(listed, out, reading)
        plan = _plan(unread, out, layout)
        check_layout(plan.videos, layout)
        problems: list[DrivegenError] = []
        while batch := [each for each in unread if each.source in mine and plan.needs(each)]:
            mine -= {recording.source for recording in batch}
            problems += _read(batch, out, reading, workers or CORES)
            if shards == 1:  # others stand in for broken ones; shards could not agree on which
                unread = [recording for recording in unread if recording.source in mine]
                plan = _plan(unread, out, layout)
        report(problems, usable=not problems or bool(load_receipts(out)))
        _write_manifest(unread, out, reading, layout)
    return load_dataset(out)


@contextmanager
def _claim(out: Path, reading: Reading, shard: tuple[int, int]) -> Iterator[None]:
    """Mark `out` as a dataset of this size and rate, unless it is something else."""
    if any(out.glob("[!.]*")) and not (out / MANIFEST).exists() and not load_receipts(out):
        raise DrivegenError(f"{out} holds something other than a dataset; choose another --out.")
    with sole_writer(out, share=shard[0]):
        with FileLock(out / MANIFEST_LOCK):
            if not (out / MANIFEST).exists():
                like = next((receipt.reading for receipt in load_receipts(out)), reading)
                write_json(out / MANIFEST, Manifest(size=like.size, fps=like.fps, clips=[]))
            stored = read_manifest(out)
        if (stored.size, stored.fps) != (reading.size, reading.fps):
            raise DrivegenError(
                f"{out} was prepared with --size {stored.size} --fps {stored.fps:g}; "
                "give those, or choose another --out."
            )
        try:
            yield
        except DrivegenError:
            if shard[1] == 1 and not stored.clips and not load_receipts(out):
                (out / MANIFEST).unlink()
                (out / MANIFEST_LOCK).unlink(missing_ok=True)
                with suppress(OSError):
                    (out / CLIPS).rmdir()
            raise


def _read(batch: list[Recording], out: Path, reading: Reading, workers: int) -> list[DrivegenError]:
    """Threads suffice, since decoding and resizing release the interpreter's lock."""

    def attempt(recording: Recording) -> list[Entry] | DrivegenError:
        try:
            return store_recording(recording, reading, out, threads=max(1, workers // len(batch)))
        except DrivegenError as error:
            return error

    problems = []
    noted: dict[str, list[str]] = defaultdict(list)
    with ThreadPool(min(workers, len(batch))) as pool:
        for outcome in track(pool.imap_unordered(attempt, batch), "Reading", len(batch)):
            if isinstance(outcome, DrivegenError):
                problems.append(outcome)
                continue
            for entry in outcome:
                for note in entry.notes:
                    noted[note].append(entry.name)
    for note, names in noted.items():
        say(f"{min(names)}{f' and {len(names) - 1} more' if names[1:] else ''}: {note}")
    return sorted(problems, key=str)


class _Plan(NamedTuple):
    videos: dict[str, int]  # by drive, read or not
    sides: dict[str, Split]  # of the drives that either side needs
    joined: dict[str, str]  # drives that turned out to be part of another
    entries: list[Entry]  # the clips read so far

    def needs(self, recording: Recording) -> bool:
        return self.joined.get(_drive(recording), _drive(recording)) in self.sides


def _drive(recording: Recording | Receipt) -> str:
    return recording.drive or recording.name


def _plan(unread: list[Recording], out: Path, layout: Layout) -> _Plan:
    receipts = load_receipts(out)
    named_first = sorted(receipts, key=lambda receipt: receipt.drive is None)
    joined = joined_drives(
        [(_drive(each), each.fingerprint) for each in named_first],
        [(_drive(each), sketch) for each in named_first for sketch in each.sketches],
    )
    done = {(receipt.source, receipt.cameras) for receipt in receipts}
    known: list[Receipt | Recording] = [*receipts]
    known += [each for each in unread if (each.source, each.cameras) not in done]
    entries, videos = [], []
    for each in known:
        drive = joined.get(_drive(each), _drive(each))
        videos.append((drive, each.cameras))
        if isinstance(each, Receipt):
            entries += [replace(entry, drive=drive) for entry in each.clips]

    drives = {entry.source: entry.drive for entry in entries}
    settled: dict[str, Split] = {}
    for entry in read_manifest(out).clips:
        drive = drives.get(entry.source, entry.drive)
        if settled.get(drive) != "train":  # where two drives turn out to be one, it is tainted
            settled[drive] = entry.split
    counts = videos_by_drive(videos)
    return _Plan(counts, split_drives(counts, settled, layout), joined, entries)


def _write_manifest(unread: list[Recording], out: Path, reading: Reading, layout: Layout) -> None:
    with FileLock(out / MANIFEST_LOCK):
        before = read_manifest(out)
        videos, sides, joined, entries = _plan(unread, out, layout)
        names = Names()
        clips = [
            replace(entry, name=names.claim(entry.name), split=sides[entry.drive])
            for entry in entries
            if entry.drive in sides
        ]
        seed = before.seed if before.clips else layout.seed
        manifest = Manifest(size=reading.size, fps=reading.fps, seed=seed, clips=clips)
        write_json(out / MANIFEST, manifest)
        discard_outdated(out)
    known = {(entry.file, entry.drive) for entry in before.clips}
    grown = {entry.drive for entry in clips if (entry.file, entry.drive) not in known}
    for copy, original in joined.items():
        if original in grown:
            say(f"{copy} and {original} hold the same video, so they count as one drive.")
    unmet = [
        f"The {side} split has {got} videos, not {wanted}: a drive is never divided."
        for side, wanted in (("test", layout.test_videos), ("train", layout.train_videos))
        if wanted not in (None, got := sum(videos[d] for d in sides if sides[d] == side))
    ]
    for message in unmet:
        say(message)
    if before.clips and (unmet or seed != layout.seed):
        say(f"Drives keep their side; to split them afresh, delete {out / MANIFEST} and run again.")
