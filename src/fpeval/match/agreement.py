"""A sign that the classes were joined wrongly: boxes in the right places with the wrong classes."""

from __future__ import annotations

import numpy as np

from fpeval.core.tables import Detections, Labels
from fpeval.match.fp_types import DUPLICATE, WRONG_CLASS, Diagnosis
from fpeval.match.overlap import BoxOverlap

CONFIDENT = 0.5
SAMPLE = 500


def class_agreement(detections: Detections, labels: Labels) -> tuple[int, int]:
    """Of some confident boxes that lie on labels: how many have the label's class, of all."""
    confident = np.flatnonzero(detections.score > CONFIDENT)
    sample = detections.take(confident[:: len(confident) // SAMPLE + 1])
    labels = labels.take(np.isin(labels.image, sample.image, kind="table"))
    diagnosis = Diagnosis.blank(len(sample))
    diagnosis.fill(np.arange(len(sample)), labels, BoxOverlap(sample, labels), 0.5)
    agree, differ = (int((diagnosis.type == kind).sum()) for kind in (DUPLICATE, WRONG_CLASS))
    return agree, agree + differ
