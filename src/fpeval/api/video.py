"""False-alarm events per hour of video."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from fpeval.api.entry import entry_point
from fpeval.api.loading import join_runs, open_pred
from fpeval.api.views import VideoResult
from fpeval.checks.missing import missing_on_clips, refuse_missing, with_missing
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
from fpeval.core.tables import Dataset, Predictions, Run, no_labels
from fpeval.core.timeline import DEFAULT_COOLDOWN, DEFAULT_RULE, AlarmRule, Timeline, Truth
from fpeval.count.events import FrameScores
from fpeval.decide import per_hour
from fpeval.decide.decision import Decision, unless_dead
from fpeval.deploy.runs import filters_for, under_filters
from fpeval.deploy.settings import as_measured, filters_asked, settled_by
from fpeval.deploy.thresholds import Entry, Thresholds, as_thresholds
from fpeval.join.frames import text_as_frames, timeline_of, true_intervals
from fpeval.join.marks import EventMarks
from fpeval.read.clips import list_clips, timed
from fpeval.read.intervals import read_intervals
from fpeval.results.measured import departures, stored_entries, thresholds_for
from fpeval.results.outcome import Target, choose_in_scope
from fpeval.results.video import VideoOutcome, alarms_of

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
    return VideoResult(video_outcome(clips, pred, options))


def video_outcome(clips: PathLike, pred: PathLike, options: VideoOptions) -> VideoOutcome:
    budget = Budget.of(options)
    stored = as_thresholds(options["thresholds"])
    asked = list(dict.fromkeys(map(AlarmRule.parse, options["rule"])))
    rules = asked or [AlarmRule.parse(DEFAULT_RULE)]
    cooldown = _cooldown(options, stored)
    notes = []
    if options["conf"] is not None and (stored or budget.limits):
        why = Note("confs_stored" if stored else "conf_chosen")
        notes.append(cannot_apply("conf", why, options["optional"]))

    footage = _load(Path(clips), pred, options, stored)
    if budget.limits:
        refuse_missing(footage.run)
    filters = filters_for(footage.run, filters_asked(checked(options, Options), stored))
    run = under_filters(footage.run, filters)
    frame_scores = {
        name: FrameScores.of(cls, run.detections, footage.timeline, footage.truth)
        for name, cls in zip(run.names, run.classes, strict=True)
    }
    scope = settle_scope(
        options["scope"], stored.scope if stored else None, classes_named=run.classes_named
    )
    review = footage.marks.file if footage.marks else None

    def choose(name: Target) -> tuple[Entry, Decision]:
        alarms = alarms_of(frame_scores, name, footage.timeline, cooldown)
        conf, rule, decision = per_hour.choose(alarms, rules, budget, run.floor.conf)
        has_truth = len(alarms.truth.start) > 0
        return Entry(conf, str(rule)), unless_dead(run, decision, has_truth=has_truth)

    decisions: dict[Target, Decision] = {}
    if stored:
        entries = {
            name: Entry(entry.conf, str(rules[0]) if asked or not entry.rule else entry.rule)
            for name, entry in stored_entries(stored, run).items()
        }
        settled = settled_by(checked(options, Options), stored, run)
        notes += departures(stored, run, review, settled, gated=bool(budget.limits))
        notes += _other_alarm_settings(stored, entries, cooldown)
        rules = asked or sorted({AlarmRule.parse(entry.rule or "") for entry in entries.values()})
    elif budget.limits:
        entries, decisions = choose_in_scope(run, scope, choose)
    else:
        conf = DEFAULT_CONF if options["conf"] is None else options["conf"]
        entries = dict.fromkeys(run.names, Entry(run.floor.check(conf, run.source), str(rules[0])))

    applied = thresholds_for(run, scope, entries, filters, review)
    applied = structs.replace(
        applied,
        cooldown=cooldown,
        inference=applied.inference or Inference(stride=footage.stride),
        source=(stored or applied).source,
    )
    outcome = VideoOutcome(
        run=run,
        applied=applied,
        budget=budget,
        decisions=decisions,
        chosen=bool(decisions),
        notes=notes,
        stored=stored,
        timeline=footage.timeline,
        frame_scores=frame_scores,
        rules=rules,
        given_truth=footage.given_truth,
        marks=footage.marks,
        truth_source=footage.truth_source,
    )
    return outcome.gated() if stored and budget.limits else outcome


def _cooldown(options: VideoOptions, stored: Thresholds | None) -> float:
    if options["cooldown"] is not None:
        return options["cooldown"]
    return DEFAULT_COOLDOWN if stored is None or stored.cooldown is None else stored.cooldown


def _other_alarm_settings(
    stored: Thresholds, entries: dict[str, Entry], cooldown: float
) -> list[Note]:
    """Say where the figures are not of what the file deploys."""
    rules = [("rule", stored.entry(name).rule, entry.rule) for name, entry in entries.items()]
    return [
        Note("other_alarm_setting", source=stored.source, keyword=what, theirs=theirs, ours=ours)
        for what, theirs, ours in [*rules, ("cooldown", stored.cooldown, cooldown)]
        if theirs not in (None, ours)
    ]


class _Footage(NamedTuple):
    run: Run
    stride: int
    timeline: Timeline
    truth_source: str | None
    given_truth: Truth
    marks: EventMarks | None
    # With the intervals that the marks add.
    truth: Truth


def _load(path: Path, pred: PathLike, options: VideoOptions, stored: Thresholds | None) -> _Footage:
    if (options["truth"] is None) != options["all_negative"]:
        raise InputError(
            "Give either `truth=FILE` (clip, class, start, end) or `all_negative=True`."
        )
    loading = checked(options, Options)
    intervals = None
    if options["truth"]:
        intervals = read_intervals(Path(options["truth"]), named_columns(options))
        loading["column"] = ()

    clips = list_clips(path)
    reading = checked(loading, PredictionOptions)
    found = open_pred(pred, reading)
    stride = as_measured(loading, stored)["stride"]
    if isinstance(found, Predictions) and not found.provenance:
        clips = timed(clips, stride or 1)
        found = text_as_frames(found, clips, stride)
    dataset = Dataset(source=str(path), images=clips, labels=no_labels(), names=[], named=False)
    (run,) = join_runs(dataset, [found], loading, stored, reading)

    timeline = timeline_of(run)
    given = true_intervals(intervals, clips, run, timeline) if intervals else Truth.nothing()
    marks = EventMarks.read(options["review"], run, timeline) if options["review"] else None
    truth = marks.added_to(given) if marks else given
    if not run.provenance and not options["all_processed"]:
        run = with_missing(run, missing_on_clips(run, timeline, truth))
    source = intervals.source if intervals else None
    return _Footage(run, stride or 1, timeline, source, given, marks, truth)
