"""Rules that drop detections whatever the conf: limits on size and shape, zones and suppression."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from msgspec import field
from msgspec.structs import force_setattr

from fpeval.core.classes import name_key
from fpeval.core.errors import MAX_COORDINATE, InputError, require
from fpeval.core.options import PathLike
from fpeval.core.overlap import suppressors
from fpeval.core.records import Record
from fpeval.core.tables import Bools, Floats
from fpeval.core.text import some
from fpeval.deploy.steps import ModelOutput, Step, picture_numbers
from fpeval.read.documents import read_own_yaml
from fpeval.read.records import as_record

# One number, or one for each class.
PerClass = float | dict[str, float]
# A limit that is met exactly in pixels must not hang on the rounding of fractions.
_ROUNDING = 1e-3


class _Limit(NamedTuple):
    """What it measures of a box's width and height in pixels, and whether it is a floor."""

    measure: Callable[[Floats, Floats], Floats]
    is_least: bool


def _ratio(width: Floats, height: Floats) -> Floats:
    """Width over height. A box with no height is as wide as can be."""
    ratio = np.full(len(width), np.inf)
    np.divide(width, height, out=ratio, where=height > 0)
    return ratio


_LIMITS = {
    "min_size": _Limit(np.minimum, is_least=True),
    "max_size": _Limit(np.maximum, is_least=False),
    "min_ratio": _Limit(_ratio, is_least=True),
    "max_ratio": _Limit(_ratio, is_least=False),
}


class Zone(Record, frozen=True):
    """Its points are fractions of the image."""

    polygon: tuple[tuple[float, float], ...]
    camera: str | None = None
    name: str | None = field(name="class", default=None)

    def __post_init__(self) -> None:
        for key in ("camera", "name"):
            if getattr(self, key) is not None:
                force_setattr(self, key, str(getattr(self, key)))
        if len(self.polygon) < 3 or not all(0 <= v <= 1 for point in self.polygon for v in point):
            raise InputError("a `polygon` needs three points or more, as fractions from 0 to 1")


class Suppress(Record, frozen=True):
    """`among` names the only classes that take part, where the model has more than were judged."""

    iou: PerClass
    across_classes: bool = False
    among: tuple[str, ...] = ()


class Filters(Record, frozen=True):
    """`suggested_on` identifies the images on which a report suggested them."""

    min_size: PerClass | None = None
    max_size: PerClass | None = None
    min_ratio: PerClass | None = None
    max_ratio: PerClass | None = None
    zones: tuple[Zone, ...] = ()
    suppress: Suppress | None = None
    suggested_on: str | None = None

    def __post_init__(self) -> None:
        require(
            isinstance(self.suppress, Suppress | None), "suppress", "a `Suppress`", self.suppress
        )
        require(all(isinstance(zone, Zone) for zone in self.zones), "zones", "`Zone`s", self.zones)
        if not all(isinstance(name, str) for name in self.classes):
            raise InputError("filters take classes by name, not by index")
        for key, limit in self._numbers().items():
            most = 1 if key == "iou" else MAX_COORDINATE
            values = limit.values() if isinstance(limit, dict) else [limit]
            if not all(isinstance(value, Real) and 0 <= float(value) <= most for value in values):
                raise InputError(f"`{key}` must be from 0 to {most:,.0f}")
        names = ["any other", *self.classes]
        least = _of_each(self.min_ratio or 0, names, default=0)
        if (least > _of_each(self.max_ratio or np.inf, names, default=np.inf)).any():
            raise InputError("`min_ratio` is above `max_ratio`, which would drop every box")

    def check_classes(self, names: Sequence[str]) -> None:
        """A slip in a name would switch its filter off."""
        known = set(map(name_key, names))
        if unknown := sorted(name for name in self.classes if name_key(name) not in known):
            raise InputError(
                f"The filters name {some(map(repr, unknown))}, but the classes are "
                f"{some(names, 8)}."
            )

    @property
    def steps(self) -> list[Step]:
        """Limits on the box itself, then zones, then suppression among what is left."""
        steps: list[Step] = [
            partial(_within, _LIMITS[key], limit) for key, limit in self.limits.items()
        ]
        steps += [partial(_outside, zone) for zone in self.zones]
        if self.suppress:
            steps.append(partial(_unsuppressed, self.suppress))
        return steps

    @property
    def limits(self) -> dict[str, PerClass]:
        """Those that are set. They need boxes in pixels."""
        return {key: getattr(self, key) for key in _LIMITS if getattr(self, key) is not None}

    @property
    def in_use(self) -> list[str]:
        keys = (key for key in self.__struct_fields__ if key != "suggested_on")
        return [key for key in keys if getattr(self, key)]

    @property
    def classes(self) -> set[str]:
        """Those that it names."""
        named = {
            name for limit in self._numbers().values() if isinstance(limit, dict) for name in limit
        }
        return named | {zone.name for zone in self.zones if zone.name}

    @property
    def cameras(self) -> set[str]:
        return {zone.camera for zone in self.zones if zone.camera}

    def _numbers(self) -> dict[str, PerClass]:
        return self.limits | ({"iou": self.suppress.iou} if self.suppress else {})


def as_filters(given: Filters | Mapping[str, Any] | PathLike) -> Filters:
    if isinstance(given, Filters):
        return given
    if isinstance(given, Mapping):
        return as_record(given, Filters, "`filters=`")
    require(isinstance(given, str | os.PathLike), "filters", "a path, a dict or `Filters`", given)
    return as_record(read_own_yaml(given), Filters, given)


def _within(limit: _Limit, values: PerClass, output: ModelOutput) -> Bools:
    _, _, width, height = output.boxes.ltwh.T
    measured = limit.measure(width, height)
    if limit.is_least:
        return measured >= _for_each_box(values, output, default=0) - _ROUNDING
    return measured <= _for_each_box(values, output, default=np.inf) + _ROUNDING


def _outside(zone: Zone, output: ModelOutput) -> Bools:
    boxes = output.boxes
    applies = np.ones(len(boxes), bool)
    if zone.camera:
        assert output.cameras is not None
        applies &= output.cameras.take(boxes.image) == zone.camera
    if zone.name:
        applies &= _of_classes([zone.name], output)
    rows = np.flatnonzero(applies)
    left, top, width, height = boxes.ltwh.take(rows, axis=0).T
    across, down = output.sizes.take(boxes.image.take(rows), axis=0).T
    keep = np.ones(len(boxes), bool)
    keep[rows] = ~_inside(
        (left + width / 2) / across, (top + height / 2) / down, np.array(zone.polygon)
    )
    return keep


def _unsuppressed(suppress: Suppress, output: ModelOutput) -> Bools:
    boxes = replace(output.boxes, image=picture_numbers(output.boxes))
    rows = np.flatnonzero(_of_classes(suppress.among or output.names, output))
    most_iou = _for_each_box(suppress.iou, output, default=1)[rows]
    rivals = boxes.take(rows)
    dropped_by = suppressors(rivals, rivals.score, most_iou, same_class=not suppress.across_classes)
    keep = np.ones(len(boxes), bool)
    keep[rows] = dropped_by == np.arange(len(rows))
    return keep


def _of_classes(names: Sequence[str], output: ModelOutput) -> Bools:
    return _for_each_box(dict.fromkeys(names, 1), output, default=0) > 0


def _for_each_box(values: PerClass, output: ModelOutput, default: float) -> Floats:
    return _of_each(values, output.names, default).take(output.boxes.cls)


def _of_each(values: PerClass, names: Sequence[str], default: float) -> Floats:
    if not isinstance(values, dict):
        return np.full(len(names), values, float)
    given = {name_key(name): value for name, value in values.items()}
    return np.array([given.get(name_key(name), default) for name in names], float)


def _inside(x: Floats, y: Floats, polygon: Floats) -> Bools:
    """By the parity of the edges that a ray to the right crosses."""
    inside = np.zeros(len(x), bool)
    for (x1, y1), (x2, y2) in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
        side = ((y - y1) * (x2 - x1) - (x - x1) * (y2 - y1)) * np.sign(y2 - y1)
        inside ^= ((y1 > y) != (y2 > y)) & (side > 0)
    return inside
