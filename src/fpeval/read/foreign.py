"""Formats that are not read: how to know each, and the way out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fpeval.core.errors import InputError
from fpeval.read.documents import opening
from fpeval.read.images import list_files, suffix_of
from fpeval.read.label_files import is_other_text

_SUFFIXES = {".txt", ".json", ".xml", ".csv", ".ndjson"}
_NUMBER = r"-?[\d.]+(e-?\d+)?"
_TO_TABLE = "Write it as a table of image, class, x1, y1, x2, y2, and for predictions a score."
_FOREIGN = [
    (
        "CreateML JSON",
        r'(?s)"annotations?"\s*:.*"coordinates"\s*:\s*\{',
        "Export the dataset as COCO, VOC or YOLO instead.",
    ),
    (
        "Darknet's result.json",
        r'(?s)"frame_id".*"objects"\s*:',
        "Write it as a table of filename, name, confidence, center_x, center_y, width, height.",
    ),
    (
        "DOTA text",
        rf"\A(\w+:.*\n)*({_NUMBER}[ ,]+){{8}}[A-Za-z][\w-]+",
        "Convert it with Ultralytics' `convert_dota_to_yolo_obb`, then give `match='obb'`.",
    ),
    (
        "KITTI text",
        rf"\A[A-Za-z_]+ {_NUMBER} -?\d( {_NUMBER}){{12,13}}[ \r]*(\n|\Z)",
        "Keep each row's class and its columns 5 to 8, then give `box_format='xyxy'`.",
    ),
    (
        "MOT text",
        rf"\A\d+, ?-?\d+(, ?{_NUMBER}){{7,8}},?[ \r]*(\n|\Z)",
        "Write it as a table of image (the frame's file), class, left, top, width, height, and for "
        "predictions a score.",
    ),
    (
        "Kaggle's PredictionString",
        r"(?i)\A[^\n]*prediction_?string",
        f"Its order differs between competitions, so split it into a row for each box. {_TO_TABLE}",
    ),
]


def annotations_under(folder: Path | str) -> list[str]:
    """The files in a folder that may describe its images."""
    files = list_files(folder, _SUFFIXES) if os.path.isdir(folder) else []
    return [file for file in files if not is_other_text(file) and opening(file)]


@contextmanager
def naming_foreign_formats(path: Path) -> Iterator[None]:
    """Where reading fails on a format that we know of but do not read, say so."""
    try:
        yield
    except InputError:
        folder = path.parent if path.suffix.lower() in (".yaml", ".yml") else path
        files = [str(path)] if path.is_file() else []
        if folder.is_dir():
            files = list_files(folder, _SUFFIXES)
        for file in files[:: len(files) // 20 + 1]:
            for name, pattern, way_out in _FOREIGN:
                if suffix_of(file) in _SUFFIXES and re.search(pattern, opening(file)[:4096]):
                    raise InputError(f"{file} is {name}, which is not read. {way_out}") from None
        raise
