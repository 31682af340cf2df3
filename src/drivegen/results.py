"""The folder that `generate` writes for each clip, and that everything after it reads."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from drivegen.errors import DrivegenError
from drivegen.files import read_json
from drivegen.frames import Frames, load_frames

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Meta:
    """`meta.json`: all it takes to repeat a clip's samples. It is written last."""

    format: int = FORMAT
    source: str
    start: float  # seconds into the source
    drive: str
    camera: str
    labels: dict[str, str] = field(default_factory=dict)
    fps: PositiveFloat
    aspect: PositiveFloat  # the source's width over its height
    observed: NonNegativeInt  # frames given to the model
    frames: int  # observed and predicted together
    samples: PositiveInt
    settings: dict[str, Any]  # model, scheme, steps, seed, controls
    stages: list[dict[str, list[int]]]  # `given` and `sample` of each stage of sample 0
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Result:
    folder: Path
    meta: Meta

    @property
    def name(self) -> str:
        return self.folder.name

    def sample(self, index: int = 0) -> Frames:
        """Observed, then predicted frames."""
        return load_frames(self.folder / f"sample-{index}.npy")

    def real(self) -> Frames:
        """The source's own frames, which may end anywhere after the observed ones."""
        return load_frames(self.folder / "real.npy")


def load_result(folder: Path) -> Result:
    return Result(folder, read_json(folder / "meta.json", Meta, newest_format=FORMAT))


def load_results(folder: Path) -> list[Result]:
    """Every finished clip in a folder that `generate` wrote, by name."""
    results = [load_result(meta.parent) for meta in sorted(folder.glob("*/meta.json"))]
    if not results:
        raise DrivegenError(f"{folder} holds no results; make some with `drivegen generate`.")
    return results
