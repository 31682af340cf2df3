"""Results of slow networks, kept on disk under a hash of what they were computed from."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from drivegen.files import atomic
from drivegen.frames import Frames
from drivegen.metrics.distances import Array

FORMAT = 2  # part of every key: raise it when a cached figure's definition changes


def cache_folder() -> Path:
    return Path(os.environ.get("DRIVEGEN_CACHE") or Path.home() / ".cache" / "drivegen")


def fingerprint(frames: Frames) -> str:
    digest = hashlib.sha256(str(frames.shape).encode())
    digest.update(np.ascontiguousarray(frames).data)
    return digest.hexdigest()


def recall(key: str) -> Array | None:
    try:
        return np.load(_path(key))
    except (OSError, ValueError, EOFError):  # absent or damaged, so to be computed again
        return None


def keep(key: str, value: Array) -> Array:
    with suppress(OSError), atomic(_path(key)) as partial:  # a full cache costs only time
        np.save(partial, value)
    return value


def remembered(key: str, compute: Callable[[], Array]) -> Array:
    value = recall(key)
    return keep(key, compute()) if value is None else value


def _path(key: str) -> Path:
    name = hashlib.sha256(f"{FORMAT} {key}".encode()).hexdigest()
    return cache_folder() / "metrics" / name[:2] / f"{name[2:]}.npy"
