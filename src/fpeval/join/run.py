"""Join predictions to a dataset."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fpeval.core.errors import InputError, Misalignment
from fpeval.core.notes import Note
from fpeval.core.options import Options, wanted_classes
from fpeval.core.tables import (
    Bools,
    Dataset,
    Detections,
    Predictions,
    Run,
    concatenate,
    new_rows,
)
from fpeval.core.text import some
from fpeval.join import classes, coordinates
from fpeval.join.coordinates import Coordinates, check_boxes
from fpeval.join.coverage import refuse_wrong_length, unreadable_images
from fpeval.join.floor import cut_below, floor_of
from fpeval.join.groups import grouping_of
from fpeval.join.images import UNKNOWN, ImageIndex
from fpeval.join.negatives import Negatives
from fpeval.join.targets import target_classes
from fpeval.read.sizes import with_true_sizes


def join(
    dataset: Dataset,
    runs: Sequence[Predictions],
    negatives: Negatives | None,
    settings: Options,
) -> list[Run]:
    """Give every run the same images, classes and coordinates."""
    if not len(dataset.images):
        raise InputError(f"{dataset.source} has no images, read as {dataset.format or 'given'}.")
    if settings["all_negative"] and len(dataset.labels):
        raise InputError(f"`all_negative=True` was given, but {dataset.source} has labels.")
    # Joining learns sizes and adds notes, which must not reach labels that are used again.
    images = replace(dataset.images, sizes=dataset.images.sizes.copy())
    dataset = replace(dataset, images=images, notes=list(dataset.notes))
    # Each run's predictions on the dataset, and then those on the negatives.
    given = list(zip(runs, *([negatives.runs] if negatives else []), strict=True))
    # Where some file only numbers its classes, `pred_names` is meant for that one.
    rename = all(part.names for parts in given for part in parts)
    files = [[classes.with_model_names(p, settings, rename=rename) for p in own] for own in given]
    every = [part for parts in files for part in parts]
    dataset = classes.name_classes(classes.as_single_class(dataset, every), every, settings)
    for part in every:
        _refuse_one_column_for_both(dataset, part)
    common = coordinates.common_coordinates(dataset, every, settings["match"])
    # Only where the labels and the predictions are both in pixels as stated do sizes play no part.
    if common is Coordinates.PIXELS and (
        dataset.normalised or any(p.normalised or p.complete for p in every)
    ):
        dataset = with_true_sizes(dataset)
    joined = [_join_run(dataset, negatives, parts, common, settings) for parts in files]

    whole = negatives.added_to(dataset) if negatives else dataset
    keep = _images_to_keep(whole, {row for run in joined for row in run.unreadable})
    whole = coordinates.labels_in(common, whole if keep.all() else whole.subset(keep))
    check_boxes(whole.labels, whole.images, whole.source, settings["match"])
    found = [run.detections.renumbered("image", new_rows(keep)) for run in joined]
    targets, never_predicted = target_classes(whole, every, found, settings)
    facts, groups, sources = grouping_of(whole.images, settings, whole.notes)
    results = []
    for parts, run, detections in zip(files, joined, found, strict=True):
        if common is Coordinates.NO_BOXES:
            detections = coordinates.without_boxes(detections, worst_last=-detections.score)
        elif (detections.image[1:] < detections.image[:-1]).any():
            detections = detections.take(np.argsort(detections.image, kind="stable"))
        check_boxes(detections, whole.images, parts[0].source, settings["match"])
        silent = not any(len(part.detections) for part in parts)
        results.append(
            Run(
                source=parts[0].source,
                dataset=whole,
                detections=detections,
                classes=targets,
                never_predicted=never_predicted,
                classes_named=bool(wanted_classes(settings)),
                groups=groups,
                group_by=settings["group_by"],
                sources=sources,
                added=(np.arange(len(keep)) >= len(dataset.images))[keep],
                facts=facts,
                floor=floor_of(parts, settings["floor"]),
                cut_below=np.concatenate([cut_below(part) for part in parts]),
                maybe_dead=silent and not settings["all_processed"],
                seen=run.seen[keep] | settings["all_processed"],
                has_other_classes=classes.MODEL_ONLY in classes.by_name(whole, parts[0]).values(),
                by_number=not parts[0].names,
                model_classes=classes.model_classes(whole, parts[0]),
                from_fractions=dataset.normalised or parts[0].normalised,
                provenance=parts[0].provenance,
                notes=list(dict.fromkeys(whole.notes + run.notes)),
            )
        )
    return results


class _Joined(NamedTuple):
    detections: Detections
    unreadable: list[int]
    seen: Bools
    notes: list[Note]


def _join_run(
    dataset: Dataset,
    negatives: Negatives | None,
    parts: list[Predictions],
    common: Coordinates,
    settings: Options,
) -> _Joined:
    notes = [note for part in parts for note in part.notes]
    detections, unreadable, seen = _join_file(dataset, parts[0], common, settings, notes)
    if negatives:
        more, broken, also = _join_file(negatives.like(dataset), parts[1], common, settings, notes)
        first = len(dataset.images)
        detections = concatenate([detections, replace(more, image=more.image + first)])
        unreadable += [first + row for row in broken]
        seen = np.concatenate([seen, also])
    return _Joined(detections, unreadable, seen, notes)


def _refuse_one_column_for_both(dataset: Dataset, predictions: Predictions) -> None:
    header = predictions.columns.get("class")
    if (
        header
        and header == dataset.columns.get("label")
        and os.path.samefile(dataset.source, predictions.source)
    ):
        raise InputError(
            f"The column {header!r} of {dataset.source} would be both the truth and the "
            "prediction. "
            "Name each: `column='label=HEADER'` and `column='class=HEADER'`."
        )


def _images_to_keep(dataset: Dataset, unreadable: set[int]) -> Bools:
    keep = np.ones(len(dataset.images), bool)
    keep[[*unreadable, *dataset.unlabelled]] = False
    if unreadable:
        dataset.notes.append(
            Note("unreadable_left_out", count=len(unreadable), noun=dataset.images.noun)
        )
    if not keep.any():
        raise InputError(f"{dataset.source}: no image is left to evaluate.")
    return keep


def _join_file(
    dataset: Dataset,
    predictions: Predictions,
    common: Coordinates,
    settings: Options,
    notes: list[Note],
) -> tuple[Detections, list[int], Bools]:
    """The detections in the dataset's terms, and the images that were unreadable, and seen."""
    source = predictions.source
    detections = predictions.detections
    noun = dataset.images.noun
    if predictions.images.noun != noun:
        command = "evaluate" if noun == "clip" else "video"
        raise InputError(
            f"{source} holds predictions on {predictions.images.noun}s; use `fpeval {command}`."
        )
    refuse_wrong_length(dataset, predictions)
    rows, by_id = ImageIndex(dataset.images).rows(predictions.images, notes)
    if strangers := [predictions.images.names[i] for i in np.flatnonzero(rows == UNKNOWN)]:
        what = Note("unknown_images", count=len(strangers), noun=noun, names=strangers)
        if len(strangers) == len(rows):
            raise Misalignment(
                source,
                f"No {noun} of {source} ({some(strangers, 2)}) is in the dataset "
                f"({some(dataset.images.names, 2)}).",
                "Check DATA and `split=`; `drop_unknown=True` would leave nothing.",
            )
        _drop_unknown(source, what, int((rows[detections.image] == UNKNOWN).sum()), settings, notes)
    broken = unreadable_images(dataset, predictions, rows, settings)

    mapped = classes.class_map(dataset, predictions, settings, by_id, notes)
    if odd := [cls for cls, row in mapped.items() if row == classes.UNKNOWN]:
        what = Note("unknown_classes", ids=odd)
        _drop_unknown(source, what, int(np.isin(detections.cls, odd).sum()), settings, notes)
    lookup = np.arange(max(mapped, default=0) + 1)
    lookup[list(mapped)] = list(mapped.values())
    detections = detections.renumbered("cls", lookup).renumbered("image", rows)

    known = (rows != UNKNOWN) & np.isnan(dataset.images.sizes[rows, 0])
    dataset.images.sizes[rows[known]] = predictions.images.sizes[known]
    if dataset.images.timings is not None and predictions.images.timings is not None:
        dataset.images.timings[rows[rows != UNKNOWN]] = predictions.images.timings[rows != UNKNOWN]
    if broken:
        detections = detections.take(~np.isin(detections.image, broken))
    if common is Coordinates.PIXELS and predictions.normalised:
        detections = coordinates.in_pixels(detections, dataset.images)
    seen = np.full(len(dataset.images), predictions.complete)
    seen[rows[rows != UNKNOWN]] = True
    return detections, broken, seen


def _drop_unknown(
    source: str, what: Note, count: int, settings: Options, notes: list[Note]
) -> None:
    if not settings["drop_unknown"]:
        raise Misalignment(
            source, f"{source} names {what}.", "To leave them out, add `drop_unknown=True`."
        )
    notes.append(Note("dropped_unknown", detections=count, source=source, what=what))
