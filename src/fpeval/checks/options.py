"""Options that cannot apply to a call or to its inputs. None is ever dropped in silence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fpeval.core.classes import name_key
from fpeval.core.errors import cannot_apply, not_used
from fpeval.core.notes import Note
from fpeval.core.options import Options, given_among, named_columns
from fpeval.core.records import DECISIVE
from fpeval.core.tables import AS_ASKED, Dataset, Predictions, to_ltwh
from fpeval.infer.spec import PRACTICAL, differing
from fpeval.read.images import split_name, splits_named_by
from fpeval.read.names import read_names
from fpeval.read.validate import FEW_INVERTED, checked_boxes

# Saved predictions, or the weights that will make them.
Pred = Predictions | Path
_COCO = ("coco", "coco-results")


def notes_on_labels(dataset: Dataset, options: Options, *, loaded: bool) -> list[Note]:
    idle = {}
    if loaded:
        for keyword in given_among(options, "format", "images", "image_size"):
            idle[keyword] = Note("labels_loaded")
    if options["split"] and not _is_of_split(dataset, options["split"]):
        idle["split"] = (
            Note("labels_loaded") if loaded else Note("no_splits", source=dataset.source)
        )
    has_own_names = dataset.named and dataset.ordered
    if options["names"] and has_own_names and read_names(options["names"]) != dataset.names:
        idle["names"] = Note("labels_named", names=dataset.names)
    return _notes(idle, options)


def _is_of_split(dataset: Dataset, split: str) -> bool:
    if dataset.split:
        return dataset.split in (split, split_name(split))
    return split_name(split) in splits_named_by(dataset.source)


def notes_on_predictions(
    dataset: Dataset | None, preds: Sequence[Pred], options: Options
) -> list[Note]:
    saved = [pred for pred in preds if isinstance(pred, Predictions)]
    inputs: list[Dataset | Predictions] = [*saved, dataset] if dataset else [*saved]
    notes = []
    idle = {}
    if len(saved) == len(preds):
        why = Note("no_model_runs", source=saved[0].source)
        notes = [not_used(keyword, why) for keyword in given_among(options, *PRACTICAL)]
        idle = _idle_without_weights(dataset, saved, options)
    idle |= _idle_in_reading(saved, inputs, options)
    notes += notes_on_columns(inputs, options)
    if not all(each.has_boxes for each in inputs):
        for keyword in given_among(options, "match", "match_iou", "map"):
            idle[keyword] = Note("no_boxes")
    return notes + _notes(idle, options)


def _idle_without_weights(
    dataset: Dataset | None, saved: list[Predictions], options: Options
) -> dict[str, Note]:
    idle = {}
    source = saved[0].source
    contradicted: set[str] = set()
    for pred in saved:
        contradicted.update(
            differing(options, pred.provenance.settings) if pred.provenance else DECISIVE
        )
    if dataset and dataset.images.noun == "clip" and any(pred.format == "yolo" for pred in saved):
        # Here it says how the text files were made.
        contradicted.discard("stride")
    for keyword in given_among(options, *DECISIVE):
        if keyword in contradicted:
            idle[keyword] = Note("needs_weights", source=source)
    if options["pred_format"] and not any(pred.format for pred in saved):
        idle["pred_format"] = Note("not_from_a_file")
    if options["pred_names"] and all(pred.names and not pred.ordered for pred in saved):
        own = {name_key(name) for pred in saved for name in pred.names.values()}
        if not own <= {*map(name_key, read_names(options["pred_names"]))}:
            idle["pred_names"] = Note("classes_unordered", source=source)
    return idle


def _idle_in_reading(
    saved: list[Predictions], inputs: list[Dataset | Predictions], options: Options
) -> dict[str, Note]:
    idle = {}
    formats = {pred.format for pred in saved}
    for pred in reversed(saved):
        if options["floor"] is not None and (pred.floor or 0) > options["floor"]:
            idle["floor"] = Note("floor_recorded", source=pred.source, floor=pred.floor)
    if options["score_column"] and "yolo" not in formats:
        idle["score_column"] = Note("for_text_predictions")
    if options["class_offset"] is not None and not any(pred.category_ids for pred in saved):
        idle["class_offset"] = Note("no_category_ids")
    if options["kpt_shape"] and "yolo" not in {each.format for each in inputs}:
        idle["kpt_shape"] = Note("for_yolo_text")
    if options["box_format"] and formats.isdisjoint(_COCO):
        layouts = {each.box_format for each in inputs}
        if layouts.isdisjoint({AS_ASKED, options["box_format"]}):
            idle["box_format"] = Note("layout_stated")
    return idle


def notes_on_columns(inputs: Sequence[Dataset | Predictions], options: Options) -> list[Note]:
    read = {header for each in inputs for header in each.columns.values()}
    unused = [header for _, header in named_columns(options) if header not in read]
    return _notes({"column": Note("no_such_column", headers=unused)} if unused else {}, options)


def with_box_format(dataset: Dataset | None, preds: Sequence[Pred], options: Options) -> list[Pred]:
    """COCO's boxes are left, top, width, height, unless `box_format` can be meant only for them."""
    layouts = {
        each.box_format for each in (dataset, *preds) if isinstance(each, Dataset | Predictions)
    }

    def converted(pred: Pred) -> Pred:
        if isinstance(pred, Path) or pred.format not in _COCO or not options["box_format"]:
            return pred
        if AS_ASKED in layouts:
            note = Note("coco_box_format", source=pred.source)
            return replace(pred, notes=[*pred.notes, note])
        ltwh = to_ltwh(pred.detections.ltwh, options["box_format"])
        ltwh = checked_boxes(ltwh, lambda row: f"{pred.source}, detection {row + 1}", FEW_INVERTED)
        return replace(
            pred,
            detections=replace(pred.detections, ltwh=ltwh),
            format="",
            box_format=options["box_format"],
        )

    return [converted(pred) for pred in preds]


def _notes(idle: dict[str, Note], options: Options) -> list[Note]:
    return [cannot_apply(keyword, reason, options["optional"]) for keyword, reason in idle.items()]
