"""Our own predictions file: Parquet with a row per detection, and one for each image with none.

Its key-value metadata holds a JSON header under `fpeval`. Files of every released format version
must stay readable.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from fpeval.core.errors import InputError
from fpeval.core.tables import (
    CORNERS,
    Array,
    Detections,
    Document,
    Floats,
    Images,
    Ints,
    Predictions,
    objects,
    to_xywh,
)
from fpeval.read.arrow import dictionary, open_parquet, to_numpy
from fpeval.read.coco_shapes import read_shape
from fpeval.read.documents import parse_json
from fpeval.read.validate import (
    ANY_INVERTED,
    checked_boxes,
    checked_classes,
    checked_scores,
    refuse,
)

FORMAT_VERSION = 1
KEY = b"fpeval"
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


class Header(msgspec.Struct):
    format_version: int
    names: list[str]
    floor: float | None
    video: bool = False
    weights: str = ""
    weights_sha256: str = ""
    ultralytics: str = ""
    settings: dict[str, Any] = {}

    @property
    def provenance(self) -> Document:
        keys = ("weights", "weights_sha256", "ultralytics", "settings")
        return {key: getattr(self, key) for key in keys}


@dataclass(frozen=True)
class Saved:
    """Some of the columns of a saved file, or of the shards that would make one."""

    source: str
    header: Header
    table: Any

    def where(self, row: int) -> str:
        return f"{self.source}, row {row + 1}"

    def numbers(self, column: str, blank: float = np.nan) -> Array:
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


def table_of(columns: Document, header: Header) -> Any:
    """Columns that are not given are null."""
    schema, rows = schema_for(header), len(columns["image"])
    blank = {field.name: pa.nulls(rows, field.type) for field in schema}
    return pa.table(blank | columns).cast(schema, safe=False)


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


def load(source: object, paths: Sequence[Path], *, video: bool, shapes: bool = False) -> Saved:
    header = read_header(paths[0])
    if header is None:
        raise InputError(f"{source} was not saved by `fpeval predict`.")
    if header.video != video:
        kind, command = ("video", "video") if header.video else ("images", "evaluate")
        raise InputError(f"{source} holds predictions on {kind}; use `fpeval {command}`.")
    wanted = ["image", "problem", "class_id", "score"]
    wanted += (
        ["start", "end"] if video else ["width", "height", *CORNERS] + ["segmentation"] * shapes
    )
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
    return Saved(str(source), header, pa.concat_tables(tables))


def boxes_at(paths: Sequence[Path], rows: Ints) -> Floats:
    """Some rows' boxes, as xywh in fractions of the image, without holding all of them."""
    values, first = np.zeros((len(rows), 6)), 0
    for path in paths:
        with open_parquet(path) as file:
            for batch in file.iter_batches(columns=[*CORNERS, "width", "height"]):
                inside = (rows >= first) & (rows < first + len(batch))
                for place, column in enumerate(batch.columns):
                    values[inside, place] = to_numpy(column, 0)[rows[inside] - first]
                first += len(batch)
    return to_xywh(values[:, :4] / np.tile(np.maximum(values[:, 4:], 1), 2), "xyxy")


def to_predictions(saved: Saved) -> Predictions:
    image, names = dictionary(saved.table["image"])
    refuse(np.array([name is None for name in names], bool)[image], saved.where, "no image.")
    sizes = np.full((len(names), 2), np.nan)
    changes = np.flatnonzero(np.diff(image, prepend=-1))
    for axis, side in enumerate(("width", "height")):
        sizes[image[changes], axis] = saved.numbers(side, 0)[changes]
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
    return Predictions(
        source=saved.source,
        images=Images(names, sizes),
        detections=Detections(
            image=image[found],
            cls=checked_classes(cls[found], where),
            xywh=checked_boxes(to_xywh(corners, "xyxy"), where, ANY_INVERTED),
            score=checked_scores(saved.numbers("score")[found], where),
            shapes=shapes,
        ),
        names=dict(enumerate(saved.header.names)),
        ordered=True,
        complete=True,
        floor=saved.header.floor,
        unreadable=saved.images_with(UNREADABLE, image),
        provenance=saved.header.provenance,
    )
