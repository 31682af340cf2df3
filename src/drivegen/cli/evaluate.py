"""`drivegen evaluate`."""

import re
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from drivegen.cli.options import SourceFps
from drivegen.errors import DrivegenError, UnavailableError
from drivegen.files import to_json
from drivegen.progress import say

if TYPE_CHECKING:
    from drivegen.metrics import Evaluation
    from drivegen.narration import Validation

PLAIN = "Other models' videos"
OUR_TITLE = re.compile("<title>Evaluation of .* · drivegen</title>".encode())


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
            help="Quicker: fvd, fvd-detail, pixels, lpips or motion; repeat it.", show_default="all"
        ),
    ] = None,
    baselines: Annotated[bool, typer.Option(help="Score freeze, flow and replay too.")] = True,
    frames: Annotated[
        int | None, typer.Option(help="Score no further, counting the observed frames.")
    ] = None,
    narration: Annotated[
        bool,
        typer.Option("--narration", help="Ask a VLM whether it sees the same in both futures."),
    ] = False,
    vlm: Annotated[
        str | None, typer.Option(help="The VLM for --narration.", show_default="SmolVLM2-500M")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="Where to write the page.", show_default="DIR/report.html")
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
    if vlm and not narration:
        raise DrivegenError("--vlm is for --narration; give that too, or drop it.")
    if real and narration:
        raise DrivegenError("--narration reads what `generate` wrote; drop it or --real.")
    if report and (report.suffix.lower() not in (".html", ".htm") or report.is_dir()):
        raise DrivegenError(f"--report {report} must name an .html file.")

    from drivegen.metrics.sharding import torchrun_team
    from drivegen.report import write_evaluation_report

    with torchrun_team() as team:
        evaluation = metrics.evaluate(folders, options, team=team)
    if team.rank:
        return
    validations = _validate(evaluation, folders, vlm) if narration else {}
    if json:
        extra = {"narration": validations or None} if narration else {}
        print(to_json(evaluation.document() | extra))
    else:
        print_evaluation(evaluation, validations)
    page = report or _free_page(folders[0], "report" if len(folders) == 1 else "comparison")
    try:
        say(f"Report: {write_evaluation_report(page, evaluation, validations)}")
    except OSError as error:
        if report:
            raise
        say(f"No report was written to {page} ({error.strerror}); --report names another place.")


def _validate(
    evaluation: "Evaluation", folders: list[Path], vlm: str | None
) -> "dict[str, Validation]":
    from drivegen.narration import DEFAULT_VLM, load_narrator, validate
    from drivegen.results import load_results

    try:
        narrator = load_narrator(vlm or DEFAULT_VLM)
    except UnavailableError as error:
        for run in evaluation.runs:
            run.reasons["narration"] = str(error)
        return {}
    runs = zip(evaluation.runs, folders, strict=True)
    return {run.name: validate(load_results(folder), narrator) for run, folder in runs}


def _free_page(folder: Path, stem: str) -> Path:
    """A name that replaces nothing but an earlier evaluation: `run`'s report, for one, stays."""
    folder = folder if folder.is_dir() else folder.parent
    names = chain([stem, "evaluation"], (f"evaluation-{number}" for number in count(2)))
    pages = (folder / f"{name}.html" for name in names)
    return next(p for p in pages if not p.exists() or OUR_TITLE.search(p.read_bytes()))
