"""A prepared dataset, as training reads it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from drivegen.errors import DrivegenError
from drivegen.files import atomic
from drivegen.frames import Frames, load_frames
from drivegen.sources.clip import Clip
from drivegen.sources.naming import chosen_cameras
from drivegen.sources.prepared import MANIFEST, Entry, Split, read_manifest
from drivegen.sources.recording import inside


@dataclass(frozen=True)
class Dataset:
    folder: Path
    size: int
    fps: float
    entries: list[Entry]

    def clips(self, split: Split | None = None, cameras: Sequence[str] = ()) -> list[Clip]:
        """Memory-mapped clips, by default of both splits and every camera."""
        wanted = chosen_cameras(cameras, [entry.camera for entry in self.entries])
        return [
            self.clip(entry)
            for entry in self.entries
            if split in (None, entry.split) and entry.camera in wanted
        ]

    def clip(self, entry: Entry) -> Clip:
        path = inside(self.folder, entry.file)
        frames = _map_frames(path)
        if frames.shape != (entry.frames, self.size, self.size, 3):
            raise DrivegenError(f"{path} does not match {MANIFEST}; delete it and prepare again.")
        return Clip(
            name=entry.name,
            frames=frames,
            fps=self.fps,
            aspect=entry.aspect,
            source=entry.source,
            drive=entry.drive,
            camera=entry.camera,
            start=entry.start,
            labels=entry.labels,
            notes=entry.notes,
        )


def load_dataset(folder: Path) -> Dataset:
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise DrivegenError(
            f"{folder} is not a prepared dataset; make one with `drivegen prepare`."
        )
    manifest = read_manifest(folder)
    return Dataset(folder, manifest.size, manifest.fps, manifest.clips)


def stream_frames(path: Path, pictures: Iterator[NDArray[np.uint8]], size: int) -> Frames:
    """Write a `.npy` clip of unknown length, holding one frame at a time."""
    with atomic(path) as partial, partial.open("wb", buffering=2**20) as file:

        def write_header(count: int) -> None:  # NumPy pads it so that the first axis can grow
            header = {"descr": "|u1", "fortran_order": False, "shape": (count, size, size, 3)}
            np.lib.format.write_array_header_1_0(file, header)

        write_header(0)
        count = sum(file.write(picture.tobytes()) > 0 for picture in pictures)
        file.seek(0)
        write_header(count)
    return _map_frames(path)


def _map_frames(path: Path) -> Frames:
    """Unlike NumPy's maps, Arrow's outlive their file handle, so thousands can be open at once."""
    checked = load_frames(path)
    with pa.memory_map(os.fsencode(path)) as file:  # Arrow takes text only if it is UTF-8
        file.seek(file.size() - checked.nbytes)
        return np.frombuffer(file.read_buffer(), np.uint8).reshape(checked.shape)
