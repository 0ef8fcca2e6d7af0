"""Label Studio's JSON export: a list of tasks, with shapes in percent of the image."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec
import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import LabelOptions
from fpeval.core.tables import Dataset, Images, Shape
from fpeval.read.coco_shapes import enclosing_box
from fpeval.read.documents import read_json
from fpeval.read.images import IMAGE_SUFFIXES, posix, suffix_of
from fpeval.read.labels.named import UNDRAWN, Label, assemble, turned
from fpeval.read.locate import located
from fpeval.read.source import Source
from fpeval.read.validate import checked_sizes

_REGIONS = ("rectangle", "rectanglelabels", "polygon", "polygonlabels", "labels")
# These describe a region that another result draws.
_NOT_OBJECTS = ("choices", "textarea", "number", "rating", "taxonomy", "keypoint", "keypointlabels")


class _Value(msgspec.Struct, gc=False):
    x: float = np.nan
    y: float = np.nan
    width: float = np.nan
    height: float = np.nan
    rotation: float = 0
    points: list[tuple[float, float]] | None = None
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    labels: list[str] = []
    choices: list[str] = []


class _Result(msgspec.Struct, gc=False):
    type: str
    id: str | int | None = None
    value: _Value = msgspec.field(default_factory=_Value)
    original_width: float = 0
    original_height: float = 0

    def __post_init__(self) -> None:
        self.type = self.type.strip().lower()


class _Annotation(msgspec.Struct, gc=False):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(msgspec.Struct, gc=False):
    data: dict[str, Any]
    annotations: list[_Annotation] = []


def read(source: Source, settings: LabelOptions) -> Dataset:
    path = source.path
    if '"score"' in source.start and not re.search('"(data|result|annotator)"', source.start):
        raise InputError(f"{path} holds predictions. DATA comes first, then PRED.")
    brief = '"annotation_id"' in source.start and '"result"' not in source.start
    return _dataset(path, _from_brief(path) if brief else read_json(path, list[_Task]), settings)


def _from_brief(path: Path) -> list[_Task]:
    """JSON-MIN has a record for each annotation, with its task's data beside its values."""
    tasks: dict[object, _Task] = {}
    for row, record in enumerate(read_json(path, list[dict[str, Any]])):
        where = f"{path}, record {row + 1}"
        values = [v for listed in record.values() if isinstance(listed, list) for v in listed]
        results = [_brief_result(value) for value in values if isinstance(value, dict)]
        if isinstance(choice := record.get("choice"), str | dict):
            value = choice if isinstance(choice, dict) else {"choices": [choice]}
            results.append({"type": "choices", "value": value})
        task = tasks.setdefault(str(record.get("id", row)), _Task(record))
        try:
            done = {"result": results, "updated_at": record.get("updated_at")}
            if results or record.get("annotation_id"):
                task.annotations.append(msgspec.convert(done, _Annotation, strict=False))
        except msgspec.ValidationError as error:
            raise InputError(f"{where}: {error}.") from None
    return list(tasks.values())


def _brief_result(value: dict[str, Any]) -> dict[str, Any]:
    """It has lost its type and its id, so a shape with separate labels is there twice."""
    kind = next((key for key in value if key.endswith(("labels", "choices"))), "choices")
    sizes: dict[str, Any] = {
        key: value[key] for key in ("original_width", "original_height") if key in value
    }
    return {"type": kind, "value": value, "id": id(value), **sizes}


def _dataset(path: Path, tasks: list[_Task], settings: LabelOptions) -> Dataset:
    names = []
    sizes = np.zeros((len(tasks), 2))
    rows: list[Label] = []
    tags = []
    unlabelled = []
    disputed = 0
    for row, task in enumerate(tasks):
        where = f"{path}, task {row + 1}"
        names.append(_image_name(task, where))
        done = [annotation for annotation in task.annotations if not annotation.was_cancelled]
        if not done:
            unlabelled.append(row)
            continue
        disputed += len(done) > 1
        results = max(reversed(done), key=lambda a: (a.ground_truth, a.updated_at or "")).result
        tags += [Label(row, name, UNDRAWN, where) for r in results for name in r.value.choices]
        for result, name in _regions(results, where):
            if result.original_width and result.original_height:
                sizes[row] = result.original_width, result.original_height
            ltwh, shape = _geometry(result, where)
            rows.append(Label(row, name, ltwh, where, shape=shape))

    notes = []
    if unlabelled:
        notes.append(Note("unlabelled_tasks", tasks=len(unlabelled)))
    if disputed:
        notes.append(Note("disputed_tasks", tasks=disputed))
    known = checked_sizes(sizes, lambda row: f"{path}, task {row + 1}")
    images = located(Images(names, known), path, settings["images"])
    return assemble(
        path,
        images,
        rows or tags,
        normalised=True,
        has_boxes=bool(rows or not tags),
        unlabelled=unlabelled,
        notes=notes,
    )


def _image_name(task: _Task, where: str) -> str:
    for value in (task.data.get("image"), *task.data.values()):
        if isinstance(value, str):
            name = posix(value)
            if name.startswith("/data/") or "://" in name:
                url = urlsplit("/" + name.split("://")[-1].lstrip("/"))
                name = parse_qs(url.query).get("d", [unquote(url.path)])[0]
            if suffix_of(name) in IMAGE_SUFFIXES:
                return posix(name)
    raise InputError(f"{where}: `data` names no image file.")


def _regions(results: list[_Result], where: str) -> list[tuple[_Result, str]]:
    """Each region with its class. A separate `labels` result names the region of the same id."""
    apart = {result.id: result.value.labels for result in results if result.type == "labels"}
    shaped = {result.id for result in results if result.type != "labels"}
    regions = []
    for result in results:
        drawn = result.original_width or result.value.rectanglelabels or result.value.polygonlabels
        if drawn and result.type not in _REGIONS + _NOT_OBJECTS:
            raise InputError(f"{where}: `{result.type}` regions are not read. Export as COCO.")
        if result.type in _REGIONS and not (result.type == "labels" and result.id in shaped):
            names = (
                result.value.rectanglelabels or result.value.polygonlabels or apart.get(result.id)
            )
            if not names:
                raise InputError(f"{where}: the region {result.id} has no label. Give it one.")
            regions += [(result, name) for name in names]
    return regions


def _geometry(result: _Result, where: str) -> tuple[Any, Shape]:
    value = result.value
    ltwh = value.x / 100, value.y / 100, value.width / 100, value.height / 100
    if value.points:
        outline = np.array(value.points) / 100
    elif value.rotation % 360 and min(ltwh[2:]) >= 0:
        # The box turns about its top-left corner, and angles are true only in pixels.
        size = np.array([result.original_width, result.original_height])
        if not (size > 0).all():
            raise InputError(
                f"{where}: a rotated box needs `original_width` and `original_height`."
            )
        pixels = (np.tile(size, 2) * ltwh).tolist()
        outline = turned(pixels, value.rotation, (pixels[0], pixels[1])) / size
    else:
        return ltwh, None
    return enclosing_box([outline]), [outline] if len(outline) > 2 else None
