import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored


@pytest.fixture(scope="session")
def missing():
    """Call with a reason when outside material is missing: skips, or fails under CI=true."""
    return pytest.fail if os.environ.get("CI") == "true" else pytest.skip


@pytest.fixture(scope="session")
def shared(missing):
    if not SHARED.is_dir():
        missing(f"needs the reference material in {SHARED}")
    return SHARED


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DRIVEGEN_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process, which spares each test the imports."""
    from drivegen.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["drivegen", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run
