"""The command line: parse, call, print. Heavy imports wait until a command needs them."""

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
app.command()(run)
app.command()(render)
app.command()(prepare)
app.command()(train)
app.command()(generate)
app.command()(evaluate)
app.command()(narrate)
app.command()(schedule)
app.command()(reproduce)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="drivegen")
    except DrivegenError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:  # a full disk, a read-only folder
        say(f"Error: {error}.")
        sys.exit(1)
