"""One picture's boxes as a deployment holds them: `Results`, `Detections`, or plain rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError
from fpeval.core.options import EVERY_OPTION, Names, Size
from fpeval.core.tables import Bools, Detections, Floats, to_ltwh
from fpeval.core.text import some
from fpeval.read.memory import as_rows, result_rows
from fpeval.read.names import read_names
from fpeval.read.validate import ANY_INVERTED, checked_boxes, checked_classes, checked_scores

# A box that is not clipped may stand out of its picture a little.
_LARGEST_FRACTION = 1.1
_ROWS = "rows of x1, y1, x2, y2, score, class"


@dataclass(frozen=True, eq=False, repr=False)
class Picture:
    boxes: Detections
    # The model's, in order; empty if they are not known.
    names: Sequence[str]
    size: Size | None
    path: str | None = None
    # Each box's class name, where the boxes carry that and no list of all.
    box_names: Sequence[str] = ()

    def check_classes(self, names: Sequence[str]) -> None:
        if (highest := int(self.boxes.cls.max(initial=-1))) >= len(names):
            raise InputError(f"A box has class {highest}, but the model has only {some(names, 8)}.")
        for cls, name in zip(self.boxes.cls.tolist(), self.box_names, strict=False):
            if name_key(name) != name_key(names[cls]):
                raise InputError(
                    f"These detections call class {cls} {name!r}, but the thresholds' model calls "
                    f"it {names[cls]!r}. Give this model's `names=`."
                )

    def check_pixels(self) -> None:
        """Rows do not say their units or their picture's size. Ultralytics' `Results` do."""
        if self.path is not None or not self.boxes.ltwh[:, 2:].any():
            return
        corners = self.boxes.ltwh[:, :2]
        if (corners + self.boxes.ltwh[:, 2:]).max() <= _LARGEST_FRACTION:
            raise InputError("The filters need boxes in pixels, but these are fractions.")
        if self.size and (corners > self.size).any() and (corners < self.size[::-1]).all():
            raise InputError(
                f"A box lies outside `image_size={self.size}`; give width, then height."
            )


def is_one_picture(given: Any) -> bool:
    """Anything else is a list or a stream of them."""
    if isinstance(given, list | tuple):
        return not given or _is_row(given[0])
    holds_boxes = any(hasattr(given, key) for key in ("orig_shape", "class_id", "shape"))
    return holds_boxes or isinstance(given, str | Mapping) or not isinstance(given, Iterable)


def _is_row(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and isinstance(item[0], Real)
    return getattr(item, "ndim", None) == 1


def as_picture(given: Any, names: Names | None, image_size: Size | None) -> Picture:
    own = [] if names is None else read_names(names)
    size = EVERY_OPTION["image_size"].checked("image_size", image_size)
    if hasattr(given, "orig_shape"):
        height, width = given.orig_shape[:2]
        boxes = _boxes(result_rows(given, shapes=False)[0])
        return Picture(boxes, own or read_names(given.names), (width, height), str(given.path))
    box_names = (
        getattr(given, "data", {}).get("class_name", ()) if hasattr(given, "class_id") else ()
    )
    return Picture(
        _boxes(_rows(given)), own, size, box_names=() if own else list(map(str, box_names))
    )


def rows_of(given: Any, keep: Bools) -> Any:
    if isinstance(given, list | tuple):
        return list(compress(given, keep))
    return given[np.flatnonzero(keep).tolist()] if len(keep) else given


def _rows(given: Any) -> Floats:
    try:
        rows = as_rows(given, ["score", "class"])
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"Give Ultralytics' `Results`, supervision's `Detections` with scores and classes, or "
            f"{_ROWS}; not this {type(given).__name__}."
        ) from None
    if rows.shape in ((0,), (0, 4)):
        return np.zeros((0, 6))
    if rows.ndim != 2 or rows.shape[1] != 6:
        raise InputError(f"One picture's boxes must be {_ROWS}, not of shape {rows.shape}.")
    return rows


def _boxes(rows: Floats) -> Detections:
    def where(row: int) -> str:
        return f"Of {_ROWS}, row {row}"

    return Detections(
        image=np.zeros(len(rows), int),
        cls=checked_classes(rows[:, 5], where),
        ltwh=checked_boxes(to_ltwh(rows[:, :4], "xyxy"), where, ANY_INVERTED),
        score=checked_scores(rows[:, 4], where),
    )
