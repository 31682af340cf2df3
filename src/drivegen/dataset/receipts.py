"""A receipt for each recording that was read. The manifest is rebuilt from them.

Each is written after its clips and under a name of its own, which is what lets `prepare` resume,
add sources, and run on many machines whose folders are then copied together.
"""

import hashlib
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic.dataclasses import dataclass

from drivegen.dataset.copies import sketch
from drivegen.dataset.store import stream_frames
from drivegen.errors import DrivegenError
from drivegen.files import read_json, write_json
from drivegen.frames import Frames
from drivegen.progress import say
from drivegen.sources.naming import Names, natural_order, uniquely_named
from drivegen.sources.prepared import CLIPS, FORMAT, Entry
from drivegen.sources.recording import Reading, Recording, inside

RECEIPT = "receipt.json"


@dataclass(frozen=True, kw_only=True)  # pydantic's, whose checks are built once and not per file
class Receipt:
    format: int = FORMAT
    folder: str  # within `clips/`; it holds this receipt and its clips
    name: str
    source: str
    fingerprint: str
    made: float  # seconds since 1970
    drive: str | None
    cameras: tuple[str, ...]  # those that were asked for
    reading: Reading
    clips: list[Entry]  # their splits are decided in the manifest
    sketches: tuple[str, ...] = ()  # of the clips

    def save(self, dataset: Path) -> None:
        write_json(dataset / CLIPS / self.folder / RECEIPT, self)

    def is_whole(self, dataset: Path) -> bool:
        """Whether every clip is still there, at its full length."""
        files = {inside(dataset, entry.file): entry.frames for entry in self.clips}
        frame = self.reading.size**2 * 3
        return all(file.is_file() and file.stat().st_size > n * frame for file, n in files.items())


def load_receipts(dataset: Path) -> list[Receipt]:
    """By name, leaving out those of a source that was read again after it changed."""
    return sorted(_stored(dataset)[0], key=lambda receipt: natural_order(receipt.name))


def discard_outdated(dataset: Path) -> None:
    for receipt in _stored(dataset)[1]:
        say(f"{receipt.source} has changed, so its clips were replaced.")
        shutil.rmtree(dataset / CLIPS / receipt.folder)


def _stored(dataset: Path) -> tuple[list[Receipt], list[Receipt]]:
    """The current receipts and the outdated ones."""
    receipts = [  # folders get deleted, so a receipt's own word for where it lies is not taken
        replace(read_json(path, Receipt, newest_format=FORMAT), folder=path.parent.name)
        for path in sorted((dataset / CLIPS).glob(f"*/{RECEIPT}"))
    ]
    latest = {each.source: each.fingerprint for each in sorted(receipts, key=lambda r: r.made)}
    return (
        [each for each in receipts if each.fingerprint == latest[each.source]],
        [each for each in receipts if each.fingerprint != latest[each.source]],
    )


def reconcile(listed: list[Recording], dataset: Path, reading: Reading) -> list[Recording]:
    """Bring the labels of what is already stored up to date, and return the rest of `listed`."""
    receipts = load_receipts(dataset)
    sources = {recording.source for recording in listed}
    by_source, moved = defaultdict(list), defaultdict(list)
    for receipt in receipts:
        by_source[receipt.source].append(receipt)
        if receipt.source not in sources:
            moved[receipt.name].append(receipt)

    again, new = [], []
    for recording in listed:
        candidates = by_source[recording.source] or moved[recording.name]
        fingerprint = recording.fingerprint() if candidates else None
        same = [receipt for receipt in candidates if receipt.fingerprint == fingerprint]
        if not same and not by_source[recording.source]:
            new.append(recording)
            continue
        moved.pop(recording.name, None)
        have: set[str] = set()
        for receipt in same:
            _check_reading(receipt, reading, dataset)
            if receipt.is_whole(dataset):
                _relabel(receipt, recording, dataset)
                have.update(receipt.cameras if recording.rig else recording.cameras)
            else:
                shutil.rmtree(dataset / CLIPS / receipt.folder)
        if lacking := tuple(camera for camera in recording.cameras if camera not in have):
            again.append(replace(recording, name=(same or candidates)[0].name, cameras=lacking))
    taken = Names(entry.name for receipt in receipts for entry in receipt.clips)
    return again + uniquely_named(new, taken)


def _check_reading(receipt: Receipt, reading: Reading, dataset: Path) -> None:
    for option, before in asdict(receipt.reading).items():
        if before != getattr(reading, option):
            flag = "--" + option.replace("_", "-")
            how = f"without {flag}" if before is None else f"with {flag} {before:g}"
            raise DrivegenError(
                f"{receipt.source} is already in {dataset}, read {how}; "
                "do the same, or choose another --out."
            )


def _relabel(receipt: Receipt, recording: Recording, dataset: Path) -> None:
    """Take in what is now known of a stored recording, and forget nothing."""
    is_named = not recording.rig and recording.cameras != ("front",)
    clips = [
        replace(
            entry,
            source=recording.source,
            camera=recording.cameras[0] if is_named else entry.camera,
            labels=entry.labels | recording.labels,
        )
        for entry in receipt.clips
    ]
    updated = replace(
        receipt,
        source=recording.source,
        drive=recording.drive or receipt.drive,
        cameras=recording.cameras if is_named else receipt.cameras,
        clips=clips,
    )
    if updated != receipt:
        updated.save(dataset)


def store_recording(
    recording: Recording, reading: Reading, dataset: Path, threads: int
) -> list[Entry]:
    """Decode `recording` into `dataset`, or raise and leave nothing of it there."""
    fingerprint = recording.fingerprint()
    key = hashlib.sha256(ascii((recording.source, fingerprint, recording.cameras)).encode())
    folder = dataset / CLIPS / f"{recording.name}.{key.hexdigest()[:10]}"

    def collect(name: str, pictures: Iterator[NDArray[np.uint8]]) -> Frames:
        return stream_frames(folder / f"{name}.npy", pictures, reading.size)

    shutil.rmtree(folder, ignore_errors=True)  # what a killed run left
    try:
        clips = recording.read(reading, threads, collect)
    except Exception:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    entries = [
        Entry(
            name=clip.name,
            file=f"{CLIPS}/{folder.name}/{clip.name}.npy",
            frames=len(clip.frames),
            camera=clip.camera,
            split="train",
            drive=clip.drive,
            aspect=clip.aspect,
            source=clip.source,
            start=clip.start,
            labels=clip.labels,
            notes=clip.notes,
        )
        for clip in clips
    ]
    Receipt(
        folder=folder.name,
        name=recording.name,
        source=recording.source,
        fingerprint=fingerprint,
        made=time.time(),
        drive=recording.drive,
        cameras=recording.cameras,
        reading=reading,
        clips=entries,
        sketches=tuple(sketch(clip.frames) for clip in clips),
    ).save(dataset)
    return entries
