"""What joining adds for video: each detection's frame, and the time that the frame stands for."""

from __future__ import annotations

import os
import re
from dataclasses import replace

import numpy as np

from fpeval.core.classes import resolve_class
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.tables import Images, Ints, Predictions, Run, factorize
from fpeval.core.text import some
from fpeval.core.timeline import Timeline, Truth
from fpeval.join.images import UNKNOWN, ImageIndex
from fpeval.read.images import stem_of
from fpeval.read.intervals import Intervals
from fpeval.read.validate import refuse

# It takes so many files, for this share of the frames, to be sure that some were skipped.
_FEWEST_FILES = 100
_NEARLY_EVERY_FRAME = 0.9


def text_as_frames(text: Predictions, clips: Images, stride: int | None) -> Predictions:
    """Ultralytics' `<video>_<n>.txt` files, as the predictions on each of the timed `clips`."""
    for path in text.passed_over:
        if (frame := re.fullmatch(r"(.+)_[0-9]+\.txt", os.path.basename(path))) and frame[1] in map(
            stem_of, clips.names
        ):
            raise InputError(f"{path} is named after a clip, but does not hold predictions.")
    parts = [re.fullmatch(r"(.+)_([1-9][0-9]{0,8})", name) for name in text.images.names]
    if not text.file_per_image or not all(parts):
        raise InputError(
            f"{text.source}: for video, PRED must be weights, a file from `fpeval predict`, or a "
            "folder of Ultralytics' <video>_<n>.txt files."
        )
    own, names = factorize([part[1] for part in parts if part])
    number = np.array([int(part[2]) for part in parts if part], np.int32)
    notes = list(text.notes)
    rows = ImageIndex(clips).rows(listed := replace(Images.named(names), stems=True), notes)[0]
    assert clips.timings is not None and clips.unreadable is not None
    _end_as_ultralytics_does(clips, rows[own], number, notes)
    known = ((rows != UNKNOWN) & ~clips.unreadable[rows])[own]
    frames = np.array([len(timing.edges) - 1 for timing in clips.timings])[rows]
    truncated = np.array([timing.truncated for timing in clips.timings])[rows]
    beyond = known & (number > frames[own])
    refuse(
        beyond & ~truncated[own],
        lambda file: f"{text.source}/{text.images.names[file]}",
        lambda file: f"the clip has only {frames[own[file]]} frames at `stride={stride or 1}`.",
    )
    if stride is None and (inside := known & ~beyond).any():
        _check_stride(own[inside], number[inside], frames, text.source, notes)
    found = text.detections.take(~beyond[text.detections.image])
    return replace(
        text,
        images=replace(listed, timings=clips.timings[rows]),
        detections=replace(found, image=own[found.image], frame=number[found.image] - 1),
        unreadable=np.flatnonzero(clips.unreadable[rows]).tolist(),
        passed_over=[],
        notes=notes,
    )


def _end_as_ultralytics_does(clips: Images, clip: Ints, number: Ints, notes: list[Note]) -> None:
    """It stops at a clip's stated length, so frames beyond that were never seen."""
    assert clips.timings is not None
    last = np.zeros(len(clips) + 1, int)
    cut = []
    np.maximum.at(last, clip, number)
    for row, timing in enumerate(clips.timings):
        if max(last[row], 1) <= timing.stated < len(timing.edges) - 1:
            clips.timings[row] = timing._replace(edges=timing.edges[: timing.stated + 1])
            cut.append(clips.names[row])
    if cut:
        notes.append(Note("stated_length", clips=cut))


def _check_stride(clip: Ints, number: Ints, frames: Ints, source: str, notes: list[Note]) -> None:
    """Text files count processed frames, and do not say whether some were skipped."""
    last = np.zeros(len(frames), int)
    np.maximum.at(last, clip, number)
    frames = frames[last > 0]
    last = last[last > 0]
    stride = int((frames // last).min())
    if stride == 1:
        return
    if (frames // stride == last).all() and len(number) >= max(
        _FEWEST_FILES, _NEARLY_EVERY_FRAME * last.sum()
    ):
        raise InputError(
            f"{source} has a file for every frame up to 1/{stride} of each clip and none after, as "
            f"with vid_stride={stride}. Give `stride={stride}`, or else `stride=1`."
        )
    notes.append(Note("stride_assumed"))


def timeline_of(run: Run) -> Timeline:
    clips = run.dataset.images
    assert clips.timings is not None
    timings = dict(zip(clips.names, clips.timings, strict=True))
    if untimed := [n for n, t in timings.items() if not t or not np.isfinite(t.edges[1:].sum())]:
        raise InputError(f"{run.source} has no frames of {some(untimed)}.")
    if truncated := [name for name, timing in timings.items() if timing.truncated]:
        run.notes.append(Note("truncated", clips=truncated))
    return Timeline.of([timing.edges for timing in timings.values()], truncated)


def true_intervals(given: Intervals, listed: Images, run: Run, timeline: Timeline) -> Truth:
    """`listed` has every clip, including those that the run leaves out as unreadable."""
    row = ImageIndex(listed).rows(given.clips, run.notes, repeats=True)[0][given.clip]
    refuse(row == UNKNOWN, given.where, lambda n: f"no clip {given.clips.names[given.clip[n]]!r}.")
    try:
        cls = np.array([resolve_class(run.dataset.names, name) for name in given.names], int)
    except InputError as error:
        raise InputError(f"{given.source}: {error}") from None
    kept = {name: clip for clip, name in enumerate(run.dataset.images.names)}
    clip = np.array([kept.get(name, -1) for name in listed.names])[row]
    length = np.diff(timeline.offsets)[clip]
    beyond = (clip >= 0) & (given.start >= length)
    whole = ~np.isin(clip, [kept[name] for name in timeline.truncated])
    refuse(
        beyond & whole, given.where, lambda n: f"it starts after the clip's {length[n]:g} seconds."
    )
    if beyond.any():
        run.notes.append(Note("intervals_beyond", intervals=int(beyond.sum())))
    offset = timeline.offsets[clip]
    truth = Truth(cls, clip, given.start + offset, np.minimum(given.end, length) + offset)
    return truth.take((clip >= 0) & ~beyond)
