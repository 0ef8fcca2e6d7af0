"""Put review marks on a run's images. Those marked real join its labels, as a kind of their own."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fpeval.core.classes import resolve_class
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import Options, PathLike
from fpeval.core.overlap import at_least, lying_on, suppressors
from fpeval.core.tables import (
    LARGEST_FRACTION,
    MARKED,
    ORDINARY,
    REAL,
    Bools,
    Floats,
    Ints,
    Labels,
    Marks,
    Review,
    ReviewFile,
    Run,
    concatenate,
)
from fpeval.core.text import some
from fpeval.core.timeline import Timeline, Truth
from fpeval.join.coordinates import need_sizes
from fpeval.join.images import UNKNOWN, ImageIndex

if TYPE_CHECKING:
    from fpeval.read.marks import MarkRows

# Times in a file are rounded, so a mark that only touches an event is not on it.
_ROUNDED_SECONDS = 1e-4


def placed(given: MarkRows, run: Run) -> tuple[Ints, Ints]:
    """Each mark's image and class; UNKNOWN as the image of one that fits none."""
    dataset = run.dataset
    image = ImageIndex(dataset.images).rows(given.images, [], repeats=True)[0][given.image]
    known = {}
    for name in set(given.names):
        try:
            known[name] = resolve_class(dataset.names, name)
        except InputError:
            known[name] = UNKNOWN
    cls = np.array([known[name] for name in given.names], np.int32)
    image[cls == UNKNOWN] = UNKNOWN
    if len(image) and (image == UNKNOWN).all():
        raise InputError(
            f"No mark of {given.file.source} ({some(given.images.names, 2)}; class "
            f"{some(known, 2)}) fits any {dataset.images.noun} and class of {dataset.source}."
        )
    if unmatched := int((image == UNKNOWN).sum()):
        run.notes.append(
            Note(
                "unmatched_marks", marks=unmatched, file=given.file.source, noun=dataset.images.noun
            )
        )
    return image, cls


def marks_on(given: MarkRows, run: Run) -> Review:
    dataset = run.dataset
    image, cls = placed(given, run)
    if dataset.has_boxes and len(image) and not given.place.shape[1]:
        raise InputError(f"{given.file.source} has no boxes. It needs the columns x1, y1, x2, y2.")
    ltwh = given.place if dataset.has_boxes and len(image) else np.ones((len(image), 4))
    marks = Marks(image=image, cls=cls, ltwh=ltwh, mark=given.mark).take(image != UNKNOWN)
    # The report writes fractions for an image whose size it does not know.
    fractions = (marks.ltwh[:, :2] + marks.ltwh[:, 2:]).max(axis=1, initial=0) <= LARGEST_FRACTION
    if dataset.has_boxes and (other := fractions != dataset.normalised).any():
        need_sizes(dataset.images, marks.take(other))
        sizes = 1 / dataset.images.sizes if dataset.normalised else dataset.images.sizes
        marks.ltwh[other] = marks.take(other).scaled(sizes).ltwh
    return Review(given.file, marks, int((image == UNKNOWN).sum()))


def with_real(run: Run, real: Marks) -> Run:
    kind = np.full(len(real), MARKED, np.int8)
    more = Labels(image=real.image, cls=real.cls, ltwh=real.ltwh, kind=kind).take(real.mark == REAL)
    return replace(
        run, dataset=replace(run.dataset, labels=concatenate([run.dataset.labels, more]))
    )


def merged(marks: Marks, labels: Labels, min_iou: float) -> Marks:
    """Of the marks on one object, the last stands. An object with a label needs no mark."""
    order = np.arange(len(marks))
    stands = suppressors(marks, order, at_least(min_iou), same_class=True) == order
    labelled = lying_on(marks, labels.take(labels.kind == ORDINARY), min_iou) >= 0
    return marks.take(stands & ~(labelled & (marks.mark == REAL)))


class EventMarks(NamedTuple):
    file: ReviewFile
    spans: Truth
    mark: Ints
    unmatched: int

    @classmethod
    def read(cls, path: PathLike, run: Run, timeline: Timeline) -> EventMarks:
        from fpeval.read.marks import read_marks

        given = read_marks(Path(path), video=True)
        clip, target = placed(given, run)
        length = np.diff(timeline.offsets)[clip]
        start, end = np.minimum(given.place, length[:, None]).T + timeline.offsets[clip]
        fits = (clip >= 0) & (given.place[:, 0] < length)
        spans = Truth(target, clip, start, end).take(fits)
        mark = given.mark[fits]
        # Of the marks on one event, the last stands.
        stands = np.array(
            [
                not _overlaps(spans, spans.cls[n], spans.start[n], spans.end[n])[n + 1 :].any()
                for n in range(len(mark))
            ],
            bool,
        )
        return cls(given.file, spans.take(stands), mark[stands], int((~fits).sum()))

    def added_to(self, truth: Truth) -> Truth:
        real = self.spans.take(self.mark == REAL)
        new = [not _overlaps(truth, c, a, b).any() for c, _, a, b in zip(*real, strict=True)]
        return Truth._make(
            map(np.concatenate, zip(truth, real.take(np.array(new, bool)), strict=True))
        )

    def on(self, cls: int, start: Floats, end: Floats) -> Ints:
        """The mark on each of a class's events, or -1."""
        found = np.full(len(start), -1, np.int8)
        for n in np.flatnonzero(self.spans.cls == cls):
            found[
                (start < self.spans.end[n] - _ROUNDED_SECONDS)
                & (end > self.spans.start[n] + _ROUNDED_SECONDS)
            ] = self.mark[n]
        return found


def _overlaps(spans: Truth, cls: int, start: float, end: float) -> Bools:
    return np.asarray((spans.cls == cls) & (spans.start < end) & (spans.end > start))


def reviewed(run: Run, options: Options) -> Run:
    if options["review"] is None:
        return run
    from fpeval.read.marks import read_marks

    review = marks_on(read_marks(Path(options["review"]), video=False), run)
    marks = merged(review.marks, run.dataset.labels, options["match_iou"])
    return replace(with_real(run, marks), review=replace(review, marks=marks))


def unreviewed(run: Run) -> Run:
    labels = run.dataset.labels
    dataset = replace(run.dataset, labels=labels.take(labels.kind != MARKED))
    return replace(run, dataset=dataset, review=None)
