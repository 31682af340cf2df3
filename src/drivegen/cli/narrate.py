"""`drivegen narrate`."""

from pathlib import Path
from typing import Annotated

import typer

from drivegen.cli.options import Cameras, OnlySplit, SourceFps, Sources, Start
from drivegen.errors import DrivegenError
from drivegen.files import to_json

ADVICE = "Advice"


def narrate(
    sources: Sources,
    vlm: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FOLDER",
            help="EILEV or a chat VLM, by hub name or folder.",
            show_default="SmolVLM2-500M",
        ),
    ] = None,
    examples: Annotated[
        Path | None,
        typer.Option(help="A CSV or JSONL table of `clip` and `sentence`, or a labelled dataset."),
    ] = None,
    shots: Annotated[
        int | None,
        typer.Option(min=1, help="Examples to show.", show_default="a whole table; 4 of a dataset"),
    ] = None,
    validate: Annotated[
        bool, typer.Option("--validate", help="Compare predictions with their real futures too.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")] = False,
    cameras: Cameras = None,
    split: OnlySplit = None,
    start: Start = 0.0,
    frames: Annotated[
        int | None, typer.Option(min=1, help="Narrate no more than this many frames of a clip.")
    ] = None,
    size: Annotated[int, typer.Option(min=1, help="Frames are stretched to this square.")] = 128,
    source_fps: SourceFps = None,
    advice: Annotated[bool, typer.Option(help="Advise the driver.", rich_help_panel=ADVICE)] = True,
    advisor: Annotated[
        str | None,
        typer.Option(
            help="A language model by hub name or folder, or an OpenAI-compatible URL.",
            show_default="the VLM",
            rich_help_panel=ADVICE,
        ),
    ] = None,
    advisor_model: Annotated[
        str | None, typer.Option(help="The model to ask for at that URL.", rich_help_panel=ADVICE)
    ] = None,
    advisor_timeout: Annotated[
        float, typer.Option(help="Seconds to wait for that URL.", rich_help_panel=ADVICE)
    ] = 60.0,
) -> None:
    """Describe clips, or the predicted frames of what `generate` wrote, and advise the driver."""
    if shots and examples is None:
        raise DrivegenError("--shots needs --examples to draw from.")
    if advisor_model and not advisor:
        raise DrivegenError("--advisor-model needs the server's URL in --advisor.")
    if advisor and not advice:
        raise DrivegenError("--advisor and --no-advice contradict each other; drop one.")

    from drivegen import narration
    from drivegen.cli.narration_tables import print_narrations, print_validation
    from drivegen.narration.examples import SHOTS, TABLES
    from drivegen.narration.futures import read_futures, result_of
    from drivegen.sources import Reading, find_recordings

    # Whatever can be refused is checked before a model is loaded.
    reading = Reading(size=size, start=start, frames=frames, source_fps=source_fps)
    recordings = find_recordings(sources, cameras=cameras or (), split=split)
    results = [result for result in map(result_of, recordings) if result] if validate else []
    if validate and not results:
        raise DrivegenError("--validate needs a folder that `drivegen generate` wrote.")
    shown = []
    if examples and examples.suffix.lower() in TABLES:
        shown = narration.read_examples(examples, size)
    elif examples:
        shots = shots or SHOTS
        shown = narration.draw_examples(examples, shots, size)
    other = narration.load_advisor(advisor, advisor_model, advisor_timeout) if advisor else None
    narrator = narration.load_narrator(
        vlm or narration.DEFAULT_VLM, examples=shown, shots=shots, advisor=other
    )

    narrations = narrator.narrate(read_futures(recordings, reading), advice=advice)
    validation = narration.validate(results, narrator) if validate else None
    if json:
        document = {"vlm": narrator.vlm.name, "notice": narration.NOTICE, "clips": narrations}
        print(to_json(document | ({"validation": validation} if validation else {})))
    else:
        print_narrations(narrations)
        if validation:
            print_validation(validation)
    if failure := next((each.no_advice for each in narrations if each.no_advice), None):
        raise DrivegenError(failure)
