"""The `.pt` checkpoints of FDM's own code."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from drivegen.errors import DrivegenError

RENAMED = {  # FDM's settings, and ours
    "image_size": "size",
    "max_frames": "window",
    "num_channels": "channels",
    "num_res_blocks": "res_blocks",
    "num_heads": "heads",
    "dropout": "dropout",
    "diffusion_steps": "diffusion_steps",
    "noise_schedule": "noise_schedule",
    "T": "span",
}
FIXED = {  # FDM's defaults, which select the only network there is here
    "use_scale_shift_norm": True,
    "use_rpe_net": True,
    "rescale_timesteps": True,
    "learn_sigma": False,
    "class_cond": False,
    "num_heads_upsample": -1,
}


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The settings of a `PaperConfig`, and a `PaperModel`'s weights. No pickled code is run."""
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
        theirs = dict(stored["config"])
        weights = {f"unet.{name}": tensor.float() for name, tensor in stored["state_dict"].items()}
    except Exception as error:  # a damaged pickle can raise anything
        raise DrivegenError(
            f"{path} is not an FDM checkpoint of tensors and plain settings alone; "
            "name a whole model*.pt or ema_*.pt file."
        ) from error
    if theirs.get("num_heads_upsample") == theirs.get("num_heads"):
        theirs["num_heads_upsample"] = -1
    for name, value in FIXED.items():
        if theirs.get(name, value) != value:
            raise DrivegenError(
                f"{path} was trained with {name}={theirs[name]}; only {name}={value} is supported."
            )
    config = {ours: theirs[name] for name, ours in RENAMED.items() if theirs.get(name) is not None}
    return config | {
        "attention_sizes": str(theirs.get("attention_resolutions", "16,8")).split(","),
        "predicts": "clean" if theirs.get("predict_xstart") else "noise",
        "variance": "small" if theirs.get("sigma_small") else "large",
    }, weights
