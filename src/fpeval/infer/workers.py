"""Run shards here, in local processes or on a Dask cluster, behind one interface."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, wait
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
    with _cluster(scheduler) if scheduler else parallel.process_pool(workers, "spawn") as executor:
        while True:
            for number, shard in islice(todo, SHARDS_IN_FLIGHT - len(running)):
                running[executor.submit(_work, spec, shard)] = number
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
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
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('`scheduler=` needs Dask: pip install "fpeval[dask]"') from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
