"""Which images belong together, and what else is known of each."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import Options
from fpeval.core.sequences import ROBOFLOW_COPY
from fpeval.core.tables import Groups, Images
from fpeval.core.text import some
from fpeval.join.images import UNKNOWN, ImageIndex


class Grouping(NamedTuple):
    facts: dict[str, list[str]]
    groups: Groups
    sources: Groups | None


def grouping_of(images: Images, settings: Options, notes: list[Note]) -> Grouping:
    facts = image_facts(images, settings, notes)
    groups = group_images(images, facts, settings["group_by"], notes)
    if not settings["same_sources"]:
        return Grouping(facts, groups, None)
    if settings["group_by"] in (None, "none"):
        raise InputError("`same_sources=True` needs `group_by=`, to say what the sources are.")
    return Grouping(facts, group_images(images, facts, None, notes), groups)


def image_facts(images: Images, settings: Options, notes: list[Note]) -> dict[str, list[str]]:
    """Each column of `--metadata`, by image; "" where an image has no row."""
    if settings["metadata"] is None:
        return {}
    from fpeval.read.metadata import read_metadata

    listed, columns = read_metadata(Path(settings["metadata"]))
    rows, _ = ImageIndex(images).rows(listed, notes, repeats=True)
    described = set(rows.tolist()) - {UNKNOWN}
    if not described:
        raise InputError(f"{settings['metadata']} names none of the images ({some(images.names)}).")
    if missing := len(images) - len(described):
        notes.append(Note("no_metadata_row", file=settings["metadata"], images=missing))
    facts = {}
    for header, values in columns.items():
        given: dict[int, str] = {}
        for row, value in zip(rows.tolist(), values, strict=True):
            if row != UNKNOWN and given.setdefault(row, value) != value:
                raise InputError(
                    f"{settings['metadata']} gives {images.names[row]} two of {header!r}."
                )
        facts[header] = [given.get(row, "") for row in range(len(images))]
    return facts


def group_images(
    images: Images, facts: dict[str, list[str]], group_by: str | None, notes: list[Note]
) -> Groups:
    if group_by is None and any(".rf." in name for name in images.names):
        groups = Groups.by([ROBOFLOW_COPY.sub(r"\1", name) for name in images.names])
        if groups.clustered:
            notes.append(Note("roboflow_groups", groups=len(groups.sizes)))
            return groups
    if group_by in (None, "none"):
        return Groups.singletons(len(images))
    assert group_by is not None
    column = next((header for header in facts if name_key(header) == name_key(group_by)), None)
    if column is not None:
        values = facts[column]
    elif group_by in ("folder", "parent"):
        values = parent_folders(images)
    else:
        values = _matched(images, group_by)
        if 0 < (alone := values.count("")) < len(values):
            notes.append(Note("ungrouped_images", images=alone))
            values = [value or name for value, name in zip(values, images.names, strict=True)]
    if "" in values:
        columns = f" The metadata's columns are: {some(facts, 8)}." if facts else ""
        raise InputError(
            f"`group_by={group_by!r}` gives no group for {images.names[values.index('')]}. "
            f"It takes `folder`, a column of `metadata=`, or a regex that fits the paths.{columns}"
        )
    return Groups.by(values)


def parent_folders(images: Images) -> list[str]:
    return [name.rpartition("/")[0] or "." for name in images.names]


def _matched(images: Images, pattern: str) -> list[str]:
    """The regex's groups, or all that it matches, in each image's name, base name or path."""
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise InputError(f"`group_by={pattern!r}` is not a valid regex: {error}.") from None
    values = []
    for name, path in zip(images.names, images.paths or images.names, strict=True):
        found = search(name) or search(name.rpartition("/")[2]) or search(path)
        values.append("/".join(filter(None, found.groups() or [found[0]])) if found else "")
    return values
