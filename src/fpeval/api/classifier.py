"""The same rates, ROC and AUC for a plain classifier: each sample is an image with one score."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from fpeval.core.errors import InputError
from fpeval.core.records import Json, to_json_values
from fpeval.core.tables import Columns, Groups
from fpeval.count.figures import alarm_metrics, of_images
from fpeval.count.ranked import RankedDetections
from fpeval.count.summaries import roc_auc
from fpeval.match.greedy import FP, TP


class Classifier:
    """`labels` are true where the target is present. `scores` are any real numbers, higher for
    the target, or decisions (booleans, or 0 and 1).

    >>> Classifier([0] * 1000, [1] * 20 + [0] * 980).at()["fpr"]
    0.02
    """

    def __init__(self, labels: ArrayLike, scores: ArrayLike) -> None:
        truth = np.asarray(labels)
        score = np.asarray(scores)
        if truth.ndim != 1 or truth.shape != score.shape:
            raise InputError(
                f"labels {truth.shape} and scores {score.shape} must be equal 1-D arrays."
            )
        if not np.isin(truth, (0, 1)).all():
            raise InputError("labels must be booleans, or 0 and 1. For one class, pass `y == 9`.")
        if score.dtype.kind not in "biuf" or not np.isfinite(score).all():
            raise InputError("scores must be finite numbers or booleans.")
        score = score if score.dtype.kind == "f" else score.astype(np.float64)
        order = np.argsort(-score, kind="stable")
        positives = np.flatnonzero(truth)
        self._ranked = RankedDetections(
            rows=order,
            score=score[order],
            image=order,
            status=np.where(truth[order], TP, FP),
            label_image=positives,
            label_ordinary=np.ones(len(positives), bool),
            groups=Groups.singletons(len(truth)),
        )

    def at(self, threshold: float = 0.5) -> Json:
        """The 2x2 table and its rates where `score > threshold`; None for an undefined rate."""
        (metrics,) = of_images(self._ranked, self._ranked.kept(threshold), None, has_boxes=False)
        return dict(to_json_values(metrics))

    def curve(self) -> Columns:
        """The ROC: one row per distinct score, counting the samples with at least that score."""
        kept = self._ranked.steps()
        return {"score": self._ranked.score[kept - 1], **alarm_metrics(self._ranked, kept)}

    @property
    def auc(self) -> float:
        return float(roc_auc(self._ranked)[0])
