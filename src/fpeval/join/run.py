"""Join predictions to a dataset."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fpeval.core.errors import InputError, counted, some
from fpeval.core.options import Options
from fpeval.core.tables import (
    Bools,
    Dataset,
    Detections,
    Predictions,
    Run,
    concatenate,
    new_rows,
)
from fpeval.join import classes, units
from fpeval.join.boxes import check_boxes
from fpeval.join.coverage import unreadable_images
from fpeval.join.floor import floor_of
from fpeval.join.images import UNKNOWN, ImageIndex
from fpeval.join.negatives import Negatives
from fpeval.join.units import Units


def join(
    dataset: Dataset, runs: Sequence[Predictions], negatives: Negatives | None, options: Options
) -> list[Run]:
    """Give every run the same images, classes and units."""
    if not len(dataset.images):
        raise InputError(f"{dataset.source} has no images.")
    if options.all_negative and len(dataset.labels):
        raise InputError(f"--all-negative was given, but {dataset.source} has labels.")
    # Each run's predictions on the dataset, and then those on the negatives.
    files = [
        [classes.with_model_names(part, options) for part in parts]
        for parts in zip(runs, *([negatives.runs] if negatives else []), strict=True)
    ]
    every = [part for parts in files for part in parts]
    dataset = classes.name_classes(dataset, every, options)
    common = units.common_units(dataset, every, options)
    joined = [_join_run(dataset, negatives, parts, common, options) for parts in files]

    whole = negatives.added_to(dataset) if negatives else dataset
    keep = _images_to_keep(whole, {row for run in joined for row in run.unreadable})
    whole = units.labels_in(common, whole if keep.all() else whole.subset(keep), options)
    check_boxes(whole.labels, whole.images, whole.source, options)
    results = []
    for parts, run in zip(files, joined, strict=True):
        detections = run.detections.renumbered("image", new_rows(keep))
        if common is Units.NO_BOXES:
            detections = units.without_boxes(detections, worst_last=-detections.score)
        elif (detections.image[1:] < detections.image[:-1]).any():
            detections = detections.take(np.argsort(detections.image, kind="stable"))
        check_boxes(detections, whole.images, parts[0].source, options)
        results.append(
            Run(
                source=parts[0].source,
                dataset=whole,
                detections=detections,
                floor=floor_of(parts, options.floor),
                from_fractions=dataset.normalised or parts[0].normalised,
                provenance=parts[0].provenance,
                notes=list(dict.fromkeys(run.notes)),
            )
        )
    return results


class _Joined(NamedTuple):
    detections: Detections
    unreadable: list[int]
    notes: list[str]


def _join_run(
    dataset: Dataset,
    negatives: Negatives | None,
    parts: list[Predictions],
    common: Units,
    options: Options,
) -> _Joined:
    notes = [note for part in parts for note in part.notes]
    detections, unreadable = _join_file(dataset, parts[0], common, options, notes)
    if negatives:
        more, broken = _join_file(negatives.like(dataset), parts[1], common, options, notes)
        first = len(dataset.images)
        detections = concatenate([detections, replace(more, image=more.image + first)])
        unreadable += [first + row for row in broken]
    return _Joined(detections, unreadable, notes)


def _images_to_keep(dataset: Dataset, unreadable: set[int]) -> Bools:
    keep = np.ones(len(dataset.images), bool)
    keep[[*unreadable, *dataset.unlabelled]] = False
    if unreadable:
        dataset.notes.append(f"Left out {counted(len(unreadable), 'unreadable image')}.")
    if not keep.any():
        raise InputError(f"{dataset.source}: no image is left to evaluate.")
    return keep


def _join_file(
    dataset: Dataset, predictions: Predictions, common: Units, options: Options, notes: list[str]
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
    if common is Units.PIXELS and predictions.normalised:
        detections = units.in_pixels(detections, dataset.images, options)
    return detections, broken


def _drop_unknown(source: str, what: str, count: int, options: Options, notes: list[str]) -> None:
    if not options.drop_unknown:
        raise InputError(f"{source} names {what}. To leave them out, add --drop-unknown.")
    notes.append(f"Dropped {counted(count, 'detection')} of {source}, which names {what}.")
