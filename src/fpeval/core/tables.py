"""The columnar tables that every reader ends in and all the maths starts from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import compress, count
from typing import Any, NamedTuple, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

from fpeval.core.errors import InputError, require
from fpeval.core.notes import Note
from fpeval.core.options import LabelOptions, Size
from fpeval.core.records import Provenance

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]
Columns = dict[str, Array]


class Mask(TypedDict):
    """COCO's run-length encoding, as pycocotools takes it."""

    size: list[int]
    counts: str | bytes


# A list of polygons, each (points, 2); a mask; or None for a plain box.
Shape = list[Floats] | Mask | None

# Kinds of label. A `MARKED` one is an object that a review found.
ORDINARY, CROWD, DIFFICULT, MARKED = 0, 1, 2, 3
MARKS = ("real", "false", "unsure")
REAL, FALSE, UNSURE = range(len(MARKS))
# The names of predictions that have no class column.
ONLY_CLASS = {0: ""}
# The `box_format` of a file that does not state one, and so is read as the option says.
AS_ASKED = "as asked"

CORNERS = ("x1", "y1", "x2", "y2")
# Fractions may overhang their image, but no box in pixels ends this near the corner.
LARGEST_FRACTION = 1.5
# 4 MB of boxes, which a core keeps in its cache.
ROWS_IN_CACHE = 1 << 17

B = TypeVar("B", bound="Boxes")


class Timing(NamedTuple):
    """A clip's processed frame `i` stands for the seconds from `edges[i]` to `edges[i + 1]`."""

    edges: Floats
    truncated: bool
    # The processed frames that its header promises; 0 if it says nothing.
    stated: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class Images:
    """One row per image, or per clip. Sizes are (width, height), NaN where not known yet.

    `unreadable` is None until the files have been opened; after that they are not opened again.
    `timings` holds a `Timing` for each clip, and is None for images. `subsets` holds the split
    that a file declares for each image. Names are `stems` if their suffixes are already gone.
    """

    names: list[str]
    sizes: Floats
    paths: list[str] | None = None
    ids: list[int | str] | None = None
    default_size: Size | None = None
    unreadable: Bools | None = None
    timings: Array | None = None
    subsets: list[str] | None = None
    stems: bool = False

    @property
    def noun(self) -> str:
        return "image" if self.timings is None else "clip"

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
            self.default_size,
            None if self.unreadable is None else self.unreadable[rows],
            None if self.timings is None else self.timings[rows],
            self.subsets and [self.subsets[row] for row in picked],
            self.stems,
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Boxes:
    """Parallel columns: image row, class, and left, top, width, height as (n, 4) float64."""

    image: Ints
    cls: Ints
    ltwh: Floats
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
        boxes = replace(self, **{column: values})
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
        return replace(self, ltwh=self.ltwh * np.tile(scale, 2), shapes=shapes)

    def _columns(self) -> Columns:
        columns = {column.name: getattr(self, column.name) for column in fields(self)}
        return {name: values for name, values in columns.items() if values is not None}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Labels(Boxes):
    kind: Ints


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Marks(Boxes):
    mark: Ints


class ReviewFile(NamedTuple):
    """All its `rows` go into the next one, whether they fit this dataset or not."""

    source: str
    sha256: str
    rows: list[list[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    file: ReviewFile
    marks: Marks
    unmatched: int


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Detections(Boxes):
    """In video, `image` is the clip, and `frame` counts its processed frames from 0."""

    score: NDArray[np.float32]
    frame: Ints | None = None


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
    # The labels' own classes, if they were made one for a model that knows only one.
    merged_from: list[str] = field(default_factory=list)
    category_ids: list[int | str] | None = None
    normalised: bool = False
    has_boxes: bool = True
    split: str | None = None
    # How it was read from files, which is also how to find its other splits.
    read_with: LabelOptions | None = None
    path: str | None = None
    # The name of its format, and the layout of its boxes if it has a choice of them.
    format: str = ""
    box_format: str | None = None
    kpt_shape: Size | None = None
    # The YOLO label file of each image path that has one.
    label_files: dict[str, str] = field(default_factory=dict)
    # The header that a table's role was read from, for its class and any that the user named.
    columns: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def subset(self, keep: Bools) -> Dataset:
        labels = self.labels.renumbered("image", new_rows(keep))
        images = self.images.take(np.flatnonzero(keep))
        unlabelled = [row for row in new_rows(keep)[self.unlabelled].tolist() if row >= 0]
        return replace(self, images=images, labels=labels, unlabelled=unlabelled)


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
    # What the model itself calls its classes, where `names` may have been changed since.
    own_names: dict[int, str] = field(default_factory=dict)
    # The indices of the classes that the model was trained on, if it is known that not all were.
    trained_on: list[int] | None = None
    # Whether `names` has every class of the model, even though it is not `ordered`.
    every_class: bool = False
    category_ids: bool = False
    from_ultralytics: bool = False
    file_per_image: bool = False
    normalised: bool = False
    has_boxes: bool = True
    complete: bool = False
    floor: float | None = None
    unreadable: list[int] = field(default_factory=list)
    provenance: Provenance | None = None
    format: str = ""
    box_format: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    # Whether it was a list, which has an entry for each image.
    by_position: bool = False
    # Files among its own that hold something else, such as a README.
    passed_over: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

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


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """Each image's group. Groups are independent, and an independent image is its own group."""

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

    def take(self, keep: Bools) -> Groups:
        used, of_image, sizes = np.unique(
            self.of_image[keep], return_inverse=True, return_counts=True
        )
        return Groups(of_image, sizes, self.names and [self.names[group] for group in used])

    @property
    def clustered(self) -> bool:
        return len(self.sizes) < len(self.of_image)


class ModelClasses(NamedTuple):
    """The model's own names in its own order, if known; and what it calls otherwise than we do."""

    names: tuple[str, ...]
    renamed: dict[str, str]
    trained_on: list[int] | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Run:
    """Detections joined to a dataset: same images, classes and coordinates, sorted by image."""

    source: str
    dataset: Dataset
    detections: Detections
    # The target classes, and whether the user named them.
    classes: list[int]
    classes_named: bool
    # Target classes that nobody named, and that the model may not have.
    never_predicted: list[int]
    groups: Groups
    group_by: str | None
    # With `same_sources`, the groups that were asked for; `groups` then leaves the images apart.
    sources: Groups | None
    # The images of `negatives`.
    added: Bools
    # Each column of the metadata, by image.
    facts: dict[str, list[str]]
    floor: Floor
    # The lowest score of each image that is full, so that `max_det` may have cut lower ones.
    cut_below: Floats
    # It detected nothing at all, and nobody has said that it ran.
    maybe_dead: bool
    # Whether the predictions show that each image was processed, or the user has said so.
    seen: Bools
    # Why some negatives may never have been processed. No budget is held on such a run.
    missing: Note | None = None
    review: Review | None = None
    # Whether the model has classes that the dataset lacks, whose detections were left out.
    has_other_classes: bool
    # Whether its classes were joined by their numbers, which can be off, and not by name.
    by_number: bool
    model_classes: ModelClasses
    from_fractions: bool
    provenance: Provenance | None
    notes: list[Note]

    @cached_property
    def names(self) -> list[str]:
        return [self.dataset.names[cls] for cls in self.classes]

    @property
    def named_groups(self) -> Groups | None:
        """The groups that the user asked for, if any."""
        groups = self.sources or self.groups
        return groups if self.group_by and groups.names else None

    @property
    def review_file(self) -> ReviewFile | None:
        return self.review.file if self.review else None

    @property
    def images_with_detections(self) -> int:
        return int(np.count_nonzero(opens_run(self.detections.image)))

    @property
    def from_weights(self) -> bool:
        return self.provenance is not None and self.provenance.weights == self.source

    def on_images(self, keep: Bools) -> Run:
        return replace(
            self,
            dataset=self.dataset.subset(keep),
            detections=self.detections.renumbered("image", new_rows(keep)),
            groups=self.groups.take(keep),
            sources=self.sources and self.sources.take(keep),
            added=self.added[keep],
            review=self.review
            and replace(self.review, marks=self.review.marks.renumbered("image", new_rows(keep))),
            seen=self.seen[keep],
            facts={name: list(compress(values, keep)) for name, values in self.facts.items()},
        )


def factorize(values: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Number the values by first appearance; give the numbers and the distinct values."""
    codes: dict[Any, int] = defaultdict(count().__next__)
    return np.fromiter(map(codes.__getitem__, values), np.int32, len(values)), list(codes)


def opens_run(values: Array) -> Bools:
    """Whether each value is the first of a run of equal ones."""
    opens = np.ones(len(values), bool)
    opens[1:] = values[1:] != values[:-1]
    return opens


def new_rows(keep: Bools) -> Ints:
    """Each row's number once the others are dropped; -1 for those."""
    return np.where(keep, np.cumsum(keep) - 1, -1)


def objects(items: Sequence[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def concatenate(parts: Sequence[B]) -> B:
    columns = [part._columns() for part in parts]
    joined = {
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
    return Labels(image=empty, cls=empty, ltwh=np.zeros((0, 4)), kind=empty)


def to_ltwh(boxes: Floats, box_format: str) -> Floats:
    """Convert (n, 4) boxes into float64 left, top, width, height, which users call "xywh"."""
    if box_format == "xywh":
        return np.ascontiguousarray(boxes, np.float64)
    ltwh = np.array(boxes, np.float64, order="C")
    # Values that are not finite are refused later, with their place.
    with np.errstate(invalid="ignore", over="ignore"):
        if box_format == "xyxy":
            ltwh[:, 2:] -= ltwh[:, :2]
        else:
            ltwh[:, :2] -= ltwh[:, 2:] / 2
    return ltwh


def to_xyxy(ltwh: Floats) -> Floats:
    return np.hstack([ltwh[:, :2], ltwh[:, :2] + ltwh[:, 2:]])
