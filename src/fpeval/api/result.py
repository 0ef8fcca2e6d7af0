"""A run matched once, ready to be read at any conf."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fpeval.api.load import load_runs
from fpeval.core.errors import InputError
from fpeval.core.options import DEFAULT_CONF, Budget, Options
from fpeval.core.tables import (
    Bools,
    Columns,
    Document,
    Floats,
    Groups,
    Ints,
    Run,
    new_rows,
    to_xyxy,
)
from fpeval.count import summaries
from fpeval.count.confs import conf_keeping
from fpeval.count.rates import alarm_figures, box_figures
from fpeval.count.tally import Tally
from fpeval.count.targets import tallies
from fpeval.join.classes import resolve_class
from fpeval.join.groups import group_images, image_facts
from fpeval.join.units import learn_sizes
from fpeval.match.agreement import class_agreement
from fpeval.match.fp_types import Diagnosis
from fpeval.match.greedy import FALSE, Matches, match
from fpeval.match.overlap import overlap_for

if TYPE_CHECKING:
    from fpeval.api.choice import Choice
    from fpeval.api.reading import Reading
    from fpeval.api.thresholds import Thresholds


def evaluate(data: Any, pred: Any, **options: Any) -> Result:
    """Read labels and predictions, join them and match them.

    `data` is a path (`data.yaml`, a folder or an annotation file) or arrays. `pred` is a path
    (predictions, a run folder or weights), arrays or Ultralytics `Results`. The options are the
    fields of `Options`, which are the command line's flags.
    """
    settings = Options(**options)
    return Result(load_runs(data, [pred], settings)[0], settings)


class Result:
    """Every detection's verdict. `names` are the target classes; None means all of them pooled."""

    def __init__(self, run: Run, options: Options) -> None:
        self.run, self.options = run, options
        self.dataset, self.detections, self.floor = run.dataset, run.detections, run.floor
        self.notes = [*run.dataset.notes, *run.notes]
        wanted = [resolve_class(self.dataset.names, name) for name in options.wanted_classes]
        self.classes = list(dict.fromkeys(wanted or range(len(self.dataset.names))))
        self.names = [self.dataset.names[cls] for cls in self.classes]
        self.facts = image_facts(self.dataset.images, options, self.notes)
        self.groups: Groups = group_images(
            self.dataset.images, self.facts, options.group_by, self.notes
        )
        labels, sizes = self.dataset.labels, self.dataset.images.sizes
        kind = options.match if self.dataset.has_boxes else "box"
        self.overlap = overlap_for(kind, self.detections, labels, sizes)
        self._check_class_agreement()
        self.matches = self._match(options.match_iou)
        self._tally_of = self._tallies(self.matches)
        self._diagnosed_above = np.float32(np.inf)

    def __repr__(self) -> str:
        images, detections = len(self.dataset.images), len(self.detections)
        return f"<Result: {images:,} images, {detections:,} detections, {len(self.names)} classes>"

    def at(self, conf: float | Thresholds = DEFAULT_CONF, **budget: Any) -> Reading:
        """The figures with detections kept where `score > conf`. With limits, also a gate."""
        from fpeval.api.reading import Reading

        return Reading.of(self, conf, Budget(**budget))

    def sweep(self, confs: Iterable[float] | None = None) -> Reading:
        """The figures at each of `confs` (default: steps of 0.05), and the best-F1 point."""
        return self.at(max(DEFAULT_CONF, self.floor.conf)).over(confs)

    def choose(self, **budget: Any) -> Choice:
        """The conf to ship for a budget such as `max_fpr=0.01`; see `Budget` for the limits."""
        from fpeval.api.choice import Choice

        return Choice.within(self, Budget(**budget))

    def curve(self, name: str | int | None = None) -> Columns:
        """One row per distinct score, falling. A row counts the detections with at least its
        `score`, which are the ones that its `conf` keeps.
        """
        tally = self.tally(name)
        kept = tally.steps()
        alarms = alarm_figures(tally, kept)
        return {
            "score": tally.score.take(kept - 1),
            "conf": conf_keeping(tally.score, kept, self.floor.conf),
            **(box_figures(tally, kept) if self.dataset.has_boxes else {}),
            "image_tp": alarms["tp"],
            "image_fp": alarms["fp"],
            "fpr": alarms["fpr"],
            "tpr": alarms["tpr"],
        }

    def curves(self) -> dict[str | None, Columns]:
        """Every class's curve, and under None the pooled one."""
        return {name: self.curve(name) for name in (*self.names, None)}

    def summary(self, name: str | int | None = None) -> dict[str, float]:
        """AP, ROC AUC, log-average miss rate and FROC; NaN where undefined."""
        key = self._name(name)
        summary = {kind: values[key] for kind, values in self._average_precisions.items()}
        summary |= summaries.summarise(self._tally_of[key])
        if self.dataset.has_boxes:
            return summary
        return dict.fromkeys(summary, np.nan) | {"roc_auc": summary["roc_auc"]}

    def tally(self, name: str | int | None = None) -> Tally:
        return self._tally_of[self._name(name)]

    def diagnosis(self, conf: float) -> Diagnosis:
        """Types for the false positives above `conf`. Lower ones are typed only when asked for."""
        if (lowest := np.float32(conf)) < self._diagnosed_above:
            score = self.detections.score
            fresh = (
                (self.matches.verdict == FALSE)
                & (score > lowest)
                & (score <= self._diagnosed_above)
            )
            iou = self._tolerant(self.options.match_iou)
            self._diagnosis.fill(np.flatnonzero(fresh), self.dataset.labels, self.overlap, iou)
            self._diagnosed_above = lowest
        return self._diagnosis

    def types_of(self, rows: Ints) -> Diagnosis:
        """A diagnosis that covers the false positives `rows`."""
        lowest = self.detections.score[rows].min(initial=1)
        return self.diagnosis(float(np.nextafter(lowest, np.float32(-1))))

    def corners(self, xywh: Floats, image: Ints) -> tuple[Floats, Bools]:
        """Boxes as corners, and whether each is in pixels: it is a fraction if no size is known."""
        if not self.dataset.normalised:
            return to_xyxy(xywh), np.ones(len(xywh), bool)
        learn_sizes(self.dataset.images, np.unique(image), self.options)
        sizes = self.dataset.images.sizes[image]
        return to_xyxy(xywh) * np.tile(np.nan_to_num(sizes, nan=1), 2), ~np.isnan(sizes[:, 0])

    def check_conf(self, conf: float) -> float:
        return self.floor.check(conf, self.run.source)

    def on_images(self, keep: Bools) -> Result:
        detections = self.detections.renumbered("image", new_rows(keep))
        run = replace(self.run, dataset=self.dataset.subset(keep), detections=detections)
        return Result(run, self.options)

    def settings(self) -> Document:
        options = self.options
        return {
            "data": self.dataset.source,
            "pred": self.run.source,
            "split": self.dataset.split,
            "classes": self.names,
            "classes_named": bool(options.wanted_classes),
            "match": options.match,
            "match_iou": options.match_iou,
            "floor": self.floor.conf,
            "floor_known": self.floor.known,
            "group_by": options.group_by,
            "negatives_per_day": options.negatives_per_day,
            "model": self.run.provenance or None,
        }

    def counts(self) -> Document:
        firsts = np.diff(self.detections.image, prepend=np.int32(-1))
        return {
            "images": len(self.dataset.images),
            "images_with_detections": int(np.count_nonzero(firsts)),
            "groups": len(self.groups.sizes),
            "labels": len(self.dataset.labels),
            "detections": len(self.detections),
        }

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis.blank(len(self.detections))

    @cached_property
    def _average_precisions(self) -> dict[str, dict[str | None, float]]:
        """Each class's, and overall their mean over the classes that have labels."""

        def at(tally_of: dict[str | None, Tally]) -> Floats:
            aps = np.array([summaries.ap(tally_of[name]) for name in self.names])
            return np.append(aps, summaries.mean_of_defined(aps))

        kinds = {"ap": at(self._tally_of)}
        if self.options.map:
            by_iou = [at(self._tallies(self._match(iou))) for iou in summaries.MAP_IOUS]
            kinds["map"] = np.mean(by_iou, axis=0)
        return {k: dict(zip(self._tally_of, aps.tolist(), strict=True)) for k, aps in kinds.items()}

    def _name(self, name: str | int | None) -> str | None:
        if not isinstance(name, int) and name in self._tally_of:
            return name
        assert name is not None
        if (found := self.dataset.names[resolve_class(self.dataset.names, name)]) not in self.names:
            raise InputError(f"{found!r} is not one of the target classes.")
        return found

    def _tolerant(self, iou: float) -> float:
        # Fractions of an image do not convert exactly, and an IoU of exactly 0.5 must still match.
        return iou - 1e-9 * self.run.from_fractions

    def _match(self, iou: float) -> Matches:
        return match(self.detections, self.dataset.labels, self.overlap, self._tolerant(iou))

    def _tallies(self, matches: Matches) -> dict[str | None, Tally]:
        ranked = tallies(
            self.detections, self.dataset.labels, matches.verdict, self.groups, self.classes
        )
        return dict(zip([*self.names, None], ranked, strict=True))

    def _check_class_agreement(self) -> None:
        if not self.dataset.has_boxes:
            return
        agree, overlapping = class_agreement(self.detections, self.dataset.labels)
        if overlapping < 8 or agree > 0.1 * overlapping:
            return
        finding = (
            f"Only {agree} of {overlapping} confident boxes of {self.run.source} that lie on a "
            "label have its class, so the classes may be numbered differently."
        )
        if self.options.class_offset is None and self.options.pred_names is None:
            raise InputError(f"{finding} Settle it with --pred-names or --class-offset.")
        self.notes.append(finding)
