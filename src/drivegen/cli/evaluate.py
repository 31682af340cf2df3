"""`drivegen evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from drivegen.cli.options import SourceFps
from drivegen.files import to_json

PLAIN = "Other models' videos"


def evaluate(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="What `generate` wrote; several are compared."),
    ],
    i3d_weights: Annotated[
        Path | None,
        typer.Option(help="A TorchScript I3D that you trust.", show_default="from Hugging Face"),
    ] = None,
    features: Annotated[
        Literal["i3d", "vjepa2"], typer.Option(help="The network behind the Fréchet distance.")
    ] = "i3d",
    only: Annotated[
        list[str] | None,
        typer.Option(
            help="fvd, fvd-detail, pixels, lpips or motion; repeat it.", show_default="all"
        ),
    ] = None,
    baselines: Annotated[bool, typer.Option(help="Score freeze, flow and replay too.")] = True,
    frames: Annotated[
        int | None, typer.Option(help="Score no further, counting the observed frames.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
    real: Annotated[
        Path | None,
        typer.Option(help="Real videos; each DIR then holds plain videos.", rich_help_panel=PLAIN),
    ] = None,
    observe: Annotated[
        int | None,
        typer.Option(
            help="Frames at the start that were given, not generated.",
            show_default="0",
            rich_help_panel=PLAIN,
        ),
    ] = None,
    size: Annotated[
        int | None,
        typer.Option(
            help="Stretch both sides to this square.",
            show_default="the generated videos' shorter side, up to 256",
            rich_help_panel=PLAIN,
        ),
    ] = None,
    fps: Annotated[
        float | None,
        typer.Option(
            help="Resample both sides to this rate.",
            show_default="the generated videos'",
            rich_help_panel=PLAIN,
        ),
    ] = None,
    source_fps: SourceFps = None,
) -> None:
    """Score generated videos against real ones, beside baselines and with intervals."""
    from drivegen import metrics
    from drivegen.cli.score_tables import print_evaluation
    from drivegen.metrics.options import PARTS

    options = metrics.Options(
        features=features,
        i3d_weights=i3d_weights,
        only=only or PARTS,
        baselines=baselines,
        frames=frames,
        real=real,
        observe=observe,
        size=size,
        fps=fps,
        source_fps=source_fps,
    )
    from drivegen.metrics.sharding import torchrun_team

    with torchrun_team() as team:
        evaluation = metrics.evaluate(folders, options, team=team)
    if team.rank:
        return
    if json:
        print(to_json(evaluation.document()))
    else:
        print_evaluation(evaluation)
