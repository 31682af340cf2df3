"""Sharing clips among the processes that torchrun started."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from torch import distributed

from drivegen.errors import DrivegenError
from drivegen.progress import track

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    def gather(self, value: T) -> list[T]:
        """Every process's value, in order of rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def map(self, work: Callable[[T], R], items: Sequence[T], description: str) -> list[R]:
        """Each process does its share, and all get every result, or else the same error."""
        mine = items[self.rank :: self.size]
        share: list[R] | Exception
        try:
            share = [work(item) for item in (mine if self.rank else track(mine, description))]
        except (DrivegenError, OSError) as error:
            share = error
        results: list[Any] = [None] * len(items)
        for rank, theirs in enumerate(self.gather(share)):
            if isinstance(theirs, Exception):
                raise theirs
            results[rank :: self.size] = theirs
        return results


@contextmanager
def torchrun_team() -> Iterator[Team]:
    """All the processes of this torchrun job, or this one alone."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Team()
        return
    # Only scores are exchanged, so gloo serves on any device. Cached shares finish far earlier.
    distributed.init_process_group("gloo", timeout=timedelta(days=1))
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
