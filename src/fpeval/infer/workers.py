"""Run shards here, in local processes or on a Dask cluster, behind one interface."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, ProcessPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any

from fpeval.core.errors import InputError
from fpeval.core.options import Options
from fpeval.infer.model import Spec
from fpeval.infer.shard import Shard, run_shard

Done = tuple[bytes, list[str]]
SHARDS_IN_FLIGHT = 512
_place_in_pool = 0


def run_shards(spec: Spec, shards: list[Shard], options: Options) -> Iterator[tuple[int, Done]]:
    """Each shard's number and result, once, in the order that they finish."""
    if not shards or (options.workers == 1 and not options.scheduler):
        yield from enumerate(_work(spec, shard) for shard in shards)
        return
    todo = enumerate(shards)
    running: dict[Any, int] = {}
    with _cluster(options.scheduler) if options.scheduler else _pool(options.workers) as executor:
        while True:
            for number, shard in islice(todo, SHARDS_IN_FLIGHT - len(running)):
                running[executor.submit(_work, spec, shard)] = number
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


def _work(spec: Spec, shard: Shard) -> Done:
    devices = spec.device.split(",") if spec.device else [None]
    with _ONE_AT_A_TIME:
        return run_shard(spec, shard, devices[_place_in_pool % len(devices)])


# A Dask worker may have several threads, and one model cannot serve two at once.
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def _pool(workers: int) -> Iterator[Executor]:
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, _start_worker, (context.Value("i", 0),))
    try:
        yield pool
    except BrokenExecutor:
        raise InputError("A worker process died. Run the command again to resume.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(started: Any) -> None:
    global _place_in_pool
    with started.get_lock():
        _place_in_pool, started.value = started.value, started.value + 1
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install "fpeval[dask]"') from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise InputError(f"Dask workers keep dying. Run again to resume. {error}") from None
