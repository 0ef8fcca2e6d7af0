"""Run shards here, in local processes or on a Dask cluster, behind one interface."""

from __future__ import annotations

import io
import sys
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any

from fpeval.core import parallel
from fpeval.core.errors import InputError
from fpeval.infer.isolation import isolated
from fpeval.infer.model import Model
from fpeval.infer.pipeline import pipeline
from fpeval.infer.shard import Done, Shard, run_here
from fpeval.infer.spec import Spec

# An executor, and what to call while nothing finishes, which raises if nothing will.
Pool = tuple[Executor, Callable[[], None]]
Loaded = dict[str, Model]
# Enough to keep a large cluster busy, without flooding its scheduler.
SHARDS_IN_FLIGHT = 512
# A worker keeps its model between shards.
_in_this_worker: Loaded = {}


def run_shards(spec: Spec, shards: list[Shard]) -> Generator[tuple[int, Done]]:
    """Each shard's number and result, once, in the order that they finish."""
    workers = spec.asked["workers"] or 1
    scheduler = spec.asked["scheduler"]
    if not shards:
        return
    if workers == 1 and not scheduler:
        frames = sys.maxsize if shards[0].video else sum(len(shard.paths) for shard in shards)
        with isolated() as log, pipeline(_model(spec, {}), log, frames) as own:
            yield from enumerate(run_here(spec, shards, own))
        return
    todo = enumerate(shards)
    running: dict[Any, int] = {}
    with _cluster(scheduler) if scheduler else _local(workers) as (executor, check):
        while True:
            for number, shard in islice(todo, SHARDS_IN_FLIGHT - len(running)):
                running[executor.submit(_work, spec, shard)] = number
            if not running:
                return
            done = wait(running, 1, FIRST_COMPLETED).done
            if not done or any(future.cancelled() or future.exception() for future in done):
                check()
            for future in done:
                data, unreadable = future.result()
                yield running.pop(future), (io.BytesIO(data), unreadable)


def _work(spec: Spec, shard: Shard) -> tuple[bytes, list[str]]:
    """Workers share the machine among themselves, so each runs one copy of the model."""
    with isolated() as log, pipeline(_model(spec, _in_this_worker), log, frames=1) as own:
        (done,) = [(file.read(), unreadable) for file, unreadable in run_here(spec, [shard], own)]
        return done


def _model(spec: Spec, loaded: Loaded) -> Model:
    devices = spec.asked["device"].split(",") if spec.asked["device"] else [None]
    key = repr(spec.key())
    if key not in loaded:
        loaded.clear()
        loaded[key] = Model(spec, devices[parallel.place_in_pool % len(devices)])
    spec.check(loaded[key].settings)
    return loaded[key]


@contextmanager
def _local(workers: int) -> Iterator[Pool]:
    with parallel.process_pool(workers, "spawn") as executor:
        yield executor, lambda: None


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        from dask import config, utils
        from distributed import Client
    except ImportError:
        raise InputError('`scheduler=` needs Dask: pip install "fpeval[dask]"') from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from None
    patience = utils.parse_timedelta(config.get("distributed.comm.timeouts.connect"))
    last_staffed = time.monotonic()

    def check() -> None:
        """An adaptive cluster starts its workers only once it has work, so allow it some time."""
        nonlocal last_staffed
        try:
            staffed = client.nthreads() if client.status == "running" else None
        except (OSError, CancelledError):
            staffed = None
        if staffed is None:
            raise InputError(f"Lost the Dask scheduler at {address}. Run again to resume.")
        last_staffed = time.monotonic() if staffed else last_staffed
        if time.monotonic() - last_staffed > patience:
            raise InputError(f"The Dask cluster at {address} has had no worker for {patience:g} s.")

    with client:
        yield client.get_executor(pure=False), check
