"""LabelMe: one JSON file for each image, with shapes in pixels."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import LabelOptions
from fpeval.core.parallel import in_pieces, process_map
from fpeval.core.tables import Dataset, Floats, Images
from fpeval.read.coco_shapes import enclosing_box
from fpeval.read.documents import read_json
from fpeval.read.images import IMAGE_SUFFIXES, absolute, images_at, list_files, posix
from fpeval.read.labels.folders import labelme_files
from fpeval.read.labels.named import Label, assemble, ellipse
from fpeval.read.locate import pair
from fpeval.read.names import names_near
from fpeval.read.source import Source
from fpeval.read.validate import checked_sizes


class _Shape(msgspec.Struct, gc=False):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | None = None


class _File(msgspec.Struct, gc=False, rename="camel"):
    shapes: list[_Shape]
    image_path: str
    image_width: float | None = None
    image_height: float | None = None


def read(source: Source, settings: LabelOptions) -> Dataset:
    folder = source.path if source.is_folder else source.path.parent
    files = labelme_files(folder) if source.is_folder else [absolute(source.path)]
    if not files:
        raise InputError(f"{folder} holds no LabelMe files.")
    parts = process_map(_parse, in_pieces(files, 64), "Reading LabelMe files")
    parsed = [file for part in parts for file in part]
    stated = [
        absolute(os.path.join(os.path.dirname(path), posix(file.image_path)))
        for path, file in zip(files, parsed, strict=True)
    ]
    places = {os.path.dirname(path) for path in stated if os.path.isfile(path)}
    places = {absolute(settings["images"])} if settings["images"] else {absolute(folder), *places}
    pictures = sorted({path for place in places for path in list_files(place, IMAGE_SUFFIXES)})
    # `imagePath` goes stale when files are renamed, so the JSON file's own name comes first.
    own = [f"{path[:-5]}.jpg" for path in files]
    found = [a or b for a, b in zip(pair(own, pictures), pair(stated, pictures), strict=True)]
    spare = sorted(set(pictures) - set(found)) if source.is_folder else []
    paths = [path or other for path, other in zip(found, stated, strict=True)] + spare
    root = os.path.commonpath([os.path.dirname(path) for path in paths]) if paths else folder

    sizes = [(file.image_width or 0, file.image_height or 0) for file in parsed]
    known = np.array(sizes + [(0, 0)] * len(spare), float).reshape(-1, 2)
    images = Images(
        images_at(paths, root).names,
        checked_sizes(known, files.__getitem__),
        paths if any(found) else None,
    )
    rows = [row for n, file in enumerate(parsed) for row in _labels(n, file, files[n], settings)]
    notes = [Note("no_json_file", images=len(spare))] if spare else []
    return assemble(folder, images, rows, names_near(folder), notes=notes)


def _parse(paths: Sequence[str]) -> list[_File]:
    return [read_json(path, _File) for path in paths]


def _labels(image: int, file: _File, path: str, settings: LabelOptions) -> list[Label]:
    """Shapes of one class and group are parts of one object. Points mark its keypoints."""
    objects = defaultdict(list)
    for number, shape in enumerate(file.shapes):
        if shape.shape_type == "mask" and settings["match"] == "mask":
            raise InputError(f"{path}: a painted mask gives only its box. Convert it to a polygon.")
        if shape.shape_type not in ("point", "points"):
            key = shape.label, (number,) if shape.group_id is None else shape.group_id
            objects[key].append((_outline(shape, f"{path}, shape {number + 1}"), shape.shape_type))
    labels = []
    for (name, _), parts in objects.items():
        outlines = [outline for outline, _ in parts]
        drawn = [o for o, kind in parts if kind not in ("rectangle", "mask") and len(o) > 2]
        ltwh = enclosing_box(outlines).tolist()
        labels.append(Label(image, name, ltwh, path, shape=drawn or None))
    return labels


def _outline(shape: _Shape, where: str) -> Floats:
    points = np.array(shape.points).reshape(-1, 2)
    if len(points) < 2 or not shape.label.strip():
        raise InputError(f"{where}: it needs a label and at least two points.")
    if shape.shape_type == "circle":
        radius = float(np.hypot(*(points[1] - points[0])))
        return ellipse(points[0, 0], points[0, 1], radius, radius, 0)
    return points
