"""Tell what kind of dataset a path holds, and which splits it has."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from fpeval.core.errors import InputError, some
from fpeval.core.options import Options
from fpeval.core.tables import Dataset, Images, no_labels
from fpeval.read.documents import opening, read_xml, read_yaml
from fpeval.read.images import IMAGE_SUFFIXES, SPLIT_WORDS, absolute, images_at, list_files
from fpeval.read.labels import yolo
from fpeval.read.labels.data_yaml import DataYaml, read_image_list
from fpeval.read.labels.named import NO_BOX, Label, assemble
from fpeval.read.names import NEGATIVE_WORDS, name_key, names_near

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
WHOLE = ""


@dataclass(frozen=True)
class Split:
    """A split that is read only when asked for. Listing its images can be much cheaper."""

    images: Callable[[], Images]
    read: Callable[[], Dataset]

    @classmethod
    def of(cls, read: Callable[[], Dataset]) -> Split:
        once = cache(read)
        return cls(lambda: once().images, once)


def find_splits(path: Path, options: Options) -> dict[str, Split]:
    """The splits by name; a dataset that has none is the one split `WHOLE`."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if yaml := data_yaml_of(path):
        return _yaml_splits(yaml, options)
    if path.name == "obj.data":
        return find_splits(path.parent, options)
    if path.is_file():
        return {WHOLE: Split.of(partial(_read_file, path, options))}
    return _split_folders(path, options) or {WHOLE: _folder(path, path, options)}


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


def _yaml_splits(yaml: DataYaml, options: Options) -> dict[str, Split]:
    def split(places: list[str]) -> Split:
        notes: list[str] = []
        images = cache(lambda: yaml.images(places, notes))
        return Split(images, lambda: _yolo(yaml.path, images(), yaml.classes(), options, notes))

    return {name: split(places) for name, places in yaml.splits(options.split).items()}


def _split_folders(root: Path, options: Options) -> dict[str, Split]:
    if (sets := root / "ImageSets" / "Main").is_dir() and (root / "Annotations").is_dir():
        return {
            SPLIT_WORDS.get(listing.stem, listing.stem): _voc(
                root / "Annotations", listing, options
            )
            for listing in sorted(sets.glob("*.txt"))
            if listing.stem in (*SPLIT_WORDS, options.split)
        }
    splits = {}
    for word, name in SPLIT_WORDS.items():
        places = [
            f"images/{word}",
            word,
            f"labels/{word}",
            f"obj_{word}_data",
            f"obj_{word.title()}_data",
        ]
        listing = root / f"{word}.txt"
        if listing.is_file() and _is_image_list(listing):
            splits[name] = Split.of(partial(_read_file, listing, options))
        elif folder := next((root / place for place in places if (root / place).is_dir()), None):
            splits[name] = _folder(folder, root, options)
    return splits


def _is_image_list(path: Path) -> bool:
    return Path(opening(path).partition("\n")[0].strip("\"' \r")).suffix.lower() in IMAGE_SUFFIXES


def _read_file(path: Path, options: Options) -> Dataset:
    suffix = path.suffix.lower()
    if suffix == ".json":
        if not opening(path).startswith("["):
            from fpeval.read.labels.coco import read_coco

            return read_coco(path, options)
        if '"score"' in opening(path) and '"data"' not in opening(path):
            raise InputError(f"{path} holds predictions. DATA comes first, then PRED.")
        from fpeval.read.labels.label_studio import read_label_studio

        return read_label_studio(path, options)
    if suffix == ".xml":
        from fpeval.read.labels.cvat import read_cvat
        from fpeval.read.labels.voc import read_voc

        if (root := read_xml(path)).tag == "annotations":
            return read_cvat(root, path, options)
        return read_voc([absolute(path)], path.parent, None, options)
    if suffix == ".txt" and _is_image_list(path):
        images = images_at(list(dict.fromkeys(read_image_list(path, path.parent))), path.parent)
        return _yolo(path, images, yolo.Classes(names_near(path.parent)), options, [])
    if suffix in (*TABLE_SUFFIXES, ".txt"):
        from fpeval.read.labels.table import read_label_table

        return read_label_table(path, options)
    raise InputError(
        f"{path}: DATA must be a data.yaml, a folder, or a COCO, CVAT, Label Studio or CSV file."
    )


def _voc(folder: Path, listing: Path | None, options: Options) -> Split:
    from fpeval.read.labels.voc import read_voc

    return Split.of(lambda: read_voc(list_files(folder, {".xml"}), folder, listing, options))


def _folder(folder: Path, root: Path, options: Options) -> Split:
    inner = next((folder / n for n in ("images", "JPEGImages") if (folder / n).is_dir()), folder)
    images = cache(lambda: images_at(list_files(inner, IMAGE_SUFFIXES), root))
    read = cache(lambda: _read_folder(folder, images(), options))
    return Split(lambda: images() if len(images()) else read().images, read)


def _read_folder(folder: Path, images: Images, options: Options) -> Dataset:
    paths, notes = images.paths or [], list[str]()
    if paths and (files := yolo.label_files(paths, notes)) is not None:
        labels = Path(yolo.label_folder(os.path.dirname(paths[0])))
        names = names_near(folder) or names_near(labels)
        return yolo.read_yolo(str(folder), images, files, yolo.Classes(names), options, notes)
    if not options.all_negative:
        if annotations := _annotations_in(folder, options):
            return annotations
        if not paths:
            return _labels_only(folder, options)
        if by_class := _class_folders(folder, images):
            return by_class
    return _yolo(folder, images, yolo.Classes(names_near(folder)), options, notes)


def _annotations_in(folder: Path, options: Options) -> Dataset | None:
    places = [folder / name for name in ("Annotations", "annotations", "")]
    for place in filter(Path.is_dir, places):
        xml = list_files(place, {".xml"}, deep=place != folder)
        if xml and read_xml(xml[0]).tag == "annotation":
            return _voc(place, None, options).read()
        pattern = "" if place != folder else "annotat|instances|^labels|^result"
        files = [
            Path(file)
            for file in list_files(place, {".json", ".csv"}, deep=False)
            if re.search(pattern, os.path.basename(file).lower())
        ] + [Path(file) for file in xml]
        if len(files) > 1:
            raise InputError(f"{place} has several annotation files; name one: {some(files)}.")
        if files:
            return _read_file(files[0], options)
    return None


def _labels_only(folder: Path, options: Options) -> Dataset:
    inner = folder / "labels" if (folder / "labels").is_dir() else folder
    files = [file for file in list_files(inner, {".txt"}) if not yolo.is_other_text(file)]
    if not files:
        raise InputError(f"{folder} holds no images and no labels.")
    classes = yolo.Classes(names_near(inner) or names_near(folder))
    pictures = options.images or re.sub(r"(.*)/labels\b", r"\1/images", absolute(inner))
    if os.path.isdir(pictures) and (paths := list_files(pictures, IMAGE_SUFFIXES)):
        images = images_at(paths, pictures)
        beside = [f"{absolute(inner)}/{name.rpartition('.')[0]}.txt" for name in images.names]
        present = set(files)
        if present.isdisjoint(beside):
            raise InputError(
                f"No label file is named after an image: {files[0]} against {paths[0]}."
            )
        own = [file if file in present else None for file in beside]
        return yolo.read_yolo(str(folder), images, own, classes, options, [])
    notes = ["No images were found, so the label files are the list of images."]
    images = Images.named([name[:-4] for name in images_at(files, inner).names])
    return yolo.read_yolo(str(folder), images, list(files), classes, options, notes)


def _class_folders(folder: Path, images: Images) -> Dataset | None:
    """Image-level truth: each image's class is its folder."""
    below = [path[len(absolute(folder)) + 1 :].partition("/") for path in images.paths or []]
    names = {name for name, _, _ in below}
    if (
        len(names) < 2
        or not all(rest for _, _, rest in below)
        or "images" in absolute(folder).split("/")[-2:]
    ):
        return None
    negative = {
        name
        for name in names
        if name_key(name) in NEGATIVE_WORDS
        or any(re.fullmatch(f"(?i)(no|non|not)[-_ ]?{re.escape(other)}", name) for other in names)
    }
    rows = [
        Label(row, name, NO_BOX, str(folder))
        for row, (name, _, _) in enumerate(below)
        if name not in negative
    ]
    note = f"{folder} has no label files, so each image's class is its folder"
    note += f", and those in {some(sorted(negative))} are negatives." if negative else "."
    return replace(assemble(folder, images, rows, has_boxes=False, notes=[note]), ordered=False)


def _yolo(
    source: Path, images: Images, classes: yolo.Classes, options: Options, notes: list[str]
) -> Dataset:
    if not images.paths:
        raise InputError(f"{source}: no images were found.")
    if (files := yolo.label_files(images.paths, notes)) is not None:
        return yolo.read_yolo(str(source), images, files, classes, options, notes)
    if not options.all_negative:
        folder = os.path.dirname(images.paths[0])
        expected = re.sub(r"(.*)/images\b", r"\1/labels", folder)
        place = f"no label folder {expected}" if expected != folder else "no label files"
        raise InputError(
            f"{folder} has {place}. If its images truly hold nothing to find, add --all-negative."
        )
    return Dataset(
        source=str(source),
        images=images,
        labels=no_labels(),
        names=classes.names,
        named=classes.named and bool(classes.names),
        normalised=True,
        notes=notes,
    )
