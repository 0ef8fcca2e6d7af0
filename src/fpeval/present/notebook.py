"""Results as text, HTML, figures and tables, for prompts and notebooks."""

from __future__ import annotations

import io
from html import escape
from typing import Any

import numpy as np

from fpeval.core.errors import InputError, require, require_one_of
from fpeval.core.records import to_json_values
from fpeval.core.tables import CORNERS
from fpeval.present import pictures, plots
from fpeval.present.blocks import Block, Destination, Sheet, printable
from fpeval.present.gallery import images_found
from fpeval.present.plots import traces_of
from fpeval.present.terminal import to_terminal
from fpeval.present.text import Presentable, describe
from fpeval.read.clips import frames_at
from fpeval.results.comparison import ComparisonOutcome
from fpeval.results.reading import ImageOutcome
from fpeval.results.video import VideoOutcome

_COLUMNS = 4


def as_text(read: Presentable) -> str:
    return to_terminal(describe(read, Destination()).blocks, plain=True)


def as_html(read: Presentable) -> str:
    # The classes keep a name with "$" from being typeset as maths.
    body = "".join(map(_html, describe(read, Destination()).blocks))
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _html(block: Block) -> str:
    if not isinstance(block, Sheet):
        tags = {"answer": "b", "good": "b", "bad": "b", "quiet": "small", "command": "code"}
        lines = ((tags.get(line.tone, "span"), escape(line.text)) for line in block)
        return "<p>" + "<br>".join(f"<{tag}>{text}</{tag}>" for tag, text in lines) + "</p>"
    rows = [("th", block.headers), *(("td", row) for row in block.rows)]
    body = "".join(
        "<tr>" + "".join(f"<{t}>{escape(c)}</{t}>" for c in row) + "</tr>" for t, row in rows
    )
    return f"<table><caption>{escape(block.title)}</caption>{body}</table>"


def as_table(read: Presentable, rows: str | None) -> Any:
    import pyarrow as pa

    kinds: dict[str, Any]
    if isinstance(read, ComparisonOutcome):
        kinds = {"differences": read.differences, "changes": lambda: read.changes().columns()}
    elif isinstance(read, VideoOutcome):
        kinds = {"events": read.events, "true_intervals": read.true_intervals}
    else:
        kinds = {"classes": lambda: _class_rows(read), "false_positives": read.false_positives}
        kinds |= {"missed": read.missed, "images": read.images}
    require_one_of(list(kinds), "rows", rows)
    made = kinds[rows or next(iter(kinds))]()
    return pa.Table.from_pylist(made) if isinstance(made, list) else pa.table(made)


def _class_rows(reading: ImageOutcome) -> list[dict[str, Any]]:
    rows = []
    for name, point in reading.points.items():
        own = to_json_values(point)
        images = {
            k if k[:3] in ("fpr", "tpr") else f"image_{k}": v for k, v in own["images"].items()
        }
        row = {"class": name or "overall", "conf": point.conf} | own.get("boxes", {}) | images
        rows.append({k: v for k, v in (row | own["summary"]).items() if k != "fp_types"})
    return rows


def _figure(**settings: Any) -> Any:
    """One that a notebook displays, though pyplot, and so the caller's state, is left alone."""
    from matplotlib.figure import Figure

    class Displayable(Figure):
        def _repr_png_(self) -> bytes:
            self.savefig(stream := io.BytesIO(), format="png")
            return stream.getvalue()

    return Displayable(layout="constrained", **settings)


def plot(read: Presentable, kind: str | None, ax: Any) -> Any:
    axes = ax or _figure(figsize=(6.4, 4.4)).subplots()
    if isinstance(read, VideoOutcome):
        require_one_of(["per_hour"], "kind", kind)
        plots.draw_per_hour(axes, read)
    else:
        plots.draw(axes, traces_of(read), read.budget.limits, kind)
    return axes.figure


def show(read: Presentable, most: int) -> Any:
    from matplotlib.patches import Rectangle

    require(most > 0, "most", "above 0", most)
    found = _events(read, most) if isinstance(read, VideoOutcome) else _boxes(read, most)
    figure = _figure(figsize=(2.4 * _COLUMNS, 2.6 * (rows := -(-max(len(found), 1) // _COLUMNS))))
    for number, (image, box, title) in enumerate(found, start=1):
        axes = figure.add_subplot(rows, _COLUMNS, number)
        left, top, right, bottom = map(int, pictures.around(box, image.shape[1::-1]))
        axes.imshow(image[top:bottom, left:right, ::-1], extent=(left, right, bottom, top))
        axes.add_patch(
            Rectangle(
                (box[0], box[1]),
                box[2] - box[0],
                box[3] - box[1],
                fill=False,
                color="#ffb000",
                lw=2,
            )
        )
        axes.set_title(printable(title), fontsize=9, parse_math=False)
        axes.axis("off")
    if not found:
        figure.text(0.5, 0.5, "No false positives", ha="center")
    return figure


def _boxes(read: ImageOutcome | ComparisonOutcome, most: int) -> list[tuple[Any, Any, str]]:
    reading = read.readings[-1] if isinstance(read, ComparisonOutcome) else read
    if not images_found(reading.result):
        raise InputError("The images were not found. Give their folder with `images=`.")
    listed = reading.false_positives()
    paths = reading.run.dataset.images.paths or []
    found = []
    for row, image in enumerate(reading.kept.image[reading.kept.false_boxes][:most]):
        if (
            pictures.readable([paths[image]])[0]
            and (pixels := pictures.decoded(paths[image])) is not None
        ):
            box = (
                [listed[key][row] for key in CORNERS]
                if "x1" in listed
                else [0, 0, *pixels.shape[1::-1]]
            )
            found.append(
                (pixels, np.array(box), f"{listed['class'][row]} {listed['score'][row]:.3f}")
            )
    return found


def _events(read: VideoOutcome, most: int) -> list[tuple[Any, Any, str]]:
    events = read.events()
    boxes = read.peak_boxes()
    clips = read.run.dataset.images
    false = np.flatnonzero(events["false"])
    chosen = false[np.argsort(-events["peak_score"][false])[:most]]
    found = {}
    for clip, path in zip(clips.names, clips.paths or (), strict=True):
        own = chosen[events["clip"][chosen] == clip]
        frames = dict(frames_at(path, set(events["peak_frame"][own].tolist()))) if len(own) else {}
        for event in (e for e in own if events["peak_frame"][e] in frames):
            frame = frames[events["peak_frame"][event]]
            x, y, w, h = boxes[event]
            title = f"{events['class'][event]} {events['peak_score'][event]:.3f}"
            found[event] = (
                frame,
                np.array([x, y, x + w, y + h]) * np.tile(frame.shape[1::-1], 2),
                title,
            )
    return [found[event] for event in chosen if event in found]
