"""What the formats that name each label's class have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError, check_class_count
from fpeval.core.tables import ORDINARY, Dataset, Floats, Images, Labels, Shape, factorize, objects
from fpeval.read.validate import checked_boxes

UNDRAWN = (0.0, 0.0, 0.0, 0.0)


class Label(NamedTuple):
    image: int
    name: str
    ltwh: Sequence[float]
    where: str
    kind: int = ORDINARY
    shape: Shape = None


def number(text: Any, what: str, where: str) -> float:
    try:
        value = float(str(text).replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        problem = "missing" if text is None else f"{str(text)[:40]!r}, which is not a number"
        raise InputError(f"{where}: {what} is {problem}.")
    return value


def turned(ltwh: Sequence[float], degrees: float, pivot: tuple[float, float]) -> Floats:
    """A box's corners after a clockwise turn about `pivot`."""
    x, y, w, h = ltwh
    corners = np.array([[x, y], [x + w, y], [x + w, y + h], [x, y + h]]) - pivot
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    outline: Floats = corners @ np.array([[cos, sin], [-sin, cos]]) + pivot
    return outline


def turned_about_centre(ltwh: Sequence[float], degrees: float) -> Floats:
    """CVAT's way, in every format that it exports."""
    return turned(ltwh, degrees, (ltwh[0] + ltwh[2] / 2, ltwh[1] + ltwh[3] / 2))


def ellipse(x: float, y: float, across: float, down: float, degrees: float) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    ring = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * np.radians(degrees))
    return np.stack([ring.real + x, ring.imag + y], axis=1)


def assemble(
    source: object, images: Images, rows: list[Label], order: Sequence[str] = (), **traits: Any
) -> Dataset:
    """A dataset whose classes are `order`, if the format has one, then the rest alphabetically."""
    codes, spellings = factorize([row.name for row in rows])
    names: dict[str, str] = {}
    for name in (*order, *sorted(spellings, key=name_key)):
        names.setdefault(name_key(name), name.strip())
    check_class_count(len(names), source)
    index = {key: place for place, key in enumerate(names)}
    ltwh = np.array([row.ltwh for row in rows], float).reshape(-1, 4)
    shapes = [row.shape for row in rows]
    labels = Labels(
        image=np.array([row.image for row in rows], np.int32),
        cls=np.array([index[name_key(name)] for name in spellings], np.int32)[codes],
        ltwh=checked_boxes(ltwh, lambda row: rows[row].where),
        shapes=objects(shapes) if any(shapes) else None,
        kind=np.array([row.kind for row in rows], np.int8),
    )
    return Dataset(
        source=str(source),
        images=images,
        labels=labels,
        names=list(names.values()),
        named=bool(names),
        ordered=len(names) == len(order),
        **traits,
    )
