"""Score each epoch of Ultralytics' training at a budget of false alarms."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from fpeval.api.entry import entry_point
from fpeval.core.budget import Budget, settle_scope
from fpeval.core.errors import InputError
from fpeval.core.options import (
    Options,
    ScoringOptions,
    WatchOptions,
    checked,
    wanted_classes,
)
from fpeval.core.tables import Array
from fpeval.infer.training import Watcher, add_hooks
from fpeval.join.run import join
from fpeval.read.memory import dataset_from_arrays, predictions_from_memory
from fpeval.results.choice import ChosenOutcome
from fpeval.results.filtered import FilteredEvaluation

if TYPE_CHECKING:
    from typing_extensions import Unpack


@entry_point(WatchOptions, "it plays no part in training")
def watch(model: Any, **options: Unpack[WatchOptions]) -> None:
    """Add each epoch's recall at a budget, with its conf, FPPI and FPR, to the trainer's metrics.

    They are observed figures on the validator's predictions. The conf to ship comes from `sweep`.

    Parameters
    ----------
    model : an `ultralytics.YOLO`, before its `train`

    Examples
    --------
    >>> from ultralytics import YOLO
    >>> fpeval.watch(YOLO("best.pt"), classes="9", max_fppi=0.1, select=True)
    """
    budget = Budget.of({**options, "empirical": True})
    if not budget.limits:
        raise InputError("Give a budget: `max_fppi=` or `max_fpr=`.")
    classes = wanted_classes(options)
    add_hooks(model, Watcher(classes, partial(_score, options, budget), options["select"]))


def _score(
    options: WatchOptions,
    budget: Budget,
    labels: list[Array],
    found: list[Array],
    names: list[str],
    floor: float,
) -> list[float]:
    """The checks on inputs are left out, since an untrained model fails them all."""
    given = {"names": names, "floor": floor, "group_by": "none", "all_processed": True}
    settings = checked({**options, **given}, Options)
    dataset = dataset_from_arrays(labels, settings)
    (run,) = join(dataset, [predictions_from_memory(found, settings)], None, settings)
    scope = settle_scope(options["scope"], None, classes_named=run.classes_named)
    choice = ChosenOutcome.within(
        FilteredEvaluation.of(run, checked(options, ScoringOptions), None), budget, scope
    )
    kept = choice.kept
    return [
        len(kept.hits) / max(kept.labels, 1),
        min(choice.confs.values()),
        len(kept.false_boxes) / kept.images,
        len(kept.false_alarms) / max(kept.negatives, 1),
    ]
