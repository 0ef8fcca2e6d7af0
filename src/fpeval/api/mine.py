"""Write the images with the worst false alarms as a YOLO dataset to retrain on."""

from __future__ import annotations

import inspect
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fpeval.api.entry import entry_point
from fpeval.api.evaluate import Result
from fpeval.api.load import from_training_run, load_runs
from fpeval.api.video import video
from fpeval.core.errors import InputError, cannot_apply
from fpeval.core.notes import Note
from fpeval.core.options import (
    DEFAULT_CONF,
    LabelOptions,
    MineOptions,
    Options,
    PathLike,
    ScoringOptions,
    checked,
    given_among,
)
from fpeval.core.records import Record, to_json_values
from fpeval.core.tables import CROWD, UNSURE, Ints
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

if TYPE_CHECKING:
    from typing_extensions import Unpack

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


@entry_point(MineOptions, "`mine` reports no rates")
def mine(
    data: PathLike, pred: Any = None, out: PathLike | None = None, **options: Unpack[MineOptions]
) -> Mined:
    """Copy the images with the highest-scoring false positives, and their labels, to a dataset.

    Parameters
    ----------
    data, pred : as in `evaluate`, or clips as in `video`
    out : a new folder

    Examples
    --------
    >>> data, pred = "fixtures/digits", "fixtures/runs/v2/predict-val"
    >>> len(fpeval.mine(data, pred, "hard", split="val", top=20).images)
    20
    """
    return _mine(data, pred, out, dict(options), checked(options, Options))


def _mine(data: Any, pred: Any, out: Any, given: dict[str, Any], options: Options) -> Mined:
    top, per_group, conf = given["top"], given["per_group"] or 5, given["conf"]
    trust_labels, whole_split, split = given["trust_labels"], given["whole_split"], given["split"]
    all_negative, optional = given["all_negative"], given["optional"]
    conf = DEFAULT_CONF if conf is None else conf
    if out is None:
        raise InputError("Give `out=`, a new folder.")
    out = Path(out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not empty. Give a new folder.")
    if pred is None:
        data, pred, options = from_training_run(data, options)
    if holds_clips(Path(data)):
        return _mine_clips(data, pred, out, given, options, trust_labels or all_negative)
    for keyword in [name for name in ("truth", "rule", "cooldown", "stride") if given[name]]:
        cannot_apply(keyword, Note("for_clips"), optional)
    if whole_split:
        options = options | {"split": split}
    else:
        options = options | {"split": split or _split_to_mine(Path(data), options)}
    if split:
        # Naming a split also says that it may be mined, even where the data have no others.
        options = options | {"optional": [*optional, "split"]}
    (run,) = load_runs(data, [pred], options, keep_outlines=True)
    result, dataset, notes = (
        Result(run, checked(options, ScoringOptions)),
        run.dataset,
        list(run.notes),
    )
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
        notes.append(Note("no_false_positive", conf=conf))
        return Mined(str(out), [], 0, False, to_json_values(notes))
    own_split = split_name(dataset.split or "train") if whole_split else "train"
    if not whole_split and split_name(options["split"] or "train") != "train":
        notes.append(Note("split_spoilt", split=options["split"]))

    combined = False
    with staged(out) as root:
        if chosen:
            write_images(dataset, chosen, root, own_split)
            combined = write_yamls(dataset, Path(data), root, own_split, whole=whole_split)
        if doubtful:
            write_text(root / "report.html", reading_report(reading))
    names = [dataset.images.names[image] for image in chosen]
    return Mined(
        str(out),
        names,
        int(np.isin(ranked, chosen).sum()),
        combined,
        to_json_values(notes),
        len(doubtful),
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
    for keyword in given_among(options, *(options.keys() - taken.keys())):
        cannot_apply(keyword, Note("for_images"), options["optional"])
    if given["whole_split"]:
        cannot_apply("whole_split", Note("for_images"), options["optional"])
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
        return Mined(str(out), [], 0, False, to_json_values([*notes, Note("no_false_event")]))
    with staged(out) as root:
        if frames:
            names = write_frames(frames, root)
            write_yamls(result.run.dataset, Path(clips), root, "train")
        if held_back:
            write_text(root / "report.html", video_report(result))
    return Mined(str(out), names, used, False, to_json_values(notes), held_back, video=True)


def _split_to_mine(data: Path, settings: LabelOptions) -> str | None:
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


def _choose(result: Result, ranked: Ints, top: int, per_group: int, notes: list[Note]) -> list[int]:
    labels = result.dataset.labels
    crowded = set(labels.image[labels.kind == CROWD].tolist())
    candidates = list(dict.fromkeys(ranked.tolist()))
    if skipped := len(crowded.intersection(candidates)):
        notes.append(Note("crowds_left_out", images=skipped))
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
