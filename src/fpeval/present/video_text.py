"""What `video` says."""

from __future__ import annotations

from fpeval.core.text import counted, some
from fpeval.present import headline
from fpeval.present.blocks import (
    UNDEFINED,
    Block,
    Destination,
    Line,
    Sheet,
    Text,
    conf_text,
    number,
    out_of,
    percent,
    rate,
)
from fpeval.present.reading_sheets import MOST_ANSWERS
from fpeval.present.shipping_text import shipping
from fpeval.results.video import Setting, VideoOutcome

# An alarm that is on for more of the time than it is off.
STUCK = 0.5
_HEADERS = [
    "rule",
    "conf",
    "false events",
    "per hour (95%)",
    "time in alarm",
    "caught",
    "median delay",
]


def video_header(result: VideoOutcome) -> list[Line]:
    run = result.run
    footage = (
        f"{counted(len(run.dataset.images), 'clip')}, {run.images_with_detections:,} with any "
        f"detection, {number(result.hours)} hours, "
        f"{counted(len(result.timeline.edges) - 1, 'frame')} "
        f"processed, stride {result.stride}, cooldown {result.applied.cooldown:g} s"
    )
    return [Line(footage, "quiet"), *headline.model_lines(result)]


def describe_video(result: VideoOutcome, destination: Destination) -> Text:
    return Text(
        video_header(result),
        [
            *headline.outcome_lines(result),
            *_stuck(result),
            *_answer(result),
            *_reviewed(result),
            *headline.review_lines(result.review, "false event", destination),
        ],
        [
            *headline.limits_sheets(result),
            *_sheets(result),
            shipping(result, destination),
        ],
        result.status,
    )


def _stuck(result: VideoOutcome) -> list[Line]:
    """An alarm that never ends is few events, or none if it touches a true interval."""
    shares = {name: result.points[name].events.alarm_share or 0 for name in result.run.names}
    stuck = [f"'{name}' for {percent(on)}" for name, on in shares.items() if on > STUCK]
    text = f"The alarm is stuck on: {some(stuck)} of the time with nothing there."
    return [Line(text, "bad")] if stuck else []


def _reviewed(result: VideoOutcome) -> list[Line]:
    if not (marks := result.marks):
        return []
    listed = headline.marks_text(result.review)
    after = result.points[None].events.false
    before = result.false_events_before_review()
    return [
        Line(
            f"{marks.file.source} has {listed}: {counted(before, 'false event')} before the "
            f"review, and {after:,} after."
        )
    ]


def _answer(result: VideoOutcome) -> list[Line]:
    names = result.deciding if len(result.deciding) <= MOST_ANSWERS else []
    # Where each class has its own budget, their joint rate is given too.
    if len(result.deciding) > 1:
        names.append(None)
    lines = []
    for name in names:
        point = result.points[name]
        events = point.events
        setting = f"conf {point.conf} with rule {point.rule}"
        if point.conf is None or point.rule is None:
            setting = "each class's setting"
        hours = f"{number(events.target_free_hours)} hours without {headline.target_text(name)}"
        hourly = rate(events.false_per_hour, events.false_per_hour_interval)
        false = counted(events.false, "false event")
        text = f"The alarm is on for {percent(events.alarm_share)} of that time."
        if events.intervals:
            text += f" It catches {out_of(events.caught, events.intervals)} true intervals."
        lines += [
            Line(f"At {setting}, {false} in {hours}: {hourly} an hour.", "answer"),
            Line(text),
        ]
    return lines


def _sheets(result: VideoOutcome) -> list[Block]:
    sheets: list[Block] = []
    if len(result.run.names) > 1:
        rows = [
            [headline.row_title(result, n), *_cells(point)] for n, point in result.points.items()
        ]
        sheets.append(Sheet("Each class", ["class", *_HEADERS], rows, by_class=True))
    for name in result.deciding[:MOST_ANSWERS]:
        title = "All classes" if name is None else f"Class '{name}'"
        point = result.points[name]
        mark = "chosen" if result.chosen else "headline"
        rows = [
            [mark if (s.rule, s.conf) == (point.rule, point.conf) else "", *_cells(s)]
            for s in point.sweep
        ]
        sheets.append(Sheet(f"{title} at each conf", ["", *_HEADERS], rows, 2))
    return sheets


def _cells(setting: Setting) -> list[str]:
    events = setting.events
    return [
        setting.rule or "per class",
        conf_text(setting.conf),
        f"{events.false:,}",
        rate(events.false_per_hour, events.false_per_hour_interval),
        percent(events.alarm_share),
        out_of(events.caught, events.intervals),
        UNDEFINED if events.median_delay is None else f"{events.median_delay:.2f} s",
    ]
