"""Read DATA and each PRED, running weights where need be, and join them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fpeval.core.errors import InputError
from fpeval.core.forks import in_background
from fpeval.core.heap import prime_heap
from fpeval.core.options import Options
from fpeval.core.tables import Dataset, Images, Predictions, Run
from fpeval.join.negatives import Negatives
from fpeval.join.run import join
from fpeval.join.splits import pick_split
from fpeval.read.images import IMAGE_SUFFIXES, images_at, list_files
from fpeval.read.labels.layout import WHOLE, data_yaml_of, find_splits
from fpeval.read.memory import dataset_from_arrays, predictions_from_memory
from fpeval.read.predictions.layout import read_predictions, weights_in


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def load_runs(data: Any, preds: Sequence[Any], options: Options) -> list[Run]:
    if is_path(data) and not os.path.exists(data):
        raise InputError(f"{data}: no such file or folder.")
    prime_heap()
    options = replace(options, kpt_shape=options.kpt_shape or _keypoints(data))
    if _is_large_annotation_file(data):
        # An annotation file has no splits to choose from, so it need not wait for the predictions.
        with in_background(lambda: load_dataset(data, options)) as labels:
            sources = [_open(pred, options) for pred in preds]
            dataset = labels()
    else:
        sources = [_open(pred, options) for pred in preds]
        dataset = load_dataset(
            data, options, [s.images for s in sources if isinstance(s, Predictions)]
        )
    runs = [_predictions(source, dataset.images, options) for source in sources]
    return join(dataset, runs, _negatives(sources, options), options)


def load_dataset(data: Any, options: Options, predicted: Sequence[Images] = ()) -> Dataset:
    if not is_path(data):
        return dataset_from_arrays(data, options)
    splits = find_splits(Path(data), options)
    name = pick_split(data, splits, options.split, predicted)
    dataset = replace(splits[name].read(), split=name or None)
    if name == WHOLE and options.split:
        dataset.notes.append(f"{data} has no splits, so all of it was used.")
    return dataset


def _is_large_annotation_file(data: Any) -> bool:
    is_file = is_path(data) and Path(data).suffix.lower() in (".json", ".xml")
    return is_file and os.path.getsize(data) > 1_000_000


def _keypoints(data: Any) -> tuple[int, int] | None:
    """Pose predictions are read before the labels, but need their `kpt_shape`."""
    yaml = data_yaml_of(Path(data)) if is_path(data) else None
    return yaml.kpt_shape() if yaml else None


def _open(pred: Any, options: Options) -> Predictions | Path:
    """Saved predictions, or the weights that will make them."""
    if not is_path(pred):
        return predictions_from_memory(pred, options)
    return weights_in(Path(pred)) or read_predictions(Path(pred), options)


def _predictions(source: Predictions | Path, images: Images, options: Options) -> Predictions:
    if isinstance(source, Predictions):
        return source
    from fpeval.infer.cache import cached_run
    from fpeval.read.predictions import saved

    notes: list[str] = []
    shards = cached_run(source, images, options, notes)
    loaded = saved.load(source, shards, video=False, shapes=options.match != "box")
    predictions = saved.to_predictions(loaded)
    provenance = predictions.provenance | {"weights": str(source)}
    return replace(predictions, provenance=provenance, notes=notes)


def _negatives(sources: list[Predictions | Path], options: Options) -> Negatives | None:
    given: Any = options.negatives_pred
    if options.negatives is None:
        if given:
            raise InputError("--negatives-pred needs --negatives DIR, the images that it is for.")
        return None
    folder = Path(options.negatives)
    if not folder.is_dir() or not (paths := list_files(folder, IMAGE_SUFFIXES)):
        raise InputError(f"--negatives {folder} is not a folder of images.")
    images = images_at(paths, folder)
    several = isinstance(given, list | tuple) and (len(sources) > 1 or all(map(is_path, given)))
    waiting = list(given) if several else [given]
    if len(waiting) != (needed := sum(isinstance(source, Predictions) for source in sources)):
        raise InputError(
            f"--negatives needs one --negatives-pred for each PRED that is saved predictions "
            f"({needed}, not {len(waiting)}): the model's output on {folder}."
        )
    own = [s if isinstance(s, Path) else _open(waiting.pop(0), options) for s in sources]
    return Negatives(folder, images, [_predictions(source, images, options) for source in own])
