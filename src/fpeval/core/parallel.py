"""Share work between threads, or between processes where the caller has asked for them."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from fpeval.core.machine import cores

T = TypeVar("T")
R = TypeVar("R")

# How many processes `process_map` may use, and how they are started if that is settled.
_allowed = ContextVar[tuple[int, str | None]]("processes", default=(1, None))
# With less work than this, a process costs more to start than it saves.
_PIECES_PER_PROCESS = 4
# In a worker: its place in the pool, and the function that it was started with.
place_in_pool = 0
_function: Callable[[Any], Any]


def thread_map(function: Callable[[T], R], items: Sequence[T], label: str = "") -> list[R]:
    """`map` for work that releases the GIL. With a `label`, it shows its progress."""
    if len(items) < 2:
        return [function(item) for item in items]
    with futures.ThreadPoolExecutor(cores()) as pool:
        results = pool.map(function, items)
        return list(progress(results, label, len(items)) if label else results)


@contextmanager
def processes(workers: int | None, start_method: str | None = None) -> Iterator[None]:
    """Let this thread use `workers` processes inside the block. None keeps what is allowed now."""
    before = _allowed.get()
    token = _allowed.set((workers or before[0], start_method or before[1]))
    try:
        yield
    finally:
        _allowed.reset(token)


def process_map(function: Callable[[T], R], pieces: Sequence[T], label: str) -> Iterator[R]:
    """`map` for work that holds the GIL, such as parsing. `function` must be fit to pickle."""
    allowed, start_method = _allowed.get()
    if (workers := min(allowed, len(pieces) // _PIECES_PER_PROCESS)) < 2:
        yield from progress(map(function, pieces), label, len(pieces))
        return
    with process_pool(workers, start_method or _quickest_safe_start(), function) as pool:
        yield from progress(pool.map(_call, pieces), label, len(pieces))


def _quickest_safe_start() -> str:
    """A fork would inherit any lock that another thread holds."""
    return "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"


@contextmanager
def process_pool(
    workers: int, start_method: str, function: object = None
) -> Iterator[futures.Executor]:
    """Workers that end with their parent. `function` travels once to each, not with each piece."""
    import multiprocessing

    context: Any = multiprocessing.get_context(start_method)
    places = context.SimpleQueue()
    for place in range(workers):
        places.put(place)
    pool = futures.ProcessPoolExecutor(workers, context, _start, (places, function))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _start(places: Any, function: Any) -> None:
    from multiprocessing import parent_process

    global place_in_pool, _function
    place_in_pool = places.get()
    _function = function

    def end_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=end_with, args=[parent_process()], daemon=True).start()


def _call(piece: object) -> Any:
    return _function(piece)


def progress(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield `items`, with a bar and the time left if stderr is a terminal."""
    if total < 2 or not (sys.stderr and sys.stderr.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    ) as bar:
        yield from bar.track(items, total, description=escape(label))


def in_pieces(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
