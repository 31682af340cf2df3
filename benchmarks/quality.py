"""Prediction quality on any folder of footage: `python -m benchmarks.quality FOOTAGE`.

The protocol is set out in docs/evaluation.md. From Python, any predictor can be scored:

    footage, i3d = load_footage(folder), load_network()
    figures = score(lambda observed, count: ..., footage, i3d)
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image
from rich.console import Console
from rich.table import Table

from drivegen import generation, metrics
from drivegen.errors import DrivegenError, UnavailableError
from drivegen.files import atomic, to_json
from drivegen.frames import Frames, stretch
from drivegen.metrics import FeatureExtractor, Predictor
from drivegen.models import VideoModel, load_model
from drivegen.progress import say, track
from drivegen.sources import read_clips
from tools.build_i3d import stand_in

SIZE, OBSERVED, NEAR, LATE = 128, 40, 16, 135
LATE_PARTS = (slice(40, 56), slice(119, 135))
STRIP = (0, 4, 9, 19, 29, 49, 89, 134)  # the predicted frames in a film strip


@dataclass(frozen=True)
class Window:
    file: str
    start: int
    observed: Frames
    future: Frames


@dataclass(frozen=True)
class Footage:
    near: list[Window]
    late: list[Window]


@dataclass(frozen=True)
class Figures:
    near_fvd: float
    psnr: float
    late_fvd: float
    late_motion_ratio: float
    replayed: float
    motion_ratio_by_file: dict[str, float]


def load_footage(folder: Path) -> Footage:
    clips = list(read_clips([folder], size=SIZE, frames=80 + OBSERVED + LATE))

    def windows(predicted: int, every: int, most: int) -> list[Window]:
        return [
            Window(
                clip.name, at, *np.split(clip.frames[at : at + OBSERVED + predicted], [OBSERVED])
            )
            for clip in clips
            for at in range(0, len(clip.frames) - OBSERVED - predicted + 1, every)[:most]
        ]

    footage = Footage(windows(NEAR, every=20, most=4), windows(LATE, every=40, most=3))
    if not footage.late:
        raise DrivegenError(f"{folder} needs a clip of at least {OBSERVED + LATE} frames.")
    return footage


def load_network(weights: Path | None = None) -> FeatureExtractor:
    """The named I3D, else the hub's, else the stand-in with the same weights."""
    try:
        return metrics.load_i3d(weights)
    except UnavailableError:
        say("The hub's I3D cannot be had, so the stand-in from tools.build_i3d is used.")
        return metrics.load_i3d(stand_in())


def score(
    predictor: Predictor, footage: Footage, i3d: FeatureExtractor, strips: Path | None = None
) -> Figures:
    """`predictor(observed, count)` returns `count` new frames. `strips` is a picture to write."""
    near = [_predict(predictor, window) for window in track(footage.near, "Near windows")]
    late = [_predict(predictor, window) for window in track(footage.late, "Late windows")]
    if strips:
        _write_strips(strips, footage.late, late)

    def fvd(real: list[Frames], predicted: list[Frames]) -> float:
        return metrics.frechet_distance(i3d(real), i3d(predicted))

    real_parts = [window.future[part] for window in footage.late for part in LATE_PARTS]
    parts = [predicted[part] for predicted in late for part in LATE_PARTS]
    files = np.repeat([window.file for window in footage.late], len(LATE_PARTS))
    moved, real_moved = (np.array([*map(metrics.motion, clips)]) for clips in (parts, real_parts))
    psnr = [metrics.psnr(w.future[:10], p[:10]) for w, p in zip(footage.near, near, strict=True)]
    replayed = [metrics.replayed(w.observed, p) for w, p in zip(footage.late, late, strict=True)]
    return Figures(
        near_fvd=fvd([window.future for window in footage.near], near),
        psnr=float(np.mean(psnr)),
        late_fvd=fvd(real_parts, parts),
        late_motion_ratio=float(moved.sum() / real_moved.sum()),
        replayed=float(np.mean(replayed)),
        motion_ratio_by_file={
            file: float(moved[files == file].sum() / real_moved[files == file].sum())
            for file in dict.fromkeys(files.tolist())
        },
    )


def psnr_between(first: Predictor, second: Predictor, footage: Footage) -> float:
    """How alike two predictors (two seeds, say) are 5 s in, on each file's first late window."""
    starts = [window.observed for window in footage.late if window.start == 0]
    return float(np.mean([metrics.psnr(first(o, 50)[-1:], second(o, 50)[-1:]) for o in starts]))


def model_predictor(model: VideoModel, **settings: object) -> Predictor:
    """`settings` are those of `generation.Settings`."""

    def predict(observed: Frames, count: int) -> Frames:
        asked = generation.Settings(observe=len(observed), frames=len(observed) + count, **settings)
        return stretch(generation.predict(model, observed, asked)[len(observed) :], SIZE, SIZE)

    return predict


def _predict(predictor: Predictor, window: Window) -> Frames:
    # A copy, so that the real future cannot be reached through the array's base.
    predicted = predictor(window.observed.copy(), len(window.future))
    if predicted.shape != window.future.shape or predicted.dtype != np.uint8:
        raise ValueError(f"Expected uint8 {window.future.shape}, not {predicted.shape}.")
    return predicted


def _write_strips(path: Path, windows: list[Window], predictions: list[Frames]) -> None:
    """For each file, the real future above the predicted, both after the last observed frame."""
    rows = [
        np.hstack([window.observed[-1], *frames[list(STRIP)]])
        for window, predicted in zip(windows, predictions, strict=True)
        if window.start == 0
        for frames in (window.future, predicted)
    ]
    with atomic(path) as partial:
        Image.fromarray(np.vstack(rows)).save(partial)


def main(
    footage: Annotated[Path, typer.Argument(help="A folder of driving videos.")],
    model: Annotated[str, typer.Option(help="A model folder, or `starter`.")] = "starter",
    scheme: Annotated[list[str] | None, typer.Option(help="Repeat to compare.")] = None,
    steps: Annotated[int | None, typer.Option(help="Network calls for each stage.")] = None,
    seed: int = 0,
    i3d_weights: Annotated[Path | None, typer.Option(help="A TorchScript I3D.")] = None,
    strips: Annotated[Path | None, typer.Option(help="A folder for film strips.")] = None,
    json: bool = False,
) -> None:
    """Score a model beside the freeze, flow and replay baselines."""
    network, windows, i3d = load_model(model), load_footage(footage), load_network(i3d_weights)
    rows = {name: score(baseline, windows, i3d) for name, baseline in metrics.BASELINES.items()}
    seeds_apart = {}
    for name in scheme or ["autoreg"]:
        first, second = (
            model_predictor(network, scheme=name, steps=steps, seed=seed + n) for n in (0, 1)
        )
        rows[name] = score(first, windows, i3d, strips and strips / f"{Path(name).stem}.png")
        seeds_apart[name] = psnr_between(first, second, windows)

    counts = {"near_windows": len(windows.near), "late_windows": len(windows.late)}
    if json:
        print(to_json({**counts, "network": i3d.network, "rows": rows, "seeds": seeds_apart}))
        return
    caption = f"{len(windows.near)} near and {len(windows.late)} late windows; × is over freeze"
    headings = ("Near FVD", "PSNR", "Late FVD", "Late motion", "Replayed", "Seeds, dB")
    table, freeze = Table("", *headings, caption=caption, box=None), rows["freeze"]
    for name, row in rows.items():
        table.add_row(
            name,
            f"{row.near_fvd:.0f} {row.near_fvd / freeze.near_fvd:.2f}×",
            f"{row.psnr:.2f} {row.psnr - freeze.psnr:+.2f}",
            f"{row.late_fvd:.0f} {row.late_fvd / freeze.late_fvd:.2f}×",
            f"{row.late_motion_ratio:.2f}",
            f"{row.replayed:.0%}",
            f"{seeds_apart[name]:.1f}" if name in seeds_apart else "",
        )
    Console(markup=False, width=100).print(table)


if __name__ == "__main__":
    try:
        typer.run(main)
    except DrivegenError as error:
        raise SystemExit(f"Error: {error}") from None
