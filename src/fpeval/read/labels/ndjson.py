"""Ultralytics NDJSON: a line for the dataset, then one for each image. Nothing is downloaded."""

from __future__ import annotations

from dataclasses import replace

import msgspec
import numpy as np

from fpeval.core.errors import InputError, check_class_count
from fpeval.core.options import LabelOptions
from fpeval.core.tables import Dataset, Images
from fpeval.read.documents import parse_json, read_text
from fpeval.read.images import posix
from fpeval.read.labels.yolo import Classes, from_rows
from fpeval.read.locate import located
from fpeval.read.names import distinct
from fpeval.read.source import Source
from fpeval.read.text_rows import rows_of
from fpeval.read.validate import checked_sizes, refuse


class _Header(msgspec.Struct):
    task: str = "detect"
    class_names: dict[int, str | int] = {}
    kpt_shape: tuple[int, int] | None = None
    path: str = ""


class _Image(msgspec.Struct, gc=False):
    file: str
    split: str = ""
    width: float = 0
    height: float = 0
    annotations: dict[str, list[list[float] | int]] = {}


def read(source: Source, settings: LabelOptions) -> Dataset:
    path = source.path
    lines = [(n, line) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
    (first, opening), *lines = lines or [(1, "")]
    header: _Header = parse_json(opening, _Header, f"{path}, line {first}")
    listed: list[_Image] = [parse_json(line, _Image, f"{path}, line {n}") for n, line in lines]
    if header.task not in ("detect", "segment", "obb", "pose", "classify"):
        raise InputError(f"{path} is for the task {header.task!r}, which has no objects.")
    check_class_count(count := max(header.class_names, default=-1) + 1, path)
    names = distinct([str(header.class_names.get(n, f"class{n}")) for n in range(count)])

    # As in Ultralytics, an image's first kind of annotation is the one that counts.
    own = [next(iter(image.annotations.values()), []) for image in listed]
    image = np.arange(len(own), dtype=np.int32).repeat([len(rows) for rows in own])
    values = [[row, 0, 0, 0, 0] if isinstance(row, int) else row for rows in own for row in rows]
    rows = rows_of(values, str(path), np.array([n for n, _ in lines], int)[image])
    refuse(rows.width < 5, rows.where, "an annotation needs a class and a box or an outline.")
    if header.task == "pose" and not (header.kpt_shape or settings["kpt_shape"]):
        raise InputError(f"{path} has poses but no `kpt_shape`. Give it with `kpt_shape=`.")
    sizes = np.array([(each.width, each.height) for each in listed], float).reshape(-1, 2)
    images = Images(
        [posix(each.file) for each in listed],
        checked_sizes(sizes, lambda row: f"{path}, line {lines[row][0]}"),
        subsets=[each.split for each in listed],
    )
    images = located(images, path.parent / posix(header.path) / path.name, settings["images"])
    settings = settings | {"kpt_shape": settings["kpt_shape"] or header.kpt_shape}
    settings = settings | {"match": "obb"} if header.task == "obb" else settings
    dataset = from_rows(str(path), images, rows, image, Classes(names), settings, [])
    return replace(dataset, has_boxes=header.task != "classify")
