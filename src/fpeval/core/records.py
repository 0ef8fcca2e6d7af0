"""Frozen records, and the last step from them to JSON values."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np

from fpeval.core.errors import require
from fpeval.core.notes import Note
from fpeval.core.options import Head

Json = dict[str, Any]
Interval = tuple[float, float]
R = TypeVar("R")


class Record(msgspec.Struct, frozen=True):
    """A rate with no denominator is None."""


class Inference(Record, frozen=True):
    """The settings that were in force when a model ran. None where one plays no part."""

    imgsz: int | tuple[int, ...] | None = None
    nms_iou: float | None = None
    max_det: int | None = None
    half: bool = False
    head: str | None = None
    # Only a record: how the Ultralytics that ran the model was told to use that head.
    head_arguments: dict[str, bool] = {}
    stride: int = 1
    device: str | None = None
    batch: int = 1

    def __post_init__(self) -> None:
        require(self.head in (None, *get_args(Head)), "head", "nms or nms-free", self.head)


# Those of them that change which boxes a model gives.
DECISIVE = ("imgsz", "nms_iou", "max_det", "half", "head", "stride")


class Provenance(Record, frozen=True):
    weights: str
    weights_sha256: str
    ultralytics: str
    settings: Inference


def records(kind: type[R], columns: Mapping[str, Any], **more: Any) -> list[R]:
    """A record for each row of the columns. NaN becomes None, as does an interval with one."""
    cells = {name: _cells(column) for name, column in {**columns, **more}.items()}
    return [kind(**dict(zip(cells, row, strict=True))) for row in zip(*cells.values(), strict=True)]


def _cells(column: Any) -> list[Any]:
    if not isinstance(column, np.ndarray):
        return list(column)
    if column.ndim == 2:
        return [None if low != low else (low, high) for low, high in column.tolist()]
    return [None if value != value else value for value in column.tolist()]


def defined(value: Any) -> float | None:
    return None if math.isnan(value) else float(value)


def to_json_values(value: object) -> Any:
    """Records, at any depth, as the dicts and lists that JSON gives back."""
    return _with_lists(msgspec.to_builtins(value, enc_hook=_plain))


def _plain(value: Note | np.generic) -> object:
    return str(value) if isinstance(value, Note) else value.item()


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return [_with_lists(item) for item in value] if isinstance(value, list | tuple) else value
