"""Where the YOLO label file of each image is."""

from __future__ import annotations

import os
import re
from collections import defaultdict

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.read.documents import opening
from fpeval.read.images import list_files, plain, stem_of

_USUALLY_NOT_ROWS = re.compile(
    r"(?i)(classes|train|val|valid|test|labels|readme.*|license.*|notes|\..*)\.txt"
)
_ROW = re.compile(r"[^\n]*?([ \t,;]+[-+]?[\d.][\d.,e+-]*){4}[ \t,;]*(\r?\n|\r|\Z)")


def label_folder(image_folder: str) -> str:
    """Ultralytics' rule: the last `images` in the path becomes `labels`."""
    parts = image_folder.split("/")
    for place in reversed(range(len(parts))):
        if parts[place].lower() in ("images", "jpegimages"):
            for word in ("labels", "Labels"):
                if os.path.isdir(folder := "/".join([*parts[:place], word, *parts[place + 1 :]])):
                    return folder
            break
    return image_folder


def label_files(paths: list[str], notes: list[Note]) -> list[str | None] | None:
    """Each image's label file. None if the images have no labels anywhere."""
    rows_by_folder = defaultdict(list)
    for row, path in enumerate(paths):
        rows_by_folder[path[: path.rfind("/")]].append(row)
    files: list[str | None] = [None] * len(paths)
    orphans: list[str] = []
    bare = []
    for images, rows in rows_by_folder.items():
        folder = label_folder(images)
        listed = (
            list_files(folder, {".txt"}, deep=False, hidden=True) if os.path.isdir(folder) else []
        )
        by_stem = {path[len(folder) + 1 : -4]: path for path in listed}
        for row in rows:
            files[row] = by_stem.get(stem_of(paths[row]))
        used = {files[row] for row in rows}
        spare = {plain(stem): path for stem, path in by_stem.items() if path not in used}
        for row in rows if spare else ():
            files[row] = files[row] or spare.pop(plain(stem_of(paths[row])), None)
        if folder != images:
            orphans += [path for path in spare.values() if not is_other_text(path)]
        elif not any(files[row] for row in rows):
            bare.append(images)
    if not any(files):
        if orphans and len(rows_by_folder) == 1 and not _listed_apart(orphans, paths):
            raise InputError(
                f"No label file is named after an image: {orphans[0]} against {paths[0]}."
            )
        return None
    if bare:
        notes.append(Note("folders_without_labels", folders=list(bare)))
    if orphans and not _listed_apart(orphans, paths):
        notes.append(Note("stray_label_files", count=len(orphans), files=list(orphans)))
    return files


def _listed_apart(orphans: list[str], paths: list[str]) -> bool:
    """Whether the spare label files belong to images of another split in the same folder."""
    folder = os.path.dirname(paths[0])
    suffix = os.path.splitext(paths[0])[1]
    return os.path.exists(f"{folder}/{os.path.basename(orphans[0])[:-4]}{suffix}")


def is_other_text(path: str) -> bool:
    """Whether it is a README, a list of names or the like. No file is that by its name alone."""
    if not _USUALLY_NOT_ROWS.fullmatch(name := os.path.basename(path)):
        return False
    # An empty `license_7.txt` is a negative's.
    return not (_ROW.match(text) if (text := opening(path)) else re.search(r"\d", name))
