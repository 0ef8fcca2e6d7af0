"""Spread work over the machine's cores, and show its progress."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import BinaryIO, TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_CORES = 8
PIECES_WORTH_A_FORK = 8


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(usable, MOST_CORES)


def progress(
    items: Iterable[T], label: str, total: int, weigh: Callable[[T], int] = lambda _: 1
) -> Iterator[T]:
    """Yield `items`, with a bar and the time left on a terminal once a second has passed."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield from items
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% {bar} {remaining} left"
    with tqdm(desc=label, total=total, delay=1, leave=False, bar_format=layout) as bar:
        for item in items:
            bar.update(weigh(item))
            yield item


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map` for work that releases the GIL."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))


def fork_map(function: Callable[[T], R], pieces: Sequence[T], label: str) -> list[R]:
    """`map` for parsing, which holds the GIL: forked children each take a share.

    A share whose child fails is done again here, so errors are raised as in a plain loop.
    """
    others = [thread for thread in threading.enumerate() if "tqdm" not in type(thread).__module__]
    safe = sys.platform == "linux" and len(others) == 1
    count = max(1, min(cores(), len(pieces) // PIECES_WORTH_A_FORK)) if safe else 1
    own, *shares = (
        pieces[len(pieces) * i // count : len(pieces) * (i + 1) // count] for i in range(count)
    )
    with ExitStack() as stack:
        children = [stack.enter_context(_Child(function, share)) for share in shares]
        results = [function(piece) for piece in progress(own, label, len(own))]
        for child, share in zip(children, shares, strict=True):
            results += child.results() or map(function, share)
    return results


class _Child:
    def __init__(self, function: Callable[[T], object], share: Sequence[T]) -> None:
        self.mailbox: BinaryIO = os.fdopen(os.memfd_create("fpeval"), "w+b")
        with warnings.catch_warnings():
            # The threads that Python warns of are libraries' idle pools, which no child uses.
            warnings.simplefilter("ignore", DeprecationWarning)
            self.pid = os.fork()
        if self.pid == 0:
            try:
                pickle.dump([function(piece) for piece in share], self.mailbox, protocol=5)
                self.mailbox.flush()
                os._exit(0)
            finally:
                os._exit(1)

    def results(self) -> list[R] | None:
        _, failed = os.waitpid(self.pid, 0)
        self.pid = 0
        self.mailbox.seek(0)
        return None if failed else pickle.load(self.mailbox)

    def __enter__(self) -> _Child:
        return self

    def __exit__(self, *_: object) -> None:
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        self.mailbox.close()


def in_pieces(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
