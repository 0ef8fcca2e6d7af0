"""Every format of labels and of predictions: its name, how to recognise it and how to read it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

import numpy as np

from fpeval.core.errors import InputError, require_one_of
from fpeval.core.notes import Note
from fpeval.core.options import LabelOptions, PredictionOptions
from fpeval.core.tables import Dataset, Predictions
from fpeval.core.text import some
from fpeval.read.foreign import naming_foreign_formats
from fpeval.read.labels.folders import annotations_in, has_class_folders, has_voc_files, is_labelme
from fpeval.read.predictions.folders import file_in, has_text, weights_in, with_val_note
from fpeval.read.source import Source

Keyword = Literal["format", "pred_format"]
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".txt", ".json")


class Format(NamedTuple):
    """`keyword=name` asks for it. `reader` is imported only when used, as some need Arrow."""

    keyword: Keyword
    name: str
    fits: Callable[[Source], object]
    reader: str


def _starting(suffix: str, pattern: str) -> Callable[[Source], object]:
    return lambda source: source.suffix == suffix and re.search(pattern, source.start)


def _is_ours(source: Source) -> object:
    return source.suffix == ".parquet" and _load("predictions.saved:read_header")(source.path)


def _is_text(source: Source) -> object:
    return has_text(source.path) if source.is_folder else _headless_text(source)


def _is_ndjson(source: Source) -> object:
    header = source.start.partition("\n")[0] if source.suffix in (".ndjson", ".jsonl") else ""
    return re.search(r'"class_names"|"type"\s*:\s*"dataset"', header)


_megadetector = _starting(
    ".json", r'\A\{[\s\S]*"(detections|detection_categories|failure|img_id)"\s*:'
)
_headless_text = _starting(".txt", r"(?is)\A(?!.*(score|conf))")
_coco_results = _starting(".json", r'"category_id"\s*:\s*"?[-\d]|\A[^"]*\Z')

# The first that fits is taken.
FORMATS = [
    Format("format", "ndjson", _is_ndjson, "labels.ndjson:read"),
    Format("format", "labelme", is_labelme, "labels.labelme:read"),
    Format("format", "label-studio", _starting(".json", r"\A\["), "labels.label_studio:read"),
    Format("format", "coco", _starting(".json", ""), "labels.coco:read"),
    Format("format", "cvat", _starting(".xml", r"<annotations[\s/>]"), "labels.cvat:read"),
    Format("format", "voc", lambda s: s.suffix == ".xml" or has_voc_files(s), "labels.voc:read"),
    Format("format", "class-folders", has_class_folders, "labels.folders:read_class_folders"),
    Format("format", "yolo", lambda s: s.is_folder or s.is_image_list, "labels.folders:read_yolo"),
    Format("format", "table", lambda s: s.suffix in _TABLES, "labels.table:read"),
    Format("pred_format", "weights", lambda s: weights_in(s.path), "predictions.folders:weights"),
    Format("pred_format", "fpeval", _is_ours, "predictions.saved:read"),
    Format("pred_format", "megadetector", _megadetector, "predictions.megadetector:read"),
    Format("pred_format", "coco", _starting(".json", r"\A\{"), "predictions.coco_dataset:read"),
    Format("pred_format", "coco-results", _coco_results, "predictions.results_json:read"),
    Format("pred_format", "yolo", _is_text, "predictions.folders:read_text"),
    Format("pred_format", "table-per-image", lambda s: s.is_folder, "predictions.table:read_many"),
    Format("pred_format", "table", lambda s: s.suffix in _TABLES, "predictions.table:read"),
]  # fmt: skip


def read_labels(source: Source, settings: LabelOptions) -> Dataset:
    asked = settings["format"] or (
        "yolo" if settings["all_negative"] and source.is_folder else None
    )
    with naming_foreign_formats(source.root or source.path):
        inside = []
        if source.is_folder and asked not in ("yolo", "class-folders", "labelme"):
            inside = annotations_in(source) if asked or source.label_files is None else []
        found, source = _recognised("format", asked, [*map(Source, inside)] or [source])
        dataset: Dataset = _load(found.reader)(source, settings)
    return without_empty_marks(replace(dataset, format=found.name))


def without_empty_marks(dataset: Dataset) -> Dataset:
    """Some tools give an empty image one box of zeros."""
    labels = dataset.labels
    marks = np.asarray(~labels.ltwh.any(axis=1) & dataset.has_boxes)
    if marks.any():
        marks &= ~np.isin(labels.image, labels.image[~marks])
    if not marks.any():
        return dataset
    note = Note("empty_boxes", boxes=int(marks.sum()))
    return replace(dataset, labels=labels.take(~marks), notes=[*dataset.notes, note])


def read_predictions(path: Path, settings: PredictionOptions) -> Predictions | Path:
    """Saved predictions, or the weights that will make them."""
    asked = settings["pred_format"]
    if not path.exists() and not weights_in(path):
        raise InputError(f"{path}: no such file or folder.")
    as_given = asked in ("weights", "yolo", "table-per-image") or not path.is_dir()
    inside = None if as_given or (weights_in(path) and not asked) else file_in(path)
    with naming_foreign_formats(inside or path):
        found, source = _recognised("pred_format", asked, [Source(inside or path)])
        read: Predictions | Path = _load(found.reader)(source, settings)
    return read if isinstance(read, Path) else with_val_note(replace(read, format=found.name), path)


def _recognised(
    keyword: Keyword, asked: str | None, sources: list[Source]
) -> tuple[Format, Source]:
    formats = {entry.name: entry for entry in FORMATS if entry.keyword == keyword}
    require_one_of(list(formats), keyword, asked)
    if asked and len(sources) > 1:
        sources = list(filter(formats[asked].fits, sources)) or sources
    source, *others = sources
    if others:
        files = some(each.path for each in sources)
        raise InputError(f"{source.path.parent} has several annotation files; name one: {files}.")
    if (
        found := formats[asked]
        if asked
        else next((f for f in formats.values() if f.fits(source)), None)
    ):
        return found, source
    raise InputError(
        f"{source.path}: its format is not one that is recognised. If it is one of "
        f"{', '.join(formats)}, say which with `{keyword}=`."
    )


def _load(name: str) -> Any:
    return resolve_name(f"fpeval.read.{name}")
