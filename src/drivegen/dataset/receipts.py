"""A receipt for each recording that was read. The manifest is rebuilt from them.

Each is written after its clips and under a name of its own, which is what lets `prepare` resume,
add sources, and run on many machines whose folders are then copied together.
"""

import hashlib
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from drivegen.dataset.store import stream_frames
from drivegen.errors import DrivegenError
from drivegen.files import read_json, write_json
from drivegen.frames import Frames
from drivegen.progress import say
from drivegen.sources.discovery import uniquely_named
from drivegen.sources.images import natural_order
from drivegen.sources.prepared import CLIPS, FORMAT, Entry
from drivegen.sources.recording import Reading, Recording, inside

RECEIPT = "receipt.json"


@dataclass(frozen=True, kw_only=True)
class Receipt:
    format: int = FORMAT
    folder: str  # relative to the dataset; it holds this receipt and its clips
    name: str
    source: str
    fingerprint: str
    made: float  # seconds since 1970
    drive: str | None
    cameras: tuple[str, ...]  # those that were asked for
    reading: Reading
    clips: list[Entry]  # their splits are decided in the manifest

    def save(self, dataset: Path) -> None:
        write_json(inside(dataset, self.folder) / RECEIPT, self)

    def is_whole(self, dataset: Path) -> bool:
        """Whether every clip is still there, at its full length."""
        files = {inside(dataset, entry.file): entry.frames for entry in self.clips}
        frame = self.reading.size**2 * 3
        return all(file.is_file() and file.stat().st_size > n * frame for file, n in files.items())


def load_receipts(dataset: Path) -> list[Receipt]:
    """By name, leaving out those of a source that was read again after it changed."""
    receipts = list(_stored(dataset).values())
    latest = {each.source: each.fingerprint for each in sorted(receipts, key=lambda r: r.made)}
    current = [each for each in receipts if each.fingerprint == latest[each.source]]
    return sorted(current, key=lambda receipt: natural_order(receipt.name))


def discard_outdated(dataset: Path) -> None:
    stored = _stored(dataset)
    current = {receipt.folder for receipt in load_receipts(dataset)}
    for folder, receipt in stored.items():
        if receipt.folder not in current:
            say(f"{receipt.source} has changed, so its clips were replaced.")
            shutil.rmtree(folder)


def _stored(dataset: Path) -> dict[Path, Receipt]:
    paths = sorted((dataset / CLIPS).glob(f"*/{RECEIPT}"))
    return {path.parent: read_json(path, Receipt, newest_format=FORMAT) for path in paths}


def reconcile(listed: list[Recording], dataset: Path, reading: Reading) -> list[Recording]:
    """Bring the labels of what is already stored up to date, and return the rest of `listed`."""
    receipts = load_receipts(dataset)
    sources = {recording.source for recording in listed}
    by_source, moved = defaultdict(list), defaultdict(list)
    for receipt in receipts:
        by_source[receipt.source].append(receipt)
        if receipt.source not in sources:
            moved[receipt.name].append(receipt)

    known, new = [], []
    for recording in listed:
        candidates = by_source[recording.source] or moved[recording.name]
        fingerprint = recording.fingerprint() if candidates else None
        same = [each for each in candidates if each.fingerprint == fingerprint]
        if not same and not by_source[recording.source]:
            new.append(recording)
            continue
        whole = [each for each in same if each.is_whole(dataset)]
        for receipt in whole:
            _update(receipt, recording, dataset, reading)
        have = {camera for receipt in whole for camera in receipt.cameras}
        lacking = tuple(camera for camera in recording.cameras if camera not in have)
        if lacking and (recording.rig or not whole):
            known.append(replace(recording, name=(same or candidates)[0].name, cameras=lacking))
    taken = {entry.name.casefold() for receipt in receipts for entry in receipt.clips}
    return known + uniquely_named(new, taken)


def _update(receipt: Receipt, recording: Recording, dataset: Path, reading: Reading) -> None:
    for option, before in asdict(receipt.reading).items():
        if before != getattr(reading, option):
            flag = f"--{option.replace('_', '-')}"
            raise DrivegenError(
                f"{recording.path} is already in {dataset}, read "
                f"{f'without {flag}' if before is None else f'with {flag} {before:g}'}; "
                "do the same, or choose another --out."
            )
    renamed = (
        recording.cameras[0] if not recording.rig and recording.cameras != ("front",) else None
    )
    updated = replace(
        receipt,
        drive=recording.drive or receipt.drive,
        cameras=(renamed,) if renamed else receipt.cameras,
        clips=[
            replace(entry, camera=renamed or entry.camera, labels=entry.labels | recording.labels)
            for entry in receipt.clips
        ],
    )
    if updated != receipt:
        updated.save(dataset)


def store_recording(
    recording: Recording, reading: Reading, dataset: Path, threads: int
) -> list[Entry]:
    """Decode `recording` into `dataset`, or raise and leave nothing of it there."""
    fingerprint = recording.fingerprint()
    key = hashlib.sha256(ascii((recording.source, fingerprint, recording.cameras)).encode())
    folder = f"{CLIPS}/{recording.name}.{key.hexdigest()[:10]}"

    def collect(name: str, pictures: Iterator[NDArray[np.uint8]]) -> Frames:
        return stream_frames(dataset / folder / f"{name}.npy", pictures, reading.size)

    shutil.rmtree(dataset / folder, ignore_errors=True)  # what a killed run left
    try:
        clips = recording.read(reading, threads, collect)
    except Exception:
        shutil.rmtree(dataset / folder, ignore_errors=True)
        raise
    entries = [
        Entry(
            name=clip.name,
            file=f"{folder}/{clip.name}.npy",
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
        folder=folder,
        name=recording.name,
        source=recording.source,
        fingerprint=fingerprint,
        made=time.time(),
        drive=recording.drive,
        cameras=recording.cameras,
        reading=reading,
        clips=entries,
    ).save(dataset)
    return entries
