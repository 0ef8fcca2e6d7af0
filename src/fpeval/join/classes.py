"""Find the dataset's class for each class of the predictions. Evidence decides, never the score."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fpeval.core.classes import name_key, resolve_class
from fpeval.core.errors import InputError, check_class_count
from fpeval.core.notes import Note
from fpeval.core.options import Names, Options, wanted_classes
from fpeval.core.tables import ONLY_CLASS, Dataset, ModelClasses, Predictions
from fpeval.core.text import counted, some
from fpeval.read.names import distinct, read_names

UNKNOWN, MODEL_ONLY = -1, -2
# On COCO itself, Ultralytics writes COCO's own ids, which skip these.
COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
# Ultralytics reads these unquoted names as booleans, and so trains a class called "False".
_YAML_BOOLEANS = {"no": "false", "off": "false", "yes": "true", "on": "true"}
# What Ultralytics calls the one class of a model that was trained with `single_cls`.
_SINGLE_CLASS = "item"


def with_own_names(predictions: Predictions, renamed: Mapping[str, str]) -> Predictions:
    """Remember what the model calls its classes, and call them as a thresholds file does."""
    if predictions.names == ONLY_CLASS:
        return predictions
    own = dict(zip(predictions.names, distinct(list(predictions.names.values())), strict=True))
    if not predictions.ordered:
        own = predictions.names
    names = {cls: renamed.get(name, name) for cls, name in own.items()}
    return replace(predictions, names=names, own_names=own)


def model_classes(dataset: Dataset, predictions: Predictions) -> ModelClasses:
    rows = by_name(dataset, predictions)
    renamed = {}
    for cls, own in predictions.own_names.items():
        here = predictions.names[cls] if rows[cls] == MODEL_ONLY else dataset.names[rows[cls]]
        if here != own:
            renamed[own] = here
    in_order = tuple(predictions.own_names.values()) if predictions.ordered else ()
    return ModelClasses(in_order, renamed, predictions.trained_on)


def as_single_class(dataset: Dataset, files: Sequence[Predictions]) -> Dataset:
    """For models that were trained with `single_cls`, every label is of their one class."""
    single = all(file.ordered and list(file.names.values()) == [_SINGLE_CLASS] for file in files)
    if not single or _SINGLE_CLASS in map(name_key, dataset.names) or not len(dataset.labels):
        return dataset
    labels = dataset.labels
    if (trained_on := files[0].trained_on) and dataset.ordered:
        labels = labels.take(np.isin(labels.cls, trained_on))
    return replace(
        dataset,
        labels=replace(labels, cls=np.zeros_like(labels.cls)),
        names=[_SINGLE_CLASS],
        named=True,
        ordered=True,
        merged_from=dataset.names,
        notes=[*dataset.notes, Note("single_class", name=_SINGLE_CLASS)],
    )


def with_model_names(predictions: Predictions, settings: Options, *, rename: bool) -> Predictions:
    """Give `pred_names` to predictions that have no names, or if `rename`, to a model's own."""
    if predictions.ordered:
        names = own = distinct(list(predictions.names.values()))
        if settings["pred_names"] is not None and rename:
            names = read_names(settings["pred_names"])
        if len(names) != len(own):
            raise InputError(
                f"`pred_names=` has {counted(len(names), 'name')}, but {predictions.source} has "
                f"{counted(len(own), 'class')}: {some(own)}."
            )
        return replace(predictions, names=dict(enumerate(names)))
    if settings["pred_names"] is None or predictions.names == ONLY_CLASS:
        return predictions
    if predictions.names:
        return _with_unused_names(predictions, settings["pred_names"])
    if str(settings["pred_names"]).lower().endswith(".json"):
        from fpeval.read.documents import read_json
        from fpeval.read.labels.coco import Coco

        categories = read_json(str(settings["pred_names"]), Coco).categories
        by_id = {int(c.id): str(c.name) for c in categories if str(c.id).isdecimal()}
        return replace(predictions, names=by_id, category_ids=False)
    names = read_names(settings["pred_names"])
    notes = list(predictions.notes)
    index_of = _indices(predictions, len(names), settings, notes)
    cls = np.array(index_of, np.int32).take(predictions.detections.cls)
    # An id below the base must stay unknown, so it goes past the end.
    cls[cls < 0] = max(index_of, default=0) + len(names)
    return replace(
        predictions,
        detections=replace(predictions.detections, cls=cls),
        names=dict(enumerate(names)),
        ordered=True,
        category_ids=False,
        notes=notes,
    )


def _with_unused_names(predictions: Predictions, given: Names) -> Predictions:
    """Rows that name their classes show only those that were detected."""
    own = {name_key(name) for name in predictions.names.values()}
    listed = [] if str(given).lower().endswith(".json") else read_names(given)
    if not own <= set(map(name_key, listed)):
        return predictions
    names = [*predictions.names.values(), *(name for name in listed if name_key(name) not in own)]
    return replace(predictions, names=dict(enumerate(names)), every_class=True)


def name_classes(dataset: Dataset, runs: Sequence[Predictions], settings: Options) -> Dataset:
    """Settle the dataset's list of classes, from `--names` or the model if it has none."""
    needed = max(int(dataset.labels.cls.max(initial=-1)) + 1, len(dataset.names))
    if settings["names"] is not None:
        given = read_names(settings["names"])
        if dataset.named and dataset.ordered:
            return dataset
        if dataset.named:
            return _reordered(dataset, given)
        if len(given) < needed:
            raise InputError(
                f"`names=` has {counted(len(given), 'name')}; the labels need {needed}."
            )
        return replace(dataset, names=given, named=True, ordered=True)
    if dataset.named:
        return dataset
    named = [run for run in runs if run.names and run.names != ONLY_CLASS]
    if model := next((run for run in named if run.ordered and len(run.names) >= needed), None):
        return replace(dataset, names=list(model.names.values()), named=True, ordered=True)
    if named and not len(dataset.labels):
        spellings = {name_key(name): name for run in named for name in run.names.values()}
        return replace(dataset, names=sorted(spellings.values()), named=True, ordered=False)
    if named:
        raise InputError(
            f"{named[0].source} names its classes, but the labels only number theirs. "
            "Give the labels' names with `names=`."
        )
    if dataset.names:
        return dataset
    for run in runs:
        needed = max(needed, max(_indices(run, None, settings, []), default=0) + 1)
    check_class_count(needed, runs[0].source)
    return replace(dataset, names=[str(index) for index in range(max(needed, 1))], ordered=True)


def class_map(
    dataset: Dataset,
    predictions: Predictions,
    settings: Options,
    by_id: bool,
    notes: list[Note],
) -> dict[int, int]:
    """The dataset's class for each one used, or UNKNOWN or MODEL_ONLY."""
    used = predictions.used_classes
    count = len(dataset.names)
    if predictions.names == ONLY_CLASS:
        return {0: _only_class(dataset, predictions.source, settings)}
    if predictions.names:
        return _by_name(dataset, predictions, used, notes)
    if not used:
        return {}
    if dataset.category_ids is not None:
        return _against_coco(dataset, predictions, used, settings, by_id, notes)
    if not dataset.ordered and (count > 1 or len(used) > 1):
        raise InputError(
            f"{predictions.source} numbers its classes, but the labels only name theirs "
            f"({some(dataset.names)}). Give the model's names in order with `pred_names=`."
            + _or_negatives(dataset)
        )
    guessed = not dataset.named and dataset.names[0] == "0"
    indices = _indices(predictions, None if guessed else count, settings, notes)
    return {cls: indices[cls] if 0 <= indices[cls] < count else UNKNOWN for cls in used}


def _indices(
    predictions: Predictions, count: int | None, settings: Options, notes: list[Note]
) -> list[int]:
    """The model's index for each id from 0 to the highest used."""
    used = predictions.used_classes
    offset = settings["class_offset"]
    ids = range(max(used, default=-1) + 1)
    if not predictions.category_ids or not used:
        # The offset is a JSON file's; text files and arrays always count from 0.
        return list(ids)
    if offset is None and count == 80 and used[-1] > 80 and set(used) <= set(COCO_IDS):
        notes.append(Note("coco_ids"))
        return [COCO_IDS.index(i) if i in COCO_IDS else UNKNOWN for i in ids]
    if offset is not None:
        note = Note("offset_given", source=predictions.source, offset=offset)
    elif used[0] == 0:
        offset = 0
        note = Note("offset_by_zero", source=predictions.source)
    elif used[-1] == count:
        offset = 1
        note = Note("offset_by_last", source=predictions.source, classes=count)
    elif predictions.images.ids is None:
        offset = 1
        note = Note("offset_by_file_names", source=predictions.source)
    else:
        raise InputError(
            f"{predictions.source}: cannot tell whether category ids start at 0 (Ultralytics up to "
            "8.3.48) or at 1 (later). Say which with `class_offset=0` or `class_offset=1`."
        )
    notes.append(note)
    return [i - offset for i in ids]


def _against_coco(
    dataset: Dataset,
    predictions: Predictions,
    used: list[int],
    settings: Options,
    images_by_id: bool,
    notes: list[Note],
) -> dict[int, int]:
    ids = [str(category) for category in dataset.category_ids or ()]
    row_of = {category: row for row, category in enumerate(ids)}
    by_id = {cls: row_of.get(str(cls), UNKNOWN) for cls in used}
    named_by_stem = predictions.images.ids is not None and not images_by_id
    ultralytics = predictions.from_ultralytics or named_by_stem
    if predictions.category_ids and not ultralytics and settings["class_offset"] is None:
        return by_id

    indices = _indices(predictions, len(ids), settings, notes)
    by_order = {cls: indices[cls] if 0 <= indices[cls] < len(ids) else UNKNOWN for cls in used}
    numbers = [int(category) for category in ids if category.isdecimal()]
    shuffled = numbers != sorted(numbers)
    gapped = bool(numbers) and max(numbers) - min(numbers) >= len(numbers)
    both_fit = predictions.category_ids and UNKNOWN not in by_id.values() and by_id != by_order
    if both_fit and UNKNOWN in by_order.values() and settings["class_offset"] is None:
        return by_id
    if settings["class_offset"] is None and (shuffled or (gapped and both_fit)):
        raise InputError(
            f"The category ids in {dataset.source} ({some(ids, 6)}) and their order disagree, so "
            f"the classes of {predictions.source} could mean either. Give the model's names in "
            "order with `pred_names=`, or `pred_names=LABELS.json` if it wrote these very ids."
        )
    notes.append(Note("joined_by_order"))
    return by_order


def by_name(dataset: Dataset, predictions: Predictions) -> dict[int, int]:
    """The dataset's class for each that the predictions name, or MODEL_ONLY."""
    rows: dict[str, int] = {}
    for spell in (str.strip, name_key, _as_ultralytics_reads, _run_together):
        for row, name in enumerate(dataset.names):
            rows.setdefault(spell(name), row)
    spellings = str.strip, name_key, _run_together
    return {
        cls: next((rows[spell(name)] for spell in spellings if spell(name) in rows), MODEL_ONLY)
        for cls, name in predictions.names.items()
    }


def _run_together(name: str) -> str:
    """`HardHat` is `hard hat`, but `1 1` is not `11`."""
    return re.sub(r"(?<=\D) | (?=\D)", "", name_key(name))


def _by_name(
    dataset: Dataset, predictions: Predictions, used: list[int], notes: list[Note]
) -> dict[int, int]:
    joined = by_name(dataset, predictions)
    shared = set(joined.values()) - {MODEL_ONLY}
    if not shared:
        raise InputError(
            f"No class of {predictions.source} ({some(predictions.names.values(), 5)}) is among "
            f"the labels' ({some(dataset.names, 5)}). `pred_names=` renames the model's."
            + _or_negatives(dataset)
        )
    if extra := [predictions.names[cls] for cls, row in joined.items() if row == MODEL_ONLY]:
        notes.append(Note("model_only_classes", names=list(extra)))
    return {cls: joined.get(cls, UNKNOWN) for cls in used}


def _or_negatives(dataset: Dataset) -> str:
    """Subfolders of negatives look just like a folder per class."""
    advice = " If the images hold nothing to find, add `all_negative=True`."
    return advice if dataset.format == "class-folders" else ""


def _as_ultralytics_reads(name: str) -> str:
    return _YAML_BOOLEANS.get(name_key(name), name)


def _only_class(dataset: Dataset, source: str, settings: Options) -> int:
    if len(wanted_classes(settings)) == 1:
        return resolve_class(dataset.names, wanted_classes(settings)[0])
    if len(dataset.names) == 1:
        return 0
    raise InputError(
        f"{source} has no class column. Say which of {some(dataset.names)} it scores with "
        "`classes=`."
    )


def _reordered(dataset: Dataset, given: list[str]) -> Dataset:
    names = {name_key(name): name for name in given}
    if missing := [name for name in dataset.names if name_key(name) not in names]:
        raise InputError(f"`names=` lacks classes that the labels use: {some(missing)}.")
    places = np.array([list(names).index(name_key(name)) for name in dataset.names], np.int32)
    labels = dataset.labels.renumbered("cls", places)
    return replace(dataset, names=list(names.values()), labels=labels, ordered=True)
