"""Run a model once and save its predictions."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fpeval.core.errors import InputError, counted
from fpeval.core.files import atomic
from fpeval.core.options import Options, PathLike
from fpeval.core.tables import Images
from fpeval.infer.cache import cached_run
from fpeval.join.splits import pick_split
from fpeval.read.arrow import dictionary, open_parquet, to_numpy
from fpeval.read.clips import list_clips
from fpeval.read.images import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    absolute,
    images_at,
    list_files,
    suffix_of,
)
from fpeval.read.labels.layout import data_yaml_of, find_splits
from fpeval.read.predictions import saved
from fpeval.read.predictions.layout import weights_in


@dataclass(frozen=True)
class Predicted:
    path: str
    video: bool
    files: int
    files_with_detections: int
    detections: int
    unreadable: int
    floor: float | None
    notes: list[str]


def predict(data: PathLike, model: PathLike, out: PathLike, **options: Any) -> Predicted:
    """Run `model` on a dataset's images, or on videos, and save one Parquet file at `out`."""
    settings, out = Options(**options), Path(out)
    if out.suffix != ".parquet":
        raise InputError(f"--out must be a file name that ends in .parquet, not {out}.")
    if out.exists() and not _is_ours(out):
        raise InputError(f"{out} exists and is not saved predictions, so it was left as it is.")
    if not (weights := weights_in(Path(model), even_if_saved=True)):
        raise InputError(f"{model} is not weights, or a training run folder that holds some.")
    files, video = _inputs(Path(data), settings)
    notes: list[str] = []
    shards = cached_run(weights, files, settings, notes, video=video)
    header = saved.read_header(shards[0])
    assert header is not None

    detections = with_detections = unreadable = 0
    waiting: list[Any] = []
    with atomic(out) as partial, saved.writer(partial, saved.schema_for(header)) as writer:
        for shard in shards:
            with open_parquet(shard) as file:
                waiting.append(table := file.read())
            found = ~np.isnan(to_numpy(table["score"], np.nan))
            detections += int(found.sum())
            with_detections += len(np.unique(dictionary(table["image"])[0][found]))
            unreadable += table["width"].null_count
            if sum(map(len, waiting)) >= saved.ROWS_PER_GROUP or shard == shards[-1]:
                writer.write_table(pa.concat_tables(waiting), saved.ROWS_PER_GROUP)
                waiting.clear()
    if unreadable:
        notes.append(
            f"{counted(unreadable, 'file')} could not be read; evaluating needs --skip-unreadable."
        )
    return Predicted(
        str(out), video, len(files), with_detections, detections, unreadable, header.floor, notes
    )


def _is_ours(path: Path) -> bool:
    try:
        return saved.read_header(path) is not None
    except InputError:
        return False


def _inputs(data: Path, options: Options) -> tuple[Images, bool]:
    """The files to run on, and whether they are videos. Labels are not needed."""
    if suffix_of(data.name) in IMAGE_SUFFIXES and data.is_file():
        return images_at([absolute(data)], data.parent), False
    only_videos = data.is_dir() and not data_yaml_of(data) and not list_files(data, IMAGE_SUFFIXES)
    if suffix_of(data.name) in VIDEO_SUFFIXES or (only_videos and list_files(data, VIDEO_SUFFIXES)):
        return list_clips(data), True
    splits = find_splits(data, options)
    return splits[pick_split(data, splits, options.split)].images(), False
