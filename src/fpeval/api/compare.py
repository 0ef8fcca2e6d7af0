"""Read several runs of one dataset, and measure how each differs from the first."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fpeval.analysis.review import evened
from fpeval.api.entry import entry_point
from fpeval.api.load import is_path, load_runs
from fpeval.checks.leakage import fingerprint
from fpeval.checks.missing import refuse_missing
from fpeval.core.budget import Budget, settle_scope
from fpeval.core.errors import InputError, not_used, require
from fpeval.core.notes import Note
from fpeval.core.options import (
    DEFAULT_CONF,
    CompareOptions,
    Options,
    ScoringOptions,
    checked,
)
from fpeval.core.text import some
from fpeval.count.evaluation import Evaluation
from fpeval.decide.censoring import cut_to_common_floor
from fpeval.decide.comparison import PairedRuns
from fpeval.decide.operating_points import OperatingPoints
from fpeval.deploy.runs import filtered
from fpeval.read.training_run import TrainingRun, is_training_run
from fpeval.results.comparison import Comparison
from fpeval.results.reading import check_can_hold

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
    >>> comparison.passed, comparison.rows[0].verdict
    (True, 'better')
    """
    budget, loading, conf = Budget.of(options), checked(options, Options), options["conf"] or None
    confs = list(conf) if isinstance(conf, Iterable) else [DEFAULT_CONF]
    filters, run_names, same_conf = options["filters"], options["run_names"], options["same_conf"]
    fail_if_worse, scope, max_fpr = options["fail_if_worse"], options["scope"], options["max_fpr"]
    resamples, seed = options["resamples"], options["seed"]
    if is_training_run(data) and filters is not None and not preds:
        data, preds = (training := TrainingRun.read(data)).data, (training.best,)
    elif is_training_run(data):
        data, preds, titles = _of_training_runs(data, *preds)
        run_names = run_names or titles
    if trying_filters := filters is not None and len(preds) == 1:
        preds, run_names = preds * 2, run_names or ("without filters", "with filters")
    if len(preds) < 2:
        raise InputError("Give at least two runs to compare; the first is the baseline.")
    if len(confs) not in (1, len(preds)):
        raise InputError(f"Give `conf=` once, or once for each of the {len(preds)} runs.")
    confs = [float(each) for each in confs] * (len(preds) // len(confs))
    require(all(0 <= each <= 1 for each in confs), "conf", "from 0 to 1", some(confs))
    if same_conf and budget.limits:
        raise InputError("`same_conf=True` compares at one conf, so it takes no budget.")
    if run_names and not len(set(run_names)) == len(run_names) == len(preds):
        raise InputError(f"Give each of the {len(preds)} runs a name of its own, or none.")
    titles = list(run_names) or short_names(preds)
    loaded = load_runs(data, preds[trying_filters:], loading)
    if trying_filters:
        loaded.insert(0, filtered(loaded[0], None))
    for run, own in zip(loaded if same_conf else loaded[: not budget.limits], confs, strict=False):
        run.floor.check(own, run.source)
    runs, censored, notes = cut_to_common_floor(loaded, titles, same_conf)
    results = [Evaluation(run, checked(options, ScoringOptions)) for run in runs]
    baseline = results[0]
    check_can_hold(baseline, budget)
    for run in runs if budget.limits or fail_if_worse else ():
        refuse_missing(run)
    if conf is not None and budget.limits:
        notes.append(not_used("conf", Note("conf_chosen_again")))
    if runs[-1].filters and runs[-1].filters.suggested_on == fingerprint(runs[-1]):
        notes.append(Note("filters_flattered"))
    if not same_conf:
        notes.append(Note("confs_not_to_ship"))
    only_fpr = list(budget.limits) == ["fpr"] or not baseline.dataset.has_boxes
    plan = OperatingPoints(
        confs=confs,
        limits=budget.limits,
        same_conf=same_conf,
        alarm_metric="fpr" if only_fpr else "fppi",
        has_boxes=baseline.dataset.has_boxes,
        floors=[result.floor.conf for result in results],
        censored=censored,
    )
    scope = settle_scope(scope, None, classes_named=baseline.run.classes_named)
    lacking = [name for name in baseline.names if not plan.can_place(baseline.ranked(name))]
    if (
        lacking
        and max_fpr is not None
        and (baseline.run.classes_named or lacking == baseline.names)
    ):
        raise InputError(
            f"Every image has {some(lacking)}, so there is no FPR to equalise. "
            "Use `max_fppi=`, or add images with `negatives=`."
        )
    paired = PairedRuns(titles, results, plan, scope, resamples, seed, evened(results))
    if paired.evened:
        notes.append(Note("review_evened"))
    if (effect := paired.measured.effects.max()) > 1 or baseline.run.sources:
        notes.append(Note("neighbours_alike", effect=float(effect)))
    if same_conf and paired.read_at != confs:
        notes.append(Note("compared_at_floor", conf=min(confs), floor=max(plan.floors)))
    return Comparison.of(paired, budget, notes, gated=fail_if_worse)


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
