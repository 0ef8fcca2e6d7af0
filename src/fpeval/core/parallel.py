"""Spread work over threads, and show its progress."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from fpeval.core.heap import prime_heap

T = TypeVar("T")
R = TypeVar("R")

MOST_CORES = 8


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


class once(Generic[R]):
    """`cached_property` without the lock that, before Python 3.12, all instances share."""

    def __init__(self, compute: Callable[[Any], R]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, _: object = None) -> R:
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value


def thread_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`map` for work that releases the GIL. This thread takes its turn too."""
    results: dict[int, R] = {}
    errors: list[BaseException] = []
    # A list's iterator is safe to share between threads.
    waiting = iter(list(enumerate(items)))

    def work() -> None:
        # Each thread has a heap of its own.
        prime_heap()
        try:
            for place, item in waiting:
                results[place] = function(item)
        except BaseException as error:
            errors.append(error)
            deque(waiting, maxlen=0)

    helpers = [threading.Thread(target=work) for _ in range(min(cores(), len(items)) - 1)]
    for helper in helpers:
        helper.start()
    work()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
    return [results[place] for place in range(len(items))]


def in_pieces(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
