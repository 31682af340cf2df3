"""The command line: parse, call, print. Heavy imports wait until a command needs them."""

import errno
import sys

import typer

from drivegen.cli.evaluate import evaluate
from drivegen.cli.generate import generate
from drivegen.cli.narrate import narrate
from drivegen.cli.prepare import prepare
from drivegen.cli.render import render
from drivegen.cli.reproduce import reproduce
from drivegen.cli.run import run
from drivegen.cli.schedule import schedule
from drivegen.cli.train import train
from drivegen.errors import DrivegenError
from drivegen.progress import say

app = typer.Typer(
    help="Watch a few seconds of driving, then generate, score and narrate what comes next.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (run, render, prepare, train, generate, evaluate, narrate, schedule, reproduce):
    app.command()(command)

REMEDIES: dict[int | None, str] = {
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT], "make room and try again"),
    **dict.fromkeys([errno.EROFS, errno.EACCES], "name a place that you may read and write"),
    **dict.fromkeys([errno.EEXIST, errno.ENOTDIR], "a file stands where a folder is needed"),
}


def main() -> None:
    try:
        app(prog_name="drivegen")
    except Exception as error:
        if (sentence := _explain(error)) is None:
            raise
        say(f"Error: {sentence}")
        sys.exit(1)


def _explain(error: Exception) -> str | None:
    """One sentence for a fault of the input or the machine. A bug gets none."""
    if isinstance(error, DrivegenError):
        return str(error)
    if isinstance(error, OSError):
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return f"{cause}; {REMEDIES.get(error.errno, 'check the path and its disk')}."
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":  # torch's
        return (
            f"Out of memory ({str(error).partition('. ')[0] or 'RAM'}); close other programs, "
            "or lower --frames, --size or --batch-size."
        )
    return None
