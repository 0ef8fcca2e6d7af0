"""Labels in a table: a row per box, or per image and class where there are no boxes."""

from __future__ import annotations

import os
import re
from pathlib import Path

import numpy as np

from fpeval.core.classes import name_key
from fpeval.core.errors import check_class_count
from fpeval.core.notes import Note
from fpeval.core.options import LabelOptions, named_columns
from fpeval.core.tables import CROWD, DIFFICULT, Bools, Dataset, Floats, Images, Labels
from fpeval.read import columns, roles
from fpeval.read.images import (
    IMAGE_SUFFIXES,
    SPLIT_WORDS,
    absolute,
    list_files,
    split_name,
    suffix_of,
)
from fpeval.read.locate import located
from fpeval.read.names import NEGATIVE_WORDS, names_near, wanted_keys
from fpeval.read.source import Source
from fpeval.read.table import Table
from fpeval.read.validate import checked_boxes, refuse


def read(source: Source, settings: LabelOptions) -> Dataset:
    path = source.path
    named = named_columns(settings)
    if source.is_roboflow_csv and not any(header.isdecimal() for _, header in named):
        named = [*named, *zip("image x1 y1 x2 y2 label".split(), "123456", strict=True)]
    table = roles.read_with_roles(path, named, truth=True)
    image_key = roles.image_column(table) or table.need("image", roles.IMAGE_NAME)
    class_key = roles.class_column(table, image_key, truth=True) or table.need("class", roles.CLASS)
    table = table.filled(image_key)
    image, images = columns.read_images(table, image_key, _split_column(table))
    boxes = columns.read_boxes(table, settings)
    words = NEGATIVE_WORDS - wanted_keys(settings)
    empty = table.in_each_row(class_key, lambda text: name_key(text) in words)
    ltwh: Floats = np.zeros((len(table), 4))
    if boxes:
        ltwh = boxes.ltwh
        boxless = np.asarray(np.isnan(boxes.ltwh).all(axis=1))
        refuse(boxless & ~empty, table.where, "the row has a class but no box.")
        # Some tools mark an empty image with a box of zeros.
        empty = boxless | np.asarray((ltwh == 0).all(axis=1))
    is_file = table.in_each_row(image_key, lambda name: suffix_of(name) in IMAGE_SUFFIXES)
    if not empty.all() and is_file[~empty].all():
        # A footer would otherwise count as a negative image.
        refuse(~is_file, table.where, "this is not an image's file name, as the other rows have.")
    labelled = table.without(empty)
    cls, names = columns.read_classes(labelled, class_key)
    check_class_count(len(names or ()), path)
    kind = np.zeros(len(labelled), np.int8)
    kind[_flagged(labelled, ["difficult"])] = DIFFICULT
    kind[_flagged(labelled, ["iscrowd", "crowd", "isgroupof", "ignore"])] = CROWD
    labels = Labels(
        image=image[~empty],
        cls=cls,
        ltwh=checked_boxes(ltwh[~empty], labelled.where),
        shapes=None if not boxes or boxes.shapes is None else boxes.shapes[~empty],
        kind=kind,
    )

    notes = [Note("labels_in_fractions")] if boxes and boxes.normalised else []
    images = located(images, path, settings["images"])
    if boxes and not empty.any() and not images.subsets:
        images = _with_unlisted(images, path, notes)
    listed = names if names is not None else names_near(path.parent)
    if names is None and listed:
        refuse(cls >= len(listed), labelled.where, "the class is not in the names file beside it.")
    return Dataset(
        source=str(path),
        images=images,
        labels=labels,
        names=listed,
        named=bool(listed),
        ordered=names is None,
        normalised=bool(boxes and boxes.normalised),
        has_boxes=boxes is not None,
        box_format=boxes.box_format if boxes else None,
        columns=table.chosen | {"label": table.headers[class_key]},
        notes=notes,
    )


def _split_column(table: Table) -> str | None:
    key = table.find(roles.ROLES["split"])
    named = key and any(split_name(text) in SPLIT_WORDS for text in table.codes(key)[1])
    return key if named or "split" in table.chosen else None


def _flagged(table: Table, keys: list[str]) -> Bools:
    flagged = np.zeros(len(table), bool)
    for key in filter(table.columns.__contains__, keys):
        flagged |= table.in_each_row(key, lambda text: text.lower() in ("1", "1.0", "true", "yes"))
    return flagged


def _with_unlisted(images: Images, path: Path, notes: list[Note]) -> Images:
    """A table of boxes has no row for an empty image, so those come from the images' folders."""
    if not images.paths:
        return images
    listed = {absolute(image) for image in images.paths}
    folders = sorted(filter(os.path.isdir, {os.path.dirname(image) for image in listed}))
    spare = [
        image
        for folder in folders
        for image in list_files(folder, IMAGE_SUFFIXES, deep=False)
        if image not in listed
    ]
    if not spare:
        return images
    split = SPLIT_WORDS.keys() & re.split(r"[\W_]+", path.stem.lower())
    if split and not split & set(folders[0].lower().split("/")):
        notes.append(Note("images_not_named", images=len(spare), file=path.name))
        return images
    notes.append(Note("no_row", images=len(spare), file=path.name))
    root = images.paths[0].removesuffix(images.names[0])
    return Images(
        images.names + [image.removeprefix(root) for image in spare],
        np.vstack([images.sizes, np.full((len(spare), 2), np.nan)]),
        images.paths + spare,
    )
