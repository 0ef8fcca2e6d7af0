"""Pascal VOC: one XML file per image. Coordinates are taken as written, with no one-pixel shift."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import LabelOptions
from fpeval.core.parallel import in_pieces, process_map
from fpeval.core.tables import DIFFICULT, ORDINARY, Dataset, Images
from fpeval.core.text import some
from fpeval.read.coco_shapes import enclosing_box
from fpeval.read.documents import read_lines, read_xml
from fpeval.read.images import IMAGE_SUFFIXES, absolute, list_files, plain, posix, stem_of
from fpeval.read.labels.named import Label, assemble, number, turned_about_centre
from fpeval.read.names import names_near
from fpeval.read.source import Source
from fpeval.read.validate import checked_sizes


class _File(NamedTuple):
    filename: str
    size: tuple[float, float]
    labels: list[tuple[Any, ...]]


def read(source: Source, settings: LabelOptions) -> Dataset:
    path = source.path
    if not source.is_folder:
        return read_voc([absolute(path)], path.parent, None, settings)
    return read_voc(list_files(path, {".xml"}), path, None, settings)


def read_voc(
    files: list[str], folder: Path, listing: Path | None, settings: LabelOptions
) -> Dataset:
    """Read `files`, which lie in `folder`; only those that an ImageSets `listing` names, if any."""
    keys = [path[len(absolute(folder)) + 1 : -4] for path in files]
    wanted = None
    if listing:
        exact = {plain(key): key for key in keys} | {key: key for key in keys}
        lines = (re.sub(r"\s+-?[01]$", "", posix(line)) for line in read_lines(listing))
        stems = (line if line in exact else stem_of(line) for line in lines)
        wanted = dict.fromkeys(exact.get(stem) or exact.get(plain(stem), stem) for stem in stems)
        files = [path for path, key in zip(files, keys, strict=True) if key in wanted]
        keys = [key for key in keys if key in wanted]
    parts = process_map(_parse, in_pieces(files, 64), "Reading VOC files")
    parsed = [file for part in parts for file in part]

    pictures = _pictures(folder, settings)
    names = []
    paths = []
    own_keys = set(keys)
    respelled = {plain(key): key for key in pictures.keys() - own_keys}
    for key, file in zip(keys, parsed, strict=True):
        # `filename` is often stale, so the XML file's own name comes first.
        own = key + os.path.splitext(file.filename)[1] * (stem_of(file.filename) == stem_of(key))
        name, path = pictures.pop(
            key if key in pictures else respelled.get(plain(key), key), (own, "")
        )
        if not path and stem_of(file.filename) not in own_keys:
            name, path = pictures.pop(stem_of(file.filename), (name, path))
        names.append(name)
        paths.append(path)
    folders = {os.path.dirname(path) for path in paths}
    if wanted is None:
        spare = [picture for picture in pictures.values() if os.path.dirname(picture[1]) in folders]
    else:
        rest = wanted.keys() - own_keys
        if absent := sorted(rest - pictures.keys()):
            raise InputError(f"{listing} lists images with no XML or image file: {some(absent)}.")
        spare = [pictures[key] for key in sorted(rest)]

    notes = [Note("no_xml_file", images=len(spare))] if spare else []
    sizes = np.array([file.size for file in parsed] + [(0, 0)] * len(spare), float).reshape(-1, 2)
    images = Images(
        names + [name for name, _ in spare],
        checked_sizes(sizes, files.__getitem__),
        paths + [path for _, path in spare] if any(paths) else None,
    )
    rows = [Label(image, *label) for image, file in enumerate(parsed) for label in file.labels]
    return assemble(folder, images, rows, names_near(folder), notes=notes)


def _pictures(folder: Path, settings: LabelOptions) -> dict[str, tuple[str, str]]:
    """The name and path of each image, by its name less the suffix."""
    here = Path(absolute(folder))
    usual = [here, here.parent / "JPEGImages", here.parent / "images"]
    for place in filter(os.path.isdir, [settings["images"]] if settings["images"] else usual):
        if paths := list_files(place, IMAGE_SUFFIXES):
            names = [path[len(absolute(place)) + 1 :] for path in paths]
            return {n.rpartition(".")[0]: (n, path) for n, path in zip(names, paths, strict=True)}
    return {}


def _parse(paths: Sequence[str]) -> list[_File]:
    files = []
    for path in paths:
        root = read_xml(path)
        if root.tag != "annotation":
            raise InputError(f"{path}, line {root.sourceline}: expected VOC's <annotation>.")
        size = _children(root.find("size"))
        width, height = (
            number(size.get(side) or 0, f"<{side}>", path) for side in ("width", "height")
        )
        labels = [_label(element, path) for element in root.iterchildren("object")]
        files.append(_File(posix(root.findtext("filename") or ""), (width, height), labels))
    return files


def _label(element: Any, path: str) -> tuple[Any, ...]:
    where = f"{path}, line {element.sourceline}"
    fields = _children(element)
    box = _children(element.find("bndbox"))
    if not fields.get("name"):
        raise InputError(f"{where}: the object has no <name>.")
    left, top, right, bottom = (
        number(box.get(edge), f"<{edge}>", where) for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    difficult = fields.get("difficult", "").lower() in ("1", "true", "1.0")
    ltwh = left, top, right - left, bottom - top
    kind = DIFFICULT if difficult else ORDINARY
    angle = None
    if "attributes" in fields:
        angle = element.findtext("attributes/attribute[name='rotation']/value")
    if min(ltwh[2:]) >= 0 and (degrees := number(angle or 0, "the rotation", where)):
        outline = turned_about_centre(ltwh, degrees)
        return fields["name"], enclosing_box([outline]).tolist(), where, kind, [outline]
    return fields["name"], ltwh, where, kind


def _children(element: Any) -> dict[str, str]:
    return {} if element is None else {child.tag: (child.text or "").strip() for child in element}
