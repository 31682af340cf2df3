"""Narrations and their validation, for a terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table

from drivegen.narration.records import NOTICE, Agreement, Narration, Validation
from drivegen.progress import counted


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def print_narrations(narrations: Sequence[Narration]) -> None:
    console = _console()
    for narration in narrations:
        console.print(narration.name, style="bold")
        console.print(narration.narration, soft_wrap=True)
        rows = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
        for name, value in narration.values().items():
            sureness = f"{narration.confidence[name]:.0%}, {narration.basis[name]}"
            rows.add_row(_label(name), f"{value} ({sureness})")
        for moment in narration.timeline:
            movement = f"{moment.motion}, {moment.pace}"
            rows.add_row(f"{moment.start:g}-{moment.end:g} s", f"{moment.narration} ({movement})")
        if narration.advice:
            rows.add_row("advice", narration.advice)
        console.print(rows, "")
    console.print(NOTICE, style="dim")


def print_validation(validation: Validation) -> None:
    console = _console()
    periods = [f"{period.start:g}-{period.end:g} s" for period in validation.by_time]
    agreement = Table("", "prediction", "blank", "other clip", box=None)
    for name, each in validation.agreement.items():
        agreement.add_row(_label(name), *_shares(each))
    by_time = Table("", *map(_label, validation.agreement), box=None)
    for label, period in zip(periods, validation.by_time, strict=True):
        by_time.add_row(label, *(_share(each.prediction) for each in period.agreement.values()))
    accuracy = Table("", "clips", "classes", "real", "prediction", box=None)
    for name, score in validation.accuracy.items():
        shares = _share(score.real), _share(score.prediction)
        accuracy.add_row(_label(name), str(score.count), str(score.classes), *shares)
    for title, table in (
        (
            f"Agreement with the narration of the real future, {counted(validation.clips, 'clip')}",
            agreement,
        ),
        ("Agreement of the predictions over time", by_time),
        ("Balanced accuracy against labels", accuracy),
    ):
        if table.row_count:
            console.print(f"\n{title}", style="bold")
            console.print(table)
    for note in validation.notes:
        console.print(note)


def _label(name: str) -> str:
    return name.replace("_", " ")


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _shares(agreement: Agreement) -> list[str]:
    return [*map(_share, (agreement.prediction, agreement.blank, agreement.other_clip))]
