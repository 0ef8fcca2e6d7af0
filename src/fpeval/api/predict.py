"""Run a model once and save its predictions."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import structs

from fpeval.api.entry import entry_point
from fpeval.core.errors import InputError, cannot_apply
from fpeval.core.files import atomic
from fpeval.core.notes import Note
from fpeval.core.options import (
    InferenceOptions,
    LabelOptions,
    PathLike,
    PredictOptions,
    checked,
)
from fpeval.core.records import Record
from fpeval.core.tables import Images
from fpeval.infer.cache import cached_run
from fpeval.infer.spec import Spec
from fpeval.join.splits import pick_split
from fpeval.read.arrow import dictionary, open_parquet, to_numpy
from fpeval.read.clips import holds_clips, list_clips
from fpeval.read.images import (
    IMAGE_SUFFIXES,
    absolute,
    images_at,
    suffix_of,
)
from fpeval.read.predictions import saved
from fpeval.read.predictions.folders import weights_in
from fpeval.read.splits import find_splits
from fpeval.read.training_run import trained_classes

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Predicted(Record, frozen=True):
    path: str
    video: bool
    files: int
    files_with_detections: int
    detections: int
    unreadable: int
    floor: float | None
    notes: list[str]


@entry_point(PredictOptions, "`predict` saves every detection of every class, and judges none")
def predict(
    data: PathLike, model: PathLike, out: PathLike, **options: Unpack[PredictOptions]
) -> Predicted:
    """Run a model once, and save a file that serves as `pred` everywhere.

    Parameters
    ----------
    data : a dataset, an image, a video, or a folder of either
    model : weights, or a training run's folder
    out : the `.parquet` file to write

    Examples
    --------
    >>> fpeval.predict("data.yaml", "best.pt", "val.parquet").path
    'val.parquet'
    """
    out = Path(out)
    if out.suffix != ".parquet":
        raise InputError(f"`out=` must be a file name that ends in .parquet, not {out}.")
    if out.exists() and not _is_ours(out):
        raise InputError(f"{out} exists and is not saved predictions, so it was left as it is.")
    if not (weights := weights_in(Path(model), even_if_saved=True)):
        raise InputError(f"{model} is not weights, or a training run folder that holds some.")
    files = _inputs(Path(data), checked(options, LabelOptions))
    notes: list[Note] = []
    video = files.noun == "clip"
    if not video and (options["stride"] or 1) > 1:
        notes.append(cannot_apply("stride", Note("for_video"), options["optional"]))
        options["stride"] = None
    spec = Spec.of(weights, checked(options, InferenceOptions))
    with cached_run(spec, files, notes) as shards:
        copied = _copy(shards, out, trained_classes(weights))
    if copied.unreadable:
        notes.append(Note("unreadable_saved", files=copied.unreadable))
    return Predicted(
        path=str(out),
        video=video,
        files=len(files),
        notes=[str(note) for note in notes],
        **copied._asdict(),
    )


class _Copied(NamedTuple):
    files_with_detections: int
    detections: int
    unreadable: int
    floor: float | None


def _copy(shards: list[Path], out: Path, trained_on: list[int] | None) -> _Copied:
    header = saved.read_header(shards[0])
    assert header is not None
    header = structs.replace(header, trained_on=trained_on)
    detections = 0
    unreadable = 0
    with_detections: set[str] = set()
    with atomic(out) as partial, saved.writer(partial, saved.schema_for(header)) as writer:
        for table in _row_groups(shards):
            found = ~np.isnan(to_numpy(table["score"]))
            image, names = dictionary(table["image"])
            detections += int(found.sum())
            with_detections.update(names[row] for row in np.unique(image[found]))
            unreadable += table["width"].null_count
            writer.write_table(table)
    return _Copied(len(with_detections), detections, unreadable, header.floor)


def _row_groups(shards: list[Path]) -> Iterator[Any]:
    """Small shards are gathered, and a long clip's is never in memory whole."""
    waiting = []
    for shard in shards:
        with open_parquet(shard) as file:
            for group in range(file.num_row_groups):
                waiting.append(file.read_row_group(group))
                if sum(map(len, waiting)) >= saved.ROWS_PER_GROUP:
                    yield pa.concat_tables(waiting)
                    waiting = []
    if waiting:
        yield pa.concat_tables(waiting)


def _is_ours(path: Path) -> bool:
    try:
        return saved.read_header(path) is not None
    except InputError:
        return False


def _inputs(data: Path, settings: LabelOptions) -> Images:
    """The images or clips to run on. Labels are not needed."""
    if suffix_of(data.name) in IMAGE_SUFFIXES and data.is_file():
        return images_at([absolute(data)], data.parent)
    if holds_clips(data):
        return list_clips(data)
    splits = find_splits(data, settings)
    return splits[pick_split(data, splits, settings["split"])].images()
