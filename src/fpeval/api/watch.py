"""Score each epoch of Ultralytics' training at a budget of false alarms."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from fpeval.api.entry import entry_point
from fpeval.core.budget import Budget, settle_scope
from fpeval.core.classes import resolve_class
from fpeval.core.errors import InputError
from fpeval.core.options import (
    Options,
    Scope,
    ScoringOptions,
    WatchOptions,
    checked,
    wanted_classes,
)
from fpeval.core.tables import Array
from fpeval.core.text import some
from fpeval.infer.training import Scorer, Validation, Watcher, add_hooks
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
    add_hooks(model, Watcher(partial(_scorer_for, options, budget), options["select"]))


def _scorer_for(options: WatchOptions, budget: Budget, validation: Validation) -> Scorer:
    named = [resolve_class(validation.names, name) for name in wanted_classes(options)]
    classes = named or validation.trained
    scope = settle_scope(options["scope"], None, classes_named=bool(named))
    if budget.max_fpr is not None:
        for target in [[cls] for cls in classes] if scope == "each" else [classes]:
            _require_negatives(validation, target)
    if options["select"] and all(own.isdisjoint(classes) for own in validation.labelled):
        raise InputError("`select=True` follows the recall, but no validation image has a target.")
    given = {
        "names": validation.names,
        "classes": classes,
        "group_by": "none",
        "all_processed": True,
    }
    return partial(_score, checked({**options, **given}, Options), budget, scope)


def _require_negatives(validation: Validation, target: list[int]) -> None:
    if not any(own.isdisjoint(target) for own in validation.labelled):
        names = some(repr(validation.names[cls]) for cls in target)
        raise InputError(
            f"`max_fpr=` needs validation images without {names}, and there are none. "
            "Use `max_fppi=`, or name a class that some images lack with `classes=`."
        )


def _score(
    options: Options,
    budget: Budget,
    scope: Scope,
    labels: list[Array],
    found: list[Array],
    floor: float,
) -> list[float]:
    """The checks on inputs are left out, since an untrained model fails them all."""
    options = options | {"floor": floor}
    dataset = dataset_from_arrays(labels, options)
    (run,) = join(dataset, [predictions_from_memory(found, options)], None, options)
    evaluation = FilteredEvaluation.of(run, checked(options, ScoringOptions), None)
    choice = ChosenOutcome.within(evaluation, budget, scope)
    kept = choice.kept
    return [
        len(kept.hits) / max(kept.labels, 1),
        min(choice.confs.values()),
        len(kept.false_boxes) / kept.images,
        len(kept.false_alarms) / max(kept.negatives, 1),
    ]
