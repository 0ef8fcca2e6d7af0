"""`report.html` for video: a timeline per clip, and a tile per false event."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fpeval.core.notes import Note
from fpeval.core.parallel import thread_map
from fpeval.core.records import to_json_values
from fpeval.core.tables import MARKS, Boxes, Floats, factorize, to_xyxy
from fpeval.present import pictures
from fpeval.present.blocks import PAGE
from fpeval.present.gallery import PAGE_BYTES, Gallery, Scene
from fpeval.present.page import render, review_data
from fpeval.present.tiles import DECIDING, Tile, twin_heads
from fpeval.present.video_text import describe_video
from fpeval.read.clips import frames_at
from fpeval.results.video import VideoOutcome

# About as many as fit in a page that can be mailed, with frames of this size.
MOST_TILES = 300
MOST_CLIPS = 300
FRAME_SIDE = 640
# About two pixels each.
TIMELINE_CELLS = 500
_TICKS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)


class Span(NamedTuple):
    kind: str
    start: float
    end: float
    # The tile of a false event that has one.
    tile: int | None = None


class Strip(NamedTuple):
    clip: str
    seconds: float
    false: int
    spans: list[Span]

    @property
    def ticks(self) -> range:
        step = next((step for step in _TICKS if self.seconds <= 5 * step), int(self.seconds / 5))
        return range(0, int(0.93 * self.seconds) + 1, step)


def video_report(result: VideoOutcome) -> str:
    notes = result.all_notes
    gallery = _gallery(result, notes)
    false = result.points[None].events.false
    marked = sum(
        int((result.marks_on(n)[result.events(n)["false"]] >= 0).sum()) for n in result.run.names
    )
    data = {"review": review_data(result, result.marks.file if result.marks else None)}
    return render(
        "video.html",
        describe_video(result, PAGE),
        [result],
        notes,
        data=data | {"deciding": false - marked, "runs": [""]} | to_json_values(gallery),
        clips=len(result.run.dataset.images),
        strips=_strips(result, gallery.tiles),
        false_events=false,
        clock=_clock,
    )


def _strips(result: VideoOutcome, tiles: list[Tile]) -> list[Strip]:
    """Spans are snapped to cells, so that a busy clip costs no more than a quiet one."""
    seconds = dict(
        zip(result.run.dataset.images.names, np.diff(result.timeline.offsets), strict=True)
    )
    truth = result.true_intervals()
    events = result.events()
    tile_of = {(tile.image, tile.name, tile.span): n for n, tile in enumerate(tiles)}
    cells: dict[str, dict[tuple[str, float], Span]] = defaultdict(dict)
    kinds = ["truth"] * len(truth["clip"]), np.where(events["false"], "false", "true").tolist()
    for own, rows in zip(kinds, (truth, events), strict=True):
        for kind, clip, name, start, end in zip(
            own, rows["clip"], rows["class"], rows["start"], rows["end"], strict=True
        ):
            cell = kind, start * TIMELINE_CELLS // (seconds[clip] or 1)
            before = cells[clip].get(cell, Span(kind, start, end))
            tile = tile_of.get((clip, name, (start, end)), before.tile) if kind == "false" else None
            cells[clip][cell] = Span(kind, min(start, before.start), max(end, before.end), tile)
    false = Counter(events["clip"][events["false"]].tolist())
    busiest = sorted(seconds, key=lambda clip: -false[clip])[:MOST_CLIPS]
    return [Strip(clip, seconds[clip], false[clip], [*cells[clip].values()]) for clip in busiest]


def _gallery(result: VideoOutcome, notes: list[Note]) -> Gallery:
    """The false events with the highest scores, those with no mark first."""
    events = result.events()
    clips = result.run.dataset.images
    marks = np.concatenate([result.marks_on(name) for name in result.run.names])
    false = np.flatnonzero(events["false"])
    chosen = false[np.lexsort((-events["peak_score"][false], marks[false] >= 0))[:MOST_TILES]]
    boxes = to_xyxy(result.peak_boxes())
    row_of = {name: n for n, name in enumerate(clips.names)}
    places = (factorize(events[key][chosen].tolist())[0] for key in ("clip", "class"))
    twins = twin_heads(
        Boxes(image=next(places), cls=next(places), ltwh=result.peak_boxes()[chosen])
    )
    tiles = {
        event: Tile(
            tab="false",
            run=0,
            rank=rank,
            image=events["clip"][event],
            name=events["class"][event],
            image_row=row_of[events["clip"][event]],
            tier=DECIDING,
            score=float(events["peak_score"][event]),
            mark=MARKS[marks[event]] if marks[event] >= 0 else None,
            open=bool(marks[event] < 0),
            deciding=True,
            twins=twins[rank - 1],
            span=(float(events["start"][event]), float(events["end"][event])),
        )
        for rank, event in enumerate(chosen.tolist(), start=1)
    }

    def draw(clip: int) -> list[tuple[int, Floats, Scene, pictures.Picture | None]]:
        wanted = defaultdict(list)
        drawn = []
        for event in (e for e, tile in tiles.items() if tile.image_row == clip):
            wanted[int(events["peak_frame"][event])].append(event)
        for number, frame in frames_at((clips.paths or [])[clip], wanted):
            for event in wanted[number]:
                box = boxes[event] * np.tile(frame.shape[1::-1], 2)
                whole, (detail,) = pictures.pictures_of(frame, [box], FRAME_SIDE)
                drawn.append((event, box, Scene(whole, []), detail))
        return drawn

    used = sorted({tile.image_row for tile in tiles.values()}) if pictures.can_draw(notes) else []
    drawn = [each for own in thread_map(draw, used) for each in own]
    scenes = list[Scene]()
    room = PAGE_BYTES - 2_000_000
    for event, box, scene, detail in sorted(drawn, key=lambda each: tiles[each[0]].rank):
        if (room := room - len(scene.picture.src) - len(detail.src if detail else "")) < 0:
            return Gallery(list(tiles.values())[: tiles[event].rank - 1], scenes)
        tiles[event] = replace(
            tiles[event], box=tuple(box.tolist()), scene=len(scenes), detail=detail
        )
        scenes.append(scene)
    return Gallery(list(tiles.values()), scenes)


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:" if minutes >= 60 else ""
    return f"{hours}{minutes % 60:02d}:{tenths / 10:04.1f}"
