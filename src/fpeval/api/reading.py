"""A result read at an operating point: the JSON document, and the rows behind its counts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from fpeval.api import listings
from fpeval.api.causes import causes
from fpeval.api.thresholds import Thresholds
from fpeval.core.errors import InputError, some
from fpeval.core.options import Budget
from fpeval.core.tables import Columns, Document, Floats, Ints
from fpeval.count.bounds import MIN_GROUPS
from fpeval.count.confs import conf_keeping
from fpeval.count.figures import figures, plain, records
from fpeval.count.rates import alarm_figures, box_figures
from fpeval.count.tally import Tally
from fpeval.decide.limits import Gate, gate

if TYPE_CHECKING:
    from fpeval.api.result import Result

SCHEMA = 1
SWEEP_CONFS = [step / 20 for step in range(1, 20)]
R = TypeVar("R", bound="Reading")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """`confs` is each class's conf, and `conf` the overall one: None if each keeps its own."""

    result: Result = field(repr=False)
    confs: dict[str, float]
    conf: float | None
    budget: Budget = field(default_factory=Budget, repr=False)
    table: list[float] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)

    @staticmethod
    def of(result: Result, conf: float | Thresholds, budget: Budget) -> Reading:
        notes = []
        if isinstance(conf, Thresholds):
            confs = {name: result.check_conf(conf.of(name)) for name in result.names}
            if borrowed := [name for name in conf.borrowed if name in confs]:
                notes.append(f"No budget was met for {some(borrowed)}, so the shared conf is used.")
            chosen_for = conf.provenance.get("weights_sha256")
            if chosen_for and result.run.provenance.get("weights_sha256", chosen_for) != chosen_for:
                notes.append("The thresholds were chosen for other weights than these.")
        else:
            confs = dict.fromkeys(result.names, result.check_conf(conf))
        refuse_box_limits(result, budget)
        shared = min(confs.values()) if len(set(confs.values())) == 1 else None
        return Reading(result=result, confs=confs, conf=shared, budget=budget, notes=notes)

    def over(self: R, confs: Iterable[float] | None) -> R:
        """The same, with a table over `confs` in its document."""
        floor = self.result.floor.conf
        if confs is None:
            confs = [conf for conf in SWEEP_CONFS if conf >= floor] or [floor]
        return replace(self, table=sorted(set(map(self.result.check_conf, confs)), reverse=True))

    @property
    def passed(self) -> bool:
        """Whether the limits hold: for the classes that were named, or else overall."""
        return not self.budget.limits or all(self._gate(n).reason is None for n in self.deciding)

    @property
    def deciding(self) -> list[str | None]:
        return [*self.result.names] if self.result.options.wanted_classes else [None]

    def to_dict(self) -> Document:
        """The JSON document. Each call builds a new one."""
        result = self.result
        lowest = min(*self.confs.values(), *self.table, self._lowest_conf(None))
        # One pass types the false positives for every class, which then only look them up.
        self._types(lowest)
        document = {
            "schema": SCHEMA,
            "settings": result.settings() | self._settings(),
            "counts": result.counts(),
            "notes": list(dict.fromkeys(result.notes + self.notes + self._warnings(lowest))),
            "classes": {name: self.point(name) for name in result.names},
            "overall": self.point(None),
        }
        return document | self._outcome()

    def point(self, name: str | None = None) -> Document:
        """One class's part of the document, or with None the overall part."""
        tally, kept = self._place(name)
        lowest = self._lowest_conf(name)
        point = {
            "conf": self.conf_of(name),
            "below_floor": self.result.floor.hides(lowest),
            **records(self._figures(tally, kept, lowest))[0],
            "summary": plain(self.result.summary(name)),
        }
        if self.table:
            point |= {"sweep": self.points(name, self.table)[::-1], "best": self._best(name)}
        return point | self._verdict(name)

    def points(self, name: str | None, confs: list[float]) -> list[Document]:
        """The figures at each of the falling `confs`."""
        return records(self.columns(name, np.array(confs)))

    def columns(self, name: str | None, confs: Floats) -> Document:
        tally, floor = self.result.tally(name), np.float32(self.result.floor.conf)
        marks = {"conf": confs, "below_floor": confs.astype(np.float32) < floor}
        return marks | self._figures(tally, tally.kept(confs), confs.min())

    def conf_of(self, name: str | None) -> float | None:
        return self.conf if name is None else self.confs[name]

    def false_positives(self) -> Columns:
        """The kept false positives by falling score: image, class, box, type and nearest label."""
        return listings.false_positives(self.result, self.kept.rows[self.kept.false_boxes])

    def missed(self) -> Columns:
        """The labels that no kept detection found."""
        return listings.labels(self.result, listings.missed_rows(self.result, self.kept))

    def images(self) -> Columns:
        """Each image's counts and outcome, over the target classes."""
        return listings.images(self.result, self.kept)

    def causes(self) -> Document:
        """Where the false positives come from: by type, class, size, slice and spot."""
        return causes(self.result, self.kept)

    @property
    def operating(self) -> dict[str, float]:
        """The conf that each class would run at."""
        return self.confs

    @cached_property
    def kept(self) -> Tally:
        """The kept detections of all the target classes."""
        result, confs = self.result, np.ones(len(self.result.dataset.names), np.float32)
        confs[result.classes] = list(self.operating.values())
        overall = result.tally()
        return overall.only(overall.score > confs.take(result.detections.cls.take(overall.rows)))

    def _lowest_conf(self, name: str | None) -> float:
        conf = self.conf_of(name)
        return min(self.confs.values()) if conf is None else conf

    def _place(self, name: str | None) -> tuple[Tally, Ints]:
        if (conf := self.conf_of(name)) is None:
            return self.kept, np.array([len(self.kept.score)])
        return self.result.tally(name), self.result.tally(name).kept(conf)

    def _types(self, conf: float) -> Ints | None:
        return self.result.diagnosis(conf).type if self.result.dataset.has_boxes else None

    def _figures(self, tally: Tally, kept: Ints, lowest: float) -> Document:
        return figures(tally, kept, self._types(lowest), self.result.options.negatives_per_day)

    def _best(self, name: str | None) -> Document:
        """The highest confs with the best F1 and the best Youden's J, over every distinct score."""
        tally, floor = self.result.tally(name), self.result.floor.conf
        kept = tally.steps()
        kept = kept[kept <= tally.kept(floor)]
        alarms = alarm_figures(tally, kept)
        merits = {"f1": box_figures(tally, kept)["f1"], "youden": alarms["tpr"] - alarms["fpr"]}
        best: Document = dict.fromkeys(merits)
        for key, merit in merits.items():
            if (merit > 0).any():
                conf = conf_keeping(tally.score, kept[[np.argmax(merit)]], floor)
                best[key] = self.points(name, conf.tolist())[0]
        return best

    def _gate(self, name: str | None) -> Gate:
        tally, kept = self._place(name)
        below = self.result.floor.hides(self._lowest_conf(name))
        return gate(
            tally, int(kept[0]), self.budget, target_title(self.result, name), below_floor=below
        )

    def _verdict(self, name: str | None) -> Document:
        if not self.budget.limits:
            return {}
        outcome = self._gate(name)
        checks = [plain(asdict(check)) for check in outcome.checks]
        return {"passed": outcome.reason is None, "reason": outcome.reason, "limits": checks}

    def _outcome(self) -> Document:
        return ({"passed": self.passed} if self.budget.limits else {}) | {"causes": self.causes()}

    def _settings(self) -> Document:
        return {"conf": self.conf, "budget": asdict(self.budget) if self.budget.limits else None}

    def _warnings(self, lowest: float) -> list[str]:
        result, warnings = self.result, []
        if result.floor.hides(lowest):
            warnings.append(
                f"conf {lowest:g} is below {result.floor.conf:g}, where the saved scores end, so "
                "there may be more false alarms. If the export's conf was lower, give --floor."
            )
        if result.groups.clustered and len(result.groups.sizes) < MIN_GROUPS:
            warnings.append(
                f"There are only {len(result.groups.sizes)} groups. Intervals need about "
                f"{MIN_GROUPS} to hold, so these carry no guarantee."
            )
        if self.budget.limits and self.budget.empirical:
            warnings.append("--empirical holds limits on the observed figures, with no guarantee.")
        return warnings


def target_title(result: Result, name: str | None) -> str:
    return name or (result.names[0] if len(result.names) == 1 else "any target class")


def refuse_box_limits(result: Result, budget: Budget) -> None:
    if budget.max_fppi is not None and not result.dataset.has_boxes:
        raise InputError("--max-fppi counts boxes, and there are none here. Use --max-fpr.")
