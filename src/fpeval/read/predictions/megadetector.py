"""MegaDetector's batch output, and PyTorch-Wildlife's. Both list every image."""

from __future__ import annotations

import msgspec
import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.options import PredictionOptions
from fpeval.core.tables import Detections, Images, Predictions, factorize, to_ltwh
from fpeval.read.documents import read_json
from fpeval.read.images import posix
from fpeval.read.source import Source
from fpeval.read.validate import FEW_INVERTED, checked_boxes, checked_scores, refuse

_Box = tuple[float, float, float, float]


class _Detection(msgspec.Struct, gc=False):
    category: str | int
    conf: float
    bbox: _Box


class _Image(msgspec.Struct, gc=False):
    file: str
    detections: list[_Detection] | None = None
    failure: str | None = None


class _WildlifeImage(msgspec.Struct, gc=False):
    img_id: str
    bbox: list[_Box]
    category: list[str | int]
    confidence: list[float]


class _Output(msgspec.Struct):
    images: list[_Image] = []
    detection_categories: dict[str, str] | None = None
    annotations: list[_WildlifeImage] = []
    categories: dict[str, str] | list[str] | None = None


def read(source: Source, _: PredictionOptions) -> Predictions:
    path = source.path
    output: _Output = read_json(path, _Output)
    listed = output.images + [_as_batch_output(each, path) for each in output.annotations]
    rows = [row for each in listed for row in each.detections or ()]
    image = np.arange(len(listed), dtype=np.int32).repeat([len(i.detections or ()) for i in listed])

    def where(row: int) -> str:
        return f"{path}, {listed[image[row]].file}"

    given = output.detection_categories or output.categories or {}
    names = given if isinstance(given, dict) else {str(n): name for n, name in enumerate(given)}
    if not names:
        raise InputError(f"{path} has no `detection_categories`, so its classes are unknown.")
    cls = factorize([*names, *(str(row.category) for row in rows)])[0][len(names) :]
    refuse(cls >= len(names), where, lambda n: f"the category {rows[n].category!r} is not listed.")
    boxes = np.array([row.bbox for row in rows], float).reshape(-1, 4)
    pixels = bool(output.annotations) or bool(boxes.max(initial=0) > 2)
    return Predictions(
        source=str(path),
        images=Images.named([posix(each.file) for each in listed]),
        detections=Detections(
            image=image,
            cls=cls,
            ltwh=checked_boxes(to_ltwh(boxes, "xyxy" if pixels else "xywh"), where, FEW_INVERTED),
            score=checked_scores(np.array([row.conf for row in rows], float), where),
        ),
        names=dict(enumerate(names.values())),
        ordered=True,
        complete=True,
        normalised=not pixels,
        unreadable=[n for n, each in enumerate(listed) if each.failure or each.detections is None],
    )


def _as_batch_output(image: _WildlifeImage, path: object) -> _Image:
    if not len(image.bbox) == len(image.category) == len(image.confidence):
        raise InputError(f"{path}, {image.img_id}: its boxes, classes and scores differ in number.")
    return _Image(image.img_id, list(map(_Detection, image.category, image.confidence, image.bbox)))
