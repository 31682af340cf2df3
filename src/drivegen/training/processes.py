"""The processes of one run: how they share work, errors and the request to stop."""

import atexit
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast_object_list

from drivegen.device import best_device
from drivegen.errors import DrivegenError

T = TypeVar("T")


def join() -> Accelerator:
    """Meet the other processes that torchrun started, if there are any."""
    # Looking for unused parameters also stops DDP from regrouping its buckets after the first
    # step, which would make a resumed run add its gradients in another order.
    ddp = DistributedDataParallelKwargs(find_unused_parameters=True)
    # Objectives apply autocast themselves, where it is safe.
    on_cpu = best_device().type == "cpu"
    accelerator = Accelerator(cpu=on_cpu, mixed_precision="no", kwargs_handlers=[ddp])
    atexit.register(accelerator.state.destroy_process_group)
    return accelerator


def on_main(accelerator: Accelerator, work: Callable[[], T]) -> T:
    """Run `work` in the main process alone, and give every process its result or its error."""
    outcome: list[Any] = [None, None]
    if accelerator.is_main_process:
        try:
            outcome[0] = work()
        except (DrivegenError, OSError) as error:
            outcome[1] = error
    result, failure = broadcast_object_list(outcome)
    if failure is not None:
        raise failure
    return result


@dataclass
class StopRequest:
    signal: int = 0  # the number of the signal that asked, if any has


@contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    """Hold Ctrl-C and SIGTERM back until the block ends. A second Ctrl-C does not wait."""
    request = StopRequest()

    def note(number: int, _frame: object) -> None:
        if request.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        request.signal = number

    may_handle = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if may_handle else ()
    handlers = {number: signal.signal(number, note) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if request.signal:
        signal.raise_signal(request.signal)
