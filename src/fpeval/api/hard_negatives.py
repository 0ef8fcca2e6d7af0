"""The images and the frames that are most worth training on, and those that would do harm."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from fpeval.core.notes import Note
from fpeval.core.options import MineOptions
from fpeval.core.tables import CROWD, UNSURE, Ints, Run
from fpeval.match.fp_types import WRONG_CLASS
from fpeval.results.reading import ImageOutcome
from fpeval.results.video import VideoOutcome, alarms_of

# A group's images are alike, and so are an event's frames: its first, middle and last will do.
IMAGES_A_GROUP = 5
FRAMES_AN_EVENT = 3


def images_by_false_box(reading: ImageOutcome) -> Ints:
    """The image of each kept false positive, the worst first."""
    false = reading.kept.rows[reading.kept.false_boxes]
    # A second or loose box on a real object is no false alarm, so those images come last.
    on_object = reading.result.types_of(false).type[false] < WRONG_CLASS
    return reading.run.detections.image.take(false[np.argsort(on_object, kind="stable")])


def doubtful_images(reading: ImageOutcome) -> set[int]:
    """Images with a box on no label that scores like a real object, and is not known to be false.

    Training on one would teach the model to miss the object.
    """
    result = reading.result
    doubtful = set()
    for queue in map(reading.queue, result.names):
        apart = result.types_of(queue.rows).type[queue.rows] > WRONG_CLASS
        rows = queue.rows[apart & (queue.pending | (queue.mark == UNSURE))]
        doubtful.update(result.detections.image[rows].tolist())
    return doubtful


def hardest_images(
    run: Run, worst_first: Ints, options: MineOptions, notes: list[Note]
) -> list[int]:
    labels = run.dataset.labels
    crowded = set(labels.image[labels.kind == CROWD].tolist())
    candidates = list(dict.fromkeys(worst_first.tolist()))
    if skipped := len(crowded.intersection(candidates)):
        notes.append(Note("crowds_left_out", images=skipped))
    taken: Counter[int] = Counter()
    chosen = []
    for image in candidates:
        group = int(run.groups.of_image[image])
        if image not in crowded and taken[group] < (options["per_group"] or IMAGES_A_GROUP):
            taken[group] += 1
            chosen.append(image)
    return chosen[: options["top"]]


class HardFrames(NamedTuple):
    # Frame numbers, by their clip's path.
    frames: dict[str, set[int]]
    events: int
    held_back: int


def hardest_frames(outcome: VideoOutcome, options: MineOptions, *, trusted: bool) -> HardFrames:
    """A few frames of each false event, from its first to its last."""
    events = []
    held_back = 0
    for name in outcome.run.names:
        listed = outcome.events(name)
        usable = listed["false"]
        if not trusted:
            doubtful = outcome.pending(name) | (outcome.marks_on(name) == UNSURE)
            held_back += int(doubtful.sum())
            usable = usable & ~doubtful
        events += [(listed["peak_score"][n], name, int(n)) for n in np.flatnonzero(usable)]

    timeline = outcome.timeline
    truth = alarms_of(outcome.frame_scores, None, timeline, 0).truth
    paths = outcome.run.dataset.images.paths or []
    frames: dict[str, set[int]] = {}
    used = 0
    for _, name, event in sorted(events, reverse=True):
        own = outcome.frames_of(name, event)
        # A frame with another class in it is no negative.
        own = own[
            truth.time_before(timeline.edges[own + 1]) == truth.time_before(timeline.edges[own])
        ]
        if not len(own):
            continue
        clip = int(timeline.clip_of(own)[0])
        room = min(FRAMES_AN_EVENT, options["top"] - sum(map(len, frames.values())))
        if options["per_group"]:
            room = min(room, options["per_group"] - len(frames.get(paths[clip], ())))
        if room:
            own = own[np.linspace(0, len(own) - 1, room).round().astype(int)]
            numbers = (own - timeline.first_frame[clip] + 1) * outcome.stride - 1
            frames.setdefault(paths[clip], set()).update(numbers.tolist())
            used += 1
    return HardFrames(frames, used, held_back)
