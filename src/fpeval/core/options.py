"""The settings that commands and Python functions share. Each exists here once."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from fpeval.core.errors import MAX_PIXELS, InputError

PathLike = str | os.PathLike[str]
Names = PathLike | Sequence[str] | Mapping[int, str]
BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
Overlap = Literal["box", "mask", "obb"]
Head = Literal["nms", "nms-free"]

DEFAULT_CONF = 0.25
DEFAULT_FLOOR = 0.001


def require(holds: bool, option: str, rule: str, value: object) -> None:
    if not holds:
        raise InputError(f"--{option.replace('_', '-')} must be {rule}, not {value}.")


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to read, join and match, and how to run weights. Each field is also a flag."""

    split: str | None = None
    classes: str | int | Sequence[str | int] = ()
    names: Names | None = None
    images: PathLike | None = None
    image_size: tuple[int, int] | None = None
    kpt_shape: tuple[int, int] | None = None
    all_negative: bool = False
    negatives: PathLike | None = None
    negatives_pred: PathLike | Sequence[PathLike] = ()
    group_by: str | None = None
    metadata: PathLike | None = None

    pred_names: Names | None = None
    class_offset: int | None = None
    floor: float | None = None
    box_format: BoxFormat | None = None
    score_column: int | None = None
    drop_unknown: bool = False
    all_processed: bool = False
    skip_unreadable: bool = False

    match_iou: float = 0.5
    match: Overlap = "box"
    map: bool = False
    negatives_per_day: float | None = None

    imgsz: int | tuple[int, int] | None = None
    device: str | None = None
    batch: int = 1
    nms_iou: float | None = None
    max_det: int | None = None
    half: bool = False
    head: Head | None = None
    stride: int | None = None
    workers: int = 1
    scheduler: str | None = None
    cache_dir: PathLike | None = None

    def __post_init__(self) -> None:
        require(0 < self.match_iou <= 1, "match_iou", "above 0 and at most 1", self.match_iou)
        require(self.floor is None or 0 <= self.floor < 1, "floor", "from 0 to below 1", self.floor)
        require(0 <= (self.nms_iou or 0) <= 1, "nms_iou", "from 0 to 1", self.nms_iou)
        require(self.class_offset in (None, 0, 1), "class_offset", "0 or 1", self.class_offset)
        require(self.score_column in (None, 2, 6), "score_column", "2 or 6", self.score_column)
        for name in ("batch", "max_det", "stride", "workers", "negatives_per_day"):
            value = getattr(self, name)
            require(value is None or 0 < value < float("inf"), name, "above 0", value)
        for name, kind in (("match", Overlap), ("box_format", BoxFormat), ("head", Head)):
            value, choices = getattr(self, name), get_args(kind)
            require(value is None or value in choices, name, " or ".join(choices), value)
        if size := self.image_size:
            fits = min(size) > 0 and size[0] * size[1] <= MAX_PIXELS
            require(fits, "image_size", f"1 to {MAX_PIXELS:,} pixels", f"{size[0]}x{size[1]}")

    @property
    def wanted_classes(self) -> list[str | int]:
        return [self.classes] if isinstance(self.classes, str | int) else list(self.classes)


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits to hold, each on its one-sided bound at `confidence` unless `empirical`."""

    max_fpr: float | None = None
    max_fppi: float | None = None
    min_recall: float | None = None
    min_precision: float | None = None
    confidence: float = 0.95
    empirical: bool = False

    def __post_init__(self) -> None:
        require(0.5 <= self.confidence < 1, "confidence", "from 0.5 to below 1", self.confidence)
        require(0 <= (self.max_fppi or 0) < float("inf"), "max_fppi", "0 or more", self.max_fppi)
        for name in ("max_fpr", "min_recall", "min_precision"):
            value = getattr(self, name)
            require(0 <= (value or 0) <= 1, name, "a fraction from 0 to 1 (1% is 0.01)", value)

    @property
    def limits(self) -> dict[str, float]:
        """The limits that were set, by metric."""
        limits = {
            "fpr": self.max_fpr,
            "fppi": self.max_fppi,
            "recall": self.min_recall,
            "precision": self.min_precision,
        }
        return {metric: limit for metric, limit in limits.items() if limit is not None}
