"""The `drivegen` program, and `python -m drivegen`, which is how torchrun starts it."""

import gc
import sys


def start() -> None:
    # torch and transformers make millions of objects that last for the whole run. Searching them
    # for cycles, while they load and again at exit, takes seconds.
    gc.set_threshold(100_000)
    # File names and a model's words may lie outside the terminal's encoding.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        from drivegen.cli import main  # here, so that an early Ctrl-C is caught too

        main()
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
