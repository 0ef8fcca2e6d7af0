"""Which detections pass the filters. Evaluation and deployment both ask here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fpeval.core.classes import name_key
from fpeval.core.filters import Filters, PerClass, Suppress
from fpeval.core.parallel import thread_map
from fpeval.core.tables import Bools, Detections, Floats, Ints
from fpeval.match.overlap import BoxOverlap
from fpeval.match.pairs import nearby_pairs

_ROWS_AT_ONCE = 1 << 15


def passing(
    filters: Filters,
    found: Detections,
    names: Sequence[str],
    sizes: Floats,
    on_camera: Mapping[str, Bools],
) -> Bools:
    """Boxes are in pixels. `sizes` and each of `on_camera` have a row for each image."""
    keys, sides = np.array([*map(name_key, names)]), found.ltwh[:, 2:]
    # A limit that is met exactly in pixels must not hang on the rounding of fractions.
    keep = np.minimum(*sides.T) >= _by_class(filters.min_size, keys, 0)[found.cls] - 1e-3
    keep &= np.maximum(*sides.T) <= _by_class(filters.max_size, keys, np.inf)[found.cls] + 1e-3
    for zone in filters.zones:
        within = keep & (on_camera[zone.camera][found.image] if zone.camera else True)
        rows = np.flatnonzero(
            within & ((keys == name_key(zone.name))[found.cls] if zone.name else True)
        )
        centres = (found.ltwh[rows, :2] + sides[rows] / 2) / sizes[found.image[rows]]
        keep[rows[_inside(centres, np.array(zone.polygon))]] = False
    if suppress := filters.suppress:
        taking_part = np.isin(keys, [*map(name_key, suppress.among or names)])
        rows = np.flatnonzero(keep & taking_part[found.cls])
        keep[rows] = _unsuppressed(found.take(rows), suppress, _by_class(suppress.iou, keys, 1))
    return np.asarray(keep)


def _by_class(limit: PerClass | None, keys: Sequence[str] | Floats, default: float) -> Floats:
    if not isinstance(limit, dict):
        return np.full(len(keys), default if limit is None else limit, float)
    given = {name_key(name): value for name, value in limit.items()}
    return np.array([given.get(str(key), default) for key in keys], float)


def _inside(points: Floats, polygon: Floats) -> Bools:
    """By the parity of the edges that a ray to the right crosses."""
    (x, y), inside = points.T, np.zeros(len(points), bool)
    for (x1, y1), (x2, y2) in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
        side = ((y - y1) * (x2 - x1) - (x - x1) * (y2 - y1)) * np.sign(y2 - y1)
        inside ^= ((y1 > y) != (y2 > y)) & (side > 0)
    return inside


def _unsuppressed(found: Detections, suppress: Suppress, limits: Floats) -> Bools:
    """Images are independent, so runs of them are settled apart, in the cache and on every core."""
    if found.frame is not None:
        frames = found.image.astype(np.int64) << 32 | found.frame
        found = replace(found, image=np.unique(frames, return_inverse=True)[1])
    order, keep = np.argsort(found.image, kind="stable"), np.ones(len(found), bool)
    starts = found.image.searchsorted(
        found.image[order[_ROWS_AT_ONCE::_ROWS_AT_ONCE]], sorter=order
    )

    def settle(rows: Ints) -> None:
        keep[rows] = _survivors(found.take(rows), suppress.across_classes, limits)

    thread_map(settle, np.split(order, starts))
    return keep


def _survivors(found: Detections, across_classes: bool, limits: Floats) -> Bools:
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
