"""The settings of each stage. Each field is a keyword in Python and a flag on the command line."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, SupportsIndex, TypeVar, get_args

from fpeval.core.errors import MAX_PIXELS, InputError

PathLike = str | os.PathLike[str]
Names = PathLike | Sequence[str] | Mapping[int, str]
# A class's name, or its index.
Class = str | SupportsIndex
Classes = Class | Iterable[Class]
# A header or a column's number by role, or as "ROLE=HEADER".
NamedColumns = Mapping[str, str | int] | Sequence[str]
Size = tuple[int, int]
BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
Overlap = Literal["box", "mask", "obb"]
Head = Literal["nms", "nms-free"]
Scope = Literal["total", "each"]

# Ultralytics' defaults: the conf of `predict`, the conf of `val`, and the most boxes in an image.
DEFAULT_CONF, DEFAULT_FLOOR, DEFAULT_MAX_DET = 0.25, 0.001, 300
S = TypeVar("S")


def require(holds: bool, keyword: str, rule: str, value: object) -> None:
    if not holds:
        raise InputError(f"`{keyword}=` must be {rule}, not {value}.")


def require_one_of(choices: Sequence[object], keyword: str, value: object) -> None:
    require(value is None or value in choices, keyword, " or ".join(map(str, choices)), value)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ClassSettings:
    classes: Classes = ()

    @property
    def wanted_classes(self) -> list[Class]:
        one = isinstance(self.classes, str) or not isinstance(self.classes, Iterable)
        return [self.classes] if one else list(self.classes)  # type: ignore[arg-type, list-item]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BoxSettings:
    """How the boxes of labels and of predictions are read."""

    column: NamedColumns = ()
    box_format: BoxFormat | None = None
    kpt_shape: Size | None = None
    match: Overlap = "box"

    @property
    def shapes(self) -> bool:
        """Whether outlines and masks are needed, beside their enclosing boxes."""
        return self.match != "box"

    @property
    def named_columns(self) -> list[tuple[str, str]]:
        """Each role and the header, or the number, that was given for it."""
        if isinstance(given := self.column, Mapping):
            return [(role, str(header)) for role, header in given.items()]
        pairs = [text.partition("=") for text in ([given] if isinstance(given, str) else given)]
        for pair in pairs:
            require(all(pair), "column", "ROLE=HEADER, such as class=prediction", "".join(pair))
        return [(role.strip(), header.strip()) for role, _, header in pairs]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LabelSettings(BoxSettings, ClassSettings):
    format: str | None = None
    split: str | None = None
    images: PathLike | None = None
    image_size: Size | None = None
    all_negative: bool = False


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WholeLabelSettings(LabelSettings):
    """Labels that are to be written out again keep their outlines, however they are matched."""

    @property
    def shapes(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PredictionSettings(BoxSettings):
    pred_format: str | None = None
    score_column: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class InferenceSettings:
    imgsz: int | Size | None = None
    device: str | None = None
    batch: int | None = None
    nms_iou: float | None = None
    max_det: int | None = None
    half: bool = False
    head: Head | None = None
    stride: int | None = None
    floor: float | None = None
    skip_unreadable: bool = False
    workers: int | None = None
    scheduler: str | None = None
    cache_dir: PathLike | None = None
    optional: Collection[str] = ()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class JoinSettings(ClassSettings):
    names: Names | None = None
    pred_names: Names | None = None
    class_offset: int | None = None
    group_by: str | None = None
    same_sources: bool = False
    metadata: PathLike | None = None
    floor: float | None = None
    match: Overlap = "box"
    all_negative: bool = False
    all_processed: bool = False
    drop_unknown: bool = False
    skip_unreadable: bool = False
    as_is: bool = False


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MatchSettings:
    match: Overlap = "box"
    match_iou: float = 0.5
    map: bool = False
    negatives_per_day: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Options(LabelSettings, PredictionSettings, InferenceSettings, JoinSettings, MatchSettings):
    """The keywords of one call, checked. `evaluate` documents them; no stage sees them all."""

    negatives: PathLike | None = None
    negatives_pred: Any = ()
    review: PathLike | None = None
    filters: PathLike | Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", self.wanted_classes)
        require(0 < self.match_iou <= 1, "match_iou", "above 0 and at most 1", self.match_iou)
        require(0 <= (self.floor or 0) < 1, "floor", "from 0 to below 1", self.floor)
        require(0 <= (self.nms_iou or 0) <= 1, "nms_iou", "from 0 to 1", self.nms_iou)
        require_one_of((0, 1), "class_offset", self.class_offset)
        require_one_of((2, 6), "score_column", self.score_column)
        for name in ("batch", "max_det", "stride", "workers", "negatives_per_day"):
            value = getattr(self, name)
            require(value is None or 0 < value < math.inf, name, "above 0", value)
        for name, kind in (("match", Overlap), ("box_format", BoxFormat), ("head", Head)):
            require_one_of(get_args(kind), name, getattr(self, name))
        if size := self.image_size:
            fits = min(size) > 0 and size[0] * size[1] <= MAX_PIXELS
            require(fits, "image_size", f"1 to {MAX_PIXELS:,} pixels", f"{size[0]}x{size[1]}")

    def only(self, stage: type[S]) -> S:
        return among(stage, vars(self))


def among(kind: type[S], values: Mapping[str, object]) -> S:
    """The settings `kind`, from those of `values` that are its fields."""
    names = (field.name for field in fields(kind))  # type: ignore[arg-type]
    return kind(**{name: values[name] for name in names if name in values})


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits to hold, each on its one-sided bound at `confidence` unless `empirical`."""

    max_fpr: float | None = None
    max_fppi: float | None = None
    min_recall: float | None = None
    min_precision: float | None = None
    max_per_hour: float | None = None
    confidence: float = 0.95
    empirical: bool = False

    def __post_init__(self) -> None:
        require(0.5 <= self.confidence < 1, "confidence", "from 0.5 to below 1", self.confidence)
        for name in ("max_fppi", "max_per_hour"):
            value = getattr(self, name)
            require(0 <= (value or 0) < math.inf, name, "0 or more", value)
        for name in ("max_fpr", "min_recall", "min_precision"):
            value = getattr(self, name)
            require(0 <= (value or 0) <= 1, name, "a fraction from 0 to 1 (1% is 0.01)", value)

    @property
    def limits(self) -> dict[str, float]:
        """The limits that were set, by metric."""
        limits = {name[4:]: v for name, v in vars(self).items() if name[:4] in ("max_", "min_")}
        return {metric: float(limit) for metric, limit in limits.items() if limit is not None}


def settle_scope(asked: Scope | None, stored: Scope | None, *, classes_named: bool) -> Scope:
    require_one_of(get_args(Scope), "scope", asked)
    return asked or stored or ("each" if classes_named else "total")
