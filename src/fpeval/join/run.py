"""Join predictions to a dataset."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fpeval.core.errors import MAX_BOXES_PER_IMAGE, InputError, counted, some
from fpeval.core.options import Options
from fpeval.core.tables import (
    Boxes,
    Dataset,
    Detections,
    Images,
    Predictions,
    Run,
    concatenate,
    new_rows,
    no_labels,
)
from fpeval.join import classes, units
from fpeval.join.coverage import unreadable_images
from fpeval.join.floor import floor_of
from fpeval.join.images import UNKNOWN, ImageIndex


@dataclass(frozen=True)
class Negatives:
    """A further folder of images with nothing in them, and each run's predictions on it."""

    folder: Path
    images: Images
    runs: Sequence[Predictions]


def join(
    dataset: Dataset, runs: Sequence[Predictions], negatives: Negatives | None, options: Options
) -> list[Run]:
    """Give every run the same images, classes and units."""
    if not len(dataset.images):
        raise InputError(f"{dataset.source} has no images.")
    if options.all_negative and len(dataset.labels):
        raise InputError(f"--all-negative was given, but {dataset.source} has labels.")
    files = [
        [classes.with_model_names(part, options) for part in parts]
        for parts in zip(runs, *([negatives.runs] if negatives else []), strict=True)
    ]
    every = [part for parts in files for part in parts]
    dataset = classes.name_classes(dataset, every, options)
    has_boxes = dataset.has_boxes and all(part.has_boxes for part in every)
    in_use = [part for part in every if len(part.detections)]
    fractions = options.match == "box" and all(part.normalised for part in in_use)
    fractions &= dataset.normalised or not len(dataset.labels)
    fractions |= not in_use and dataset.normalised and options.match == "box"
    pixels = has_boxes and not fractions

    sets = [dataset]
    if negatives:
        sets.append(replace(dataset, images=negatives.images, labels=no_labels(), unlabelled=[]))
    keep = np.ones(sum(len(part.images) for part in sets), bool)
    joined = []
    for parts in files:
        notes = [note for part in parts for note in part.notes]
        pieces = []
        for own, part, first in zip(sets, parts, (0, len(dataset.images)), strict=False):
            detections, broken = _join_one(own, part, options, pixels, notes)
            keep[[first + row for row in broken]] = False
            pieces.append(
                replace(detections, image=detections.image + first) if first else detections
            )
        joined.append((concatenate(pieces) if negatives else pieces[0], notes))

    if skipped := int((~keep).sum()):
        dataset.notes.append(f"Left out {counted(skipped, 'unreadable image')}.")
    keep[dataset.unlabelled] = False
    if negatives:
        dataset = _with_negatives(dataset, negatives)
    if not keep.any():
        raise InputError(f"{dataset.source}: no image is left to evaluate.")
    dataset = dataset if keep.all() else dataset.subset(keep)
    labels = dataset.labels
    if not has_boxes:
        labels = units.labels_without_boxes(labels)
    elif pixels and dataset.normalised:
        labels = units.in_pixels(labels, dataset.images, options)
    _check_boxes(labels, dataset.images, dataset.source, options)
    from_text = dataset.normalised
    dataset = replace(dataset, labels=labels, has_boxes=has_boxes, normalised=not pixels)

    results = []
    for parts, (detections, notes) in zip(files, joined, strict=True):
        detections = detections if keep.all() else detections.renumbered("image", new_rows(keep))
        if not has_boxes:
            detections = units.detections_without_boxes(detections)
        elif (detections.image[1:] < detections.image[:-1]).any():
            detections = detections.take(np.argsort(detections.image, kind="stable"))
        _check_boxes(detections, dataset.images, parts[0].source, options)
        results.append(
            Run(
                source=parts[0].source,
                dataset=dataset,
                detections=detections,
                floor=floor_of(parts, options.floor),
                from_text=from_text or parts[0].normalised,
                provenance=parts[0].provenance,
                notes=list(dict.fromkeys(notes)),
            )
        )
    return results


def _join_one(
    dataset: Dataset, predictions: Predictions, options: Options, pixels: bool, notes: list[str]
) -> tuple[Detections, list[int]]:
    """The detections in the dataset's terms, and the images that could not be read."""
    source, detections = predictions.source, predictions.detections
    rows, by_id = ImageIndex(dataset.images).rows(predictions.images, notes)
    if strangers := [predictions.images.names[i] for i in np.flatnonzero(rows == UNKNOWN)]:
        what = f"{counted(len(strangers), 'image')} that the dataset lacks ({some(strangers)})"
        if len(strangers) == len(rows):
            raise InputError(
                f"No image of {source} ({some(strangers, 2)}) is in the dataset "
                f"({some(dataset.images.names, 2)}). Check DATA and --split; --drop-unknown would "
                "leave nothing."
            )
        _drop_unknown(source, what, int((rows[detections.image] == UNKNOWN).sum()), options, notes)
    broken = unreadable_images(dataset, predictions, rows, options)

    mapped = classes.class_map(dataset, predictions, options, by_id, notes)
    if odd := [cls for cls, row in mapped.items() if row == classes.UNKNOWN]:
        what = (
            f"class ids that the dataset lacks ({some(odd)}); see --pred-names and --class-offset"
        )
        _drop_unknown(source, what, int(np.isin(detections.cls, odd).sum()), options, notes)
    lookup = np.arange(max(mapped, default=0) + 1)
    lookup[list(mapped)] = list(mapped.values())
    detections = detections.renumbered("cls", lookup).renumbered("image", rows)

    known = (rows != UNKNOWN) & np.isnan(dataset.images.sizes[rows, 0])
    dataset.images.sizes[rows[known]] = predictions.images.sizes[known]
    if pixels and predictions.normalised:
        detections = units.in_pixels(detections, dataset.images, options)
    return detections, broken


def _drop_unknown(source: str, what: str, count: int, options: Options, notes: list[str]) -> None:
    if not options.drop_unknown:
        raise InputError(f"{source} names {what}. To leave them out, add --drop-unknown.")
    notes.append(f"Dropped {counted(count, 'detection')} of {source}, which names {what}.")


def _with_negatives(dataset: Dataset, negatives: Negatives) -> Dataset:
    own, more = dataset.images, negatives.images
    if twice := set(own.paths or ()).intersection(more.paths or ()):
        raise InputError(
            f"--negatives holds images that are in the dataset: {some(sorted(twice))}."
        )
    dataset.notes.append(f"Added {counted(len(more), 'negative')} from {negatives.folder}.")
    images = Images(
        own.names + [f"{negatives.folder.resolve().name}/{name}" for name in more.names],
        np.vstack([own.sizes, more.sizes]),
        (own.paths or [""] * len(own)) + (more.paths or []),
    )
    return replace(dataset, images=images)


def _check_boxes(boxes: Boxes, images: Images, source: str, options: Options) -> None:
    image = boxes.image if isinstance(boxes, Detections) else np.sort(boxes.image)
    crowded = image[MAX_BOXES_PER_IMAGE:] == image[:-MAX_BOXES_PER_IMAGE]
    if crowded.any():
        raise InputError(
            f"{source}: {images.names[image[crowded.argmax()]]} has more boxes than the limit of "
            f"{MAX_BOXES_PER_IMAGE:,} for one image."
        )
    if options.match == "box" or not len(boxes):
        return
    shapes = [] if boxes.shapes is None else [shape for shape in boxes.shapes if shape is not None]
    if not shapes:
        raise InputError(f"{source} has only plain boxes, so --match {options.match} cannot apply.")
    if options.match == "obb":
        if any(isinstance(shape, dict) for shape in shapes):
            raise InputError(f"{source} has masks, not oriented boxes. Use --match mask.")
        return
    units.need_sizes(images, boxes, options)
    for image, shape in zip(boxes.image, boxes.shapes if shapes else (), strict=True):  # type: ignore[arg-type]
        if isinstance(shape, dict) and list(shape["size"][::-1]) != images.sizes[image].tolist():
            raise InputError(f"{source}: a mask on {images.names[image]} is not the image's size.")
