"""`report.html` for video: a timeline per clip, and a thumbnail per false event."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from fpeval.api.outcome import Target
from fpeval.api.video_result import VideoResult
from fpeval.present.crops import can_draw, draw_frames
from fpeval.present.folder import THRESHOLDS
from fpeval.present.report import render
from fpeval.present.video_text import describe_video

MOST_THUMBNAILS, MOST_CLIPS, MOST_CLASSES = 400, 300, 8
TIMELINE_CELLS = 500


class Span(NamedTuple):
    kind: str
    start: float
    end: float


class Strip(NamedTuple):
    clip: str
    seconds: float
    false: int
    spans: list[Span]


class Thumbnail(NamedTuple):
    name: str
    clip: str
    start: float
    end: float
    peak_score: float
    peak_frame: int
    picture: str | None


def video_report(result: VideoResult) -> str:
    targets = result.deciding if len(result.deciding) <= MOST_CLASSES else [None]
    notes = result.all_notes
    draw, most = can_draw(notes), MOST_THUMBNAILS // len(targets)
    return render(
        "video.html",
        describe_video(result, THRESHOLDS),
        sources=[result.run.dataset.source, result.run.source],
        clips=len(result.run.dataset.images),
        targets=[
            (
                name,
                result.points[name].events.false,
                _strips(result, name),
                _thumbnails(result, name, most, draw),
            )
            for name in targets
        ],
        clock=_clock,
        notes=notes,
    )


def _strips(result: VideoResult, name: Target) -> list[Strip]:
    """Spans are snapped to cells, so that a busy clip costs no more than a quiet one."""
    seconds = dict(
        zip(result.run.dataset.images.names, np.diff(result.timeline.offsets), strict=True)
    )
    truth, events = result.true_intervals(name), result.events(name)
    cells: dict[str, dict[tuple[str, float], Span]] = defaultdict(dict)
    kinds = ["truth"] * len(truth["clip"]), np.where(events["false"], "false", "true").tolist()
    for own, rows in zip(kinds, (truth, events), strict=True):
        for kind, clip, start, end in zip(
            own, rows["clip"], rows["start"], rows["end"], strict=True
        ):
            cell = kind, start * TIMELINE_CELLS // (seconds[clip] or 1)
            before = cells[clip].get(cell, Span(kind, start, end))
            cells[clip][cell] = Span(kind, min(start, before.start), max(end, before.end))
    false = Counter(events["clip"][events["false"]].tolist())
    busiest = sorted(seconds, key=lambda clip: -false[clip])[:MOST_CLIPS]
    return [Strip(clip, seconds[clip], false[clip], [*cells[clip].values()]) for clip in busiest]


def _thumbnails(result: VideoResult, name: Target, most: int, draw: bool) -> list[Thumbnail]:
    events, clips = result.events(name), result.run.dataset.images
    false = np.flatnonzero(events["false"])
    chosen = false[np.argsort(-events["peak_score"][false], kind="stable")[:most]]
    boxes, pictures = result.peak_boxes(name), np.full(len(events["clip"]), None)
    paths = dict(zip(clips.names, clips.paths or (), strict=True))
    for clip in set(events["clip"][chosen]) if draw else ():
        own = chosen[events["clip"][chosen] == clip]
        pictures[own] = draw_frames(paths[clip], events["peak_frame"][own], boxes[own], 320)
    columns = [events[key] for key in ("class", *Thumbnail._fields[1:-1])]
    return [Thumbnail(*(column[row] for column in (*columns, pictures))) for row in chosen]


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:" if minutes >= 60 else ""
    return f"{hours}{minutes % 60:02d}:{tenths / 10:04.1f}"
