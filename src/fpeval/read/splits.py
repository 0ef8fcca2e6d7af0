"""The splits that a dataset has, each of which is read only when asked for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from fpeval.core.errors import InputError, some
from fpeval.core.settings import LabelSettings
from fpeval.core.tables import Dataset, Images
from fpeval.read.documents import read_yaml
from fpeval.read.formats import read_labels
from fpeval.read.images import SPLIT_WORDS, list_files
from fpeval.read.labels.data_yaml import DataYaml
from fpeval.read.labels.folders import labels_of_images
from fpeval.read.labels.voc import read_voc
from fpeval.read.source import Source

WHOLE = ""


@dataclass(frozen=True)
class Split:
    """Listing a split's images can be much cheaper than reading it."""

    images: Callable[[], Images]
    read: Callable[[], Dataset]


def find_splits(path: Path, settings: LabelSettings) -> dict[str, Split]:
    """The splits by name; a dataset that has none is the one split `WHOLE`."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if settings.format in (None, "yolo") and (yaml := data_yaml_of(path)):
        places = yaml.splits(settings.split)
        return {name: _yaml_split(yaml, places[name], settings) for name in places}
    path = path.parent if path.name == "obj.data" else path
    splits = _split_folders(path, settings) if path.is_dir() else {}
    return splits or {WHOLE: _split(Source(path), settings)}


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


def _yaml_split(yaml: DataYaml, places: list[str], settings: LabelSettings) -> Split:
    notes: list[str] = []
    images = cache(lambda: yaml.images(places, notes))

    def read() -> Dataset:
        dataset = labels_of_images(yaml.path, images(), yaml.classes(), settings, notes)
        return replace(dataset, format="yolo")

    return Split(images, read)


def _split(source: Source, settings: LabelSettings) -> Split:
    read = cache(lambda: read_labels(source, settings))
    return Split(lambda: source.images if len(source.images) else read().images, read)


def _voc_split(folder: Path, listing: Path, settings: LabelSettings) -> Split:
    read = cache(lambda: read_voc(list_files(folder, {".xml"}), folder, listing, settings))
    return Split(lambda: read().images, read)


def _split_folders(root: Path, settings: LabelSettings) -> dict[str, Split]:
    sets, annotations = root / "ImageSets" / "Main", root / "Annotations"
    if settings.format in (None, "voc") and sets.is_dir() and annotations.is_dir():
        return {
            SPLIT_WORDS.get(listing.stem, listing.stem): _voc_split(annotations, listing, settings)
            for listing in sorted(sets.glob("*.txt"))
            if listing.stem in (*SPLIT_WORDS, settings.split)
        }
    splits = {}
    for word, name in SPLIT_WORDS.items():
        places = f"images/{word} {word} labels/{word} obj_{word}_data obj_{word.title()}_data"
        listing = Source(root / f"{word}.txt")
        if listing.path.is_file() and listing.is_image_list:
            splits[name] = _split(listing, settings)
        elif folder := next(filter(Path.is_dir, map(root.joinpath, places.split())), None):
            splits[name] = _split(Source(folder, root), settings)
    return splits
