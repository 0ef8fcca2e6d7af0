"""The splits that a dataset has, each of which is read only when asked for."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import LabelOptions
from fpeval.core.tables import Dataset, Images
from fpeval.core.text import some
from fpeval.read.documents import read_yaml
from fpeval.read.foreign import naming_foreign_formats
from fpeval.read.formats import read_labels, without_empty_marks
from fpeval.read.images import SPLIT_WORDS, list_files, posix, split_name, splits_named_by
from fpeval.read.labels.data_yaml import DataYaml
from fpeval.read.labels.folders import annotations_in, labels_of_images, labels_only
from fpeval.read.labels.voc import read_voc
from fpeval.read.source import Source

WHOLE = ""


@dataclass(frozen=True)
class Split:
    """Listing a split's images can be much cheaper than reading it."""

    images: Callable[[], Images]
    read: Callable[[], Dataset]


def find_splits(path: Path, settings: LabelOptions) -> dict[str, Split]:
    """The splits by name; a dataset that has none is the one split `WHOLE`."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if settings["format"] in (None, "yolo") and (yaml := data_yaml_of(path)):
        places = yaml.splits(settings["split"])
        return {name: _yaml_split(yaml, places[name], settings) for name in places}
    path = path.parent if path.name == "obj.data" else path
    splits = _split_folders(path, settings) if path.is_dir() else {}
    return splits or _declared_splits(Source(path), settings)


def data_yaml_of(path: Path) -> DataYaml | None:
    """The dataset file that `path` is, or holds."""
    if path.is_file():
        return DataYaml.read(path) if path.suffix.lower() in (".yaml", ".yml") else None
    if (path / "data.yaml").is_file():
        return DataYaml.read(path / "data.yaml")
    files = [Path(file) for file in list_files(path, {".yaml", ".yml"}, deep=False)]
    files = [file for file in files if {"names", "nc"} & read_yaml(file).keys()]
    if len(files) > 1:
        raise InputError(f"{path} has several dataset files; name one: {some(files)}.")
    return DataYaml.read(files[0]) if files else None


def _yaml_split(yaml: DataYaml, places: list[str], settings: LabelOptions) -> Split:
    notes: list[Note] = []
    images = cache(lambda: yaml.images(places, notes))

    def read() -> Dataset:
        labels = yaml.path.parent / re.sub(
            r"^(\.\.?/)*(.*)\bimages\b", r"\2labels", posix(places[0])
        )
        with naming_foreign_formats(yaml.path):
            if settings["images"] and len(places) == 1 and labels.is_dir():
                dataset = labels_only(labels, yaml.classes(), settings)
            else:
                dataset = labels_of_images(yaml.path, images(), yaml.classes(), settings, notes)
        return without_empty_marks(replace(dataset, source=str(yaml.path), format="yolo"))

    return Split((lambda: read().images) if settings["images"] else images, read)


def _declared_splits(source: Source, settings: LabelOptions) -> dict[str, Split]:
    """An annotation file may give each image a split."""
    whole = _split(source, settings)
    annotated = not source.is_folder or (source.label_files is None and annotations_in(source))
    subsets = whole.read().images.subsets if annotated and not settings["all_negative"] else None
    names = _by_split_name(dict.fromkeys(subsets or ()))
    if not subsets or (len(names) < 2 and not names.keys() & SPLIT_WORDS.keys()):
        return {WHOLE: whole}

    def split(written: str) -> Split:
        read = cache(lambda: whole.read().subset(np.array(subsets) == written))
        return Split(lambda: read().images, read)

    return {name or "unassigned": split(written) for name, written in names.items()}


def _by_split_name(words: Iterable[str]) -> dict[str, str]:
    """Each word by the split that it means; by itself, where two would mean the same."""
    names = {word: split_name(word) for word in words}
    repeats = Counter(names.values())
    return {name if repeats[name] == 1 else word: word for word, name in names.items()}


def _split(source: Source, settings: LabelOptions) -> Split:
    read = cache(lambda: read_labels(source, settings))
    return Split(
        lambda: source.images if len(source.images) and not settings["images"] else read().images,
        read,
    )


def _voc_split(folder: Path, listing: Path, settings: LabelOptions) -> Split:
    read = cache(
        lambda: without_empty_marks(
            read_voc(list_files(folder, {".xml"}), folder, listing, settings)
        )
    )
    return Split(lambda: read().images, read)


def _inside(folder: Path, name: str) -> Path:
    """A file or folder in whichever letter case it has."""
    entries = folder.iterdir() if folder.is_dir() and not (folder / name).exists() else ()
    return next((path for path in entries if path.name.lower() == name.lower()), folder / name)


def _voc_splits(root: Path, settings: LabelOptions) -> dict[str, Split]:
    sets = _inside(root, "ImageSets")
    annotations = _inside(root, "Annotations")
    if settings["format"] not in (None, "voc") or not (sets.is_dir() and annotations.is_dir()):
        return {}
    places = _inside(sets, "Main"), sets, _inside(sets, "Segmentation")
    lists = next(filter(None, (sorted(place.glob("*.txt")) for place in places)), [])
    paths = {path.stem: path for path in lists}
    names = _by_split_name(paths)
    # Beside the usual splits lie their unions, and a list for each class.
    usual = {
        n: w for n, w in names.items() if split_name(n) in SPLIT_WORDS or n == settings["split"]
    }
    return {n: _voc_split(annotations, paths[w], settings) for n, w in (usual or names).items()}


def _split_folders(root: Path, settings: LabelOptions) -> dict[str, Split]:
    if splits := _voc_splits(root, settings):
        return splits
    sources: dict[str, Source] = {}
    # Later places win, and lists of images over all of them.
    for folder in (_inside(root, "labels"), root, _inside(root, "images")):
        entries = os.scandir(folder) if folder.is_dir() else ()
        found = {re.sub("^obj_(.*)_data$", r"\1", e.name): e.path for e in entries if e.is_dir()}
        for name, word in _by_split_name(sorted(found)).items():
            if split_name(name) in SPLIT_WORDS:
                sources[name] = Source(Path(found[word]), root)
    lists = {Path(path).stem: Source(Path(path)) for path in list_files(root, {".txt"}, deep=False)}
    for name, word in _by_split_name(lists).items():
        if split_name(name) in SPLIT_WORDS and lists[word].is_image_list:
            sources[name] = lists[word]
    # The folders may hold only images, with their labels in files at the top.
    files = annotations_in(Source(root)) if sources and not settings["all_negative"] else []
    if files and not any(
        not s.is_folder or s.label_files or annotations_in(s) for s in sources.values()
    ):
        by_name = {
            name: Source(file) for file in files for name in splits_named_by(root / "_" / file.name)
        }
        sources = by_name if len(by_name) == len(files) else {}
    return {name: _split(source, settings) for name, source in sources.items()}


def splits_around(
    path: Path, split: str | None, settings: LabelOptions
) -> tuple[Path, str | None, dict[str, Split]]:
    """The dataset's root, the split that was read, and all its splits.

    `path` may also be one split's folder, or the file in it.
    """
    inner = next((p for p in (path, path.parent) if split_name(p.name) in SPLIT_WORDS), None)
    if inner and not split:
        path = inner.parent
        split = split_name(inner.name)
    return path, split, find_splits(path, settings) if split else {}
