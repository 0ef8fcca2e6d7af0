"""Keep the machine busy: decode ahead, fill batches, and run copies of the model side by side."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import TypeVar

from fpeval.core import machine
from fpeval.core.tables import Array
from fpeval.infer.isolation import Log
from fpeval.infer.model import Frame, Model, Seen

T = TypeVar("T")
# A copy must have this many frames to repay the time that it takes to make.
FRAMES_PER_COPY = 8
# On a GPU, one copy sorts its boxes in Python while another's batch runs.
GPU_COPIES = 2


@dataclass
class _Batch:
    frames: list[Frame] = field(default_factory=list)
    running: Future[list[Seen]] | None = None


@dataclass(frozen=True)
class Pipeline:
    model: Model
    copies: int
    decoders: ThreadPoolExecutor
    start: Callable[[list[Frame]], Future[list[Seen]]]

    def detect(self, sources: Iterable[T], decode: Callable[[T], Array | None]) -> Iterator[Seen]:
        """What the model sees in each, in order. Only a window of frames is in memory."""
        filling: dict[tuple[int, ...], _Batch] = {}
        places: deque[tuple[_Batch, int] | None] = deque()

        def oldest() -> Seen:
            if (place := places.popleft()) is None:
                return Seen()
            batch, number = place
            return (batch.running or start(batch)).result()[number]

        def start(batch: _Batch) -> Future[list[Seen]]:
            del filling[batch.frames[0].padded.shape]
            batch.running = self.start(batch.frames)
            batch.frames = []
            return batch.running

        for frame in self._prepared(sources, decode):
            if frame is None:
                places.append(None)
            else:
                batch = filling.setdefault(frame.padded.shape, _Batch())
                places.append((batch, len(batch.frames)))
                batch.frames.append(frame)
                if len(batch.frames) == self.model.batch:
                    start(batch)
            if len(places) > 4 * self.copies * self.model.batch:
                yield oldest()
        for batch in list(filling.values()):
            start(batch)
        while places:
            yield oldest()

    def _prepared(
        self, sources: Iterable[T], decode: Callable[[T], Array | None]
    ) -> Iterator[Frame | None]:
        def prepare(source: T) -> Frame | None:
            return None if (pixels := decode(source)) is None else self.model.prepare(pixels)

        coming: deque[Future[Frame | None]] = deque()
        ahead = 2 * machine.cores()
        for source in sources:
            coming.append(self.decoders.submit(prepare, source))
            if len(coming) > ahead:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


@contextmanager
def pipeline(model: Model, log: Log, frames: int) -> Iterator[Pipeline]:
    """Use inside `isolated`. The fewer `frames` there are to share, the fewer copies it makes."""
    import torch

    copies = _copies(model, frames)
    idle = SimpleQueue[Model]()
    threads = min(model.threads, max(machine.all_cores() // copies, 1))
    for own in (model, *(model.copy() for _ in range(copies - 1))):
        idle.put(own)

    def begin() -> None:
        log.follow()
        # torch sets a new thread up on first use, which would undo the line after.
        torch.get_num_threads()
        torch.set_num_threads(threads)

    def detect(batch: list[Frame]) -> list[Seen]:
        own = idle.get()
        try:
            return own.detect(batch, log)
        finally:
            idle.put(own)

    runners = ThreadPoolExecutor(copies, initializer=begin)
    decoders = ThreadPoolExecutor(machine.cores(), initializer=log.follow)
    try:
        yield Pipeline(model, copies, decoders, lambda batch: runners.submit(detect, batch))
    finally:
        for pool in (decoders, runners):
            pool.shutdown(cancel_futures=True)


def _copies(model: Model, frames: int) -> int:
    """An export's runtime spreads itself over the cores."""
    most = {"cpu": machine.cores(), "cuda": GPU_COPIES}.get(model.predictor.model.device.type, 1)
    if model.exported or most == 1:
        return 1
    return max(1, min(most, min(model.room(), frames // FRAMES_PER_COPY) // model.batch))
