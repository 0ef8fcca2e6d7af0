"""Put review marks on a run's images. Those marked real join its labels, as a kind of their own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from fpeval.core.classes import resolve_class
from fpeval.core.errors import InputError, counted, some
from fpeval.core.tables import MARKED, REAL, Ints, Labels, Marks, Review, Run, concatenate
from fpeval.join.coordinates import need_sizes
from fpeval.join.images import UNKNOWN, ImageIndex
from fpeval.read.review import MarkRows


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
            f"{counted(unmatched, 'mark')} of {given.file.source} fit no {dataset.images.noun} or "
            "class here."
        )
    return image, cls


def marks_on(given: MarkRows, run: Run) -> Review:
    dataset, (image, cls) = run.dataset, placed(given, run)
    if dataset.has_boxes and len(image) and not given.place.shape[1]:
        raise InputError(f"{given.file.source} has no boxes. It needs the columns x1, y1, x2, y2.")
    ltwh = given.place if dataset.has_boxes and len(image) else np.ones((len(image), 4))
    marks = Marks(image=image, cls=cls, ltwh=ltwh, mark=given.mark).take(image != UNKNOWN)
    # The report writes fractions for an image whose size it does not know.
    fractions = (marks.ltwh[:, :2] + marks.ltwh[:, 2:]).max(axis=1, initial=0) <= 1.5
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
