"""Labels and predictions that are already in memory: arrays, or Ultralytics `Results`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.options import BoxOptions, needs_shapes
from fpeval.core.tables import (
    AS_ASKED,
    Array,
    Dataset,
    Detections,
    Images,
    Ints,
    Labels,
    Predictions,
    Shape,
    factorize,
    objects,
    opens_run,
    to_ltwh,
)
from fpeval.read.images import posix
from fpeval.read.validate import (
    ANY_INVERTED,
    Where,
    checked_boxes,
    checked_classes,
    checked_scores,
    refuse,
)


def dataset_from_arrays(data: Any, settings: BoxOptions) -> Dataset:
    columns, images = _columns(data, "data", ["class"], settings)
    if isinstance(data, Mapping) and "boxes" in data and "images" not in data:
        raise InputError("data needs `images`: every image's name or id, empty ones included.")
    where = _place("data")
    crowd = np.asarray(columns.get("crowd", np.zeros(len(columns["image"]))), bool)
    labels = Labels(
        image=columns["image"],
        cls=checked_classes(columns["class"], where),
        ltwh=checked_boxes(columns["boxes"], where),
        kind=crowd.astype(np.int8),
    )
    return Dataset(
        source="arrays", images=images, labels=labels, names=[], named=False, box_format=AS_ASKED
    )


def predictions_from_memory(pred: Any, settings: BoxOptions) -> Predictions:
    if hasattr(pred, "orig_shape"):
        pred = [pred]
    if not isinstance(pred, Mapping):
        if not isinstance(pred, Iterable):
            raise InputError(f"pred cannot be a {type(pred).__name__}.")
        items = iter(pred)
        first = next(items, None)
        if hasattr(first, "orig_shape"):
            return _from_results(chain([first], items), settings)
        pred = [] if first is None else [first, *items]
    columns, images = _columns(pred, "pred", ["score", "class"], settings)
    where = _place("pred")
    detections = Detections(
        image=columns["image"],
        ltwh=checked_boxes(columns["boxes"], where),
        cls=checked_classes(columns["class"], where),
        score=checked_scores(columns["score"], where),
    )
    listed = not isinstance(pred, Mapping) and len(images) > 0
    return Predictions(
        source="arrays",
        images=images,
        detections=detections,
        box_format=AS_ASKED,
        by_position=listed,
    )


def result_rows(result: Any, shapes: bool) -> tuple[Array, list[Shape]]:
    """One `Results` as (n, 6) float32 rows of x1, y1, x2, y2, score, class; and their shapes."""
    found = result.boxes if result.obb is None else result.obb
    if found is None:
        raise InputError("This model draws no boxes. For a classifier, give a table of scores.")
    found = found.cpu().numpy()
    outlines: list[Shape] = [None] * len(found)
    if shapes and result.obb is not None:
        outlines = [[np.asarray(corners, float)] for corners in found.xyxyxyxy]
    elif shapes and result.masks is not None:
        outlines = [[np.asarray(xy, float)] if len(xy) > 2 else None for xy in result.masks.xy]
    return np.column_stack([found.xyxy, found.conf, found.cls]).astype(np.float32), outlines


def _from_results(results: Iterable[Any], settings: BoxOptions) -> Predictions:
    paths = []
    sizes = []
    parts = []
    shapes = []
    names = {}
    for result in results:
        rows, outlines = result_rows(result, needs_shapes(settings))
        paths.append(posix(result.path))
        sizes.append(result.orig_shape[1::-1])
        parts.append(rows)
        shapes += outlines
        names = dict(result.names)
    if len(set(paths)) < len(paths):
        raise InputError(
            "Several Results have one path, as happens when arrays or a video are predicted on. "
            "Set each one's `path` to its image's name."
        )
    rows = np.concatenate(parts)
    where = _place("pred")
    return Predictions(
        source="Results",
        images=Images(paths, np.array(sizes, float)),
        detections=Detections(
            image=np.arange(len(parts), dtype=np.int32).repeat([len(part) for part in parts]),
            cls=checked_classes(rows[:, 5], where),
            ltwh=checked_boxes(to_ltwh(rows[:, :4], "xyxy"), where, ANY_INVERTED),
            score=checked_scores(rows[:, 4], where),
            shapes=objects(shapes) if any(shapes) else None,
        ),
        names=names,
        ordered=True,
        complete=True,
    )


def _place(what: str) -> Where:
    return lambda row: f"{what}, row {row}"


def _columns(
    given: Any, what: str, keys: list[str], settings: BoxOptions
) -> tuple[dict[str, Array], Images]:
    """Flat columns from columns, or from one array per image: a box, then `keys`."""
    try:
        if isinstance(given, Mapping) and "boxes" in given:
            columns = {k: _array(given[k]) for k in ("image", "boxes", *keys)}
            columns |= {"crowd": np.asarray(given["crowd"])} if "crowd" in given else {}
            columns["image"], ids = _image_rows(columns["image"], given.get("images"), what)
        else:
            per_image = given if isinstance(given, Mapping) else dict(enumerate(given))
            ids = list(per_image)
            width = 4 + len(keys)
            parts = [as_rows(item, keys) for item in per_image.values()]
            rows = np.vstack([np.zeros((0, width)), *(part for part in parts if part.size)])
            image = np.arange(len(ids), dtype=np.int32).repeat([p.size // width for p in parts])
            columns = {
                "image": image,
                "boxes": rows[:, :4],
                **dict(zip(keys, rows.T[4:], strict=True)),
            }
        boxes = columns["boxes"] if columns["boxes"].size else np.zeros((0, 4))
        if boxes.shape[1:] != (4,) or any(columns[key].dtype.kind not in "iuf" for key in keys):
            raise ValueError(f"`boxes` must be (n, 4), and {' and '.join(keys)} must be numbers")
        columns["boxes"] = to_ltwh(boxes, settings["box_format"] or "xyxy")
        if len({len(column) for column in columns.values()}) > 1:
            raise ValueError("the columns differ in length")
    except InputError:
        raise
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(
            f"{what} must be columns (image, boxes, {', '.join(keys)}) or one array per image with "
            f"rows of x1, y1, x2, y2, {', '.join(keys)}: {error}."
        ) from None
    names = Images.named([str(name).replace("\\", "/") for name in ids])
    return columns, Images(names.names, names.sizes, ids=ids)


def _array(values: Any) -> Array:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    return np.asarray(values)


def as_rows(item: Any, keys: list[str]) -> Array:
    """One image's: an array, supervision's `Detections`, or a dict of boxes, scores and labels."""
    if hasattr(item, "class_id"):
        item = {"boxes": item.xyxy, "scores": item.confidence, "labels": item.class_id}
    if not isinstance(item, Mapping):
        return _array(item).astype(float, copy=False)
    if not (boxes := _array(item["boxes"])).size:
        return boxes
    columns = (_array(item["labels" if key == "class" else "scores"]) for key in keys)
    return np.column_stack([boxes, *columns]).astype(float)


def _image_rows(column: Array, listed: Any, what: str) -> tuple[Ints, list[Any]]:
    # Rows of one image are usually adjacent, so only the first of each run is looked up.
    starts = np.flatnonzero(opens_run(column))
    known = [] if listed is None else np.asarray(listed).tolist()
    codes, ids = factorize(known + column[starts].tolist())
    if len(set(known)) < len(known):
        raise InputError(f"{what}: `images` lists an image twice.")
    rows = codes[len(known) :].repeat(np.diff(starts, append=len(column)))
    if listed is not None:
        refuse(rows >= len(known), _place(what), "its image is not in `images`.")
    return rows, ids
