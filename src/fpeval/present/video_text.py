"""What `video` says, from its JSON document."""

from __future__ import annotations

from fpeval.core.errors import counted
from fpeval.core.tables import Document
from fpeval.present.blocks import (
    UNDEFINED,
    Block,
    Line,
    Sheet,
    conf_text,
    number,
    out_of,
    percent,
    rate,
)
from fpeval.present.reading_text import OVERALL, deciding

_HEADERS = [
    "rule",
    "conf",
    "false events",
    "per hour (95%)",
    "time in alarm",
    "caught",
    "median delay",
]


def describe_video(document: Document) -> list[Block]:
    return [
        [Line(footage_line(document), "quiet")],
        video_answer(document),
        *video_sheets(document),
    ]


def footage_line(document: Document) -> str:
    counts = document["counts"]
    return (
        f"{counted(counts['clips'], 'clip')}, "
        f"{counts['clips_with_detections']:,} with any detection, "
        f"{number(counts['hours'])} hours, {counted(counts['frames'], 'frame')} processed, "
        f"cooldown {document['settings']['cooldown']:g} s"
    )


def video_answer(document: Document) -> list[Line]:
    lines = []
    for name, point in deciding(document):
        events = point["events"]
        target = "any target class" if point is document["overall"] else f"'{name}'"
        setting = f"conf {point['conf']} with rule {point['rule']}"
        if point.get("guaranteed"):
            sure = 100 * point["confidence"]
            bound = f"at most {number(point['bound'])} an hour, with {sure:.3g}% confidence"
            lines.append(Line(f"Ship {setting} for {target}: {bound}.", "good"))
        elif point.get("feasible"):
            lines.append(
                Line("The budget is met on this footage, with no guarantee on other.", "good")
            )
        elif "feasible" in point:
            lines.append(Line(f"No conf to ship for {target}. {point['reason']}", "bad"))
            lines.append(Line("Shown instead: the empirical point, which carries no guarantee."))
        hourly = rate(events, "false_per_hour")
        false = counted(events["false"], "false event")
        hours = f"{number(events['target_free_hours'])} hours without {target}"
        lines.append(
            Line(
                f"At {setting}, {false} in {hours}: {hourly} an hour.",
                "answer",
            )
        )
        text = f"The alarm is on for {percent(events['alarm_share'])} of that time."
        if events["intervals"]:
            text += f" It catches {out_of(events['caught'], events['intervals'])} true intervals."
        lines.append(Line(text))
    return lines


def video_sheets(document: Document) -> list[Block]:
    sheets: list[Block] = []
    if len(document["classes"]) > 1:
        points = [*document["classes"].items(), (OVERALL, document["overall"])]
        rows = [[name + " *" * (not p.get("feasible", True)), *_cells(p)] for name, p in points]
        starred = ", * where the budget is not shown to hold" * any(
            r[0].endswith(" *") for r in rows
        )
        sheets.append(Sheet(f"Each class{starred}", ["class", *_HEADERS], rows))
    for name, point in deciding(document):
        title = "All classes" if point is document["overall"] else f"Class '{name}'"
        sheets.append(Sheet(f"{title} at each conf", _HEADERS, list(map(_cells, point["sweep"]))))
    return sheets


def _cells(point: Document) -> list[str]:
    events = point["events"]
    return [
        point["rule"],
        conf_text(point["conf"]),
        f"{events['false']:,}",
        rate(events, "false_per_hour"),
        percent(events["alarm_share"]),
        out_of(events["caught"], events["intervals"]),
        UNDEFINED if events["median_delay"] is None else f"{events['median_delay']:.2f} s",
    ]
