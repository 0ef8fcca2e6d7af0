"""A matched run, to read at any conf or to choose the conf to ship."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import structs

from fpeval.api.entry import entry_point
from fpeval.api.held_out import Inputs, held_out
from fpeval.api.views import Displayed, Reading
from fpeval.checks.leakage import NO_LEAKAGE, Leakage, leakage_of
from fpeval.core.budget import Budget, settle_scope
from fpeval.core.errors import InputError, require
from fpeval.core.options import (
    DEFAULT_CONF,
    ChooseOptions,
    Class,
    ConfOption,
    ConfsOption,
    GateOptions,
    HeldOutOptions,
    Scope,
    checked,
    options_in,
)
from fpeval.core.tables import Columns
from fpeval.core.text import some
from fpeval.deploy.runs import filters_for
from fpeval.deploy.settings import settled_by
from fpeval.deploy.thresholds import Entry, Thresholds
from fpeval.results.choice import ChosenOutcome
from fpeval.results.filtered import FilteredEvaluation
from fpeval.results.held_out import tested_on
from fpeval.results.measured import departures, stored_entries
from fpeval.results.reading import ImageOutcome

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayed):
    """A matched run. Its methods cover all the target classes, unless they are given one."""

    _evaluation: FilteredEvaluation
    _inputs: Inputs

    @property
    def names(self) -> list[str]:
        """The target classes."""
        return list(self._evaluation.names)

    @property
    def notes(self) -> list[str]:
        """What was assumed, dropped or merged."""
        return [str(note) for note in self._evaluation.run.notes]

    def curve(self, name: Class | None = None) -> Columns:
        """One row per distinct score, falling. A row counts the detections with at least its
        `score`, which are the ones that its `conf` keeps.
        """
        return self._evaluation.curve(name)

    def curves(self) -> dict[str | None, Columns]:
        """Every class's curve, and under None the pooled one."""
        return {name: self.curve(name) for name in (*self.names, None)}

    def summary(self, name: Class | None = None) -> dict[str, float]:
        """The one-number summaries of the curves, such as `ap`; NaN where undefined."""
        return self._evaluation.summary(name)

    @entry_point(GateOptions, "give it to `evaluate`")
    def at(
        self,
        conf: float | Mapping[Any, float] | Thresholds | None = None,
        **options: Unpack[GateOptions],
    ) -> Reading:
        """The figures with detections kept where `score > conf`. With limits, also a gate.

        Parameters
        ----------
        conf : one conf, a dict with one for each class, or `Thresholds`
            By default the thresholds that were given to `evaluate`, or else 0.25.

        Examples
        --------
        >>> result = fpeval.evaluate("fixtures/digits", "fixtures/runs/v2/predict-val", classes=9)
        >>> result.at(0.25, max_fpr=0.05).passed, result.at(0.5, max_fpr=0.05).passed
        (False, True)
        """
        budget = Budget.of(options)
        thresholds = self._as_thresholds(conf)
        run = self._evaluation.raw
        confs = {name: entry.conf or 0 for name, entry in stored_entries(thresholds, run).items()}
        settled = settled_by(self._inputs.options, self._inputs.stored, run)
        notes = departures(thresholds, run, run.review_file, settled, gated=bool(budget.limits))
        scope = settle_scope(options["scope"], thresholds.scope, classes_named=run.classes_named)

        evaluation, leakage = (
            self._untrained_on if budget.limits else (self._evaluation, NO_LEAKAGE)
        )
        evaluation = evaluation.under(filters_for(run, thresholds.filters))
        reading = ImageOutcome.of(evaluation, confs, scope)
        applied = structs.replace(reading.applied, source=thresholds.source)
        reading = replace(reading, applied=applied, notes=notes, stored=thresholds)
        return Reading(reading.gated(budget).with_leakage(leakage))

    def sweep(self, confs: Iterable[float] | None = None, *, scope: Scope | None = None) -> Reading:
        """The figures at each of `confs` (default: steps of 0.05), and the best-F1 point."""
        confs = checked({"confs": confs}, ConfsOption)["confs"]
        return Reading(self.at(self._default_conf, scope=scope)._outcome.over(confs))

    @entry_point(ChooseOptions, "give it to `evaluate`")
    def choose(self, **options: Unpack[ChooseOptions]) -> Choice:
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
        classes_named = self._evaluation.raw.classes_named
        scope = settle_scope(options["scope"], None, classes_named=classes_named)
        evaluation, leakage = self._untrained_on
        choice = ChosenOutcome.within(evaluation, Budget.of(options), scope).with_leakage(leakage)
        choice = held_out(choice, self._inputs, checked(options, HeldOutOptions))
        return Choice(choice.over(options["confs"]) if options["confs"] else choice)

    def _shown(self) -> ImageOutcome:
        return self.at(None if self._inputs.stored else self._default_conf)._outcome

    @property
    def _default_conf(self) -> float:
        return max(DEFAULT_CONF, self._evaluation.floor.conf)

    @cached_property
    def _untrained_on(self) -> tuple[FilteredEvaluation, Leakage]:
        leakage, keep = leakage_of(self._evaluation.raw)
        return self._evaluation.on_images(keep), leakage

    def _as_thresholds(self, given: float | Mapping[Any, float] | Thresholds | None) -> Thresholds:
        """Plain confs go with the filters that the run has."""
        if given is None:
            given = self._inputs.stored or DEFAULT_CONF
        if isinstance(given, Thresholds):
            return given
        evaluation = self._evaluation
        if not isinstance(given, Mapping):
            given = dict.fromkeys(self.names, given)
        classes = {
            evaluation.target(name) or "": Entry(
                options_in(ConfOption)["conf"].checked("conf", conf)
            )
            for name, conf in given.items()
        }
        require(len(classes) == len(given), "conf", "for each class once", dict(given))
        if lacking := [
            name for name in self.names if name not in classes or classes[name].conf is None
        ]:
            raise InputError(f"`conf=` has no conf for {some(map(repr, lacking))}.")
        return Thresholds(classes=classes, filters=evaluation.filters)


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Reading):
    """A reading at the confs that were chosen for a budget."""

    _outcome: ChosenOutcome

    @property
    def feasible(self) -> bool:
        """Whether the budget holds. If not, a conf is only the empirical or the closest point."""
        return self._outcome.passed

    @property
    def test(self) -> Reading | None:
        """The figures on held-out images, if there are any."""
        return Reading(self._outcome.test) if self._outcome.test else None

    def tested_on(self, test: Result) -> Choice:
        """Add the figures of what ships on held-out images, less any that are not new."""
        require(isinstance(test, Result), "test", "what `evaluate` returns", type(test).__name__)
        return Choice(
            tested_on(self._outcome, test._evaluation.raw, test._evaluation.settings["match"])
        )
