"""Work that holds the GIL, such as parsing, on several cores: on Linux, forked children share it.

Whatever a child fails at is done again in the parent, so errors are raised as in a plain loop.
"""

from __future__ import annotations

import mmap
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO, TypeVar

from fpeval.core.parallel import cores, progress

T = TypeVar("T")
R = TypeVar("R")

# All the tickets must fit in a pipe's smallest buffer.
TICKETS, TICKET_BYTES = 2048, 2
_ALIGNMENT = 16


def fork_map(
    function: Callable[[T], R], pieces: Sequence[T], label: str, worth_a_fork: int = 4
) -> list[R]:
    helpers = min(cores(), len(pieces) // worth_a_fork) - 1 if _can_fork() else 0
    if helpers < 1:
        return [function(piece) for piece in progress(pieces, label, len(pieces))]

    def work(places: Iterable[int]) -> dict[int, R]:
        done = {}
        with suppress(Exception):
            for place in places:
                done[place] = function(pieces[place])
        return done

    with ExitStack() as stack:
        places = stack.enter_context(_shared_range(len(pieces)))
        children = [stack.enter_context(_child(lambda: work(places))) for _ in range(helpers)]
        done = work(progress(places, label, len(pieces) // (helpers + 1) + 1))
        for collect in children:
            done |= collect() or {}
    return [done[n] if n in done else function(piece) for n, piece in enumerate(pieces)]


@contextmanager
def in_background(function: Callable[[], R]) -> Iterator[Callable[[], R]]:
    """Start `function` now, and give a way to wait for its result."""
    if cores() == 1 or not _can_fork():
        yield function
        return
    with _child(function) as collect:
        yield lambda: collect() or function()


def _can_fork() -> bool:
    """Another thread could hold a lock that a child would wait on for ever."""
    threads = [thread for thread in threading.enumerate() if "tqdm" not in type(thread).__module__]
    return sys.platform == "linux" and len(threads) == 1


@contextmanager
def _shared_range(count: int) -> Iterator[Iterator[int]]:
    """An iterator that gives each number to only one of the processes forked from this one."""
    source, sink = os.pipe()
    os.write(sink, b"".join(n.to_bytes(TICKET_BYTES, "big") for n in range(min(count, TICKETS))))
    os.close(sink)

    def numbers() -> Iterator[int]:
        while ticket := os.read(source, TICKET_BYTES):
            yield from range(int.from_bytes(ticket, "big"), count, TICKETS)

    try:
        yield numbers()
    finally:
        os.close(source)


@contextmanager
def _child(function: Callable[[], R]) -> Iterator[Callable[[], R | None]]:
    """Run `function` in a child. Collecting gives None if it failed."""
    with os.fdopen(os.memfd_create("fpeval"), "w+b") as mailbox:
        with warnings.catch_warnings():
            # The threads that Python warns of are libraries' idle pools, which no child uses.
            warnings.simplefilter("ignore", DeprecationWarning)
            running = [os.fork()]
        if running == [0]:
            try:
                _post(function(), mailbox)
                os._exit(0)
            finally:
                os._exit(1)

        def collect() -> R | None:
            failed = os.waitpid(running[0], 0)[1]
            running.clear()
            result: R | None = None if failed else _receive(mailbox)
            return result

        try:
            yield collect
        finally:
            for pid in running:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _post(result: object, mailbox: BinaryIO) -> None:
    """Arrays go beside the pickle, so that the parent can map them and need not copy them."""
    arrays: list[pickle.PickleBuffer] = []
    message = pickle.dumps(result, 5, buffer_callback=arrays.append)
    pickle.dump((message, [len(array.raw()) for array in arrays]), mailbox)
    for array in arrays:
        mailbox.write(bytes(-mailbox.tell() % _ALIGNMENT))
        mailbox.write(array.raw())
    mailbox.flush()


def _receive(mailbox: BinaryIO) -> Any:
    mailbox.seek(0)
    message, sizes = pickle.load(mailbox)
    mapped = memoryview(mmap.mmap(mailbox.fileno(), 0, access=mmap.ACCESS_COPY))
    arrays, end = [], mailbox.tell()
    for size in sizes:
        start = end + -end % _ALIGNMENT
        end = start + size
        arrays.append(mapped[start:end])
    return pickle.loads(message, buffers=arrays)
