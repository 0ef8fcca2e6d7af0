"""Hooks into Ultralytics' training, which hand each epoch's validation boxes to a scorer."""

from __future__ import annotations

import csv
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.installed import installed_version
from fpeval.core.tables import Array

KEYS = ("fpeval/recall", "fpeval/conf", "fpeval/fppi", "fpeval/fpr")
_ELSEWHERE = (
    "`fpeval.watch` cannot follow `model.tune()`, which trains in other processes. Tune a model "
    "that is not watched, and then train a watched one with the settings that it found."
)
# `results.csv` has six digits.
_CSV_ROUNDING = 1e-5
ONE_GPU = "`fpeval.watch` cannot follow training on several GPUs. Train on one, or leave it out."


# From each image's labels and boxes, and the floor, to a figure for each of KEYS.
Scorer = Callable[[list[Array], list[Array], float], Sequence[float]]


class Validation(NamedTuple):
    names: list[str]
    # Those that are being trained, and those that each image has a label of.
    trained: list[int]
    labelled: list[set[int]]

    @classmethod
    def of(cls, trainer: Any) -> Validation:
        names = list(map(str, trainer.data["names"].values()))
        trained = list(range(len(names)))
        if trainer.args.classes is not None and not trainer.args.single_cls:
            trained = np.intersect1d(trained, trainer.args.classes).tolist()
        labels = trainer.validator.dataloader.dataset.labels
        return cls(names, trained, [set(map(int, own["cls"].ravel())) for own in labels])


def add_hooks(model: Any, watcher: Watcher) -> None:
    if model.task not in ("detect", "segment", "pose", "obb"):
        raise InputError(f"A model for the task {model.task!r} draws no boxes.")
    installed_version()
    model.add_callback("on_pretrain_routine_end", watcher.attach)
    train = model.train

    # With several GPUs, no callback runs in this process, and some versions run none at all.
    @wraps(train)
    def train_on_one_device(*arguments: Any, **keywords: Any) -> Any:
        if "," in str(keywords.get("device", "")).strip("[](), "):
            raise InputError(ONE_GPU)
        return train(*arguments, **keywords)

    def tune(*_: Any, **__: Any) -> None:
        raise InputError(_ELSEWHERE)

    model.train = train_on_one_device
    model.tune = tune


@dataclass
class Watcher:
    # Before the first epoch, it refuses what cannot be scored, or else gives the scorer.
    scorer_for: Callable[[Validation], Scorer]
    select: bool
    # This epoch's rows, by image.
    labels: list[Array] = field(default_factory=list)
    found: list[Array] = field(default_factory=list)

    def attach(self, trainer: Any) -> None:
        """It wraps the validator's methods, as no callback is given the predictions."""
        if trainer.world_size > 1:
            raise InputError(ONE_GPU)
        validator = trainer.validator
        score = self.scorer_for(Validation.of(trainer))
        update = validator.update_metrics
        stats = validator.get_stats
        save = trainer.save_metrics

        def update_metrics(preds: Any, batch: Any) -> None:
            update(preds, batch)
            self._collect(preds, batch)

        def get_stats() -> dict[str, float]:
            figures = self._score(score, validator.args.conf)
            fitness = {"fitness": figures[KEYS[0]]} if self.select else {}
            return dict(stats() | figures | fitness)

        def save_metrics(metrics: dict[str, float]) -> None:
            # Ours go last, so that they stay aligned where a resumed run adds them.
            save(
                {k: v for k, v in metrics.items() if k not in KEYS}
                | {k: metrics.get(k, 0) for k in KEYS}
            )

        validator.update_metrics = update_metrics
        validator.get_stats = get_stats
        trainer.save_metrics = save_metrics
        if trainer.start_epoch and trainer.csv.exists():
            self._resume(trainer)

    def _resume(self, trainer: Any) -> None:
        header, *rows = csv.reader(trainer.csv.read_text("utf-8").splitlines())
        header += [key for key in KEYS if key not in header]
        rows = [row + ["0"] * (len(header) - len(row)) for row in rows]
        trainer.csv.write_text("".join(",".join(row) + "\n" for row in (header, *rows)), "utf-8")
        best_recall = max((float(row[header.index(KEYS[0])]) for row in rows), default=0)
        followed_recall = math.isclose(
            trainer.best_fitness or 0, best_recall, abs_tol=_CSV_ROUNDING
        )
        if followed_recall != self.select:
            # A recall cannot be compared with an mAP, so the best and the patience start anew.
            trainer.best_fitness = None
            trainer.stopper.best_fitness = 0.0
            trainer.stopper.best_epoch = trainer.start_epoch

    def _collect(self, preds: Any, batch: Any) -> None:
        """Boxes stay in the padded image's pixels, as IoU is the same there."""
        owner, truth = (batch[key].float().cpu().numpy() for key in ("batch_idx", "bboxes"))
        truth = truth.astype(float)
        truth[:, :4] *= np.tile(batch["img"].shape[:1:-1], 2)
        labels = np.c_[_corners(truth), batch["cls"].cpu().numpy()]
        for image, pred in enumerate(preds):
            boxes, score, cls = (
                pred[key].float().cpu().numpy() for key in ("bboxes", "conf", "cls")
            )
            if boxes.shape[1] == 4:
                # Ultralytics cuts its boxes to the image.
                gains, corner = batch["ratio_pad"][image]
                far = np.add(corner, np.multiply(gains, batch["ori_shape"][image])[::-1])
                boxes = boxes.clip(np.tile(corner, 2), np.tile(far, 2))
            else:
                boxes = _corners(boxes)
            boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])
            self.labels.append(labels[owner == image])
            self.found.append(np.column_stack([boxes, score, cls]))

    def _score(self, score: Scorer, floor: float | None) -> dict[str, float]:
        labels = self.labels
        self.labels = []
        found = self.found
        self.found = []
        try:
            return dict(zip(KEYS, score(labels, found, floor or 0), strict=True))
        except InputError as error:
            logging.getLogger("fpeval").warning("This epoch could not be scored: %s", error)
            return dict.fromkeys(KEYS, 0.0)


def _corners(boxes: Array) -> Array:
    """The corners around boxes given by centre and size, and perhaps an angle."""
    angle = boxes[:, 4:5] if boxes.shape[1] == 5 else np.zeros((len(boxes), 1))
    half = (boxes[:, 2:4] * np.abs(np.cos(angle)) + boxes[:, 3:1:-1] * np.abs(np.sin(angle))) / 2
    return np.hstack([boxes[:, :2] - half, boxes[:, :2] + half])
