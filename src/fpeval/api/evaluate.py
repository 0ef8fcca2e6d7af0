"""Read, join and match one run; then read it at any conf, or choose the one to ship."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec import structs

from fpeval.api.entry import entry_point
from fpeval.api.load import from_training_run, load_runs
from fpeval.checks.leakage import NO_LEAKAGE, Leakage, without_training_images
from fpeval.checks.options import settled_by
from fpeval.core.budget import Budget, settle_scope
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import (
    DEFAULT_CONF,
    EvaluateOptions,
    GateOptions,
    LabelOptions,
    Options,
    Scope,
    ScoringOptions,
    checked,
)
from fpeval.count.evaluation import Evaluation
from fpeval.deploy.runs import filtered
from fpeval.deploy.thresholds import Thresholds, as_thresholds
from fpeval.read.splits import find_splits
from fpeval.results.choice import Choice
from fpeval.results.display import Displayed
from fpeval.results.outcome import stored_entries
from fpeval.results.reading import Reading

if TYPE_CHECKING:
    from typing_extensions import Unpack


@entry_point(EvaluateOptions, "it is for video")
def evaluate(data: Any, pred: Any = None, **options: Unpack[EvaluateOptions]) -> Result:
    """Read labels and predictions, join them and match them, once for every conf.

    Parameters
    ----------
    data : path, arrays or what `load_labels` returns
        A `data.yaml`, a folder or an annotation file. Without `pred`, a training run's folder,
        which gives the dataset, the weights and `imgsz`.
    pred : path, arrays, Ultralytics `Results` or what `load_predictions` returns
        Saved predictions, a run folder or weights.

    Examples
    --------
    >>> result = fpeval.evaluate("fixtures/digits/data.yaml", "fixtures/runs/v2/predict-val")
    >>> result.at(0.25).points["9"].images.fp
    17
    """
    return _of_any(data, pred, checked(options, Options), as_thresholds(options["thresholds"]))


def _of_any(data: Any, pred: Any, options: Options, stored: Thresholds | None) -> Result:
    if pred is not None:
        return _evaluate(data, pred, options, stored)
    data, pred, options = from_training_run(data, options, stored)
    result = _evaluate(data, pred, options, stored)
    if result.dataset.split != "val":
        return result
    held_out = options | {
        "split": "test",
        "negatives": None,
        "negatives_pred": (),
        "review": None,
        "optional": list(options),
    }
    has_test = "test" in find_splits(data, checked(options, LabelOptions))
    return replace(
        result,
        picked_here=True,
        test=partial(_evaluate, data, pred, held_out, stored) if has_test else None,
    )


def _evaluate(data: Any, pred: Any, options: Options, stored: Thresholds | None) -> Result:
    (run,) = load_runs(data, [pred], options, stored)
    return Result(run, checked(options, ScoringOptions), stored, settled_by(options, stored, run))


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayed, Evaluation):
    """A matched run. Its methods cover all the target classes, unless they are given one."""

    stored: Thresholds | None = None
    # The inference settings that were asked for knowingly.
    settled: Collection[str] = ()
    # For a training run: whether its weights were picked on these images, and its test split.
    picked_here: bool = False
    test: Callable[[], Result] | None = None

    @property
    def notes(self) -> list[str]:
        return [str(note) for note in self.run.notes]

    @entry_point(GateOptions, "give it to `evaluate`")
    def at(self, conf: float | Thresholds | None = None, **options: Unpack[GateOptions]) -> Reading:
        """The figures with detections kept where `score > conf`. With limits, also a gate.

        Parameters
        ----------
        conf : one conf, or `Thresholds`; by default those given to `evaluate`, or else 0.25

        Examples
        --------
        >>> result = fpeval.evaluate("fixtures/digits", "fixtures/runs/v2/predict-val", classes=9)
        >>> result.at(0.25, max_fpr=0.05).passed, result.at(0.5, max_fpr=0.05).passed
        (False, True)
        """
        budget, notes = Budget.of(options), list[Note]()
        conf = (self.stored or DEFAULT_CONF) if conf is None else conf
        if isinstance(conf, Thresholds) and conf.filters != self.run.filters:
            result = replace(self, run=filtered(self.run, conf.filters))
            return result.at(structs.replace(conf, filters=result.run.filters), **options)
        if isinstance(conf, Thresholds):
            entries = stored_entries(conf, self.run, self.settled, notes, gated=bool(budget.limits))
            confs, stored = {name: entry.conf or 0 for name, entry in entries.items()}, conf.scope
        else:
            confs, stored = dict.fromkeys(self.names, self.floor.check(conf, self.run.source)), None
        scope = settle_scope(options["scope"], stored, classes_named=self.run.classes_named)
        result, leakage = self._untrained_on if budget.limits else (self, NO_LEAKAGE)
        reading = Reading.of(result, confs, scope)
        if isinstance(conf, Thresholds):
            applied = structs.replace(reading.applied, source=conf.source)
            reading = replace(reading, applied=applied, notes=notes)
        return reading.gated(budget).with_leakage(leakage, self.run)

    def sweep(self, confs: Iterable[float] | None = None, *, scope: Scope | None = None) -> Reading:
        """The figures at each of `confs` (default: steps of 0.05), and the best-F1 point."""
        return self.at(max(DEFAULT_CONF, self.floor.conf), scope=scope).over(confs)

    @entry_point(GateOptions, "give it to `evaluate`")
    def choose(self, **options: Unpack[GateOptions]) -> Choice:
        """The conf to ship: the lowest that holds a budget on new images.

        Parameters
        ----------

        Examples
        --------
        >>> result = fpeval.evaluate("fixtures/digits", "fixtures/runs/v2/predict-val", classes=9)
        >>> choice = result.choose(max_fpr=0.05)
        >>> choice.feasible, choice.conf
        (True, 0.492)
        """
        budget = Budget.of(options)
        scope = settle_scope(options["scope"], None, classes_named=self.run.classes_named)
        result, leakage = self._untrained_on
        choice = Choice.within(result, budget, scope).with_leakage(leakage, self.run)
        if not self.picked_here:
            return choice
        notes = [Note("picked_here")]
        try:
            choice = choice.tested_on(self.test()) if self.test else choice
        except InputError as error:
            notes.append(Note("test_unusable", error=str(error)))
        return replace(choice, notes=[*choice.notes, *notes])

    @cached_property
    def _untrained_on(self) -> tuple[Result, Leakage]:
        run, leakage = without_training_images(self.run)
        return self if run is self.run else replace(self, run=run), leakage
