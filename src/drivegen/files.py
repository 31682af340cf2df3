"""Atomic writes, locked folders, and JSON records that are checked as they are read."""

import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from drivegen.errors import DrivegenError

T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)  # each takes 3 ms to build


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which becomes `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename is None or partial.name in str(error.filename):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise
    finally:
        with suppress(OSError):  # a read-only disk refuses even to remove what is not there
            partial.unlink()


def clear_partials(folder: Path) -> None:
    """Remove what `atomic` was writing in `folder` when its process was killed."""
    for leftover in folder.glob(".partial-*"):
        leftover.unlink()


@contextmanager
def sole_writer(folder: Path, share: int = 0) -> Iterator[None]:
    """Hold a lock on `folder` that the system frees however the process ends.

    The processes of one job each name their `share`. A job that writes nothing leaves no folder.
    """
    if folder.is_file():
        raise DrivegenError(f"--out {folder} is a file; name a folder.")
    is_new, path = not folder.exists(), folder / f".lock-{share}"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path).acquire(blocking=False)
    except Timeout as error:
        raise DrivegenError(
            f"Another process is already working in {folder}; stop it or choose another --out."
        ) from error
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()  # while it is held, or the next process's lock could be removed
                if is_new:
                    folder.rmdir()


def is_marked(path: Path, mark: str) -> bool:
    """Whether `path` is a file with `mark` near its start, by which we know one of our own."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark.encode() in file.read(1024)


def to_json(record: Any) -> str:
    """Dataclasses, paths and plain values as ASCII JSON."""
    return json.dumps(_adapter(Any).dump_python(record, mode="json"), indent=2)


def write_json(path: Path, record: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(to_json(record) + "\n", encoding="utf-8")


def read_json(path: Path, kind: type[T], *, newest_format: int | None = None) -> T:
    """Read `path` as a `kind`, refusing a stored `format` above `newest_format`."""
    try:
        document = json.loads(path.read_bytes())
        stored = document.get("format") if isinstance(document, dict) else None
        if newest_format is not None and isinstance(stored, int) and stored > newest_format:
            raise DrivegenError(
                f"{path} has format {stored} and this version reads up to {newest_format}; "
                "upgrade drivegen."
            )
        return _adapter(kind).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"]) or "the top level"
        raise DrivegenError(
            f"{path} is not valid at {where} ({first['msg']}); repair or replace it."
        ) from error
    except ValueError as error:
        raise DrivegenError(f"{path} is not valid JSON ({error}); repair or replace it.") from error
    except OSError as error:
        raise DrivegenError(f"Cannot read {path}: {error.strerror}.") from error
