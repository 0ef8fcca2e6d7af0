"""`report.html` for video: a timeline per clip, and a thumbnail per false event."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from fpeval.api.video import VideoResult
from fpeval.core.tables import Document
from fpeval.count.figures import records
from fpeval.present import video_text
from fpeval.present.crops import can_draw, draw_frames
from fpeval.present.report import render

MOST_THUMBNAILS, MOST_CLIPS, MOST_CLASSES = 400, 300, 8
TIMELINE_CELLS = 500


def video_report(result: VideoResult, document: Document) -> str:
    names: list[str | None] = (
        [*result.classes] if result.named or len(result.classes) == 1 else [None]
    )
    names, notes = names[:MOST_CLASSES], list(document["notes"])
    draw = can_draw(notes)
    return render(
        "video.html",
        headline=video_text.video_answer(document),
        subtitle=video_text.footage_line(document),
        sources=[document["settings"]["clips"], document["settings"]["pred"]],
        tables=video_text.video_sheets(document),
        targets=[
            {
                "name": name,
                "timelines": _timelines(result, name),
                "clips": len(result.filmed.clips),
                "false": int(result.events(name)["false"].sum()),
                "thumbnails": _thumbnails(result, name, MOST_THUMBNAILS // len(names), draw),
            }
            for name in names
        ],
        clock=_clock,
        notes=notes,
    )


def _timelines(result: VideoResult, name: str | None) -> list[Document]:
    """Spans as percentages, snapped to cells so that a busy clip costs no more than a quiet one."""
    lengths = dict(
        zip(result.filmed.clips.names, np.diff(result.filmed.footage.offsets), strict=True)
    )
    spans: dict[str, dict[tuple[str, float], Document]] = defaultdict(dict)
    false = dict.fromkeys(lengths, 0)
    for row in records(result.true_intervals(name)) + records(result.events(name)):
        kind = "truth" if "delay" in row else "false" if row["false"] else "true"
        clip = row["clip"]
        false[clip] += kind == "false"
        start, end = (100 * row[side] / (lengths[clip] or 1) for side in ("start", "end"))
        span = {"kind": kind, "left": round(start, 2), "start": row["start"]}
        span = spans[clip].setdefault((kind, start * TIMELINE_CELLS // 100), span)
        span |= {"width": round(end - span["left"], 2), "end": row["end"]}
    return [
        {
            "clip": clip,
            "seconds": lengths[clip],
            "false": false[clip],
            "spans": spans[clip].values(),
        }
        for clip in sorted(lengths, key=lambda clip: -false[clip])[:MOST_CLIPS]
    ]


def _thumbnails(result: VideoResult, name: str | None, most: int, draw: bool) -> list[Document]:
    events, clips = result.events(name), result.filmed.clips
    false = np.flatnonzero(events["false"])
    chosen = false[np.argsort(-events["peak_score"][false], kind="stable")[:most]]
    rows = [row | {"picture": None} for row in records({k: v[chosen] for k, v in events.items()})]
    boxes = result.peak_boxes(name, chosen)
    paths = dict(zip(clips.names, clips.paths or (), strict=True))
    for clip in set(events["clip"][chosen]) if draw else ():
        own = np.flatnonzero(events["clip"][chosen] == clip)
        pictures = draw_frames(paths[clip], events["peak_frame"][chosen[own]], boxes[own], 320)
        for place, picture in zip(own, pictures, strict=True):
            rows[place]["picture"] = picture
    return rows


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:" if minutes >= 60 else ""
    return f"{hours}{minutes % 60:02d}:{tenths / 10:04.1f}"
