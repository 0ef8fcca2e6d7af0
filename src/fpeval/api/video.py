"""False-alarm events per hour of video."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from fpeval.api.entry import entry_point
from fpeval.api.load import join_runs, open_pred
from fpeval.checks.missing import missing_on_clips, refuse_missing, with_missing
from fpeval.checks.options import as_measured, filters_asked, settled_by
from fpeval.core.budget import Budget, settle_scope
from fpeval.core.errors import InputError, cannot_apply
from fpeval.core.notes import Note
from fpeval.core.options import (
    DEFAULT_CONF,
    Options,
    PathLike,
    PredictionOptions,
    VideoOptions,
    checked,
    named_columns,
)
from fpeval.core.records import Inference
from fpeval.core.tables import Dataset, Images, Predictions, Run, no_labels
from fpeval.core.timeline import DEFAULT_COOLDOWN, DEFAULT_RULE, AlarmRule, Truth
from fpeval.count.events import FrameScores
from fpeval.decide import per_hour
from fpeval.decide.decision import Decision, unless_dead
from fpeval.deploy.runs import filtered
from fpeval.deploy.thresholds import Entry, Thresholds, as_thresholds
from fpeval.join.frames import text_as_frames, timeline_of, true_intervals
from fpeval.join.marks import EventMarks
from fpeval.read.clips import list_clips, timed
from fpeval.read.intervals import read_intervals
from fpeval.results.outcome import Target, choose_in_scope, stored_entries, thresholds_for
from fpeval.results.video import VideoResult, alarms_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


@entry_point(VideoOptions, "`video` counts events in clips, not boxes in labelled images")
def video(clips: PathLike, pred: PathLike, **options: Unpack[VideoOptions]) -> VideoResult:
    """Count alarm events; or with a budget, choose the conf and the rule that hold it.

    Parameters
    ----------
    clips : a video, or a folder of them
    pred : weights, a file from `predict`, or a folder of Ultralytics' `<video>_<n>.txt` files

    Examples
    --------
    >>> result = fpeval.video("clips", "best.pt", all_negative=True, classes="9", rule="3/5")
    >>> result.points["9"].rule
    '3/5'
    """
    loading, budget = checked(options, Options), Budget.of(options)
    stored, notes = as_thresholds(options["thresholds"]), []
    rule, cooldown, truth, conf = (
        options["rule"],
        options["cooldown"],
        options["truth"],
        options["conf"],
    )
    review, scope, optional = options["review"], options["scope"], options["optional"]
    rules = [*dict.fromkeys(map(AlarmRule.parse, [rule] if isinstance(rule, str) else rule))]
    if (truth is None) != options["all_negative"]:
        raise InputError(
            "Give either `truth=FILE` (clip, class, start, end) or `all_negative=True`."
        )
    if conf is not None and (stored or budget.limits):
        why = Note("confs_stored" if stored else "conf_chosen")
        notes.append(cannot_apply("conf", why, optional))
    if cooldown is None:
        cooldown = DEFAULT_COOLDOWN if not stored or stored.cooldown is None else stored.cooldown
    intervals = read_intervals(Path(truth), named_columns(options)) if truth else None
    loading = loading | {"column": ()} if truth else loading

    listed, run, stride = _load(Path(clips), pred, loading, stored)
    timeline = timeline_of(run)
    given = true_intervals(intervals, listed, run, timeline) if intervals else Truth.nothing()
    marks = EventMarks.read(review, run, timeline) if review else None
    true = marks.added_to(given) if marks else given
    if not run.provenance and not options["all_processed"]:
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
        settled = settled_by(loading, stored, run)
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


def _departures(stored: Thresholds, entries: dict[str, Entry], cooldown: float) -> list[Note]:
    """Say where the figures are not of what the file deploys."""
    own = (stored.classes[name or ""].rule for name in stored.listed_as(list(entries)))
    pairs = [("rule", rule, e.rule) for rule, e in zip(own, entries.values(), strict=True)]
    return [
        Note("other_alarm_setting", source=stored.source, keyword=what, theirs=theirs, ours=ours)
        for what, theirs, ours in [*pairs, ("cooldown", stored.cooldown, cooldown)]
        if theirs not in (None, ours)
    ]


def _load(
    path: Path, pred: PathLike, options: Options, stored: Thresholds | None
) -> tuple[Images, Run, int]:
    """Every clip that is there, the run on the readable ones, and its stride."""
    clips, reading = list_clips(path), checked(options, PredictionOptions)
    found, stride = open_pred(pred, reading), as_measured(options, stored)["stride"]
    if isinstance(found, Predictions) and not found.provenance:
        clips = timed(clips, stride or 1)
        found = text_as_frames(found, clips, stride)
    dataset = Dataset(source=str(path), images=clips, labels=no_labels(), names=[], named=False)
    (run,) = join_runs(dataset, [found], options, stored, reading)
    return clips, filtered(run, filters_asked(options, stored)), stride or 1
