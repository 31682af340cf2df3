"""The manifest of a prepared dataset, which is also a source."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import PositiveFloat

from drivegen.files import read_json
from drivegen.sources.array import Array
from drivegen.sources.recording import Recording, inside

FORMAT = 1
MANIFEST = "manifest.json"
CLIPS = "clips"

Split: TypeAlias = Literal["train", "test"]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One clip of a dataset. The fields that it shares with `Clip` mean the same."""

    name: str
    file: str  # a `.npy`, relative to the dataset
    frames: int
    camera: str
    split: Split
    drive: str
    aspect: PositiveFloat
    source: str
    start: float
    labels: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    size: int
    fps: PositiveFloat
    seed: int = 0  # of the split
    clips: list[Entry]


def read_manifest(folder: Path) -> Manifest:
    return read_json(folder / MANIFEST, Manifest, newest_format=FORMAT)


def find(folder: Path, split: Split | None) -> list[Recording]:
    manifest = read_manifest(folder)
    return [
        Array(
            name=entry.name,
            path=inside(folder, entry.file),
            cameras=(entry.camera,),
            drive=entry.drive,
            labels=entry.labels,
            fps=manifest.fps,
            aspect=entry.aspect,
        )
        for entry in manifest.clips
        if split in (None, entry.split)
    ]
