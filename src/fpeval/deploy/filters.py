"""Rules that drop detections whatever the conf: size limits, masked zones and suppression."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import field

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError
from fpeval.core.overlap import BoxOverlap, nearby_pairs
from fpeval.core.parallel import thread_map
from fpeval.core.records import Record
from fpeval.core.tables import Bools, Detections, Floats, Ints

# One number, or one for each class.
PerClass = float | dict[str, float]


class Zone(Record, frozen=True):
    """Its points are fractions of the image."""

    polygon: tuple[tuple[float, float], ...]
    camera: str | None = None
    name: str | None = field(name="class", default=None)

    def __post_init__(self) -> None:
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
    zones: tuple[Zone, ...] = ()
    suppress: Suppress | None = None
    suggested_on: str | None = None

    def __post_init__(self) -> None:
        for key, limit in self._limits().items():
            most = 1 if key == "iou" else 1e9
            if not all(
                0 <= v <= most for v in (limit.values() if isinstance(limit, dict) else [limit])
            ):
                raise InputError(f"`{key}` must be from 0 to {most:,.0f}")

    @property
    def in_use(self) -> list[str]:
        keys = (key for key in self.__struct_fields__ if key != "suggested_on")
        return [key for key in keys if getattr(self, key)]

    @property
    def classes(self) -> set[str]:
        """Those that it names."""
        named = {
            name for limit in self._limits().values() if isinstance(limit, dict) for name in limit
        }
        return named | {zone.name for zone in self.zones if zone.name}

    @property
    def cameras(self) -> set[str]:
        return {zone.camera for zone in self.zones if zone.camera}

    def _limits(self) -> dict[str, PerClass]:
        limits = {"min_size": self.min_size, "max_size": self.max_size}
        limits["iou"] = self.suppress.iou if self.suppress else None
        return {key: limit for key, limit in limits.items() if limit is not None}


_ROWS_AT_ONCE = 1 << 15


def passing(
    filters: Filters,
    found: Detections,
    names: Sequence[str],
    sizes: Floats,
    on_camera: Mapping[str, Bools],
) -> Bools:
    """Boxes are in pixels. `sizes` and each of `on_camera` have a row for each image."""
    keys, suppress = np.array([*map(name_key, names)]), filters.suppress
    # A limit that is met exactly in pixels must not hang on the rounding of fractions.
    least = _by_class(filters.min_size, keys, 0) - 1e-3
    most = _by_class(filters.max_size, keys, np.inf) + 1e-3
    rivals = np.isin(keys, [*map(name_key, (suppress and suppress.among) or names)])
    limits = _by_class(suppress.iou if suppress else None, keys, 1)
    picture, passes = _pictures(found), np.empty(len(found), bool)

    def settle(own: Ints) -> None:
        part = found.take(own)
        x, y, width, height = part.ltwh.T
        keep = np.minimum(width, height) >= least.take(part.cls)
        keep &= np.maximum(width, height) <= most.take(part.cls)
        for zone in filters.zones:
            within = keep & (on_camera[zone.camera][part.image] if zone.camera else True)
            rows = np.flatnonzero(
                within & ((keys == name_key(zone.name))[part.cls] if zone.name else True)
            )
            across, down = sizes.take(part.image[rows], axis=0).T
            centres = (x + width / 2)[rows] / across, (y + height / 2)[rows] / down
            keep[rows[_inside(*centres, np.array(zone.polygon))]] = False
        if suppress:
            rows = np.flatnonzero(keep & rivals.take(part.cls))
            boxes = replace(part, image=picture.take(own)).take(rows)
            keep[rows] = _unsuppressed(boxes, suppress.across_classes, limits)
        passes[own] = keep

    # Pictures are independent, so runs of them are settled apart, in the cache and on every core.
    order = np.argsort(picture, kind="stable")
    starts = picture.searchsorted(picture[order[_ROWS_AT_ONCE::_ROWS_AT_ONCE]], sorter=order)
    thread_map(settle, np.split(order, starts))
    return passes


def _pictures(found: Detections) -> Ints:
    """A number for each detection's image, or frame."""
    if found.frame is None:
        return found.image
    return np.unique(found.image.astype(np.int64) << 32 | found.frame, return_inverse=True)[1]


def _by_class(limit: PerClass | None, keys: Sequence[str] | Floats, default: float) -> Floats:
    if not isinstance(limit, dict):
        return np.full(len(keys), default if limit is None else limit, float)
    given = {name_key(name): value for name, value in limit.items()}
    return np.array([given.get(str(key), default) for key in keys], float)


def _inside(x: Floats, y: Floats, polygon: Floats) -> Bools:
    """By the parity of the edges that a ray to the right crosses."""
    inside = np.zeros(len(x), bool)
    for (x1, y1), (x2, y2) in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
        side = ((y - y1) * (x2 - x1) - (x - x1) * (y2 - y1)) * np.sign(y2 - y1)
        inside ^= ((y1 > y) != (y2 > y)) & (side > 0)
    return inside


def _unsuppressed(found: Detections, across_classes: bool, limits: Floats) -> Bools:
    """Greedy suppression, settled in rounds. Of equal scores, the earlier box is the higher."""
    overlap, pairs = BoxOverlap(found, found), [np.zeros((2, 0), np.int64)]
    least = np.floor(100 * limits.min()) / 100
    for one, other in nearby_pairs(
        found, found, same_class=not across_classes, min_iou=least, once=True
    ):
        close = np.flatnonzero((ious := overlap(one, other)) > least)
        earlier, later = np.minimum(one, other)[close], np.maximum(one, other)[close]
        low, high = np.where(
            found.score[earlier] < found.score[later], [earlier, later], [later, earlier]
        )
        pairs.append(np.stack([low, high])[:, ious[close] > limits[found.cls[low]]])
    (low, high), keep = np.hstack(pairs), np.ones(len(found), bool)
    while len(low):
        # A box that nothing still threatens is kept for good, and drops those that it overlaps.
        threatened = np.bincount(low, minlength=len(keep)) > 0
        keep[low[~threatened[high]]] = False
        left = keep[low] & keep[high]
        low, high = low[left], high[left]
    return keep
