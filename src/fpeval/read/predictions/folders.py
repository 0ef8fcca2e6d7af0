"""Ultralytics' run folders, which may hold weights, text files or one file of predictions."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import PredictionOptions
from fpeval.core.tables import Predictions
from fpeval.read.documents import opening
from fpeval.read.images import absolute, list_files
from fpeval.read.label_files import is_other_text
from fpeval.read.predictions.yolo_text import read_text_predictions
from fpeval.read.source import Source

_WEIGHTS = re.compile(
    r".*\.(pt|onnx|torchscript|engine|tflite|mlpackage|mlmodel|aimodel|pb|mnn|pte|rknn)"
    r"|.*_(openvino|saved|paddle|ncnn|imx|rknn|executorch|axelera|deepx|hailo|ascend|xilinx)_model"
)
# `predict` gives a box one class. In a sample of `val` output, over 2% come with a second.
_SAMPLE = 2000
_CLASSES_A_BOX = 1.02


def weights_in(path: Path, *, even_if_saved: bool = False) -> Path | None:
    """The weights that `path` means, unless it holds saved predictions."""
    usual = [path / sub / name for name in ("best.pt", "last.pt") for sub in ("weights", "")]
    found = next(filter(Path.is_file, usual), None)
    if found is None and _WEIGHTS.fullmatch(path.name.lower()):
        return path
    if found is None or even_if_saved:
        return found
    return None if (path / "predictions.json").is_file() or _text_files(path)[1] else found


def weights(source: Source, _: PredictionOptions) -> Path:
    return weights_in(source.path, even_if_saved=True) or source.path


def file_in(folder: Path) -> Path | None:
    """The one file that holds all of a folder's predictions, if they are kept so."""
    if (own := folder / "predictions.json").is_file() and '"confidence"' not in opening(own):
        return own
    if has_text(folder):
        return None
    saved = list_files(folder, {".parquet", ".jsonl"}, deep=False)
    files = saved if len(saved) == 1 else table_files(folder)
    return Path(files[0]) if len(files) == 1 else None


def table_files(folder: Path) -> list[str]:
    files = list_files(folder, {".json"}) or list_files(folder, {".csv"})
    return [
        file for file in files if not (file.endswith("/results.csv") and "epoch" in opening(file))
    ]


def has_text(folder: Path) -> bool:
    """`save_txt` makes its folder even when nothing is found."""
    return "labels" in (folder.name, _text_folder(folder).name) or bool(_text_files(folder)[1])


def read_text(source: Source, settings: PredictionOptions) -> Predictions:
    path = source.path
    folder, files = _text_files(path) if source.is_folder else (path.parent, [absolute(path)])
    if not files and folder.name != "labels":
        raise InputError(f"{path} holds no text files.")
    others = set(list_files(folder, {".txt"}, hidden=True) if source.is_folder else ()) - set(files)
    passed_over = [file for file in sorted(others) if opening(file)]
    return replace(read_text_predictions(files, folder, settings), passed_over=passed_over)


def _text_folder(folder: Path) -> Path:
    return folder / "labels" if (folder / "labels").is_dir() else folder


def _text_files(folder: Path) -> tuple[Path, list[str]]:
    inner = _text_folder(folder)
    if inner == folder and any((folder / n).exists() for n in ("weights", "best.pt", "last.pt")):
        return folder, []
    return inner, [
        file for file in list_files(inner, {".txt"}, hidden=True) if not is_other_text(file)
    ]


def with_val_note(predictions: Predictions, path: Path) -> Predictions:
    if predictions.complete or not _looks_like_val(predictions, path):
        return predictions
    return replace(predictions, notes=[*predictions.notes, Note("val_output")])


def _looks_like_val(predictions: Predictions, path: Path) -> bool:
    folder = Path(absolute(path if path.is_dir() else path.parent))
    folder = folder.parent if folder.name == "labels" else folder
    if predictions.from_ultralytics or any(folder.glob("*PR_curve.png")):
        return True
    if re.fullmatch(r"(detect|segment|pose|obb)/val-?\d*", "/".join(folder.parts[-2:])):
        return True
    sample = predictions.detections.take(slice(_SAMPLE if predictions.has_boxes else 0))
    boxes = np.c_[sample.image, sample.ltwh, sample.cls]
    return len(np.unique(boxes, axis=0)) > _CLASSES_A_BOX * len(np.unique(boxes[:, :-1], axis=0))
