"""Run shards here, in local processes or on a Dask cluster, behind one interface."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any

from fpeval.core import parallel
from fpeval.core.errors import InputError
from fpeval.infer.isolation import isolated
from fpeval.infer.model import Model
from fpeval.infer.shard import Shard, run_shard
from fpeval.infer.spec import Spec

Done = tuple[bytes, list[str]]
# An executor, and what to call while nothing finishes, which raises if nothing will.
Pool = tuple[Executor, Callable[[], None]]
Loaded = dict[str, Model]
SHARDS_IN_FLIGHT = 512
# A worker keeps its model between shards.
_in_this_worker: Loaded = {}


def run_shards(spec: Spec, shards: list[Shard]) -> Iterator[tuple[int, Done]]:
    """Each shard's number and result, once, in the order that they finish."""
    workers, scheduler = spec.asked.workers or 1, spec.asked.scheduler
    if not shards or (workers == 1 and not scheduler):
        loaded: Loaded = {}
        yield from enumerate(_work(spec, shard, loaded) for shard in shards)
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
                yield running.pop(future), future.result()


def _work(spec: Spec, shard: Shard, loaded: Loaded | None = None) -> Done:
    devices = spec.asked.device.split(",") if spec.asked.device else [None]
    loaded, key = _in_this_worker if loaded is None else loaded, repr(spec.key())
    with isolated() as log:
        import torch

        if key not in loaded:
            loaded.clear()
            loaded[key] = Model(spec, devices[parallel.place_in_pool % len(devices)])
        spec.check(loaded[key].settings)
        torch.set_num_threads(loaded[key].threads)
        return run_shard(spec, shard, loaded[key], log)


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
