"""The work of one worker: a few images, or one clip, in; a small Parquet file's bytes out."""

from __future__ import annotations

import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from fpeval.core.errors import InputError
from fpeval.core.tables import CORNERS, Array, Columns, Shape, objects
from fpeval.infer.isolation import Log
from fpeval.infer.model import Model
from fpeval.infer.spec import Spec
from fpeval.read.clips import Clip
from fpeval.read.predictions import saved

T = TypeVar("T")
FRAMES_AHEAD = 2
_NOTHING = np.full((1, 6), np.nan, np.float32)


@dataclass(frozen=True)
class Shard:
    names: list[str]
    paths: list[str]
    video: bool


@dataclass(frozen=True)
class _Seen:
    """One image or frame. An unreadable one has no size."""

    size: tuple[int, int] | None = None
    rows: Array | None = None
    shapes: list[Shape] | None = None


def run_shard(spec: Spec, shard: Shard, model: Model, log: Log) -> tuple[bytes, list[str]]:
    """The shard's file, and the paths that could not be read."""
    problem, times = None, dict[str, Array]()
    if shard.video:
        clip = Clip(shard.paths[0], model.settings.stride)
        seen = _detect(model, (_for_model(frame, model) for frame in clip.frames()), log)
        edges, truncated, _ = clip.timing()
        problem, frames = saved.TRUNCATED if truncated else None, np.arange(1, len(seen) + 1)
        if seen:
            times = {"frame": frames * clip.stride - 1, "start": edges[:-1], "end": edges[1:]}
        seen = seen or [_Seen()]
    else:
        seen = _detect(model, map(model.read, shard.paths), log)
    texts: dict[str, Sequence[str | None]] = {
        "image": shard.names * (len(seen) if shard.video else 1),
        "problem": [problem if one.size else saved.UNREADABLE for one in seen],
    }
    facts = times | {name: _texts(values) for name, values in texts.items()}
    header = saved.Header(
        format_version=saved.FORMAT_VERSION,
        names=model.names,
        floor=model.floor,
        video=shard.video,
        weights=os.path.basename(spec.weights),
        weights_sha256=spec.sha256,
        ultralytics=spec.ultralytics,
        settings=model.settings,
    )
    table, file = _table(seen, facts, header), pa.BufferOutputStream()
    with saved.writer(file, table.schema) as writer:
        writer.write_table(table)
    unreadable = [path for path, one in zip(shard.paths, seen, strict=False) if not one.size]
    return file.getvalue().to_pybytes(), unreadable


def _for_model(frame: Array, model: Model) -> Array:
    import cv2

    if model.channels not in (1, 3):
        raise InputError(f"The model takes {model.channels} channels, which no video has.")
    return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)[..., None] if model.channels == 1 else frame


def _detect(model: Model, frames: Iterator[Array | None], log: Log) -> list[_Seen]:
    """Only frames of one size share a batch, so that none changes another's padding."""
    seen: list[_Seen] = []
    waiting: dict[tuple[int, ...], dict[int, Array]] = defaultdict(dict)

    def run(shape: tuple[int, ...]) -> None:
        batch = waiting.pop(shape)
        for place, found in zip(batch, model.detect(list(batch.values()), log), strict=True):
            seen[place] = _Seen((shape[1], shape[0]), *found)

    for place, frame in enumerate(_ahead(frames, FRAMES_AHEAD * model.batch)):
        seen.append(_Seen())
        if frame is not None:
            waiting[frame.shape][place] = frame
            if len(waiting[frame.shape]) == model.batch:
                run(frame.shape)
            elif len(waiting) > 4:
                run(next(iter(waiting)))
    for shape in list(waiting):
        run(shape)
    return seen


def _ahead(items: Iterator[T], count: int) -> Iterator[T]:
    """Decode in a thread while the model runs."""
    end: Any = object()
    with ThreadPoolExecutor(1) as decoder:
        coming = deque(decoder.submit(next, items, end) for _ in range(count))
        while (item := coming.popleft().result()) is not end:
            coming.append(decoder.submit(next, items, end))
            yield item


def _table(seen: list[_Seen], facts: Columns, header: saved.Header) -> Any:
    """`facts` have a row for each image or frame."""
    parts = [_NOTHING if one.rows is None or not len(one.rows) else one.rows for one in seen]
    rows, owner = np.concatenate(parts), np.arange(len(seen)).repeat([len(p) for p in parts])
    empty = np.isnan(rows[:, 5])
    sizes = np.array([one.size or (0, 0) for one in seen])
    columns = {name: pa.array(values[owner]) for name, values in facts.items()}
    for name, side in zip(("width", "height"), sizes[owner].T, strict=True):
        columns[name] = pa.array(side, mask=side == 0)
    for name, values in zip((*CORNERS, "score"), rows.T, strict=False):
        columns[name] = pa.array(values, mask=empty)
    columns["class_id"] = pa.array(np.nan_to_num(rows[:, 5]).astype(np.int32), mask=empty)
    columns["class_name"] = pa.array(_texts(header.names)).take(columns["class_id"])
    columns["segmentation"] = pa.array([_as_json(s) for one in seen for s in one.shapes or [None]])
    return saved.table_of(columns, header)


def _texts(texts: Sequence[str | None]) -> Array:
    """Parquet takes only Unicode, which not every file name is."""
    return objects([text and text.encode(errors="backslashreplace").decode() for text in texts])


def _as_json(shape: Shape) -> str | None:
    if not isinstance(shape, list):
        return None
    return msgspec.json.encode([polygon.ravel().round(3).tolist() for polygon in shape]).decode()
