"""A few images, or one clip, in; a Parquet file of what the model saw in them out."""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa

from fpeval.core.errors import InputError
from fpeval.core.tables import CORNERS, Array, Columns, Shape, objects
from fpeval.infer.model import Model, Seen
from fpeval.infer.pipeline import Pipeline
from fpeval.infer.spec import Spec
from fpeval.read.clips import Clip
from fpeval.read.predictions import saved

# A temporary file, and the paths that could not be read.
Done = tuple[IO[bytes], list[str]]
# A clip's rows are written out after so many frames, so that its memory stays level.
FRAMES_IN_MEMORY = 512
_NOTHING = np.full((1, 6), np.nan, np.float32)


@dataclass(frozen=True)
class Shard:
    names: list[str]
    paths: list[str]
    video: bool


def run_here(spec: Spec, shards: list[Shard], pipeline: Pipeline) -> Iterator[Done]:
    """Images flow on from one shard into the next, so that no core waits at a shard's end."""
    model = pipeline.model
    video = shards[0].video
    header = saved.Header(
        format_version=saved.FORMAT_VERSION,
        names=model.names,
        floor=model.floor,
        video=video,
        weights=os.path.basename(spec.weights),
        weights_sha256=spec.sha256,
        ultralytics=spec.ultralytics,
        settings=model.settings,
    )
    coming = pipeline.detect(chain.from_iterable(shard.paths for shard in shards), model.read)
    for shard in shards:
        with TemporaryFile() as file:
            with saved.writer(file, saved.schema_for(header)) as writer:
                unreadable = []
                for seen, facts in _clip(shard, pipeline) if video else _images(shard, coming):
                    writer.write_table(_table(seen, facts, header))
                    paths = zip(shard.paths, seen, strict=False)
                    unreadable += [path for path, one in paths if not one.size]
            file.seek(0)
            yield file, unreadable


def _images(shard: Shard, coming: Iterator[Seen]) -> Iterator[tuple[list[Seen], Columns]]:
    seen = list(islice(coming, len(shard.paths)))
    yield seen, _facts(seen, shard.names, None)


def _clip(shard: Shard, pipeline: Pipeline) -> Iterator[tuple[list[Seen], Columns]]:
    """Times are known only at the clip's end, so until then the detections wait on disk."""
    clip = Clip(shard.paths[0], pipeline.model.settings.stride)
    pieces = 0
    coming = pipeline.detect(clip.frames(), lambda frame: _for_model(frame, pipeline.model))
    with TemporaryFile() as waiting:
        while seen := list(islice(coming, FRAMES_IN_MEMORY)):
            pickle.dump(seen, waiting)
            pieces += 1
        edges, truncated, _ = clip.timing()
        waiting.seek(0)
        for piece in range(pieces):
            seen = pickle.load(waiting)
            kept = np.arange(len(seen)) + piece * FRAMES_IN_MEMORY
            facts = _facts(seen, shard.names * len(seen), saved.TRUNCATED if truncated else None)
            frame = (kept + 1) * clip.stride - 1
            yield seen, facts | {"frame": frame, "start": edges[kept], "end": edges[kept + 1]}
    if not pieces:
        yield [Seen()], _facts([Seen()], shard.names, None)


def _facts(seen: Iterable[Seen], names: list[str], problem: str | None) -> Columns:
    problems = [problem if one.size else saved.UNREADABLE for one in seen]
    return {"image": _texts(names), "problem": _texts(problems)}


def _for_model(frame: Array, model: Model) -> Array:
    import cv2

    if model.channels not in (1, 3):
        raise InputError(f"The model takes {model.channels} channels, which no video has.")
    return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)[..., None] if model.channels == 1 else frame


def _table(seen: list[Seen], facts: Columns, header: saved.Header) -> Any:
    """`facts` have a row for each image or frame."""
    parts = [_NOTHING if one.rows is None or not len(one.rows) else one.rows for one in seen]
    rows = np.concatenate(parts)
    owner = np.arange(len(seen)).repeat([len(p) for p in parts])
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
