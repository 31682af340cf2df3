"""`drivegen train`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from drivegen.cli.options import Cameras
from drivegen.errors import DrivegenError

Width = Annotated[int | None, Option(help="The network's channels.", show_default="the preset's")]
Depth = Annotated[int | None, Option(help="Its residual blocks.", show_default="the preset's")]
Checkpointing = Annotated[
    bool, Option("--checkpointing", help="Recompute activations to save memory (paper preset).")
]


def train(
    dataset: Annotated[Path, Argument(help="A folder that `drivegen prepare` wrote.")],
    out: Annotated[Path, Option(help="The model's folder.")],
    preset: Annotated[
        str | None, Option(help="fast or paper.", show_default="that of --init, else fast")
    ] = None,
    init: Annotated[
        str | None, Option(help="Start from a model folder, an FDM .pt file or `starter`.")
    ] = None,
    cameras: Cameras = None,
    steps: Annotated[
        int | None, Option(min=0, help="Steps in all; raise it to go on.", show_default="10000")
    ] = None,
    minutes: Annotated[float | None, Option(help="Minutes in all, in place of --steps.")] = None,
    save_every: Annotated[
        int | None, Option(min=1, help="Steps between saves.", show_default="two minutes")
    ] = None,
    validate_every: Annotated[
        int, Option(min=0, help="Steps between validations; 0 for none.")
    ] = 1000,
    seed: Annotated[int, Option(min=0, help="Decides the first weights and every batch.")] = 0,
    learning_rate: Annotated[
        float | None, Option(help="The peak rate.", show_default="the preset's")
    ] = None,
    batch_size: Annotated[
        int | None, Option(min=1, help="Samples at once, per process.", show_default="the preset's")
    ] = None,
    accumulate: Annotated[int, Option(min=1, help="Batches to add up for each step.")] = 1,
    checkpointing: Checkpointing = False,
    width: Width = None,
    depth: Depth = None,
    window: Annotated[int | None, Option(min=2, help="The most frames in one task.")] = None,
    config: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Any other field of config.json; may be repeated."),
    ] = None,
) -> None:
    """Train a model on a prepared dataset. The same command resumes it."""
    shape = {"width": width, "depth": depth, "window": window}
    fields = dict(map(_field, config or ())) | {k: v for k, v in shape.items() if v is not None}

    from drivegen import training

    settings = training.Settings(
        preset=preset,
        init=init,
        config=fields,
        cameras=cameras or (),
        steps=steps,
        minutes=minutes,
        seed=seed,
        learning_rate=learning_rate,
        batch_size=batch_size,
        accumulate=accumulate,
        checkpointing=checkpointing,
        save_every=save_every,
        validate_every=validate_every,
    )
    training.train(dataset, out, settings)


def _field(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise DrivegenError(f"--config {text} must be NAME=VALUE, as in noise_schedule=cosine.")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
