"""Tell what kind of predictions a path holds."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.options import Options
from fpeval.core.tables import Predictions
from fpeval.read.documents import opening
from fpeval.read.images import absolute, list_files
from fpeval.read.labels.layout import TABLE_SUFFIXES
from fpeval.read.labels.yolo import is_other_text
from fpeval.read.predictions.yolo_text import SAVE_COMMAND, read_text_predictions

_WEIGHTS = re.compile(
    r".*(\.(pt|onnx|torchscript|engine|tflite|mlpackage|mlmodel|pb|mnn|pte|rknn)|_[a-z]+_model)"
)
VAL_NOTE = (
    "These predictions look like `yolo val` output, which lets one box carry several classes and "
    "pads differently. To get the numbers that ship, pass the weights or `yolo predict` output."
)


def weights_in(path: Path, *, even_if_saved: bool = False) -> Path | None:
    """The weights that `path` means, unless it holds saved predictions."""
    if _WEIGHTS.fullmatch(path.name.lower()):
        return path
    usual = [path / sub / name for name in ("best.pt", "last.pt") for sub in ("weights", "")]
    weights = next(filter(Path.is_file, usual), None)
    if weights is None or even_if_saved:
        return weights
    return None if (path / "predictions.json").is_file() or _text_files(path)[1] else weights


def read_predictions(path: Path, options: Options) -> Predictions:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    predictions = _read_folder(path, options) if path.is_dir() else _read_file(path, options)
    if not predictions.complete and _looks_like_val(path, predictions):
        return replace(predictions, notes=[*predictions.notes, VAL_NOTE])
    return predictions


def _read_file(path: Path, options: Options) -> Predictions:
    suffix = path.suffix.lower()
    if suffix == ".json":
        start = opening(path)
        if start.startswith("{"):
            from fpeval.read.predictions.coco_dataset import read_coco_dataset

            return read_coco_dataset(path, options)
        if re.search(r'"category_id"\s*:\s*"?[-\d]', start) or '"' not in start:
            from fpeval.read.predictions.results_json import read_results

            return read_results(path, options)
    elif suffix == ".parquet":
        from fpeval.read.predictions import saved

        if saved.read_header(path):
            shapes = options.match != "box"
            return saved.to_predictions(saved.load(path, [path], video=False, shapes=shapes))
    elif suffix == ".txt" and not re.search("(?i)score|conf", opening(path)):
        return read_text_predictions([absolute(path)], path.parent, options)
    elif suffix not in (*TABLE_SUFFIXES, ".txt"):
        raise InputError(f"{path}: PRED must be predictions (JSON, text or a table) or weights.")
    from fpeval.read.predictions.table import read_prediction_table

    return read_prediction_table(path, options)


def _text_files(folder: Path) -> tuple[Path, list[str]]:
    if (folder / "labels").is_dir():
        folder = folder / "labels"
    elif any((folder / name).exists() for name in ("weights", "best.pt", "last.pt")):
        return folder, []
    return folder, [file for file in list_files(folder, {".txt"}) if not is_other_text(file)]


def _read_folder(folder: Path, options: Options) -> Predictions:
    if (folder / "predictions.json").is_file():
        return _read_file(folder / "predictions.json", options)
    inner, files = _text_files(folder)
    # `save_txt` makes the folder even when nothing is found.
    if files or inner.name == "labels":
        return read_text_predictions(files, inner, options)
    if len(saved := list_files(folder, {".parquet", ".jsonl"}, deep=False)) == 1:
        return _read_file(Path(saved[0]), options)
    for suffix in (".json", ".csv"):
        files = [file for file in list_files(folder, {suffix}) if not file.endswith("/results.csv")]
        if len(files) == 1:
            return _read_file(Path(files[0]), options)
        if files:
            from fpeval.read.predictions.table import read_file_per_image

            return read_file_per_image(files, folder, options)
    raise InputError(
        f"{folder} holds no predictions or weights: by default Ultralytics saves none. "
        f"Pass the weights, or run: {SAVE_COMMAND}"
    )


def _looks_like_val(path: Path, predictions: Predictions) -> bool:
    folder = Path(absolute(path if path.is_dir() else path.parent))
    folder = folder.parent if folder.name == "labels" else folder
    if predictions.from_ultralytics or any(folder.glob("*PR_curve.png")):
        return True
    if re.fullmatch(r"(detect|segment|pose|obb)/val-?\d*", "/".join(folder.parts[-2:])):
        return True
    if not predictions.has_boxes:
        return False
    sample = predictions.detections.take(np.arange(min(2000, len(predictions.detections))))
    boxes = [
        (image, *box)
        for image, box in zip(sample.image.tolist(), sample.xywh.tolist(), strict=True)
    ]
    return len(set(zip(boxes, sample.cls.tolist(), strict=True))) > 1.02 * len(set(boxes))
