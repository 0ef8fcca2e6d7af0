"""Write the images with the worst false alarms as a YOLO dataset to retrain on."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fpeval.api.entry import entry_point
from fpeval.api.evaluate import Result
from fpeval.api.load import from_training_run, load_runs
from fpeval.api.video import video
from fpeval.checks import options as keywords
from fpeval.core.errors import InputError, cannot_apply
from fpeval.core.records import Record
from fpeval.core.settings import (
    DEFAULT_CONF,
    BoxFormat,
    Classes,
    Head,
    LabelSettings,
    MatchSettings,
    NamedColumns,
    Names,
    Options,
    Overlap,
    PathLike,
    Size,
    WholeLabelSettings,
    among,
    require,
)
from fpeval.core.tables import CROWD, UNSURE, Ints
from fpeval.core.text import counted
from fpeval.match.fp_types import WRONG_CLASS
from fpeval.present.folder import write_text
from fpeval.present.report import reading_report
from fpeval.present.video_report import video_report
from fpeval.present.yolo_dataset import staged, write_frames, write_images, write_yamls
from fpeval.read.clips import holds_clips
from fpeval.read.images import split_name, splits_named_by
from fpeval.read.splits import WHOLE, find_splits
from fpeval.results.reading import Reading
from fpeval.results.video import alarms_of

FRAMES_AN_EVENT = 3


class Mined(Record, frozen=True):
    path: str
    images: list[str]
    false_positives: int
    combined: bool
    notes: list[str]
    # The images, or in video the events, that wait for a review in `report.html`.
    held_back: int = 0
    video: bool = False


@entry_point("`mine` reports no rates")
def mine(
    data: PathLike,
    pred: Any = None,
    out: PathLike | None = None,
    *,
    conf: float = DEFAULT_CONF,
    top: int = 500,
    per_group: int = 5,
    trust_labels: bool = False,
    whole_split: bool = False,
    truth: PathLike | None = None,
    rule: str | Sequence[str] = (),
    cooldown: float | None = None,
    stride: int | None = None,
    split: str | None = None,
    format: str | None = None,
    images: PathLike | None = None,
    image_size: Size | None = None,
    classes: Classes = (),
    names: Names | None = None,
    all_negative: bool = False,
    kpt_shape: Size | None = None,
    pred_format: str | None = None,
    pred_names: Names | None = None,
    score_column: int | None = None,
    drop_unknown: bool = False,
    all_processed: bool = False,
    as_is: bool = False,
    column: NamedColumns = (),
    box_format: BoxFormat | None = None,
    class_offset: int | None = None,
    review: PathLike | None = None,
    negatives: PathLike | None = None,
    negatives_pred: Any = (),
    group_by: str | None = None,
    metadata: PathLike | None = None,
    match: Overlap = "box",
    match_iou: float = 0.5,
    floor: float | None = None,
    skip_unreadable: bool = False,
    imgsz: int | Size | None = None,
    nms_iou: float | None = None,
    max_det: int | None = None,
    half: bool = False,
    head: Head | None = None,
    device: str | None = None,
    batch: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cache_dir: PathLike | None = None,
    optional: Collection[str] = (),
) -> Mined:
    """Copy the images with the highest-scoring false positives, and their labels, to a dataset.

    Parameters
    ----------
    out : a new folder
    conf : only false positives above this count
    top, per_group : the most images to take in all, and from one group
    trust_labels : also take images that may hold an object that nobody labelled
    whole_split : copy every image of the split, with the real marks of `review` as labels
    truth, rule, cooldown, stride : where `data` is clips, as in `video`
    split : by default `train`, since mining another split spoils it for evaluation
    data, pred and the other keywords
        As in `evaluate`.

    Examples
    --------
    >>> data, pred = "fixtures/digits", "fixtures/runs/v2/predict-val"
    >>> len(fpeval.mine(data, pred, "hard", split="val", top=20).images)
    20
    """
    given = dict(locals())
    if out is None:
        raise InputError("Give `out=`, a new folder.")
    options, out = among(Options, given), Path(out)
    require(top > 0, "top", "above 0", top)
    require(per_group > 0, "per_group", "above 0", per_group)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not empty. Give a new folder.")
    if pred is None:
        data, pred, options = from_training_run(data, options)
    if holds_clips(Path(data)):
        return _mine_clips(data, pred, out, given, options, trust_labels or all_negative)
    for keyword in [name for name in ("truth", "rule", "cooldown", "stride") if given[name]]:
        cannot_apply(keyword, "it is for clips", optional)
    if whole_split:
        options = replace(options, split=split)
    else:
        options = replace(
            options, split=split or _split_to_mine(Path(data), options.only(LabelSettings))
        )
    if split:
        # Naming a split also says that it may be mined, even where the data have no others.
        options = replace(options, optional=[*optional, "split"])
    (run,) = load_runs(data, [pred], options, labels=WholeLabelSettings)
    result, dataset, notes = Result(run, options.only(MatchSettings)), run.dataset, list(run.notes)
    if not dataset.has_boxes or not dataset.images.paths:
        raise InputError("Mining needs the image files (see `images=`) and labels with boxes.")

    reading = result.at(conf)
    false = reading.kept.rows[reading.kept.false_boxes]
    # A second or loose box on a real object is no false alarm, so those images come last.
    on_object = result.diagnosis(conf).type[false] < WRONG_CLASS
    ranked = result.detections.image[false[np.argsort(on_object, kind="stable")]]
    doubtful = set() if trust_labels or all_negative or whole_split else _doubtful(reading)
    if whole_split:
        chosen = list(range(len(dataset.images)))
    else:
        chosen = _choose(result, ranked[~np.isin(ranked, [*doubtful])], top, per_group, notes)
    if not chosen and not doubtful:
        notes.append(f"There is no false positive above conf {conf:g}, so nothing was written.")
        return Mined(str(out), [], 0, False, notes)
    own_split = split_name(dataset.split or "train") if whole_split else "train"
    if not whole_split and split_name(options.split or "train") != "train":
        notes.append(f"A model trained on these can no longer be judged on {options.split}.")

    combined = False
    with staged(out) as root:
        if chosen:
            write_images(dataset, chosen, root, own_split)
            combined = write_yamls(dataset, Path(data), root, own_split, whole=whole_split)
        if doubtful:
            write_text(root / "report.html", reading_report(reading))
    names = [dataset.images.names[image] for image in chosen]
    return Mined(
        str(out), names, int(np.isin(ranked, chosen).sum()), combined, notes, len(doubtful)
    )


def _doubtful(reading: Reading) -> set[int]:
    """Images with a box on no label that scores like a real object, and is not known to be false.

    Training on one would teach the model to miss the object.
    """
    result, doubtful = reading.result, set()
    for own in map(reading.queue, result.names):
        apart = result.types_of(own.rows).type[own.rows] > WRONG_CLASS
        rows = own.rows[apart & (own.pending | (own.mark == UNSURE))]
        doubtful.update(result.detections.image[rows].tolist())
    return doubtful


def _mine_clips(
    clips: PathLike, pred: Any, out: Path, given: dict[str, Any], options: Options, trusted: bool
) -> Mined:
    """A few frames of each false event, from its first to its last."""
    taken = inspect.signature(video).parameters
    for keyword in keywords.given(options, *(vars(options).keys() - taken.keys())):
        cannot_apply(keyword, "it is for images", options.optional)
    if given["whole_split"]:
        cannot_apply("whole_split", "it is for images", options.optional)
    result = video(clips, pred, **{k: v for k, v in given.items() if k in taken and k != "pred"})
    timeline, paths = result.timeline, result.run.dataset.images.paths or []
    truth = alarms_of(result.frame_scores, None, timeline, 0).truth
    events, held_back = [], 0
    for name in result.run.names:
        listed = result.events(name)
        doubtful = (result.pending(name) | (result.marks_on(name) == UNSURE)) & (not trusted)
        held_back += int(doubtful.sum())
        events += [
            (listed["peak_score"][n], name, n) for n in np.flatnonzero(listed["false"] & ~doubtful)
        ]
    frames, used = dict[str, set[int]](), 0
    for _, name, event in sorted(events, reverse=True):
        own = result.frames_of(name, int(event))
        # A frame with another class in it is no negative.
        own = own[
            truth.time_before(timeline.edges[own + 1]) == truth.time_before(timeline.edges[own])
        ]
        if len(own) and (
            room := min(given["top"] - sum(map(len, frames.values())), FRAMES_AN_EVENT)
        ):
            own = own[np.linspace(0, len(own) - 1, room).round().astype(int)]
            clip, used = int(timeline.clip_of(own)[0]), used + 1
            numbers = (own - timeline.first_frame[clip] + 1) * result.stride - 1
            frames.setdefault(paths[clip], set()).update(numbers.tolist())
    names, notes = [], result.all_notes
    if not frames and not held_back:
        return Mined(
            str(out), [], 0, False, [*notes, "There is no false event, so nothing was written."]
        )
    with staged(out) as root:
        if frames:
            names = write_frames(frames, root)
            write_yamls(result.run.dataset, Path(clips), root, "train")
        if held_back:
            write_text(root / "report.html", video_report(result))
    return Mined(str(out), names, used, False, notes, held_back, video=True)


def _split_to_mine(data: Path, settings: LabelSettings) -> str | None:
    splits = find_splits(data, settings)
    if "train" in splits:
        return "train"
    named = splits_named_by(data) if WHOLE in splits else splits.keys()
    if held_out := sorted(named & {"val", "test"}):
        raise InputError(
            f"{data} is not a train split, and mining others spoils later evaluation. "
            f"To do it anyway, pass `split={held_out[-1]!r}`."
        )
    return None


def _choose(result: Result, ranked: Ints, top: int, per_group: int, notes: list[str]) -> list[int]:
    labels = result.dataset.labels
    crowded = set(labels.image[labels.kind == CROWD].tolist())
    candidates = list(dict.fromkeys(ranked.tolist()))
    if skipped := len(crowded.intersection(candidates)):
        notes.append(f"Left out {counted(skipped, 'image')} with crowds, which YOLO cannot label.")
    taken: Counter[int] = Counter()
    chosen = []
    for image in candidates:
        if (
            image not in crowded
            and taken[group := int(result.run.groups.of_image[image])] < per_group
        ):
            taken[group] += 1
            chosen.append(image)
    return chosen[:top]
