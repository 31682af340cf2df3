"""The `drivegen` program, and `python -m drivegen`, which is how torchrun starts it."""

import gc

from drivegen.cli import main


def start() -> None:
    # torch and transformers make millions of objects that last for the whole run. Searching them
    # for cycles, while they load and again at exit, takes seconds.
    gc.set_threshold(100_000)
    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
