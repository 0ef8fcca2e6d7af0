"""The columnar tables that every reader ends in and all the maths starts from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fpeval.core.errors import InputError
from fpeval.core.options import require
from fpeval.core.parallel import thread_map

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]
Columns = dict[str, Array]
Document = dict[str, Any]

# A shape is a list of polygons, each (points, 2); a COCO run-length mask; or None for a plain box.
Shape = list[Floats] | dict[str, Any] | None

ORDINARY, CROWD, DIFFICULT = 0, 1, 2
# The names of predictions that have no class column.
ONLY_CLASS = {0: ""}

CORNERS = ("x1", "y1", "x2", "y2")
ROWS_IN_CACHE = 1 << 17

B = TypeVar("B", bound="Boxes")


@dataclass(frozen=True, eq=False, repr=False)
class Images:
    """One row per image. Sizes are (width, height), NaN where not known yet."""

    names: list[str]
    sizes: Floats
    paths: list[str] | None = None
    ids: list[int | str] | None = None

    @classmethod
    def named(cls, names: list[str], paths: list[str] | None = None) -> Images:
        return cls(names, np.full((len(names), 2), np.nan), paths)

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: Ints) -> Images:
        picked = rows.tolist()
        return Images(
            [self.names[row] for row in picked],
            self.sizes[rows],
            self.paths and [self.paths[row] for row in picked],
            self.ids and [self.ids[row] for row in picked],
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Boxes:
    """Parallel columns: image row, class, and left, top, width, height as (n, 4) float64."""

    image: Ints
    cls: Ints
    xywh: Floats
    shapes: Array | None = None

    def __len__(self) -> int:
        return len(self.image)

    def take(self: B, rows: Ints | Bools | slice) -> B:
        if isinstance(rows, slice):
            return replace(self, **{k: v[rows] for k, v in self._columns().items()})
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, **{k: v.take(rows, axis=0) for k, v in self._columns().items()})

    def renumbered(self: B, column: str, numbers: Ints) -> B:
        """Look `column` up in `numbers`, and drop the rows for which that gives -1."""
        if np.array_equal(numbers, np.arange(len(numbers))):
            return self
        values = numbers.astype(np.int32).take(getattr(self, column))
        changes: Document = {column: values}
        boxes = replace(self, **changes)
        return boxes.take(values >= 0) if values.min(initial=0) < 0 else boxes

    def scaled(self: B, sizes: Floats) -> B:
        """Multiply the coordinates by each image's (width, height)."""
        scale = sizes[self.image]
        shapes = self.shapes
        if shapes is not None:
            shapes = objects(
                [
                    [polygon * factor for polygon in shape] if isinstance(shape, list) else shape
                    for shape, factor in zip(shapes, scale, strict=True)
                ]
            )
        return replace(self, xywh=self.xywh * np.tile(scale, 2), shapes=shapes)

    def _columns(self) -> Document:
        columns = {column.name: getattr(self, column.name) for column in fields(self)}
        return {name: values for name, values in columns.items() if values is not None}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Labels(Boxes):
    kind: Ints


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Detections(Boxes):
    score: NDArray[np.float32]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset:
    """Images and their labels.

    Unless `named`, `names` is empty or holds placeholders. `ordered` says that a class's place in
    `names` is an index that a model could have been trained with. `unlabelled` images are listed
    but nobody has looked at them, so they are left out once the predictions are joined.
    """

    source: str
    images: Images
    labels: Labels
    names: list[str]
    named: bool = True
    ordered: bool = True
    unlabelled: list[int] = field(default_factory=list)
    category_ids: list[int | str] | None = None
    normalised: bool = False
    has_boxes: bool = True
    split: str | None = None
    # The YOLO label file of each image path that has one.
    label_files: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def subset(self, keep: Bools) -> Dataset:
        labels = self.labels.renumbered("image", new_rows(keep))
        images = self.images.take(np.flatnonzero(keep))
        return replace(self, images=images, labels=labels, unlabelled=[])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Predictions:
    """Detections as their file gives them: images and classes are still the file's own.

    `ordered` says that the keys of `names` are the model's own indices.
    `category_ids` says that classes are JSON ids, whose base is not yet known. `complete` says
    that `images` lists every image processed, and not only those with a detection.
    """

    source: str
    images: Images
    detections: Detections
    names: dict[int, str] = field(default_factory=dict)
    ordered: bool = False
    category_ids: bool = False
    from_ultralytics: bool = False
    file_per_image: bool = False
    normalised: bool = False
    has_boxes: bool = True
    complete: bool = False
    floor: float | None = None
    unreadable: list[int] = field(default_factory=list)
    provenance: Document = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def used_classes(self) -> list[int]:
        cls = self.detections.cls
        used = np.zeros(cls.max(initial=0) + 1, bool)
        used[cls] = True
        return list(np.flatnonzero(used).tolist())


@dataclass(frozen=True, eq=False, repr=False)
class Floor:
    """The conf below which detections are absent; `known` unless it was inferred from scores."""

    conf: float
    known: bool

    def hides(self, conf: float) -> bool:
        return bool(np.float32(conf) < np.float32(self.conf))

    def check(self, conf: float, source: object) -> float:
        require(0 <= conf <= 1, "conf", "from 0 to 1", conf)
        if self.known and self.hides(conf):
            raise InputError(
                f"conf {conf:g} is below {self.conf:g}, the floor of {source}: detections under "
                "the floor were never saved. Predict again with a lower one."
            )
        return float(conf)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Run:
    """Detections joined to a dataset: same images, classes and units, sorted by image."""

    source: str
    dataset: Dataset
    detections: Detections
    floor: Floor
    from_fractions: bool
    provenance: Document
    notes: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """Each image's group. Images of one group are not independent; groups are."""

    of_image: Ints
    sizes: Ints
    names: list[str]

    @classmethod
    def singletons(cls, images: int) -> Groups:
        return cls(np.arange(images, dtype=np.int32), np.ones(images, np.int32), [])

    @classmethod
    def by(cls, values: Sequence[str]) -> Groups:
        of_image, names = factorize(values)
        return cls(of_image, np.bincount(of_image), names)

    @property
    def clustered(self) -> bool:
        return len(self.sizes) < len(self.of_image)


def factorize(values: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Number the values by first appearance; give the numbers and the distinct values."""
    codes: dict[Any, int] = defaultdict(count().__next__)
    return np.fromiter(map(codes.__getitem__, values), np.int32, len(values)), list(codes)


def new_rows(keep: Bools) -> Ints:
    """Each row's number once the others are dropped; -1 for those."""
    return np.where(keep, np.cumsum(keep) - 1, -1)


def objects(items: Sequence[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def concatenate(parts: Sequence[B]) -> B:
    columns = [part._columns() for part in parts]
    joined: Document = {
        name: np.concatenate(
            [
                held[name] if name in held else np.full(len(part), None)
                for held, part in zip(columns, parts, strict=True)
            ]
        )
        for name in set().union(*columns)
    }
    return replace(parts[0], **joined)


def no_labels() -> Labels:
    empty = np.zeros(0, np.int32)
    return Labels(image=empty, cls=empty, xywh=np.zeros((0, 4)), kind=empty)


def to_xywh(boxes: Floats, box_format: str) -> Floats:
    """Convert (n, 4) boxes into float64 left, top, width, height."""
    if box_format == "xywh":
        return np.ascontiguousarray(boxes, np.float64)
    xywh = np.empty((len(boxes), 4))

    def convert(start: int) -> None:
        part = xywh[start : start + ROWS_IN_CACHE]
        part[:] = boxes[start : start + ROWS_IN_CACHE]
        # As complex numbers each corner is one value, which is several times faster than slicing.
        first, second = part.view(np.complex128).T
        with np.errstate(invalid="ignore", over="ignore"):
            if box_format == "xyxy":
                second -= first
            else:
                first -= second * 0.5

    thread_map(convert, range(0, len(boxes), ROWS_IN_CACHE))
    return xywh


def to_xyxy(xywh: Floats) -> Floats:
    return np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
