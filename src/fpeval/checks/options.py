"""Options that cannot apply to a call or to its inputs. None is ever dropped in silence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fpeval.core.classes import name_key
from fpeval.core.errors import cannot_apply, not_used
from fpeval.core.options import Options, checked, given_among, named_columns
from fpeval.core.tables import AS_ASKED, Dataset, Predictions, Run, to_ltwh
from fpeval.core.text import some
from fpeval.deploy.filters import Filters
from fpeval.deploy.thresholds import Thresholds
from fpeval.infer.spec import DECISIVE, PRACTICAL, differing
from fpeval.read.images import split_name, splits_named_by
from fpeval.read.names import read_names
from fpeval.read.records import read_filters
from fpeval.read.validate import FEW_INVERTED, checked_boxes

# Saved predictions, or the weights that will make them.
Pred = Predictions | Path
_COCO = ("coco", "coco-results")


def as_measured(options: Options, stored: Thresholds | None) -> Options:
    """Run weights with the settings in a thresholds file, except where others are asked for."""
    if stored is None or stored.inference is None:
        return options
    taken = {k: getattr(stored.inference, k) for k in DECISIVE if k not in given_among(options, k)}
    return checked({**options, **taken, "optional": [*options["optional"], *taken]}, Options)


def filters_asked(options: Options, stored: Thresholds | None) -> Filters | None:
    own = read_filters(options["filters"]) if options["filters"] is not None else None
    if stored and own and own != stored.filters:
        cannot_apply(
            "filters", f"{stored.source} says which filters are deployed", options["optional"]
        )
    return stored.filters if stored else own


def settled_by(options: Options, stored: Thresholds | None, run: Run) -> list[str]:
    """The inference settings that the user knows of: given, or taken from `stored` for weights."""
    return list(DECISIVE) if stored and run.from_weights else given_among(options, *DECISIVE)


def notes_on_labels(dataset: Dataset, options: Options, *, loaded: bool) -> list[str]:
    idle = {}
    if loaded:
        reading = given_among(options, "format", "images", "image_size")
        idle = dict.fromkeys(reading, "the labels are loaded already")
    asked = (
        options["split"]
        if options["split"] == dataset.split
        else split_name(options["split"] or "")
    )
    if asked and asked not in (
        [dataset.split] if dataset.split else splits_named_by(dataset.source)
    ):
        unsplit = f"{dataset.source} has no splits to choose from"
        idle["split"] = "the labels are loaded already" if loaded else unsplit
    if (
        options["names"]
        and dataset.named
        and dataset.ordered
        and read_names(options["names"]) != dataset.names
    ):
        idle["names"] = f"the labels name their classes ({some(dataset.names)})"
    return _notes(idle, options)


def notes_on_predictions(
    dataset: Dataset | None, preds: Sequence[Pred], options: Options
) -> list[str]:
    saved = [pred for pred in preds if isinstance(pred, Predictions)]
    inputs: list[Dataset | Predictions] = [*saved, dataset] if dataset else [*saved]
    formats, idle, notes = {pred.format for pred in saved}, {}, []
    if len(saved) == len(preds):
        why = f"{saved[0].source} holds saved predictions, so no model runs"
        notes = [not_used(keyword, why) for keyword in given_among(options, *PRACTICAL)]
        recorded = [
            differing(options, p.provenance.settings) if p.provenance else DECISIVE for p in saved
        ]
        for keyword in given_among(options, *DECISIVE):
            text_of_video = (
                keyword == "stride"
                and "yolo" in formats
                and dataset
                and dataset.images.noun == "clip"
            )
            if any(keyword in differs for differs in recorded) and not text_of_video:
                idle[keyword] = f"{why}. Pass the weights"
    if options["floor"] is not None and (
        deep := [p for p in saved if (p.floor or 0) > options["floor"]]
    ):
        idle["floor"] = f"{deep[0].source} records that it was saved at conf {deep[0].floor:g}"
    if (
        options["pred_format"]
        and all(pred.format == "" for pred in saved)
        and len(saved) == len(preds)
    ):
        idle["pred_format"] = "the predictions are not read from a file"
    if options["score_column"] and "yolo" not in formats:
        idle["score_column"] = "it is for text predictions"
    if options["class_offset"] is not None and not any(pred.category_ids for pred in saved):
        idle["class_offset"] = "these predictions have no category ids"
    if options["kpt_shape"] and "yolo" not in {each.format for each in inputs}:
        idle["kpt_shape"] = "it is for YOLO text files"
    layouts = {each.box_format for each in inputs}
    if (
        options["box_format"]
        and not layouts & {AS_ASKED, options["box_format"]}
        and not formats & {*_COCO}
    ):
        idle["box_format"] = "these inputs state how their boxes are laid out"
    if (
        options["pred_names"]
        and len(saved) == len(preds)
        and all(p.names and not p.ordered for p in saved)
    ):
        own = {name_key(name) for pred in saved for name in pred.names.values()}
        if not own <= {*map(name_key, read_names(options["pred_names"]))}:
            idle["pred_names"] = f"{saved[0].source} names each row's class, in no order"
    notes += notes_on_columns(inputs, options)
    if not all(each.has_boxes for each in inputs):
        idle |= dict.fromkeys(
            given_among(options, "match", "match_iou", "map"), "there are no boxes"
        )
    return notes + _notes(idle, options)


def notes_on_columns(inputs: Sequence[Dataset | Predictions], options: Options) -> list[str]:
    read = {header for each in inputs for header in each.columns.values()}
    unused = [repr(header) for _, header in named_columns(options) if header not in read]
    return _notes({"column": f"no table has the column {some(unused)}"} if unused else {}, options)


def with_box_format(dataset: Dataset | None, preds: Sequence[Pred], options: Options) -> list[Pred]:
    """COCO's boxes are left, top, width, height, unless `box_format` can be meant only for them."""
    layouts = {
        each.box_format for each in (dataset, *preds) if isinstance(each, Dataset | Predictions)
    }

    def converted(pred: Pred) -> Pred:
        if isinstance(pred, Path) or pred.format not in _COCO or not options["box_format"]:
            return pred
        if AS_ASKED in layouts:
            note = f"--box-format serves another input; {pred.source} was read as COCO's xywh."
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


def _notes(idle: dict[str, str], options: Options) -> list[str]:
    return [cannot_apply(keyword, reason, options["optional"]) for keyword, reason in idle.items()]
