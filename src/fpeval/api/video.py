"""False-alarm events per hour of video."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from fpeval.api.entry import entry_point
from fpeval.api.load import join_runs, open_pred
from fpeval.checks.missing import missing_on_clips, refuse_missing, with_missing
from fpeval.checks.options import as_measured, filters_asked, settled_by
from fpeval.core.errors import InputError, cannot_apply
from fpeval.core.records import Inference
from fpeval.core.settings import (
    DEFAULT_CONF,
    Budget,
    Classes,
    Head,
    NamedColumns,
    Names,
    Options,
    PathLike,
    PredictionSettings,
    Scope,
    Size,
    among,
    require,
    settle_scope,
)
from fpeval.core.tables import Dataset, Images, Predictions, Run, no_labels
from fpeval.core.timeline import DEFAULT_COOLDOWN, DEFAULT_RULE, AlarmRule, Truth
from fpeval.count.events import FrameScores
from fpeval.decide import per_hour
from fpeval.decide.limits import Decision
from fpeval.deploy.runs import filtered
from fpeval.deploy.thresholds import Entry, Thresholds, as_thresholds
from fpeval.join.frames import text_as_frames, timeline_of, true_intervals
from fpeval.join.marks import EventMarks
from fpeval.read.clips import list_clips, timed
from fpeval.read.intervals import read_intervals
from fpeval.results.outcome import (
    Target,
    choose_in_scope,
    stored_entries,
    thresholds_for,
    unless_dead,
)
from fpeval.results.video import VideoResult, alarms_of


@entry_point("`video` counts events in clips, not boxes in labelled images")
def video(
    clips: PathLike,
    pred: PathLike,
    *,
    truth: PathLike | None = None,
    review: PathLike | None = None,
    filters: PathLike | Mapping[str, Any] | None = None,
    conf: float | None = None,
    thresholds: Thresholds | PathLike | None = None,
    rule: str | Sequence[str] = (),
    cooldown: float | None = None,
    stride: int | None = None,
    max_per_hour: float | None = None,
    confidence: float = 0.95,
    empirical: bool = False,
    scope: Scope | None = None,
    classes: Classes = (),
    names: Names | None = None,
    all_negative: bool = False,
    kpt_shape: Size | None = None,
    column: NamedColumns = (),
    pred_format: str | None = None,
    pred_names: Names | None = None,
    score_column: int | None = None,
    drop_unknown: bool = False,
    all_processed: bool = False,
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
) -> VideoResult:
    """Count alarm events; or with a budget, choose the conf and the rule that hold it.

    Parameters
    ----------
    clips : a video, or a folder of them
    pred : weights, a file from `predict`, or a folder of Ultralytics' `<video>_<n>.txt` files
    truth : a table of clip, class, start and end; without one, pass `all_negative=True`
    review : marks on false events, as the report's `review.csv` holds them
    conf : keep detections with a score above this (default: 0.25)
    thresholds : what is to be deployed, in place of `conf`; the budget is then a gate on it
    rule : "N/M" alarms on N of the last M frames (default: "1/1"); give several to compare them
    cooldown : alarms less than so many seconds apart are one event (default: 1)
    stride : process every Nth frame
    max_per_hour : the false events allowed an hour
    confidence, empirical, scope
        As in `Result.choose`.
    the other keywords
        As in `evaluate`.

    Examples
    --------
    >>> result = fpeval.video("clips", "best.pt", all_negative=True, classes="9", rule="3/5")
    >>> result.points["9"].rule
    '3/5'
    """
    options, budget = among(Options, locals()), among(Budget, locals())
    stored, notes = as_thresholds(thresholds), []
    rules = [*dict.fromkeys(map(AlarmRule.parse, [rule] if isinstance(rule, str) else rule))]
    require(0 <= (cooldown or 0) < float("inf"), "cooldown", "0 or more", cooldown)
    if (truth is None) != all_negative:
        raise InputError(
            "Give either `truth=FILE` (clip, class, start, end) or `all_negative=True`."
        )
    if conf is not None and (stored or budget.limits):
        why = "the thresholds give the confs" if stored else "a budget chooses the conf"
        notes.append(cannot_apply("conf", why, optional))
    if cooldown is None:
        cooldown = DEFAULT_COOLDOWN if not stored or stored.cooldown is None else stored.cooldown
    intervals = read_intervals(Path(truth), options.named_columns) if truth else None
    options = replace(options, column=()) if truth else options

    listed, run, stride = _load(Path(clips), pred, options, stored)
    timeline = timeline_of(run)
    given = true_intervals(intervals, listed, run, timeline) if intervals else Truth.nothing()
    marks = EventMarks.read(review, run, timeline) if review else None
    true = marks.added_to(given) if marks else given
    if not run.provenance and not all_processed:
        run = with_missing(run, missing_on_clips(run, timeline, true))
    if budget.limits:
        refuse_missing(run)
    frame_scores = {
        n: FrameScores.of(c, run.detections, timeline, true)
        for n, c in zip(run.names, run.classes, strict=True)
    }
    scope = settle_scope(scope, stored.scope if stored else None, classes_named=run.classes_named)
    tried, decisions = rules or [AlarmRule.parse(DEFAULT_RULE)], dict[Target, Decision]()

    def choose(name: Target) -> tuple[Entry, Decision]:
        alarms = alarms_of(frame_scores, name, timeline, cooldown)
        conf, rule, decision = per_hour.choose(alarms, tried, budget, run.floor.conf)
        return Entry(conf, str(rule)), unless_dead(
            run, decision, has_truth=len(alarms.truth.start) > 0
        )

    if stored:
        settled = settled_by(options, stored, run)
        entries = stored_entries(stored, run, settled, notes, gated=bool(budget.limits))
        entries = {
            n: Entry(e.conf, (not rules and e.rule) or str(tried[0])) for n, e in entries.items()
        }
        notes += _departures(stored, entries, cooldown)
        tried = rules or sorted({AlarmRule.parse(entry.rule or "") for entry in entries.values()})
    elif budget.limits:
        entries, decisions = choose_in_scope(run, scope, choose)
    else:
        conf = run.floor.check(DEFAULT_CONF if conf is None else conf, run.source)
        entries = dict.fromkeys(run.names, Entry(conf, str(tried[0])))
    origin = {"review": marks.file.source, "review_sha256": marks.file.sha256} if marks else {}
    applied = thresholds_for(run, scope, entries, **origin)
    inference = applied.inference or Inference(stride=stride)
    result = VideoResult(
        run=run,
        applied=structs.replace(
            applied, cooldown=cooldown, inference=inference, source=(stored or applied).source
        ),
        budget=budget,
        decisions=decisions,
        chosen=bool(decisions),
        notes=notes,
        timeline=timeline,
        frame_scores=frame_scores,
        rules=tried,
        given_truth=given,
        marks=marks,
        truth_source=intervals.source if intervals else None,
    )
    return result.gated() if stored and budget.limits else result


def _departures(stored: Thresholds, entries: dict[str, Entry], cooldown: float) -> list[str]:
    """Say where the figures are not of what the file deploys."""
    own = (stored.classes[name or ""].rule for name in stored.listed_as(list(entries)))
    pairs = [("rule", rule, e.rule) for rule, e in zip(own, entries.values(), strict=True)]
    return [
        f"{stored.source} deploys the {what} {theirs}, but these figures are for {ours}."
        for what, theirs, ours in [*pairs, ("cooldown", stored.cooldown, cooldown)]
        if theirs not in (None, ours)
    ]


def _load(
    path: Path, pred: PathLike, options: Options, stored: Thresholds | None
) -> tuple[Images, Run, int]:
    """Every clip that is there, the run on the readable ones, and its stride."""
    clips, reading = list_clips(path), options.only(PredictionSettings)
    found, stride = open_pred(pred, reading), as_measured(options, stored).stride
    if isinstance(found, Predictions) and not found.provenance:
        clips = timed(clips, stride or 1)
        found = text_as_frames(found, clips, stride)
    dataset = Dataset(source=str(path), images=clips, labels=no_labels(), names=[], named=False)
    (run,) = join_runs(dataset, [found], options, stored, reading)
    return clips, filtered(run, filters_asked(options, stored)), stride or 1
