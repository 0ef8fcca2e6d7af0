"""Folders of labels: YOLO's layouts, a folder per class, or one that holds annotation files."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError, some
from fpeval.core.settings import LabelSettings
from fpeval.core.tables import Dataset, Images, no_labels
from fpeval.read.documents import read_xml
from fpeval.read.images import IMAGE_SUFFIXES, absolute, images_at, list_files
from fpeval.read.label_files import is_other_text, label_files, label_folder
from fpeval.read.labels import yolo
from fpeval.read.labels.data_yaml import read_image_list
from fpeval.read.labels.named import UNDRAWN, Label, assemble
from fpeval.read.names import NEGATIVE_WORDS, names_near
from fpeval.read.source import Source


def annotations_in(folder: Path) -> list[Path]:
    """The annotation files in a dataset's folder, or its folder of VOC files."""
    for place in filter(Path.is_dir, [folder / "Annotations", folder / "annotations", folder]):
        xml = list_files(place, {".xml"}, deep=place != folder)
        if xml and read_xml(xml[0]).tag == "annotation":
            return [place]
        pattern = "" if place != folder else "annotat|instances|^labels|^result"
        tables = list_files(place, {".json", ".csv"}, deep=False)
        files = [file for file in tables if re.search(pattern, os.path.basename(file).lower())]
        if files + xml:
            return [Path(file) for file in files + xml]
    return []


def has_voc_files(source: Source) -> bool:
    if not source.is_folder or source.label_files is not None:
        return False
    nested = source.path.name.lower() == "annotations"
    return bool(list_files(source.path, {".xml"}, deep=nested))


def read_yolo(source: Source, settings: LabelSettings) -> Dataset:
    path, images = source.path, source.images
    if not source.is_folder:
        images = images_at(list(dict.fromkeys(read_image_list(path, path.parent))), path.parent)
        return labels_of_images(path, images, yolo.Classes(names_near(path.parent)), settings, [])
    if images.paths and (files := source.label_files) is not None:
        labels = Path(label_folder(os.path.dirname(images.paths[0])))
        classes = yolo.Classes(names_near(path) or names_near(labels))
        return yolo.read_yolo(str(path), images, files, classes, settings, source.notes)
    if not images.paths and not settings.all_negative:
        return _labels_only(path, settings)
    return labels_of_images(path, images, yolo.Classes(names_near(path)), settings, source.notes)


def labels_of_images(
    source: Path, images: Images, classes: yolo.Classes, settings: LabelSettings, notes: list[str]
) -> Dataset:
    if not images.paths:
        raise InputError(f"{source}: no images were found.")
    if (files := label_files(images.paths, notes)) is not None:
        return yolo.read_yolo(str(source), images, files, classes, settings, notes)
    if not settings.all_negative:
        folder = os.path.dirname(images.paths[0])
        expected = re.sub(r"(.*)/images\b", r"\1/labels", folder)
        place = f"no label folder {expected}" if expected != folder else "no label files"
        raise InputError(
            f"{folder} has {place}. If its images truly hold nothing to find, add "
            "`all_negative=True`."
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


def _labels_only(folder: Path, settings: LabelSettings) -> Dataset:
    inner = folder / "labels" if (folder / "labels").is_dir() else folder
    files = [file for file in list_files(inner, {".txt"}) if not is_other_text(file)]
    if not files:
        raise InputError(f"{folder} holds no images and no labels.")
    classes = yolo.Classes(names_near(inner) or names_near(folder))
    pictures = settings.images or re.sub(r"(.*)/labels\b", r"\1/images", absolute(inner))
    if os.path.isdir(pictures) and (paths := list_files(pictures, IMAGE_SUFFIXES)):
        images = images_at(paths, pictures)
        beside = [f"{absolute(inner)}/{name.rpartition('.')[0]}.txt" for name in images.names]
        present = set(files)
        if present.isdisjoint(beside):
            raise InputError(
                f"No label file is named after an image: {files[0]} against {paths[0]}."
            )
        own = [file if file in present else None for file in beside]
        return yolo.read_yolo(str(folder), images, own, classes, settings, [])
    notes = ["No images were found, so the label files are the list of images."]
    images = Images.named([name[:-4] for name in images_at(files, inner).names])
    return yolo.read_yolo(str(folder), images, list(files), classes, settings, notes)


def _subfolders(source: Source) -> list[str]:
    """The subfolder that each image lies under; "" for one at the top."""
    top = len(absolute(source.path)) + 1
    return [path[top : max(path.find("/", top), 0)] for path in source.images.paths or []]


def has_class_folders(source: Source) -> bool:
    if not source.is_folder or source.label_files is not None:
        return False
    names = set(_subfolders(source))
    inside_images = "images" in absolute(source.path).split("/")[-2:]
    return len(names) > 1 and "" not in names and not inside_images


def read_class_folders(source: Source, _: LabelSettings) -> Dataset:
    """Image-level truth: each image's class is its folder."""
    folder, below = source.path, _subfolders(source)
    names = set(below)
    if not names or "" in names:
        raise InputError(f"{folder}: each image must lie in a subfolder named for its class.")
    negative = {
        name
        for name in names
        if name_key(name) in NEGATIVE_WORDS
        or any(re.fullmatch(f"(?i)(no|non|not)[-_ ]?{re.escape(other)}", name) for other in names)
    }
    rows = [
        Label(n, name, UNDRAWN, str(folder)) for n, name in enumerate(below) if name not in negative
    ]
    note = f"{folder} has no label files, so each image's class is its folder"
    note += f", and those in {some(sorted(negative))} are negatives." if negative else "."
    dataset = assemble(folder, source.images, rows, has_boxes=False, notes=[note])
    return replace(dataset, ordered=False)
