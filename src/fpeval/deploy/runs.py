"""A run under what ships: its filters once, for every conf, and then its confs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from msgspec import structs

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.tables import Bools, Floats, Ints, Run, objects
from fpeval.core.text import some
from fpeval.deploy.cameras import cameras_of
from fpeval.deploy.filters import Filters
from fpeval.deploy.steps import ModelOutput, kept_under
from fpeval.deploy.thresholds import Thresholds
from fpeval.join.coordinates import need_sizes


def filters_for(run: Run, filters: Filters | None) -> Filters | None:
    """The filters as they must ship for this run's model. Any that cannot be for it are refused."""
    if filters is None:
        return None
    dataset = run.dataset
    if not dataset.has_boxes:
        raise InputError(f"`filters=` cannot apply: {Note('no_boxes')}.")
    filters.check_classes(dataset.names)
    if filters.cameras:
        _check_cameras(run, filters.cameras)
    suppress = filters.suppress
    if suppress and suppress.across_classes and run.has_other_classes and not suppress.among:
        # The model's other classes were left out here, so they must not suppress in deployment.
        return structs.replace(
            filters, suppress=structs.replace(suppress, among=tuple(dataset.names))
        )
    return filters


def under_filters(run: Run, filters: Filters | None) -> Run:
    """What is left of a run at any conf."""
    if filters is None:
        return run
    notes = []
    cameras = None
    if filters.cameras:
        cameras = objects(cameras_of(run, filters.cameras) or [""] * len(run.dataset.images))
        if absent := sorted(filters.cameras.difference(cameras)):
            notes.append(Note("no_such_camera", noun=run.dataset.images.noun, cameras=absent))
    found = run.detections
    sizes = _sizes(run, filters)
    boxes = found.scaled(sizes) if run.dataset.normalised else found
    kept = kept_under(filters.steps, ModelOutput(boxes, run.dataset.names, sizes, cameras))
    notes.append(Note("filters_dropped", dropped=int((~kept).sum()), detections=len(found)))
    return replace(run, detections=found.take(kept), notes=[*run.notes, *notes])


def above_confs(run: Run, thresholds: Thresholds, rows: Ints | slice = slice(None)) -> Bools:
    """Which of these detections ship, of a run that is under the thresholds' filters already."""
    output = ModelOutput(run.detections.take(rows), run.dataset.names, run.dataset.images.sizes)
    return thresholds.above_confs(output)


def _sizes(run: Run, filters: Filters) -> Floats:
    """Limits are in pixels and zones in fractions, so only one of them needs the images' sizes."""
    images = run.dataset.images
    if not (filters.limits if run.dataset.normalised else filters.zones):
        return np.ones_like(images.sizes)
    need_sizes(images, run.detections)
    return images.sizes


def _check_cameras(run: Run, zoned: set[str]) -> None:
    cameras = cameras_of(run, zoned)
    if cameras is None:
        finding = Note("no_such_camera", noun=run.dataset.images.noun, cameras=sorted(zoned))
        raise InputError(
            f"{finding} A camera is a folder, a clip, a group of `group_by=`, or the column "
            "`camera` of `metadata=`."
        )
    others = zoned.difference(cameras)
    if others and cameras_of(run, others):
        raise InputError(
            f"The zones name cameras in two ways: {some(sorted(zoned - others))}, and "
            f"{some(sorted(others))}. An image has one camera, so name them all in one way."
        )
