"""The `drivegen` program, and `python -m drivegen`, which is how torchrun starts it."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def start() -> None:
    # torch and transformers make millions of objects that last for the whole run. Searching them
    # for cycles while they load, and freeing them at exit, takes seconds.
    gc.set_threshold(100_000)
    status = 1
    atexit.register(lambda: _leave(status))  # registered first, so it follows the libraries' own
    # File names and a model's words may lie outside the terminal's encoding.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        from drivegen.cli import main  # here, so that an early Ctrl-C is caught too

        main()
    except KeyboardInterrupt:
        status = 130
    except SystemExit as stop:
        status = int(stop.code or 0)


def _leave(status: int) -> None:
    with suppress(BrokenPipeError):  # as under `head`
        sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    start()
