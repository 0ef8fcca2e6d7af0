"""Detections saved as a whole COCO dataset object, whose ids are its own."""

from __future__ import annotations

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.options import PredictionOptions
from fpeval.core.tables import Detections, Images, Predictions
from fpeval.read.documents import read_json
from fpeval.read.labels.coco import Coco, annotation_place, tables
from fpeval.read.source import Source
from fpeval.read.validate import checked_boxes, checked_scores


def read(source: Source, settings: PredictionOptions) -> Predictions:
    path = source.path
    coco: Coco = read_json(path, Coco)
    if coco.annotations and all(row.score is None for row in coco.annotations):
        raise InputError(f"{path} has no scores, so it is labels. DATA comes first, then PRED.")
    images, boxes = tables(coco, path, settings)
    where = annotation_place(path)
    named = any(image.file_name for image in coco.images)
    return Predictions(
        source=str(path),
        images=Images(images.names, images.sizes, ids=None if named else images.ids),
        detections=Detections(
            image=boxes.image,
            cls=boxes.cls,
            ltwh=checked_boxes(boxes.ltwh, where),
            score=checked_scores(np.array([row.score for row in coco.annotations], float), where),
            shapes=boxes.shapes,
        ),
        names={index: str(category.name) for index, category in enumerate(coco.categories)},
    )
