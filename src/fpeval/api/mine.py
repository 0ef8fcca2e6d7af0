"""Write the images with the worst false alarms as a YOLO dataset to retrain on."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fpeval.api.entry import entry_point
from fpeval.api.hard_negatives import (
    doubtful_images,
    hardest_frames,
    hardest_images,
    images_by_false_box,
)
from fpeval.api.loading import evaluation_of, from_training_run, load_runs
from fpeval.api.retraining import as_written, training_command, training_set
from fpeval.api.video import video_outcome
from fpeval.core.budget import settle_scope
from fpeval.core.errors import InputError, cannot_apply
from fpeval.core.notes import Code, Note
from fpeval.core.options import (
    DEFAULT_CONF,
    AlarmOptions,
    ImageRunOptions,
    LabelOptions,
    MineOptions,
    Options,
    PathLike,
    VideoOptions,
    checked,
    given_among,
    options_in,
)
from fpeval.core.records import Record, to_json_values
from fpeval.present.folder import check_empty, staged, write_text
from fpeval.present.report import reading_report
from fpeval.present.video_report import video_report
from fpeval.present.yolo_dataset import write_frames, write_images, write_yamls
from fpeval.read.clips import holds_clips
from fpeval.read.images import split_name, splits_named_by
from fpeval.read.splits import WHOLE, find_splits
from fpeval.results.reading import ImageOutcome

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Mined(Record, frozen=True):
    path: str
    images: list[str]
    false_positives: int
    combined: bool
    notes: list[str]
    # The images, or in video the events, that wait for a review in `report.html`.
    held_back: int = 0
    video: bool = False
    # The command that trains on the training set with these images, if that set is known.
    train_with: str | None = None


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
    if out is None:
        raise InputError("Give `out=`, a new folder.")
    check_empty(Path(out))
    loading = checked(options, Options)
    if pred is None:
        data, pred, loading = from_training_run(data, loading)
    if holds_clips(Path(data)):
        return _mine_clips(Path(data), pred, Path(out), options)
    return _mine_images(Path(data), pred, Path(out), options, loading)


def _mine_images(data: Path, pred: Any, out: Path, options: MineOptions, loading: Options) -> Mined:
    notes = _refuse_unless_optional(
        options, options_in(AlarmOptions).keys() - {"conf"}, "for_clips"
    )
    whole = options["whole_split"]
    if whole and options["train"] and "train" not in options["optional"]:
        raise InputError("`whole_split=True` corrects a split, so it takes no `train=`.")
    if options["split"]:
        # Naming a split also says that it may be mined, even where the data have no others.
        loading["optional"] = [*options["optional"], "split"]
    elif not whole:
        loading["split"] = _split_to_mine(data, loading)
    (run,) = load_runs(data, [pred], loading, keep_outlines=True)
    dataset = run.dataset
    notes += run.notes
    if not dataset.has_boxes or not dataset.images.paths:
        raise InputError("Mining needs the image files (see `images=`) and labels with boxes.")

    conf = run.floor.check(DEFAULT_CONF if options["conf"] is None else options["conf"], run.source)
    scope = settle_scope(None, None, classes_named=run.classes_named)
    reading = ImageOutcome.of(evaluation_of(run, loading), dict.fromkeys(run.names, conf), scope)
    worst_first = images_by_false_box(reading)
    doubtful = set() if whole or _trusts_labels(options) else doubtful_images(reading)
    if whole:
        chosen = list(range(len(dataset.images)))
    else:
        chosen = hardest_images(
            run, worst_first[~np.isin(worst_first, [*doubtful])], options, notes
        )
    if not chosen and not doubtful:
        notes.append(Note("no_false_positive", conf=conf))
        return Mined(str(out), [], 0, False, to_json_values(notes))
    if not whole and split_name(loading["split"] or "train") != "train":
        notes.append(Note("split_spoilt", split=loading["split"]))

    split = split_name(dataset.split or "train") if whole else "train"
    train = None if whole else training_set(options["train"], data, run)
    dataset = as_written(run, train)
    with staged(out) as root:
        if chosen:
            write_images(dataset, chosen, root, split)
            write_yamls(dataset, train or data, root, split, combine=train is not None, whole=whole)
        if doubtful:
            write_text(root / "report.html", reading_report(reading))
    if chosen and not (train or whole):
        notes.append(_no_training_set(out))
    return Mined(
        path=str(out),
        images=[dataset.images.names[image] for image in chosen],
        false_positives=int(np.isin(worst_first, chosen).sum()),
        combined=bool(train and chosen),
        train_with=training_command(run, out / "combined.yaml") if train and chosen else None,
        notes=to_json_values(notes),
        held_back=len(doubtful),
    )


def _mine_clips(clips: Path, pred: Any, out: Path, options: MineOptions) -> Mined:
    for_images = options_in(ImageRunOptions).keys() - options_in(VideoOptions).keys()
    notes = _refuse_unless_optional(options, {*for_images, "whole_split"}, "for_images")
    outcome = video_outcome(clips, pred, checked(options, VideoOptions))
    notes += outcome.all_notes
    hard = hardest_frames(outcome, options, trusted=_trusts_labels(options))
    if not hard.frames and not hard.held_back:
        notes.append(Note("no_false_event"))
        return Mined(str(out), [], 0, False, to_json_values(notes), video=True)
    train = training_set(options["train"], clips, outcome.run)
    names = []
    with staged(out) as root:
        if hard.frames:
            names = write_frames(hard.frames, root)
            write_yamls(
                as_written(outcome.run, train),
                train or clips,
                root,
                "train",
                combine=train is not None,
            )
        if hard.held_back:
            write_text(root / "report.html", video_report(outcome))
    if names and not train:
        notes.append(_no_training_set(out))
    return Mined(
        path=str(out),
        images=names,
        false_positives=hard.events,
        combined=bool(train and names),
        train_with=training_command(outcome.run, out / "combined.yaml")
        if train and names
        else None,
        notes=to_json_values(notes),
        held_back=hard.held_back,
        video=True,
    )


def _no_training_set(out: Path) -> Note:
    return Note("no_training_set", folder=str((out / "images" / "train").resolve()))


def _trusts_labels(options: MineOptions) -> bool:
    return options["trust_labels"] or options["all_negative"]


def _refuse_unless_optional(options: MineOptions, keywords: Iterable[str], why: Code) -> list[Note]:
    given = given_among(options, *sorted(keywords))
    return [cannot_apply(keyword, Note(why), options["optional"]) for keyword in given]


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
