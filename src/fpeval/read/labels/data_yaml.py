"""Ultralytics' `data.yaml`: its classes, and each split's images. Nothing in it is run."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from fpeval.core.errors import InputError, check_class_count
from fpeval.core.notes import Note
from fpeval.core.tables import Images
from fpeval.core.text import counted, some
from fpeval.read.documents import read_json, read_lines, read_yaml
from fpeval.read.images import IMAGE_SUFFIXES, SPLIT_WORDS, absolute, images_at, list_files, posix
from fpeval.read.label_files import label_folder
from fpeval.read.labels.yolo import Classes
from fpeval.read.names import listed_names

_NOT_SPLITS = {"path", "names", "nc", "download", "kpt_shape", "flip_idx", "channels", "roboflow"}


@dataclass(frozen=True)
class DataYaml:
    path: Path
    entries: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> DataYaml:
        entries = {key.lower(): value for key, value in read_yaml(path).items()}
        return cls(path, {k: v for k, v in entries.items() if v and v not in ("null", "~", "None")})

    def splits(self, asked: str | None) -> dict[str, list[str]]:
        """Each split's folders and lists, as written."""
        splits = {}
        for key, value in self.entries.items():
            if key in SPLIT_WORDS or (key == asked and key not in _NOT_SPLITS):
                places = value if isinstance(value, list) else [value]
                if not all(isinstance(place, str) for place in places):
                    raise InputError(f"{self.path}: `{key}` must be a path or a list of paths.")
                splits[SPLIT_WORDS.get(key, key)] = places
        if not splits:
            raise InputError(f"{self.path}: no `train`, `val` or `test` key; is this a data.yaml?")
        return splits

    def kpt_shape(self) -> tuple[int, int] | None:
        keypoints = self._integers("kpt_shape", 2)
        return (keypoints[0], keypoints[1]) if keypoints else None

    def classes(self) -> Classes:
        count = self._integers("nc", 1)
        if "names" in self.entries:
            names = listed_names(self.entries["names"], self.path)
            if count and count != [len(names)]:
                raise InputError(f"{self.path}: `nc` is {count[0]}, but `names` has {len(names)}.")
            return Classes(names)
        check_class_count(sum(count), self.path)
        return Classes([f"class_{index}" for index in range(sum(count))], named=False)

    def images(self, places: list[str], notes: list[Note]) -> Images:
        paths: list[str] = []
        root = self.path.parent
        for written in places:
            root, place = self.find(written, notes)
            is_list = place.is_file()
            paths += (
                read_image_list(place, root, notes)
                if is_list
                else list_files(place, IMAGE_SUFFIXES)
            )
        unique = list(dict.fromkeys(paths))
        if repeats := len(paths) - len(unique):
            notes.append(Note("repeated_images", images=repeats))
        return images_at(unique, root)

    def find(self, written: str, notes: list[Note]) -> tuple[Path, Path]:
        """The dataset's root, and the folder or list that `written` means."""
        if found := self._as_written(written):
            inside = Path(absolute(found[1])).is_relative_to(absolute(self.path.parent))
            if not (inside or os.path.isabs(self._base) or os.path.isabs(written)):
                notes.append(
                    Note(
                        "path_taken", written=written, file=self.path.name, found=absolute(found[1])
                    )
                )
            return found
        here = self.path.parent
        whole = f"{self._base}/{posix(written)}".strip("/")
        if (moved := relocate(whole, [here])) and not self._is_anothers(written, moved):
            notes.append(Note("path_moved", written=written, file=self.path.name, found=moved))
            return here, moved
        raise InputError(
            f"{self.path}: cannot find {written!r} (looked for "
            f"{here / self._base / posix(written)})."
        )

    @property
    def _base(self) -> str:
        if not isinstance(base := self.entries.get("path", ""), str):
            raise InputError(f"{self.path}: `path` must be a folder.")
        return posix(base)

    def _as_written(self, written: str) -> tuple[Path, Path] | None:
        """Where Ultralytics looks; then beside the file, and from the working folder."""
        here = self.path.parent
        value = posix(written)
        base = self._base
        roots = [here, Path()]
        if base:
            stored = [] if os.path.exists(base) else [_ultralytics_datasets() / base]
            roots = [Path(base), *stored, here / base]
        # Roboflow writes `../valid/images` for a folder beside the file.
        tails = [value, value.removeprefix("../")]
        if label_folder(above := absolute(here / value)) == above:
            tails.reverse()
        fits = [(root, root / tail) for root in roots for tail in tails]
        fits = [(root, place) for root, place in fits if os.path.exists(place)]
        both = {
            os.path.realpath(place) for root, place in fits if root in (Path(base), here / base)
        }
        if base and len({root for root, _ in fits} & {Path(base), here / base}) == len(both) == 2:
            raise InputError(
                f"{self.path}: `path: {base}` fits {' and '.join(sorted(both))}. Make it absolute."
            )
        return fits[0] if fits else None

    def _is_anothers(self, written: str, moved: Path) -> bool:
        """Whether a place that was found by a path's end may hold the images of other splits."""
        value = posix(written).strip("/")
        tail = moved.relative_to(self.path.parent).as_posix()
        if tail == value.removeprefix("./"):
            return False
        others = [posix(p) for own in self.splits(None).values() for p in own if p != written]
        for other in others:
            found = self._as_written(other)
            place = found[1] if found else relocate(f"{self._base}/{other}", [self.path.parent])
            paths = [Path(absolute(each)) for each in (moved, place) if each]
            if place and (paths[0].is_relative_to(paths[1]) or paths[1].is_relative_to(paths[0])):
                return True
        dropped = value.removesuffix(tail)
        whole_dataset = (
            os.path.isabs(written)
            or ":" in written
            or dropped == f"{self.path.resolve().parent.name}/"
        )
        return tail.lower() in ("images", "jpegimages") and not (
            whole_dataset and all(other.strip("/").startswith(dropped) for other in others)
        )

    def _integers(self, key: str, count: int) -> list[int]:
        value = self.entries.get(key, [])
        cells = [str(cell) for cell in (value if isinstance(value, list) else [value])]
        if cells and (len(cells) != count or not all(c.isdecimal() and len(c) < 19 for c in cells)):
            raise InputError(f"{self.path}: `{key}` must be {counted(count, 'whole number')}.")
        return [int(cell) for cell in cells]


def relocate(written: str, bases: list[Path]) -> Path | None:
    """Find a path from another computer under one of `bases`, by its longest tail that exists."""
    parts = [part for part in written.split("/") if part not in ("", ".")]
    for start in range(len(parts)):
        # Without its `val`, `val/images` could be any split's folder.
        if start == len(parts) - 1 > 0 and parts[start - 1].lower() in SPLIT_WORDS:
            break
        for base in bases:
            if os.path.exists(place := base.joinpath(*parts[start:])):
                return place
    return None


def read_image_list(path: Path, root: Path, notes: list[Note]) -> list[str]:
    """The images of a text list. Exports that ship only labels list images that are all absent."""

    @cache
    def folder(written: str) -> str:
        if os.path.isabs(written) and os.path.isdir(written):
            return absolute(written)
        bases = [path.parent, root, Path()]
        labels = written.replace("images", "labels")
        if (found := relocate(written, bases)) or not written.strip("./"):
            if found and not found.as_posix().endswith(written.strip("./")):
                notes.append(Note("path_moved", written=written, file=path.name, found=found))
            return absolute(found or path.parent)
        beside_labels = relocate(labels, bases)
        return absolute(beside_labels).replace("labels", "images") if beside_labels else written

    lines = (posix(line.strip("\"'")).rpartition("/") for line in read_lines(path))
    paths = [f"{folder(written)}/{name}" for written, _, name in lines]
    absent = [image for image in paths if not os.path.isfile(image)]
    labels_only = len(absent) == len(paths) and all(
        os.path.isdir(label_folder(place)) for place in {os.path.dirname(p) for p in paths}
    )
    if absent and not labels_only:
        raise InputError(f"{path} lists images that do not exist: {some(absent)}.")
    return paths


def _ultralytics_datasets() -> Path:
    from platformdirs import user_config_path

    home = Path(os.environ.get("YOLO_CONFIG_DIR") or user_config_path(roaming=True))
    settings = home / "Ultralytics" / "settings.json"
    return Path(read_json(settings).get("datasets_dir", "") if settings.is_file() else "")
