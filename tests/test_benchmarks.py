import subprocess
import sys
from inspect import signature

import pytest
from typer.main import get_command

from drivegen.cli import app

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs Linux or macOS")


def test_the_rows_cover_every_verb_with_options_that_it_takes():
    from benchmarks.rows import ROWS

    verbs, covered = get_command(app).commands, set()
    for row in ROWS:
        work, *arguments = row.job
        signature(work).bind(*arguments)
        if arguments[:2] == ["-m", "drivegen"] and arguments[2] != "--help":
            verb, *options = arguments[2:]
            covered.add(verbs[verb].make_context(verb, options).info_name)
    assert covered == set(verbs)


def test_a_chosen_row_is_printed_as_markdown(pytestconfig):
    command = [sys.executable, "-m", "benchmarks", "help"]
    heading, _, row = subprocess.check_output(command, cwd=pytestconfig.rootpath).splitlines()
    cells = dict(zip(heading.split(b"|"), row.split(b"|"), strict=True))
    assert cells[b" Command or call "] == b" `drivegen --help` "
    assert 5 < float(cells[b" Peak MB "]) < 150  # so torch was not imported
