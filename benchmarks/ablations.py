"""What each part of the fast model is worth: `python -m benchmarks.ablations FOOTAGE [NAME...]`.

Each row samples with one part taken out, and is scored as in `benchmarks.quality`.
"""

import math
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import numpy as np
import typer

from benchmarks import quality
from drivegen.models import load_model
from drivegen.models.fast import denoiser, forecast, scene


def no_road(usual, *_):
    return usual, np.zeros_like(usual[..., :1])


ABLATIONS = {
    "nothing": nullcontext(),
    "network": patch.object(denoiser.Denoiser, "forward", lambda _, noisy, sigma, told: told.draft),
    "scenery": patch.object(forecast, "PATCH_AT", math.inf),
    "lane-matching": patch.object(forecast, "CANDIDATES", 1),
    "road-plane": patch.object(scene, "_fit_road", no_road),
}


def main(
    footage: Path, names: Annotated[list[str] | None, typer.Argument(show_default="all")] = None
) -> None:
    windows, i3d = quality.load_footage(footage), quality.load_network()
    print("| Without | Near FVD | PSNR | Late FVD | Late motion | Replayed |\n" + "|---" * 6 + "|")
    for name in names or ABLATIONS:
        with ABLATIONS[name]:
            row = quality.score(quality.model_predictor(load_model()), windows, i3d)
        print(
            f"| {name} | {row.near_fvd:.0f} | {row.psnr:.2f} | {row.late_fvd:.0f} "
            f"| {row.late_motion_ratio:.2f} | {row.replayed:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
