"""The conf to ship, the evidence for it, and its figures on held-out images."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from fpeval.api.reading import Reading, refuse_box_limits, target_title
from fpeval.api.thresholds import FORMAT_VERSION, Thresholds
from fpeval.core.errors import InputError, counted
from fpeval.core.files import sha256
from fpeval.core.options import Budget
from fpeval.core.tables import Bools, Document, Images
from fpeval.core.version import __version__
from fpeval.count.figures import plain
from fpeval.decide.choose import Decision, choose

if TYPE_CHECKING:
    from fpeval.api.result import Result


@dataclass(frozen=True, kw_only=True)
class Choice(Reading):
    """Each class at its own conf, and overall at one that they share.

    Check `feasible`: without it, a conf is only the empirical or the closest point.
    """

    decisions: dict[str | None, Decision] = field(repr=False)
    test: Reading | None = field(default=None, repr=False)
    left_out: int = field(default=0, repr=False)

    @staticmethod
    def within(result: Result, budget: Budget) -> Choice:
        if not budget.limits:
            raise InputError("Give a budget: max_fpr, max_fppi, min_recall or min_precision.")
        refuse_box_limits(result, budget)
        decisions = {
            name: choose(result.tally(name), budget, result.floor.conf, target_title(result, name))
            for name in (*result.names, None)
        }
        confs = {name: decisions[name].conf for name in result.names}
        return Choice(
            result=result,
            confs=confs,
            conf=decisions[None].conf,
            budget=budget,
            decisions=decisions,
        )

    @property
    def feasible(self) -> bool:
        return all(self.decisions[name].reason is None for name in self.deciding)

    @property
    def passed(self) -> bool:
        return self.feasible

    @property
    def operating(self) -> dict[str, float]:
        if self.result.options.wanted_classes:
            return self.confs
        return dict.fromkeys(self.confs, self.decisions[None].conf)

    @property
    def thresholds(self) -> Thresholds:
        """What to ship. A class whose budget was not met has no conf in it."""

        def entry(name: str | None) -> Document:
            verdict = self._verdict(name)
            conf = self.decisions[name].conf if verdict["feasible"] else None
            tally = self.result.tally(name)
            sizes = {"images": tally.images, "negatives": tally.negatives, "labels": tally.labels}
            return {"conf": conf, "evidence": verdict | sizes}

        settings = self.result.settings()
        model = settings.pop("model") or {}
        kept = ("data", "pred", "split", "match", "match_iou", "floor", "group_by")
        return Thresholds(
            {
                "format_version": FORMAT_VERSION,
                "classes": {name: entry(name) for name in self.result.names},
                "overall": entry(None),
                "budget": asdict(self.budget),
                "provenance": {
                    "fpeval": __version__,
                    **{k: settings[k] for k in kept},
                    **model,
                },
            }
        )

    def tested_on(self, test: Result) -> Choice:
        """Add the figures on held-out images, leaving out those that the choice was made on."""
        notes = []
        if test.names != self.result.names:
            raise InputError("The test set must have the same target classes, in the same order.")
        own = self.result.dataset
        if own.source != "arrays" and (own.source, own.split) == (
            test.dataset.source,
            test.dataset.split,
        ):
            raise InputError(f"The test set is the one that the conf was chosen on: {own.source}.")
        if not (test.dataset.images.paths and self.result.dataset.images.paths):
            notes.append("The images were not found, so any that are in both splits are not known.")
        shared = _same_content(test.dataset.images, self.result.dataset.images)
        if shared.all():
            raise InputError("Every test image is also in the split that the conf was chosen on.")
        if shared.any():
            test = test.on_images(~shared)
            notes.append(
                f"The test figures leave out {counted(int(shared.sum()), 'image')} in both splits."
            )
        confs = {name: test.check_conf(conf) for name, conf in self.confs.items()}
        reading = Reading(result=test, confs=confs, conf=test.check_conf(self.decisions[None].conf))
        return replace(self, test=reading, left_out=int(shared.sum()), notes=self.notes + notes)

    def _verdict(self, name: str | None) -> Document:
        decision = self.decisions[name]
        return {
            "feasible": decision.reason is None,
            "guaranteed": decision.basis == "bound",
            "basis": decision.basis,
            "reason": decision.reason,
            "limits": [plain(asdict(check)) for check in decision.checks],
        }

    def _outcome(self) -> Document:
        outcome: Document = {"feasible": self.feasible}
        if self.test:
            held_out = self.test.to_dict()
            del held_out["causes"], held_out["schema"]
            outcome["test"] = held_out | {"left_out": self.left_out}
        return outcome | {"causes": self.causes()}


def _same_content(images: Images, others: Images) -> Bools:
    """Which of `images` have the very bytes of one of `others`. Only equal sizes are hashed."""
    by_size = defaultdict(list)
    for path in filter(os.path.isfile, others.paths or ()):
        by_size[os.path.getsize(path)].append(path)
    hashes: set[str] = set()
    sizes, shared = set(by_size), np.zeros(len(images), bool)
    for row, path in enumerate(images.paths or ()):
        if os.path.isfile(path) and (size := os.path.getsize(path)) in sizes:
            hashes.update(map(sha256, by_size.pop(size, ())))
            shared[row] = sha256(path) in hashes
    return shared
