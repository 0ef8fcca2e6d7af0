"""Folders of labels: YOLO's layouts, a folder per class, or one that holds annotation files."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.options import LabelOptions
from fpeval.core.tables import Dataset, Images, no_labels
from fpeval.core.text import some
from fpeval.read.documents import opening, read_xml
from fpeval.read.foreign import annotations_under
from fpeval.read.images import (
    IMAGE_SUFFIXES,
    SPLIT_WORDS,
    absolute,
    images_at,
    list_files,
    split_name,
)
from fpeval.read.label_files import is_other_text, label_files, label_folder
from fpeval.read.labels import yolo
from fpeval.read.labels.data_yaml import read_image_list
from fpeval.read.labels.named import UNDRAWN, Label, assemble
from fpeval.read.locate import located, pair
from fpeval.read.names import NEGATIVE_WORDS, names_near, wanted_keys
from fpeval.read.source import Source

_LABELME = re.compile(r'\A\{[\s\S]*?"(shapes"\s*:\s*\[|imagePath"|imageData")')


def labelme_files(folder: Path) -> list[str]:
    return [file for file in list_files(folder, {".json"}) if _LABELME.search(opening(file))]


def is_labelme(source: Source) -> bool:
    if not source.is_folder:
        return source.suffix == ".json" and bool(_LABELME.search(source.start))
    some_files = list_files(source.path, {".json"})[:8] if source.label_files is None else []
    return any(_LABELME.search(opening(file)) for file in some_files)


def annotations_in(source: Source) -> list[Path]:
    """The annotation files in a dataset's folder, or its folder of VOC files."""
    files = _annotation_files(source.path)
    return [] if files and is_labelme(source) else files


def _annotation_files(folder: Path) -> list[Path]:
    for place in filter(Path.is_dir, [folder / "Annotations", folder / "annotations", folder]):
        xml = list_files(place, {".xml"}, deep=place != folder)
        if xml and read_xml(xml[0]).tag == "annotation":
            return [place]
        pattern = "" if place != folder else "annotat|instances|^labels|^result|ndjson$"
        tables = list_files(place, {".json", ".csv", ".ndjson"}, deep=False)
        files = [file for file in tables if re.search(pattern, os.path.basename(file).lower())]
        if files + xml:
            return [Path(file) for file in files + xml]
    return []


def has_voc_files(source: Source) -> bool:
    if not source.is_folder or source.label_files is not None:
        return False
    nested = source.path.name.lower() == "annotations"
    return bool(list_files(source.path, {".xml"}, deep=nested))


def read_yolo(source: Source, settings: LabelOptions) -> Dataset:
    path = source.path
    images = source.images
    if not source.is_folder:
        notes: list[Note] = []
        listed = list(dict.fromkeys(read_image_list(path, path.parent, notes)))
        classes = yolo.Classes(names_near(path.parent))
        return labels_of_images(path, images_at(listed, path.parent), classes, settings, notes)
    if images.paths and (files := source.label_files) is not None:
        labels = Path(label_folder(os.path.dirname(images.paths[0])))
        classes = yolo.Classes(names_near(path) or names_near(labels))
        return yolo.read_yolo(str(path), images, files, classes, settings, source.notes)
    if (settings["images"] or not images.paths) and not settings["all_negative"]:
        return labels_only(path, yolo.Classes([]), settings)
    return labels_of_images(path, images, yolo.Classes(names_near(path)), settings, source.notes)


def labels_of_images(
    source: Path, images: Images, classes: yolo.Classes, settings: LabelOptions, notes: list[Note]
) -> Dataset:
    if not (paths := images.paths):
        raise InputError(f"{source}: no images were found.")
    if (files := label_files(paths, notes)) is not None:
        if settings["images"]:
            images = located(images, source, settings["images"])
        return yolo.read_yolo(str(source), images, files, classes, settings, notes)
    if not settings["all_negative"]:
        folder = os.path.dirname(paths[0])
        expected = re.sub(r"(.*)/images\b", r"\1/labels", folder)
        _refuse_other_annotations(folder, source if source.is_dir() else source.parent)
        place = f"no label folder {expected}" if expected != folder else "no label files"
        if os.path.isdir(expected) and expected != folder:
            place = f"no label file in {expected}"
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


def _refuse_other_annotations(images: str, root: Path) -> None:
    """Look in the images' folder, and in those that lie beside it under the dataset's own names."""
    places = [Path(images), *(root / name for name in ("Annotations", "annotations"))]
    if found := re.match(r"(?i)(.*)/(jpeg)?(images?|img)_?\d?(/|$)", images):
        places += [p for p in Path(found[1]).iterdir() if re.match("(?i)annot|label|gt", p.name)]
    files = [
        file
        for place in places
        for file in annotations_under(place) or [str(place)]
        if os.path.isfile(file)
    ]
    # Another split's YOLO labels say nothing of these images.
    if files := [file for file in files if not re.search(r"(?i)/labels/.*\.txt$", str(file))]:
        raise InputError(
            f"{images} has no YOLO labels, but there are other files that may label it: "
            f"{some(files, 2)}. Pass the file or the folder that does, with `format=` if need be."
        )


def labels_only(folder: Path, classes: yolo.Classes, settings: LabelOptions) -> Dataset:
    """Label files whose images are elsewhere, or nowhere."""
    inner = folder / "labels" if (folder / "labels").is_dir() else folder
    files = [file for file in list_files(inner, {".txt"}) if not is_other_text(file)]
    if not files:
        raise InputError(f"{folder} holds no images and no labels.")
    classes = classes if classes.names else yolo.Classes(names_near(inner) or names_near(folder))
    names = [name[:-4] for name in images_at(files, inner).names]
    pictures = Path(settings["images"] or re.sub(r"(.*)/labels\b", r"\1/images", absolute(inner)))
    pictures = pictures / inner.name if (pictures / inner.name).is_dir() else pictures
    if not (paths := list_files(pictures, IMAGE_SUFFIXES) if pictures.is_dir() else []):
        if settings["images"]:
            raise InputError(f"`images=` {settings['images']} holds no images.")
        notes = [Note("labels_list_the_images")]
        return yolo.read_yolo(
            str(folder), Images.named(names), list(files), classes, settings, notes
        )
    own = dict(zip(pair([f"{name}.jpg" for name in names], paths), files, strict=True))
    if not any(own):
        raise InputError(f"No label file is named after an image: {files[0]} against {paths[0]}.")
    if split_name(inner.name) in SPLIT_WORDS:
        # One folder may hold the images of every split.
        others = [f"{file[:-4]}.jpg" for file in list_files(inner.parent, {".txt"})]
        elsewhere = set(pair(others, paths)) - set(own)
        paths = [path for path in paths if path not in elsewhere]
    left_out = len(files) - len(set(filter(None, own)))
    notes = [Note("labels_without_images", files=left_out)] if left_out else []
    images = images_at(paths, pictures)
    return yolo.read_yolo(str(folder), images, [*map(own.get, paths)], classes, settings, notes)


def _subfolders(source: Source) -> list[str]:
    """The subfolder that each image lies under; "" for one at the top."""
    top = len(absolute(source.path)) + 1
    return [path[top : max(path.find("/", top), 0)] for path in source.images.paths or []]


def has_class_folders(source: Source) -> bool:
    if not source.is_folder or source.label_files is not None:
        return False
    names = set(_subfolders(source))
    inside_images = "images" in absolute(source.path).split("/")[-2:]
    if len(names) < 2 or "" in names or inside_images:
        return False
    return len(annotations_under(source.path)) < max(len(source.images) / 2, 2)


def read_class_folders(source: Source, settings: LabelOptions) -> Dataset:
    """Image-level truth: each image's class is its folder."""
    folder = source.path
    below = _subfolders(source)
    names = set(below)
    if not names or "" in names:
        raise InputError(f"{folder}: each image must lie in a subfolder named for its class.")
    negative = {
        name
        for name in names
        if name_key(name) in NEGATIVE_WORDS
        or any(re.fullmatch(f"(?i)(no|non|not)[-_ ]?{re.escape(other)}", name) for other in names)
    }
    negative = {name for name in negative if name_key(name) not in wanted_keys(settings)}
    rows = [
        Label(n, name, UNDRAWN, str(folder)) for n, name in enumerate(below) if name not in negative
    ]
    note = Note("folders_are_classes", folder=folder)
    if negative:
        note = Note("folders_are_classes_or_negatives", folder=folder, negative=sorted(negative))
    dataset = assemble(folder, source.images, rows, has_boxes=False, notes=[note])
    return replace(dataset, ordered=False)
