"""Read, join and match one run; then read it at any conf, or choose the one to ship."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from msgspec import structs

from fpeval.api.entry import entry_point
from fpeval.api.load import from_training_run, load_runs
from fpeval.checks.leakage import NO_LEAKAGE, Leakage, without_training_images
from fpeval.checks.options import settled_by
from fpeval.core.errors import InputError
from fpeval.core.settings import (
    DEFAULT_CONF,
    BoxFormat,
    Budget,
    Classes,
    Head,
    LabelSettings,
    MatchSettings,
    NamedColumns,
    Names,
    Options,
    Overlap,
    PathLike,
    Scope,
    Size,
    among,
    settle_scope,
)
from fpeval.count.evaluation import Evaluation
from fpeval.deploy.runs import filtered
from fpeval.deploy.thresholds import Thresholds, as_thresholds
from fpeval.read.splits import find_splits
from fpeval.results.choice import Choice
from fpeval.results.display import Displayed
from fpeval.results.outcome import stored_entries
from fpeval.results.reading import Reading


@entry_point("it is for video")
def evaluate(
    data: Any,
    pred: Any = None,
    *,
    thresholds: Thresholds | PathLike | None = None,
    split: str | None = None,
    format: str | None = None,
    images: PathLike | None = None,
    image_size: Size | None = None,
    classes: Classes = (),
    names: Names | None = None,
    all_negative: bool = False,
    kpt_shape: Size | None = None,
    pred_format: str | None = None,
    pred_names: Names | None = None,
    score_column: int | None = None,
    drop_unknown: bool = False,
    all_processed: bool = False,
    as_is: bool = False,
    column: NamedColumns = (),
    box_format: BoxFormat | None = None,
    class_offset: int | None = None,
    review: PathLike | None = None,
    filters: PathLike | Mapping[str, Any] | None = None,
    negatives: PathLike | None = None,
    negatives_pred: Any = (),
    group_by: str | None = None,
    same_sources: bool = False,
    metadata: PathLike | None = None,
    match: Overlap = "box",
    match_iou: float = 0.5,
    map: bool = False,
    negatives_per_day: float | None = None,
    floor: float | None = None,
    skip_unreadable: bool = False,
    imgsz: int | Size | None = None,
    nms_iou: float | None = None,
    max_det: int | None = None,
    half: bool = False,
    head: Head | None = None,
    device: str | None = None,
    batch: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cache_dir: PathLike | None = None,
    optional: Collection[str] = (),
) -> Result:
    """Read labels and predictions, join them and match them, once for every conf.

    Parameters
    ----------
    data : path, arrays or what `load_labels` returns
        A `data.yaml`, a folder or an annotation file. Without `pred`, a training run's folder,
        which gives the dataset, the weights and `imgsz`.
    pred : path, arrays, Ultralytics `Results` or what `load_predictions` returns
        Saved predictions, a run folder or weights.
    thresholds : what is to be deployed
        Gives the default classes, the settings that weights run at, and the default of `at`.
    split : the dataset's split; by default `val`, or the only one
    format, pred_format : the formats of `data` and `pred`, where recognition fails
    images, image_size : where an annotation file's images are; the size of those that are absent
    classes : the target classes, each by name or index; by default all
    names, pred_names : the class names of the labels and of the model, in order
    all_negative : `data` has no labels because there is nothing in it to find
    kpt_shape : the keypoints of pose rows, as (points, values), where no `data.yaml` says
    score_column : 2 if text rows have the score after the class
    column : a table's header, or its column's number, by role: {"class": "prediction"}
    box_format : the layout of boxes in arrays, and in files that do not state it
    class_offset : the category id of the first class in a JSON file, 0 or 1
    drop_unknown, skip_unreadable
        Leave out, and count, detections of unknown images or class ids; unreadable files.
    all_processed : the model saw every image, though some or all have no predictions
    as_is : score predictions that do not seem to fit the labels
    review : marks on false positives, as the report's `review.csv` holds them
    filters : size limits, zones and suppression, as a YAML file or its contents
    negatives, negatives_pred : a folder of images with nothing in them; predictions on it
    group_by : images that are not independent: "folder", a regex or a column of `metadata`
    same_sources : bounds are for more images from these same groups, not for new groups
    metadata : a table of facts about each image, to break figures down by
    match, match_iou : what must overlap ("box", "mask" or "obb"), and by how much
    map, negatives_per_day : add COCO's AP over IoU 0.50:0.95; add false alarms a day
    floor : the conf that predictions were saved at, or that weights run at (0.001)
    imgsz, nms_iou, max_det, half, head, device, batch : as in Ultralytics' `predict`
    workers, scheduler : local processes, or a Dask cluster, to share the work between
    cache_dir : where the predictions of weights are cached
    optional : keywords that get a note, not an error, where they cannot apply to the inputs

    Examples
    --------
    >>> result = fpeval.evaluate("fixtures/digits/data.yaml", "fixtures/runs/v2/predict-val")
    >>> result.at(0.25).points["9"].images.fp
    17
    """
    options, stored = among(Options, locals()), as_thresholds(thresholds)
    if pred is not None:
        return _evaluate(data, pred, options, stored)
    data, pred, options = from_training_run(data, options, stored)
    result = _evaluate(data, pred, options, stored)
    if result.dataset.split != "val":
        return result
    held_out = replace(
        options,
        split="test",
        negatives=None,
        negatives_pred=(),
        review=None,
        optional=list(vars(options)),
    )
    has_test = "test" in find_splits(data, options.only(LabelSettings))
    return replace(
        result,
        picked_here=True,
        test=partial(_evaluate, data, pred, held_out, stored) if has_test else None,
    )


def _evaluate(data: Any, pred: Any, options: Options, stored: Thresholds | None) -> Result:
    (run,) = load_runs(data, [pred], options, stored)
    return Result(run, options.only(MatchSettings), stored, settled_by(options, stored, run))


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayed, Evaluation):
    """A matched run. Its methods cover all the target classes, unless they are given one."""

    stored: Thresholds | None = None
    # The inference settings that were asked for knowingly.
    settled: Collection[str] = ()
    # For a training run: whether its weights were picked on these images, and its test split.
    picked_here: bool = False
    test: Callable[[], Result] | None = None

    def at(
        self,
        conf: float | Thresholds | None = None,
        *,
        max_fpr: float | None = None,
        max_fppi: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        confidence: float = 0.95,
        empirical: bool = False,
        scope: Scope | None = None,
    ) -> Reading:
        """The figures with detections kept where `score > conf`. With limits, also a gate.

        Parameters
        ----------
        conf : one conf, or `Thresholds`; by default those given to `evaluate`, or else 0.25
        max_fpr, max_fppi, min_recall, min_precision, confidence, empirical
            As in `choose`.
        scope : as in `choose`, but thresholds that record a scope give the default

        Examples
        --------
        >>> result = fpeval.evaluate("fixtures/digits", "fixtures/runs/v2/predict-val", classes=9)
        >>> result.at(0.25, max_fpr=0.05).passed, result.at(0.5, max_fpr=0.05).passed
        (False, True)
        """
        budget, notes = among(Budget, locals()), list[str]()
        conf = (self.stored or DEFAULT_CONF) if conf is None else conf
        if isinstance(conf, Thresholds) and conf.filters != self.run.filters:
            result = replace(self, run=filtered(self.run, conf.filters))
            return result.at(
                structs.replace(conf, filters=result.run.filters), scope=scope, **vars(budget)
            )
        if isinstance(conf, Thresholds):
            entries = stored_entries(conf, self.run, self.settled, notes, gated=bool(budget.limits))
            confs, stored = {name: entry.conf or 0 for name, entry in entries.items()}, conf.scope
        else:
            confs, stored = dict.fromkeys(self.names, self.floor.check(conf, self.run.source)), None
        scope = settle_scope(scope, stored, classes_named=self.run.classes_named)
        result, leakage = self._untrained_on if budget.limits else (self, NO_LEAKAGE)
        reading = Reading.of(result, confs, scope)
        if isinstance(conf, Thresholds):
            applied = structs.replace(reading.applied, source=conf.source)
            reading = replace(reading, applied=applied, notes=notes)
        return reading.gated(budget).with_leakage(leakage, self.run)

    def sweep(self, confs: Iterable[float] | None = None, *, scope: Scope | None = None) -> Reading:
        """The figures at each of `confs` (default: steps of 0.05), and the best-F1 point."""
        return self.at(max(DEFAULT_CONF, self.floor.conf), scope=scope).over(confs)

    def choose(
        self,
        *,
        max_fpr: float | None = None,
        max_fppi: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        confidence: float = 0.95,
        empirical: bool = False,
        scope: Scope | None = None,
    ) -> Choice:
        """The conf to ship: the lowest that holds a budget on new images.

        Parameters
        ----------
        max_fpr : the share of images without the class that may alarm
        max_fppi : the false positives allowed per image
        min_recall, min_precision : the share of objects to find; of kept boxes to be right
        confidence : how sure each limit must be to hold
        empirical : hold the limits on the observed figures instead, with no guarantee
        scope : "total" or "each"
            One budget and one conf for all target classes together, or that budget and a conf of
            its own for each. By default "each" if `evaluate` was given classes, else "total".

        Examples
        --------
        >>> result = fpeval.evaluate("fixtures/digits", "fixtures/runs/v2/predict-val", classes=9)
        >>> choice = result.choose(max_fpr=0.05)
        >>> choice.feasible, choice.conf
        (True, 0.492)
        """
        budget = among(Budget, locals())
        scope = settle_scope(scope, None, classes_named=self.run.classes_named)
        result, leakage = self._untrained_on
        choice = Choice.within(result, budget, scope).with_leakage(leakage, self.run)
        if not self.picked_here:
            return choice
        note = "Training picked these weights on these images, which flatters them a little."
        try:
            choice = choice.tested_on(self.test()) if self.test else choice
        except InputError as error:
            note += f" The test split could not be used: {error}"
        return replace(choice, notes=[*choice.notes, note])

    @cached_property
    def _untrained_on(self) -> tuple[Result, Leakage]:
        run, leakage = without_training_images(self.run)
        return self if run is self.run else replace(self, run=run), leakage
