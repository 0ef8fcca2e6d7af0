"""What `video` says."""

from __future__ import annotations

from fpeval.api.video_result import Setting, VideoResult
from fpeval.core.errors import counted
from fpeval.present import headline
from fpeval.present.blocks import (
    UNDEFINED,
    Block,
    Line,
    Sheet,
    Text,
    conf_text,
    number,
    out_of,
    percent,
    rate,
)
from fpeval.present.reading_text import MOST_ANSWERS

_HEADERS = [
    "rule",
    "conf",
    "false events",
    "per hour (95%)",
    "time in alarm",
    "caught",
    "median delay",
]


def describe_video(result: VideoResult, thresholds_file: str | None) -> Text:
    run = result.run
    footage = (
        f"{counted(len(run.dataset.images), 'clip')}, {run.images_with_detections:,} with any "
        f"detection, {number(result.hours)} hours, "
        f"{counted(len(result.timeline.edges) - 1, 'frame')} "
        f"processed, stride {result.stride}, cooldown {result.applied.cooldown:g} s"
    )
    return Text(
        [Line(footage, "quiet"), *headline.model_lines(result)],
        [*headline.outcome_lines(result), *_answer(result)],
        [
            *headline.limits_sheets(result),
            *_sheets(result),
            headline.shipping(result, thresholds_file),
        ],
    )


def _answer(result: VideoResult) -> list[Line]:
    each, lines = result.deciding if len(result.deciding) <= MOST_ANSWERS else [], []
    # Where each class has its own budget, their joint rate is given too.
    for name in [*each, *[None] * (len(result.deciding) > 1)]:
        point, events = result.points[name], result.points[name].events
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


def _sheets(result: VideoResult) -> list[Block]:
    sheets: list[Block] = []
    if len(result.run.names) > 1:
        rows = [
            [headline.row_title(result, n), *_cells(point)] for n, point in result.points.items()
        ]
        sheets.append(Sheet("Each class", ["class", *_HEADERS], rows))
    for name in result.deciding:
        title = "All classes" if name is None else f"Class '{name}'"
        sheets.append(
            Sheet(f"{title} at each conf", _HEADERS, [*map(_cells, result.points[name].sweep)])
        )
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
