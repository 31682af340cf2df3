"""Copies of one video, whatever their names, codecs, sizes and rates."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from drivegen.frames import Frames, stretch

MOMENTS, SIDE = 8, 8
# Correlations. Two drives by one camera may look alike, but they do not also change alike.
SAME_PICTURES, SAME_CHANGES = 0.98, 0.8
ROWS = 256  # compared with all the others at once


def sketch(frames: Frames) -> str:
    """Tiny grey pictures from evenly spread moments, in hexadecimal."""
    moments = ((np.arange(MOMENTS) + 0.5) / MOMENTS * len(frames)).astype(int)
    return stretch(frames[moments], SIDE, SIDE).mean(3).round().astype(np.uint8).tobytes().hex()


def joined_drives(
    fingerprints: Sequence[tuple[str, str]], sketches: Sequence[tuple[str, str]]
) -> dict[str, str]:
    """For each drive that shares a video with an earlier one, the drive that it is part of.

    The arguments pair drives with their files' fingerprints and with their clips' sketches.
    """
    first = {fingerprint: drive for drive, fingerprint in reversed(fingerprints)}
    pairs = [(drive, first[fingerprint]) for drive, fingerprint in fingerprints]
    pairs += [(sketches[a][0], sketches[b][0]) for a, b in _lookalikes([s for _, s in sketches])]
    joined: dict[str, str] = {}
    for pair in pairs:
        copy, original = (joined.get(drive, drive) for drive in pair)
        if copy != original:
            joined = {drive: original if to == copy else to for drive, to in joined.items()}
            joined[copy] = original
    return joined


def _lookalikes(sketches: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The indices of each sketch that repeats an earlier one, and of the first that it repeats."""
    grey = np.frombuffer(bytes.fromhex("".join(sketches)), np.uint8).astype(np.float32)
    grey = grey.reshape(-1, MOMENTS, SIDE * SIDE)
    grey -= grey.mean(2, keepdims=True)
    pictures, changes = _unit(grey), _unit(grey - grey.mean(1, keepdims=True))
    for at in range(0, len(grey), ROWS):
        rows, earlier = slice(at, at + ROWS), slice(at + ROWS)
        alike = pictures[rows] @ pictures[earlier].T > SAME_PICTURES
        alike &= changes[rows] @ changes[earlier].T > SAME_CHANGES
        for index, matches in enumerate(alike, at):
            if matches[:index].any():
                yield index, int(matches.argmax())


def _unit(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each sketch as a unit vector, or a shorter one if it varies by less than one grey level."""
    flat = grey.reshape(-1, MOMENTS * SIDE * SIDE)
    return flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), flat.shape[1] ** 0.5)
