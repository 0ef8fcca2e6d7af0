"""Most files of predictions omit an image with no detection, and one that was never processed.

These tell the two apart, by whether the silence could be chance.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.overlap import BoxOverlap, nearby_pairs
from fpeval.core.tables import Bools, Ints, Labels, Run, factorize
from fpeval.core.timeline import Timeline, Truth

# These were set by hand, between the runs that tests/checks/test_missing.py cuts short, which must
# be caught, and the whole runs there and in the real data, which must not.
# A stretch of frames can be hard, or quiet, throughout; so chance must be remote.
REMOTE = 1e-6
UNLIKELY = 1e-3
# The fewest silent images in a row that count: at an end of the list, and inside it.
SHORTEST_END = 5
SHORTEST_MIDDLE = 20
# Images with nothing in them may draw this much less clutter than the others.
QUIETER = 3
# At or under a low floor, a model gives most images many boxes. Where there are so many silent
# images for each that has a few, the silence is not the model's.
LOW_FLOOR = 0.01
MANY_BOXES = 5
SILENT_FOR_EACH_QUIET = 10
# A clip has boxes throughout if this share of its parts have some.
PARTS_OF_A_CLIP = 32
THROUGHOUT = 0.8
# Predictions end early if so many frames have boxes, and nearly every frame before them does.
STEADY_FRAMES = 100
NEARLY_EVERY_FRAME = 0.95


def missing_on_labelled(run: Run) -> Note | None:
    """A stretch of labelled images without predictions, of classes that the model does find."""
    if run.seen.all():
        return None
    labels = run.dataset.labels
    used = np.zeros(len(run.dataset.names), bool)
    used[run.detections.cls] = True
    among = _images_of(labels.take(used[labels.cls]), run)
    return _stretch(run, among, "labelled image") or _all_or_nothing(run, among)


def _all_or_nothing(run: Run, among: Bools) -> Note | None:
    """At a low floor, a model that gives some images no box gives others only a few."""
    boxes = np.bincount(run.detections.image, minlength=len(among))[among & run.seen]
    silent = int((among & ~run.seen).sum())
    gap = SILENT_FOR_EACH_QUIET * (boxes < MANY_BOXES).sum() <= silent
    if run.floor.conf <= LOW_FLOOR and min(silent, len(boxes)) >= SHORTEST_END and gap:
        return Note(
            "silent_or_loud",
            source=run.source,
            silent=silent,
            many=MANY_BOXES,
            loud=int((boxes >= MANY_BOXES).sum()),
            others=len(boxes),
        )
    return None


def missing_on_negatives(run: Run) -> Note | None:
    """Negatives without predictions, where the other images make that unlikely."""
    if run.seen.all() or not run.seen.any():
        return None
    labels = run.dataset.labels
    if stretch := _stretch(run, ~_images_of(labels, run), "negative"):
        return stretch
    labelled = np.bincount(labels.cls[run.seen[labels.image]], minlength=len(run.dataset.names))
    everywhere = [[cls] for cls in run.classes if labelled[cls] >= run.seen.sum()]
    kinds = [labels.take(np.isin(labels.cls, own)) for own in (run.classes, *everywhere)]
    sides = [(own, _images_of(own, run)) for own in (*kinds, labels)]
    for own, positive in (*sides, (labels, ~run.added)):
        if positive.all() or run.seen[~positive].any():
            continue
        strays = _images_with_strays(run, own)
        negatives = int((~positive).sum())
        if (positive.sum() / (positive.sum() + negatives / QUIETER)) ** strays < UNLIKELY:
            return Note(
                "silent_negatives",
                source=_source(run, ~positive),
                negatives=negatives,
                strays=strays,
                others=int(positive.sum()),
            )
    return None


def missing_on_clips(run: Run, timeline: Timeline, truth: Truth) -> Note | None:
    """Whole clips without predictions, or the end of one, where the rest is seldom quiet."""
    found = run.detections
    names = run.dataset.images.names
    assert found.frame is not None
    frames = np.diff(timeline.first_frame)
    times = timeline.edges[timeline.first_frame[found.image] + found.frame]
    false = truth.time_before(times + 1) == truth.time_before(times - 1)
    busy = np.zeros((len(names), PARTS_OF_A_CLIP), bool)
    busy[found.image[false], (found.frame * PARTS_OF_A_CLIP // frames[found.image])[false]] = True
    # A burst is one piece of evidence, but a clip with boxes throughout is many.
    bursts = (np.diff(busy.astype(int), prepend=0) > 0).sum(axis=1)
    throughout = busy.sum(axis=1) >= THROUGHOUT * np.minimum(frames, PARTS_OF_A_CLIP)
    evidence = int(np.where(throughout, busy.sum(axis=1), bursts).sum())
    choices = math.comb(len(names), int(run.seen.sum()))
    share = frames[run.seen].sum() / frames.sum()
    if 0 < share < 1 and math.log(choices) + evidence * math.log(share) < math.log(UNLIKELY):
        silent = [names[row] for row in np.flatnonzero(~run.seen)]
        return Note("silent_clips", source=run.source, clips=silent)
    for clip in np.flatnonzero(run.seen & ~throughout):
        own = np.unique(found.frame[(found.image == clip) & false])
        if len(own) >= STEADY_FRAMES and len(own) >= NEARLY_EVERY_FRAME * (own[-1] + 1):
            return Note("silent_end", source=run.source, clip=names[clip])
    return None


def _source(run: Run, images: Ints | Bools) -> Note | str:
    return Note("negatives_pred") if run.added[images].all() else run.source


def _images_of(labels: Labels, run: Run) -> Bools:
    return np.bincount(labels.image, minlength=len(run.seen)) > 0


def _images_with_strays(run: Run, labels: Labels) -> int:
    """The images with a box that touches none of `labels`."""
    found = run.detections
    stray = np.ones(len(found), bool)
    overlap = BoxOverlap(found, labels)
    for own, others in nearby_pairs(found, labels, same_class=False, min_iou=0):
        stray[own[overlap(own, others) > 0]] = False
    return len(np.unique(found.image[stray]))


def _stretch(run: Run, among: Bools, noun: str) -> Note | None:
    silent = int((among & ~run.seen).sum())
    total = int(among.sum())
    if silent < SHORTEST_END:
        return None
    names = run.dataset.images.names
    for rows, chances, shortest in _silent_stretches(names, run.seen, among):
        if len(rows) >= shortest:
            # The chance that these very images are all among the silent ones.
            chance = np.prod((silent - np.arange(len(rows))) / (total - np.arange(len(rows))))
            if chances * chance < REMOTE:
                return Note(
                    "silent_stretch",
                    source=_source(run, rows),
                    silent=len(rows),
                    noun=noun,
                    first=names[rows[0]],
                    last=names[rows[-1]],
                    seen=total - silent,
                    others=total - len(rows),
                )
    return None


def _silent_stretches(
    names: list[str], seen: Bools, among: Bools
) -> Iterator[tuple[Ints, int, int]]:
    """Each stretch's rows, how many like it there could be, and the shortest that counts."""
    by_name = np.array(sorted(range(len(names)), key=names.__getitem__))
    by_number = by_name[np.argsort([len(names[row]) for row in by_name], kind="stable")]
    for order in (by_name, by_number, np.arange(len(names))):
        rows = order[among[order] & ~seen[order]]
        stretch = np.cumsum(seen[order])[among[order] & ~seen[order]]
        yield rows[stretch == np.bincount(stretch).argmax()], int(among.sum()), SHORTEST_MIDDLE
        yield rows[stretch == 0], 2, SHORTEST_END
        yield rows[stretch == seen.sum()], 2, SHORTEST_END
    folder, folders = factorize([name.rpartition("/")[0] for name in names])
    rows = by_name[(among & (np.bincount(folder, seen) == 0)[folder])[by_name]]
    if len(rows):
        yield rows[folder[rows] == np.bincount(folder[rows]).argmax()], len(folders), SHORTEST_END


IF_PROCESSED = "Predict on all of them, or if they were processed, add `all_processed=True`."


def with_missing(run: Run, finding: Note | None) -> Run:
    if not finding:
        return run
    note = Note("maybe_missing", finding=finding)
    return replace(run, missing=finding, notes=[*run.notes, note])


def refuse_missing(run: Run) -> None:
    """A clean model is silent too, so only a budget or a gate stops for this."""
    if run.missing:
        raise InputError(f"{run.missing}. {IF_PROCESSED}")
