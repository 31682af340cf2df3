"""The model folder: `config.json` and `model.safetensors`."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import safetensors.torch
import torch
from pydantic import TypeAdapter, ValidationError
from torch import Tensor

from drivegen.device import best_device
from drivegen.errors import DrivegenError
from drivegen.files import atomic, read_json, write_json
from drivegen.models.fast import FastModel
from drivegen.models.interface import VideoModel
from drivegen.models.paper import PaperModel, read_checkpoint

FORMAT = 1
PRESETS: dict[str, type[VideoModel]] = {kind.preset: kind for kind in (FastModel, PaperModel)}
STARTER = "starter"
STARTER_FOLDER = Path(__file__).parent / "fast" / "starter"

_origins: WeakKeyDictionary[VideoModel, str] = WeakKeyDictionary()  # what `load_model` was given


@dataclass(frozen=True, kw_only=True)
class Card:
    """`config.json`."""

    format: int = FORMAT
    preset: str
    config: dict[str, Any]
    training: dict[str, Any] = field(default_factory=dict)  # facts for people to read


def new_model(preset: str, **config: Any) -> VideoModel:
    """An untrained model on the CPU, with `config` replacing the preset's defaults."""
    if preset not in PRESETS:
        raise DrivegenError(f"There is no preset {preset!r}; choose {' or '.join(PRESETS)}.")
    kind = PRESETS[preset]
    known = [setting.name for setting in fields(kind.config_type)]
    if unknown := [name for name in config if name not in known]:
        raise DrivegenError(
            f"The {preset} preset has no setting {unknown[0]!r}; it has {', '.join(known)}."
        )
    try:
        return kind(TypeAdapter(kind.config_type).validate_python(config))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "config"
        raise DrivegenError(f"The {preset} preset's {where} is wrong: {first['msg']}.") from error


def save_model(
    model: VideoModel,
    folder: Path,
    *,
    weights: Mapping[str, Tensor] | None = None,
    training: Mapping[str, Any] | None = None,
    dtype: torch.dtype = torch.float32,
) -> None:
    """Write the model's own weights, or `weights` in their place (its EMA, say), as `dtype`."""
    tensors = {
        name: tensor.detach().to("cpu", dtype if tensor.is_floating_point() else None).contiguous()
        for name, tensor in (model.state_dict() if weights is None else weights).items()
    }
    with atomic(folder / "model.safetensors") as partial:
        partial.write_bytes(safetensors.torch.save(tensors))
    card = Card(preset=model.preset, config=asdict(model.config), training=dict(training or {}))
    write_json(folder / "config.json", card)


def load_model(source: str | Path = STARTER, device: torch.device | None = None) -> VideoModel:
    """The starter model, a model folder or one of FDM's own checkpoints, in fp32 on `device`."""
    path = STARTER_FOLDER if str(source) == STARTER else Path(source)
    if (path / "config.json").is_file():
        card = read_json(path / "config.json", Card, newest_format=FORMAT)
        weights = _read_weights(path / "model.safetensors")
    elif path.is_file() and path.suffix == ".pt":
        config, weights = read_checkpoint(path)
        card = Card(preset="paper", config=config)
    else:
        raise DrivegenError(
            f"{path} is not a model; name a folder that `drivegen train` wrote, "
            f"an FDM checkpoint (.pt) or `{STARTER}`."
        )
    try:
        model = new_model(card.preset, **card.config)
    except DrivegenError as error:
        raise DrivegenError(f"{path} cannot be loaded: {error}") from error
    _check_weights(weights, model.state_dict(), path)
    model.load_state_dict(weights)
    _origins[model] = str(source)
    return model.to(device or best_device()).eval()


def identify(model: VideoModel) -> dict[str, str | None]:
    """Where a model was loaded from, its preset, and a digest of its config and weights."""
    digest = hashlib.sha256(repr(model.config).encode())
    for tensor in model.state_dict().values():
        digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return {
        "model": _origins.get(model),
        "preset": model.preset,
        "weights": digest.hexdigest()[:16],
    }


def _read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(path.read_bytes())  # `load_file` needs a UTF-8 path
    except (OSError, safetensors.SafetensorError) as error:
        raise DrivegenError(f"Cannot read {path} ({error}); copy or save it again.") from error


def _check_weights(found: Mapping[str, Tensor], wanted: Mapping[str, Tensor], path: Path) -> None:
    shared = found.keys() & wanted.keys()
    faults = {
        "missing": wanted.keys() - shared,
        "surplus": found.keys() - shared,
        "of the wrong shape": [name for name in shared if found[name].shape != wanted[name].shape],
        "not finite": [name for name in shared if not found[name].isfinite().all()],
    }
    if listed := [f"{fault}: {_some(names)}" for fault, names in faults.items() if names]:
        raise DrivegenError(
            f"The tensors in {path} do not fit its config ({'; '.join(listed)}); "
            "use an intact copy of the model."
        )


def _some(names: Collection[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(sorted(names)[:most]) + more
