"""Predictions in a table, or in a folder of Ultralytics' `to_csv` or `to_json` files."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fpeval.core.errors import InputError
from fpeval.core.installed import SAVE_COMMAND
from fpeval.core.notes import Note
from fpeval.core.options import PredictionOptions, named_columns
from fpeval.core.parallel import in_pieces, process_map
from fpeval.core.tables import ONLY_CLASS, Detections, Images, Predictions
from fpeval.read import columns, roles
from fpeval.read.documents import parse_json, read_text
from fpeval.read.images import images_at
from fpeval.read.predictions.folders import table_files
from fpeval.read.source import Source
from fpeval.read.table import Table, from_delimited, from_records, header_key, stack
from fpeval.read.validate import FEW_INVERTED, checked_boxes, checked_scores


def read(source: Source, settings: PredictionOptions) -> Predictions:
    path = source.path
    named = named_columns(settings)
    if path.suffix.lower() == ".json":
        table = Table.of(_json_rows([str(path)])[0], path, lambda n: f"{path}, record {n + 1}")
        table = roles.with_roles(table, named, truth=False)
    else:
        table = roles.read_with_roles(path, named, truth=False)
    if "epoch" in table.columns:
        raise InputError(f"{path} is a training log, not predictions. Pass its run folder instead.")
    if key := roles.image_column(table):
        table = table.filled(key)
        return _predictions(table, *columns.read_images(table, key), key, settings)
    if len(table) and not {"name", "class", "confidence"} <= table.columns.keys():
        table.need("image", roles.IMAGE_NAME)
    images = Images.named([path.stem] if len(table) else [])
    return _predictions(table, np.zeros(len(table), np.int32), images, None, settings)


def read_many(source: Source, settings: PredictionOptions) -> Predictions:
    folder = source.path
    if not (files := table_files(folder) if source.is_folder else []):
        raise InputError(
            f"{folder} holds no predictions or weights: by default Ultralytics saves none. "
            f"Pass the weights, or run: {SAVE_COMMAND}"
        )
    rows = _json_rows if files[0].lower().endswith(".json") else _delimited_rows
    parts = list(process_map(rows, in_pieces(files, 64), "Reading predictions"))
    counts = np.concatenate([part[1] for part in parts])
    image = np.arange(len(files), dtype=np.int32).repeat(counts)
    starts = np.cumsum(counts) - counts

    def where(row: int) -> str:
        return f"{files[image[row]]}, detection {row - starts[image[row]] + 1}"

    table = Table.of(stack([part[0] for part in parts], folder), folder, where)
    table = roles.with_roles(table, named_columns(settings), truth=False)
    if table.find(roles.IMAGE_NAME + roles.IMAGE_ID[:1]):
        raise InputError(f"{folder} holds tables that name their images. Pass one: {files[0]}.")
    names = [os.path.splitext(name)[0] for name in images_at(files, folder).names]
    predictions = _predictions(
        table, image, replace(Images.named(names), stems=True), None, settings
    )
    return replace(predictions, file_per_image=True)


def _json_rows(files: Sequence[str]) -> tuple[Any, list[int]]:
    records = [parse_json(read_text(f).strip() or "[]", list[dict[str, Any]], f) for f in files]
    return from_records([row for rows in records for row in rows]), [len(rows) for rows in records]


def _delimited_rows(files: Sequence[str]) -> tuple[Any, list[int]]:
    """Neighbouring files with one header are parsed in one call."""
    bodies: dict[tuple[int, str], list[str]] = defaultdict(list)
    counts = []
    run = 0
    previous = ""
    for file in files:
        header, *lines = [line for line in read_text(file).splitlines() if line.strip()] or [""]
        counts.append(len(lines))
        if lines:
            run = run + (header != previous)
            previous = header
            bodies[run, header] += lines
    tables = [
        from_delimited("\n".join([header, *lines]), roles.KNOWN, os.path.dirname(files[0]))[0]
        for (_, header), lines in bodies.items()
    ]
    tables = [table.rename_columns(list(map(header_key, table.column_names))) for table in tables]
    if sum(map(len, tables)) != sum(counts):
        raise InputError(f"{os.path.dirname(files[0])}: each file must be a header, then its rows.")
    return stack(tables or [pa.table({})], files[0]), counts


def _predictions(
    table: Table, image: Any, images: Images, image_key: str | None, settings: PredictionOptions
) -> Predictions:
    if not len(table):
        empty = np.zeros(0, np.int32)
        nothing = Detections(
            image=empty, cls=empty, ltwh=np.zeros((0, 4)), score=empty.astype("f4")
        )
        return Predictions(
            source=table.source, images=images, detections=nothing, columns=table.chosen
        )
    keys = roles.ROLES["score"]
    scores = table.numbers(roles.sole(table, "score", keys) or table.need("score", keys))
    boxes = columns.read_boxes(table, settings)
    class_key = roles.class_column(table, image_key, truth=False)
    ltwh = boxes.ltwh if boxes else np.zeros((len(table), 4))
    # A row with only its image says that nothing was found there.
    empty = np.isnan(scores)
    if empty.any():
        empty &= np.isnan(ltwh).all(axis=1) if boxes else True
        empty &= table.in_each_row(class_key, lambda text: not text) if class_key else True
    found = table.without(empty)
    cls, names = columns.read_classes(found, class_key) if class_key else (image[~empty] * 0, None)
    normalised = bool(boxes and boxes.normalised)
    return Predictions(
        source=table.source,
        images=images,
        detections=Detections(
            image=image[~empty],
            cls=cls,
            ltwh=checked_boxes(ltwh[~empty], found.where, FEW_INVERTED),
            score=checked_scores(scores[~empty], found.where),
            shapes=None if not boxes or boxes.shapes is None else boxes.shapes[~empty],
        ),
        names=dict(enumerate(names or ())) if class_key else ONLY_CLASS,
        category_ids=class_key == "categoryid" and names is None,
        normalised=normalised,
        has_boxes=boxes is not None,
        box_format=boxes.box_format if boxes else None,
        columns=table.chosen | ({"class": table.headers[class_key]} if class_key else {}),
        notes=[Note("predictions_in_fractions")] if normalised else [],
    )
