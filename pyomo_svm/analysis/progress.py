"""A progress bar that appears only once a run has proved long."""

import sys
from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import TypeVar

_T = TypeVar("_T")
_PATIENCE = 2.0  # seconds
_WIDTH = 30


def progress_bar(items: Iterable[_T], total: int, title: str, show: bool = True) -> Iterator[_T]:
    """Yield the items, and draw on standard error how many have been dealt with."""
    start, drawn = perf_counter(), False
    try:
        for done, item in enumerate(items, 1):
            yield item
            if show and (elapsed := perf_counter() - start) > _PATIENCE:
                bar, left = "#" * (_WIDTH * done // total), elapsed * (total - done) / done
                print(
                    f"\r{title} [{bar:{_WIDTH}}] {done}/{total}, {left:.0f} s left ",
                    end="",
                    file=sys.stderr,
                    flush=True,
                )
                drawn = True
    finally:
        if drawn:
            print(file=sys.stderr)
