"""Messages and progress bars. Both go to stderr, so that stdout holds results alone."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")

# Markup is off so that file names and a model's words print as they are.
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


def counted(number: int, noun: str) -> str:
    """Such as `1 clip` or `2,000 clips`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def progress_bar() -> progress.Progress:
    """A bar that shows only on a terminal and leaves nothing behind. Bars may nest."""
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    with progress_bar() as bar:
        yield from bar.track(items, total=total, description=description)
