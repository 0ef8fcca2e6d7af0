"""Read several runs of one dataset, and measure how each differs from the first."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from fpeval.analysis.review import evened
from fpeval.api.entry import entry_point
from fpeval.api.loading import evaluation_of, is_path, load_runs
from fpeval.api.views import Comparison
from fpeval.checks.missing import refuse_missing
from fpeval.core.budget import Budget, settle_scope
from fpeval.core.errors import InputError, not_used
from fpeval.core.notes import Note
from fpeval.core.options import (
    DEFAULT_CONF,
    CompareOptions,
    Options,
    checked,
)
from fpeval.core.tables import Run
from fpeval.core.text import some
from fpeval.count.evaluation import Evaluation
from fpeval.decide.censoring import cut_to_common_floor
from fpeval.decide.comparison import PairedRuns
from fpeval.decide.operating_points import OperatingPoints
from fpeval.read.training_run import TrainingRun, is_training_run
from fpeval.results.comparison import ComparisonOutcome
from fpeval.results.filtered import FilteredEvaluation
from fpeval.results.reading import check_can_hold, filters_tuned_on

if TYPE_CHECKING:
    from typing_extensions import Unpack

_DULL_PARTS = {"best", "last", "weights", "labels", "predictions", "results", "runs", "detect"}


@entry_point(CompareOptions, "it is for video")
def compare(data: Any, *preds: Any, **options: Unpack[CompareOptions]) -> Comparison:
    """Compare each of `preds` with the first: at equal false alarms, and at equal recall.

    Parameters
    ----------
    data : as in `evaluate`; or training runs' folders alone
    preds : the runs, the baseline first
        One run with `filters` is compared with itself under them.

    Examples
    --------
    >>> runs = "fixtures/runs/v1/predict-val", "fixtures/runs/v2/predict-val"
    >>> comparison = fpeval.compare("fixtures/digits", *runs, classes="9", max_fpr=0.05)
    >>> comparison.passed, comparison.differences()[0]["verdict"]
    (True, 'better')
    """
    budget = Budget.of(options)
    if options["same_conf"] and budget.limits:
        raise InputError("`same_conf=True` compares at one conf, so it takes no budget.")
    runs = _runs_to_compare(data, preds, options)
    confs = _conf_of_each(options, len(runs.names))
    loading = checked(options, Options)
    loaded = load_runs(runs.data, runs.preds, loading)
    if runs.tries_filters:
        loaded *= 2
    _check_floors(loaded, confs, budget, same_conf=options["same_conf"])

    common, censored, notes = cut_to_common_floor(loaded, runs.names, options["same_conf"])
    baseline = evaluation_of(
        common[0], (loading | {"filters": None}) if runs.tries_filters else loading
    )
    results = [baseline, *(evaluation_of(run, loading) for run in common[1:])]
    check_can_hold(baseline, budget)
    if budget.limits or options["fail_if_worse"]:
        for run in common:
            refuse_missing(run)

    has_boxes = baseline.dataset.has_boxes
    plan = OperatingPoints(
        confs=confs,
        limits=budget.limits,
        same_conf=options["same_conf"],
        alarm_metric="fpr" if list(budget.limits) == ["fpr"] or not has_boxes else "fppi",
        has_boxes=has_boxes,
        floors=[result.floor.conf for result in results],
        censored=censored,
    )
    _check_negatives(baseline, plan)
    scope = settle_scope(options["scope"], None, classes_named=baseline.run.classes_named)
    paired = PairedRuns(
        runs.names, results, plan, scope, options["resamples"], options["seed"], evened(results)
    )
    if options["conf"] and budget.limits:
        notes.append(not_used("conf", Note("conf_chosen_again")))
    notes += _caveats(paired)
    return Comparison(ComparisonOutcome.of(paired, budget, notes, gated=options["fail_if_worse"]))


class _Runs(NamedTuple):
    data: Any
    preds: Sequence[Any]
    names: list[str]
    # Whether the one run is compared with itself under the filters.
    tries_filters: bool


def _runs_to_compare(data: Any, preds: Sequence[Any], options: CompareOptions) -> _Runs:
    has_filters = options["filters"] is not None
    default_names = None
    if is_training_run(data) and has_filters and not preds:
        training = TrainingRun.read(data)
        data = training.data
        preds = [training.best]
    elif is_training_run(data):
        data, preds, default_names = _of_training_runs(data, *preds)
    tries_filters = has_filters and len(preds) == 1
    if tries_filters:
        default_names = ["without filters", "with filters"]
    elif len(preds) < 2:
        raise InputError("Give at least two runs to compare; the first is the baseline.")
    default_names = default_names or short_names(preds)
    names = list(options["run_names"]) or default_names
    if options["run_names"] and not len(set(names)) == len(names) == len(default_names):
        raise InputError(f"Give each of the {len(default_names)} runs a name of its own, or none.")
    return _Runs(data, preds, names, tries_filters)


def _conf_of_each(options: CompareOptions, runs: int) -> list[float]:
    # Once checked, even a lone conf is in a tuple.
    confs = list(cast(Sequence[float], options["conf"])) or [DEFAULT_CONF]
    if len(confs) == 1:
        return confs * runs
    if len(confs) != runs:
        raise InputError(f"Give `conf=` once, or once for each of the {runs} runs.")
    return confs


def _check_floors(runs: list[Run], confs: list[float], budget: Budget, *, same_conf: bool) -> None:
    """A run that must be read at its conf must have been saved down to it."""
    if budget.limits:
        return
    for run, conf in zip(runs if same_conf else runs[:1], confs, strict=False):
        run.floor.check(conf, run.source)


def _check_negatives(baseline: Evaluation, plan: OperatingPoints) -> None:
    lacking = [name for name in baseline.names if not plan.can_place(baseline.ranked(name))]
    matters = baseline.run.classes_named or lacking == baseline.names
    if lacking and matters and "fpr" in plan.limits:
        raise InputError(
            f"Every image has {some(lacking)}, so there is no FPR to equalise. "
            "Use `max_fppi=`, or add images with `negatives=`."
        )


def _caveats(paired: PairedRuns[FilteredEvaluation]) -> Iterator[Note]:
    plan = paired.plan
    baseline = paired.results[0]
    if filters_tuned_on(paired.results[-1]):
        yield Note("filters_flattered")
    if not plan.same_conf:
        yield Note("confs_not_to_ship")
    if "fppi" in plan.limits and baseline.ranked().strata:
        yield Note("own_images_too")
    if paired.evened:
        yield Note("review_evened")
    effect = float(paired.measured.effects.max())
    if effect > 1 or baseline.run.sources:
        yield Note("neighbours_alike", effect=effect)
    if paired.read_at != plan.confs:
        yield Note("compared_at_floor", conf=min(plan.confs), floor=max(plan.floors))


def _of_training_runs(*folders: Any) -> tuple[Path, tuple[Path, ...], list[str]]:
    """Their dataset, and each one's best weights; or for a single run, its saved epochs."""
    runs = [TrainingRun.read(folder) for folder in folders]
    if len({os.path.realpath(run.data) for run in runs}) > 1:
        raise InputError(
            f"The runs have different datasets ({some(run.data for run in runs)}). Give DATA first."
        )
    if len(runs) > 1:
        return runs[0].data, tuple(run.best for run in runs), short_names(folders)
    return runs[0].data, tuple(epochs := runs[0].epochs), [path.stem for path in epochs]


def short_names(preds: Sequence[Any]) -> list[str]:
    """What is left of each path without the parts that all share or that say nothing."""
    paths = [
        Path(os.path.abspath(pred)).parts if is_path(pred) else (f"run{number}",)
        for number, pred in enumerate(preds, start=1)
    ]
    same_suffix = len({Path(parts[-1]).suffix for parts in paths}) == 1
    names = []
    for parts in paths:
        own = [part for part in parts if not all(part in other for other in paths)] or [parts[-1]]
        own = [part for part in own if Path(part).stem not in _DULL_PARTS] or own
        if own[-1] == parts[-1] and same_suffix and Path(*parts).is_file():
            own[-1] = Path(own[-1]).stem
        names.append("/".join(own[-2:]))
    return [
        f"{name}#{n}" if names.count(name) > 1 else name for n, name in enumerate(names, start=1)
    ]
