"""A run's folder: who may write to it, and checkpoints that survive a crash at any moment."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from drivegen.errors import DrivegenError
from drivegen.files import atomic, clear_partials, read_json, write_json
from drivegen.models import VideoModel, save_model
from drivegen.progress import say
from drivegen.training.settings import Recipe

FORMAT = 1
KEPT = 2  # the newest checkpoint, and one to fall back to


@dataclass(frozen=True, kw_only=True)
class Record:
    """`training.json`: how the model in this folder is trained."""

    format: int = FORMAT
    recipe: Recipe
    step: int = 0  # of the weights in `model.safetensors`
    seconds: float = 0.0


def read_record(folder: Path) -> Record | None:
    path = folder / "training.json"
    return read_json(path, Record, newest_format=FORMAT) if path.exists() else None


@dataclass(frozen=True)
class RunFolder:
    path: Path
    recipe: Recipe

    def claim(self) -> None:
        """Make sure that the folder is new or holds this same run."""
        record = read_record(self.path)
        if record is None:
            if any((self.path / name).exists() for name in ("config.json", "model.safetensors")):
                raise DrivegenError(
                    f"{self.path} holds a model that cannot be resumed; choose another --out, "
                    f"with --init {self.path} to train it further."
                )
        elif self._checkpoints() or (self.path / "model.safetensors").exists():
            if changes := self.recipe.changes(record.recipe):
                raise DrivegenError(
                    f"{self.path} holds a run with other settings ({'; '.join(changes)}); "
                    "repeat them to resume it, or choose another --out."
                )
        else:
            record = None  # nothing was saved, so there is nothing to stay true to
        if record is None:
            write_json(self.path / "training.json", Record(recipe=self.recipe))
        for folder in (self.path, self.path / "checkpoints", self.path / "samples"):
            clear_partials(folder)

    def load(self) -> dict[str, Any] | None:
        """The newest sound checkpoint, or `None` if the run has yet to save one."""
        damaged: list[Path] = []
        for path in reversed(self._checkpoints()):
            if _is_sound(path):
                for other in damaged:
                    say(f"{other} is damaged; falling back to {path.name}.")
                    other.unlink()
                return torch.load(path, map_location="cpu", weights_only=True)
            damaged.append(path)
        record = read_record(self.path)
        if damaged or (record and record.step):
            raise DrivegenError(
                f"The checkpoints in {self.path / 'checkpoints'} are damaged or missing; "
                f"choose another --out, with --init {self.path} to go on from the saved model."
            )
        return None

    def save(self, state: dict[str, Any]) -> None:
        """Write a checkpoint, and only then prune the old ones."""
        path = self.path / "checkpoints" / f"step-{state['progress']['step']:09d}.pt"
        try:
            with atomic(path) as partial, partial.open("wb") as file:
                torch.save(state, file)
        except (OSError, RuntimeError) as error:  # torch wraps the error of a failed write
            raise write_failure(path, error.__context__ or error) from error
        for old in self._checkpoints()[:-KEPT]:
            old.unlink()

    def publish(self, model: VideoModel, step: int, seconds: float) -> None:
        """Write the weights to sample from."""
        save_model(model, self.path, training={"steps": step, "seconds": round(seconds)})
        record = Record(recipe=self.recipe, step=step, seconds=seconds)
        write_json(self.path / "training.json", record)

    def _checkpoints(self) -> list[Path]:
        return sorted(self.path.glob(f"checkpoints/step-{'[0-9]' * 9}.pt"))


def write_failure(path: Path | str, cause: BaseException) -> DrivegenError:
    return DrivegenError(
        f"Cannot write {path} ({getattr(cause, 'strerror', cause)}); earlier saves are intact, "
        "so make room and run the same command again."
    )


def _is_sound(checkpoint: Path) -> bool:
    """torch writes a zip with a CRC for each tensor, but does not check them when it loads."""
    with checkpoint.open("rb") as file:
        try:
            return zipfile.ZipFile(file).testzip() is None
        except Exception:  # a damaged directory fails in many ways
            return False
