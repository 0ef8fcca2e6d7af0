"""Read clips and their predictions into frames on one clock."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fpeval.core.errors import InputError, counted, some, unreadable
from fpeval.core.options import Options
from fpeval.core.parallel import progress
from fpeval.core.tables import Bools, Detections, Floats, Images, Ints, Predictions, factorize
from fpeval.count.events import Footage
from fpeval.join.classes import with_model_names
from fpeval.join.images import UNKNOWN, ImageIndex
from fpeval.read.clips import Clip, list_clips
from fpeval.read.predictions.layout import read_predictions, weights_in
from fpeval.read.validate import checked_classes, checked_scores, refuse


@dataclass(frozen=True)
class Filmed:
    """The detections' `image` is a processed frame of `footage`. `skipped` clips are not in it."""

    clips: Images
    footage: Footage
    predictions: Predictions
    stride: int
    truncated: list[str]
    skipped: list[str]
    # Gives some detections' boxes, as xywh in fractions of the frame. Few are ever needed.
    boxes: Callable[[Ints], Floats]


def load_footage(source: Path, pred: Path, options: Options, notes: list[str]) -> Filmed:
    clips = list_clips(source)
    if weights := weights_in(pred):
        from fpeval.infer.cache import cached_run

        filmed = _from_saved(
            clips, pred, cached_run(weights, clips, options, notes, video=True), options, notes
        )
    elif pred.suffix == ".parquet":
        filmed = _from_saved(clips, pred, [pred], options, notes)
    else:
        filmed = _from_text(clips, read_predictions(pred, options), options, notes)
    if filmed.truncated:
        notes.append(f"Truncated, so only what was decoded counts: {some(filmed.truncated, 8)}.")
    if filmed.skipped:
        notes.append(
            f"Left out {counted(len(filmed.skipped), 'unreadable clip')}: {some(filmed.skipped)}."
        )
    return replace(filmed, predictions=with_model_names(filmed.predictions, options))


def _clip_rows(
    clips: Images, names: list[str], source: object, options: Options, notes: list[str]
) -> Ints:
    rows, _ = ImageIndex(clips).rows(Images.named(names), notes)
    if strangers := [name for name, row in zip(names, rows, strict=True) if row == UNKNOWN]:
        what = f"{source} names clips that are not there: {some(strangers)}."
        if not options.drop_unknown or len(strangers) == len(names):
            raise InputError(f"{what} To leave some out, add --drop-unknown.")
        notes.append(f"{what} They were dropped.")
    return rows


def _readable(clips: Images, good: Bools, options: Options) -> tuple[Images, list[str]]:
    skipped = [clips.names[row] for row in np.flatnonzero(~good)]
    if skipped and not (options.skip_unreadable and good.any()):
        raise unreadable(skipped[0])
    return clips.take(np.flatnonzero(good)), skipped


def _from_saved(
    clips: Images, source: Path, files: list[Path], options: Options, notes: list[str]
) -> Filmed:
    from fpeval.read.arrow import dictionary
    from fpeval.read.predictions import saved

    file = saved.load(source, files, video=True)
    stride = file.header.settings.get("stride", 1)
    if options.stride not in (None, stride):
        raise InputError(f"{source} was predicted with --stride {stride}, not {options.stride}.")
    own, names = dictionary(file.table["image"])
    rows = _clip_rows(clips, names, source, options, notes)
    if absent := sorted(set(range(len(clips))) - set(rows.tolist())):
        raise InputError(f"{source} never processed {some(clips.names[row] for row in absent)}.")
    good = rows != UNKNOWN
    present = clips.take(rows[good])
    good[file.images_with(saved.UNREADABLE, own)] = False
    clips, skipped = _readable(present, good[rows != UNKNOWN], options)
    truncated = [names[clip] for clip in file.images_with(saved.TRUNCATED, own) if good[clip]]

    start, used = file.numbers("start"), good[own]
    opens = used.copy()
    opens[1:] &= (own[1:] != own[:-1]) | (start[1:] != start[:-1])
    frame_clip, start, end = own[opens], start[opens], file.numbers("end")[opens]
    in_order = (np.diff(frame_clip) > 0) | ((np.diff(frame_clip) == 0) & (start[1:] == end[:-1]))
    if not (in_order.all() and (end >= start).all()):
        raise InputError(f"{source}: its frames are out of order, or some have been removed.")
    cls = file.numbers("class_id", -1)
    found = used & (cls >= 0)
    detections = Detections(
        image=(np.cumsum(opens, dtype=np.int32) - 1)[found],
        cls=checked_classes(cls[found], file.where),
        score=checked_scores(file.numbers("score")[found], file.where),
        xywh=np.zeros((0, 4)),
    )
    refuse(detections.cls >= len(file.header.names), file.where, "the class has no name.")
    predictions = Predictions(
        source=str(source),
        images=clips,
        detections=detections,
        names=dict(enumerate(file.header.names)),
        floor=file.header.floor,
        provenance=file.header.provenance,
    )
    footage = Footage.of(np.bincount(frame_clip, minlength=len(good))[good], start, end)

    def boxes(rows: Ints) -> Floats:
        return saved.boxes_at(files, np.flatnonzero(found)[rows])

    return Filmed(clips, footage, predictions, stride, truncated, skipped, boxes)


def _from_text(clips: Images, text: Predictions, options: Options, notes: list[str]) -> Filmed:
    parts = [re.fullmatch(r"(.+)_([1-9][0-9]{0,8})", name) for name in text.images.names]
    if not text.file_per_image or not all(parts):
        raise InputError(
            f"{text.source}: for video, PRED must be weights, a file from `fpeval predict`, or a "
            "folder of Ultralytics' <video>_<n>.txt files."
        )
    own, names = factorize([part[1] for part in parts if part])
    clip = _clip_rows(clips, names, text.source, options, notes)[own]
    number = np.array([int(part[2]) for part in parts if part], int)

    stride = options.stride or 1
    spans: list[tuple[Floats, Floats]] = []
    cut = np.zeros(len(clips), bool)
    for row, path in enumerate(progress(clips.paths or [], "Timing clips", len(clips))):
        video = Clip(path, stride)
        for _ in video.frames(pixels=False):
            pass
        spans.append(video.spans())
        cut[row] = video.truncated
    frames = np.array([len(start) for start, _ in spans])
    readable, skipped = _readable(clips, frames > 0, options)
    counts = (clip != UNKNOWN) & (frames[clip] > 0)
    refuse(
        counts & (number > frames[clip]) & ~cut[clip],
        lambda file: f"{text.source}/{text.images.names[file]}",
        lambda file: f"the clip has only {frames[clip[file]]} frames at --stride {stride}.",
    )
    counts &= number <= frames[clip]
    if options.stride is None and counts.any():
        _check_stride(clip[counts], number[counts], frames, text.source, notes)
    nested = np.array(["/" in name for name in clips.names])
    if (
        nested.any()
        and counts.any()
        and not nested[clip[counts]].any()
        and not options.all_processed
    ):
        raise InputError(
            f"{text.source} has no detections for the clips in subfolders, which `yolo predict` "
            "does not enter. Add --all-processed if they were processed and are clean."
        )
    frame = np.where(counts, (np.cumsum(frames) - frames)[clip] + number - 1, -1)
    footage = Footage.of(
        frames[frames > 0], *(np.concatenate(side) for side in zip(*spans, strict=True))
    )
    predictions = replace(text, detections=text.detections.renumbered("image", frame))
    truncated = [clips.names[row] for row in np.flatnonzero(cut & (frames > 0))]
    boxes = predictions.detections.xywh.__getitem__
    return Filmed(readable, footage, predictions, stride, truncated, skipped, boxes)


def _check_stride(clip: Ints, number: Ints, frames: Ints, source: str, notes: list[str]) -> None:
    """Text files count processed frames, and do not say whether some were skipped."""
    last = np.zeros(len(frames), int)
    np.maximum.at(last, clip, number)
    frames, last = frames[last > 0], last[last > 0]
    stride = int((frames // last).min())
    if stride == 1:
        return
    if (frames // stride == last).all() and len(number) >= max(100, 0.9 * last.sum()):
        raise InputError(
            f"{source} has a file for every frame up to 1/{stride} of each clip and none after, as "
            f"with `vid_stride={stride}`. Give --stride {stride}, or else --stride 1."
        )
    notes.append("Every frame was taken to be processed. If `vid_stride` was used, give --stride.")
