"""Frames as they cross every public boundary: uint8 `(T, H, W, 3)` RGB."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from drivegen.errors import DrivegenError
from drivegen.files import atomic

Frames: TypeAlias = NDArray[np.uint8]


def stretch(frames: Frames, width: int, height: int) -> Frames:
    """Resize without cropping, by Pillow's antialiased bicubic filter."""
    if frames.shape[1:3] == (height, width):
        return frames
    resized = np.empty((len(frames), height, width, 3), np.uint8)
    for index, frame in enumerate(frames):
        picture = Image.fromarray(frame).resize((width, height), Image.Resampling.BICUBIC)
        resized[index] = np.asarray(picture)
    return resized


def check_frames(frames: np.ndarray, name: str) -> Frames:
    if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
        raise DrivegenError(
            f"{name} holds {frames.dtype} {frames.shape}; frames must be uint8 (T, H, W, 3) RGB."
        )
    return frames


def load_frames(path: Path) -> Frames:
    """Memory-map a `.npy` clip."""
    try:
        frames = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise DrivegenError(
            f"Cannot read {path} as a .npy clip ({error}); copy or make it again."
        ) from error
    return check_frames(frames, str(path))


def save_frames(path: Path, frames: Frames) -> None:
    frames = np.ascontiguousarray(frames)
    with atomic(path) as partial, partial.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(frames))
        file.write(frames.data)  # `np.save` would not say why a write failed
