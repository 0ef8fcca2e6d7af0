"""CVAT for images 1.1: one XML file with every image's shapes and tags."""

from __future__ import annotations

from typing import Any

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.options import LabelOptions, needs_shapes
from fpeval.core.tables import Dataset, Floats, Images, Mask, Shape
from fpeval.read.coco_shapes import enclosing_box
from fpeval.read.documents import read_xml
from fpeval.read.images import posix
from fpeval.read.labels.named import UNDRAWN, Label, assemble, ellipse, number, turned_about_centre
from fpeval.read.locate import located
from fpeval.read.source import Source
from fpeval.read.validate import checked_sizes


def read(source: Source, settings: LabelOptions) -> Dataset:
    path = source.path
    root = read_xml(source.path)
    if root.tag != "annotations":
        raise InputError(f"{path}, line {root.sourceline}: expected CVAT's <annotations>.")
    if (track := root.find("track")) is not None:
        raise InputError(
            f"{path}, line {track.sourceline}: this is CVAT for video. Export as 'CVAT for images'."
        )
    elements = root.findall("image")

    def where(element: Any) -> str:
        return f"{path}, line {element.sourceline}"

    def attribute(element: Any, name: str) -> str:
        if not (value := element.get(name, "").strip()):
            raise InputError(f"{where(element)}: <{element.tag}> has no `{name}`.")
        return str(value)

    names = [posix(attribute(image, "name")) for image in elements]
    given = [[number(e.get(s, 0), s, where(e)) for s in ("width", "height")] for e in elements]
    sizes = checked_sizes(np.array(given).reshape(-1, 2), lambda row: where(elements[row]))
    rows = []
    tags = []
    for row, image in enumerate(elements):
        for element in image.iterchildren("*"):
            if element.get("outside") == "1":
                continue
            name = attribute(element, "label")
            place = where(element)
            if element.tag == "tag":
                tags.append(Label(row, name, UNDRAWN, place))
            else:
                ltwh, shape = _geometry(element, sizes[row], place, settings)
                rows.append(Label(row, name, ltwh, place, shape=shape))
    # A skeleton's points are listed as labels too, with a parent.
    order = [
        label.findtext("name") or ""
        for label in root.iterfind("meta/*/labels/label")
        if label.find("parent") is None
    ]
    subsets = [image.get("subset", "") for image in elements]
    images = located(Images(names, sizes, subsets=subsets), path, settings["images"])
    return assemble(path, images, rows or tags, order, has_boxes=bool(rows or not tags))


def _geometry(element: Any, size: Floats, where: str, settings: LabelOptions) -> tuple[Any, Shape]:
    def values(*names: str) -> list[float]:
        return [number(element.get(name), f"`{name}`", where) for name in names]

    degrees = number(element.get("rotation", 0), "`rotation`", where)
    if element.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
        ltwh = left, top, right - left, bottom - top
        if not degrees or min(ltwh[2:]) < 0:
            return ltwh, None
        outline = turned_about_centre(ltwh, degrees)
    elif element.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        outline = ellipse(x, y, across, down, degrees)
    elif element.tag == "mask":
        box = values("left", "top", "width", "height")
        masks = needs_shapes(settings) and settings["match"] != "obb"
        return box, _mask(element, box, size, where) if masks else None
    else:
        parts = [part for part in element.iter("*") if part.get("outside") != "1"]
        pairs = [p.split(",") for e in parts for p in e.get("points", "").split(";") if p]
        if not pairs or any(len(pair) != 2 for pair in pairs):
            raise InputError(f"{where}: cannot take a box from this <{element.tag}>.")
        outline = np.array([[number(cell, "a point", where) for cell in pair] for pair in pairs])
    return enclosing_box([outline]), [outline] if len(outline) > 2 else None


def _mask(element: Any, box: list[float], size: Floats, where: str) -> Shape:
    """CVAT's runs go row by row inside the box, and start with background."""
    from pycocotools import mask

    left, top, width, height = map(int, box)
    runs = [int(number(run, "a run length", where)) for run in element.get("rle", "").split(",")]
    inside = (
        min(left, top, width, height, *runs) >= 0 and (size >= (left + width, top + height)).all()
    )
    if not inside or sum(runs) != width * height:
        raise InputError(f"{where}: the mask's runs do not fill its box, or it leaves the image.")
    pixels = np.zeros((int(size[1]), int(size[0])), np.uint8, order="F")
    filled = (np.arange(len(runs)) % 2).repeat(runs)
    pixels[top : top + height, left : left + width] = filled.reshape(height, width)
    encoded: Mask = mask.encode(pixels)
    return encoded
