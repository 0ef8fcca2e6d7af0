"""Our own predictions file: Parquet with a row per detection, and one for each image with none.

Its key-value metadata holds a JSON header under `fpeval`. Files of every released format version
must stay readable.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from fpeval.core.errors import InputError
from fpeval.core.options import PredictionOptions, needs_shapes
from fpeval.core.records import Inference, Provenance, Record
from fpeval.core.tables import (
    CORNERS,
    Array,
    Detections,
    Images,
    Ints,
    Predictions,
    Timing,
    objects,
    opens_run,
    to_ltwh,
)
from fpeval.read.arrow import dictionary, open_parquet, to_numpy
from fpeval.read.coco_shapes import read_shape
from fpeval.read.documents import parse_json
from fpeval.read.source import Source
from fpeval.read.validate import (
    ANY_INVERTED,
    checked_boxes,
    checked_classes,
    checked_scores,
    refuse,
)

FORMAT_VERSION = 1
KEY = b"fpeval"
# A row group is read and copied whole, and this many rows take a few megabytes.
ROWS_PER_GROUP = 1 << 17
_FIELDS = {
    "image": pa.string(),
    "width": pa.int32(),
    "height": pa.int32(),
    "class_id": pa.int32(),
    "class_name": pa.string(),
    "score": pa.float32(),
    **dict.fromkeys(CORNERS, pa.float32()),
    "segmentation": pa.string(),
    "problem": pa.string(),
}
IMAGE_SCHEMA = pa.schema(_FIELDS)
# A processed frame stands for the time from `start` to `end`, in seconds.
VIDEO_SCHEMA = pa.schema(
    {**_FIELDS, "frame": pa.int32(), "start": pa.float64(), "end": pa.float64()}
)
UNREADABLE, TRUNCATED = "unreadable", "truncated"


class Header(Record, frozen=True):
    format_version: int
    names: list[str]
    floor: float | None
    video: bool = False
    weights: str = ""
    weights_sha256: str = ""
    ultralytics: str = ""
    settings: Inference = Inference()
    # The classes that training kept, if it left some out.
    trained_on: list[int] | None = None


@dataclass(frozen=True)
class _Saved:
    """Some of the columns of a saved file, or of the shards that would make one."""

    source: str
    header: Header
    table: Any

    def where(self, row: int) -> str:
        return f"{self.source}, row {row + 1}"

    def numbers(self, column: str, blank: int = 0) -> Array:
        return to_numpy(self.table[column], blank)

    def images_with(self, problem: str, image: Array) -> list[int]:
        if self.table["problem"].null_count == len(image):
            return []
        codes, problems = dictionary(self.table["problem"])
        flagged = np.array([given == problem for given in problems])[codes]
        return list(np.unique(image[flagged]).tolist())


def schema_for(header: Header) -> Any:
    schema = VIDEO_SCHEMA if header.video else IMAGE_SCHEMA
    return schema.with_metadata({KEY: msgspec.json.encode(header)})


def table_of(columns: Mapping[str, Sized], header: Header) -> Any:
    """Columns that are not given are null."""
    schema = schema_for(header)
    rows = len(columns["image"])
    blank = {field.name: pa.nulls(rows, field.type) for field in schema}
    return pa.table({**blank, **columns}).cast(schema, safe=False)


def writer(sink: Any, schema: Any) -> Any:
    from pyarrow import parquet

    repetitive = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return parquet.ParquetWriter(sink, schema, write_page_checksum=True, use_dictionary=repetitive)


def read_header(path: Path) -> Header | None:
    """None for a Parquet file that is not ours."""
    with open_parquet(path) as file:
        text = (file.metadata.metadata or {}).get(KEY)
    if text is None:
        return None
    version = parse_json(text.decode(errors="replace"), dict[str, Any], path).get("format_version")
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; upgrade fpeval to read it.")
    header: Header = parse_json(text.decode(errors="replace"), Header, path)
    return header


def read(source: Source, settings: PredictionOptions) -> Predictions:
    return load(source.path, [source.path], shapes=needs_shapes(settings))


def load(source: object, paths: Sequence[Path], *, shapes: bool) -> Predictions:
    """One saved file, or the shards that would make one."""
    header = read_header(paths[0])
    if header is None:
        raise InputError(f"{source} was not saved by `fpeval predict`.")
    wanted = ["image", "problem", "class_id", "score", "width", "height", *CORNERS]
    if header.video:
        wanted += ["start", "end"]
    if shapes:
        wanted.append("segmentation")
    tables = []
    for path in paths:
        with open_parquet(path, read_dictionary=["image", "problem"]) as file:
            for name in wanted:
                field = VIDEO_SCHEMA.field(name)
                found = file.schema_arrow.field(name) if name in file.schema_arrow.names else None
                if not found or getattr(found.type, "value_type", found.type) != field.type:
                    raise InputError(f"{path}: the column {name!r} is missing or has been changed.")
            tables.append(file.read(wanted))
            tables[-1].validate(full=True)
    return _predictions(_Saved(str(source), header, pa.concat_tables(tables)))


def _frames(saved: _Saved, clip: Ints, clips: int) -> tuple[Ints, Array]:
    """Each row's processed frame within its clip, and each clip's timing."""
    start = saved.numbers("start")
    opens = np.ones(len(clip), bool)
    opens[1:] = (clip[1:] != clip[:-1]) | (start[1:] != start[:-1])
    own = clip[opens]
    start = start[opens]
    end = saved.numbers("end")[opens]
    in_order = (np.diff(own) > 0) | ((np.diff(own) == 0) & (start[1:] == end[:-1]))
    if not in_order.all() or (end < start).any():
        raise InputError(f"{saved.source}: its frames are out of order, or some have been removed.")
    first = own.searchsorted(np.arange(clips + 1))
    truncated = saved.images_with(TRUNCATED, clip)
    timings = [
        Timing(np.append(start[a:b], end[a:b][-1:]), row in truncated)
        for row, (a, b) in enumerate(pairwise(first))
    ]
    return np.cumsum(opens, dtype=np.int32) - 1 - first.astype(np.int32)[clip], objects(timings)


def _predictions(saved: _Saved) -> Predictions:
    header = saved.header
    image, names = dictionary(saved.table["image"])
    refuse(np.array([name is None for name in names], bool)[image], saved.where, "no image.")
    sizes = np.full((len(names), 2), np.nan)
    changes = np.flatnonzero(opens_run(image))
    for axis, side in enumerate(("width", "height")):
        sizes[image[changes], axis] = saved.numbers(side)[changes]
    sizes[sizes <= 0] = np.nan

    cls = saved.numbers("class_id", -1)
    found: Any = np.flatnonzero(cls >= 0) if saved.table["class_id"].null_count else slice(None)

    def where(row: int) -> str:
        return saved.where(int(np.arange(len(cls))[found][row]))

    corners = np.stack([saved.numbers(corner)[found] for corner in CORNERS], axis=1)
    shapes = None
    if "segmentation" in saved.table.column_names:
        texts = objects(saved.table["segmentation"].to_pylist())[found]
        shapes = objects([read_shape(msgspec.Raw(t or "null"), saved.source) for t in texts])
    frame, timings = _frames(saved, image, len(names)) if header.video else (None, None)
    return Predictions(
        source=saved.source,
        images=Images(names, sizes, timings=timings),
        detections=Detections(
            image=image[found],
            cls=checked_classes(cls[found], where),
            ltwh=checked_boxes(to_ltwh(corners, "xyxy"), where, ANY_INVERTED),
            score=checked_scores(saved.numbers("score")[found], where),
            shapes=shapes,
            frame=None if frame is None else frame[found],
        ),
        names=dict(enumerate(header.names)),
        ordered=True,
        complete=True,
        floor=header.floor,
        unreadable=saved.images_with(UNREADABLE, image),
        trained_on=header.trained_on,
        provenance=Provenance(
            header.weights, header.weights_sha256, header.ultralytics, header.settings
        ),
    )
