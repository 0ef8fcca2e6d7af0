"""A run under filters."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from msgspec import structs

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.tables import Bools, Floats, Run
from fpeval.core.text import some
from fpeval.deploy.filters import Filters, passing
from fpeval.join.coordinates import need_sizes
from fpeval.read.images import cameras_in, stem_of


def cameras_of(run: Run) -> list[set[str]]:
    """Everything that each image's camera goes by."""
    groups = run.sources or run.groups
    columns = [values for header, values in run.facts.items() if header.lower().startswith("cam")]
    columns += (
        [[groups.names[group] for group in groups.of_image]]
        if run.group_by and groups.names
        else []
    )
    names = run.dataset.images.names
    return [cameras_in(name) | {own[row] for own in columns} for row, name in enumerate(names)]


def camera_names(run: Run) -> tuple[str, ...]:
    """The folders or the clips, by which a path can later be told to have no zone."""
    if not (run.filters and run.filters.cameras):
        return ()
    clips, names = run.dataset.images.noun == "clip", run.dataset.images.names
    own = {stem_of(name) if clips else name.rpartition("/")[0].rpartition("/")[2] for name in names}
    return tuple(sorted(own - {""})) if own & run.filters.cameras else ()


def filtered(run: Run, filters: Filters | None) -> Run:
    """The run under these filters, in place of any that it had."""
    if filters == run.filters:
        return run
    found = run.detections if run.unfiltered is None else run.unfiltered
    if filters is None:
        return replace(run, detections=found, filters=None, unfiltered=None)
    dataset = run.dataset
    if not dataset.has_boxes:
        raise InputError("`filters=` cannot apply: there are no boxes.")
    if unknown := [n for n in filters.classes if name_key(n) not in map(name_key, dataset.names)]:
        raise InputError(
            f"The filters name {some(map(repr, unknown))}, but the classes are "
            f"{some(dataset.names, 8)}."
        )
    if (
        filters.suppress
        and filters.suppress.across_classes
        and run.has_other_classes
        and not filters.suppress.among
    ):
        filters = structs.replace(
            filters, suppress=structs.replace(filters.suppress, among=tuple(dataset.names))
        )
    sizes = _sizes(run, filters)
    keep = passing(
        filters,
        found.scaled(sizes) if dataset.normalised else found,
        dataset.names,
        sizes,
        _on_camera(run, filters),
    )
    note = Note("filters_dropped", dropped=int((~keep).sum()), detections=len(found))
    return replace(
        run,
        detections=found.take(keep),
        filters=filters,
        unfiltered=found,
        notes=[*run.notes, note],
    )


def _sizes(run: Run, filters: Filters) -> Floats:
    """Limits are in pixels and zones in fractions, so only one of them needs the images' sizes."""
    images, limits = (
        run.dataset.images,
        filters.min_size is not None or filters.max_size is not None,
    )
    if not (limits if run.dataset.normalised else filters.zones):
        return np.ones_like(images.sizes)
    need_sizes(images, run.detections if run.unfiltered is None else run.unfiltered)
    return images.sizes


def _on_camera(run: Run, filters: Filters) -> dict[str, Bools]:
    cameras = cameras_of(run) if filters.cameras else []
    on_camera = {name: np.array([name in own for own in cameras]) for name in filters.cameras}
    if absent := sorted(name for name, flags in on_camera.items() if not flags.any()):
        finding = Note("no_such_camera", noun=run.dataset.images.noun, cameras=absent)
        if len(absent) == len(on_camera):
            raise InputError(
                f"{finding} A camera is a folder, a clip, a group of `group_by=`, or the column "
                "`camera` of `metadata=`."
            )
        run.notes.append(finding)
    return on_camera
