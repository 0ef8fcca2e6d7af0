"""A path that is about to be read, with what recognising its format learns of it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fpeval.core.notes import Note
from fpeval.core.tables import Images
from fpeval.read.documents import opening
from fpeval.read.images import IMAGE_SUFFIXES, images_at, list_files, suffix_of
from fpeval.read.label_files import label_files


@dataclass(frozen=True)
class Source:
    """A folder's images are named by their path below `root`, which is by default the folder."""

    path: Path
    root: Path | None = None
    notes: list[Note] = field(default_factory=list)

    @cached_property
    def is_folder(self) -> bool:
        return self.path.is_dir()

    @cached_property
    def suffix(self) -> str:
        return "" if self.is_folder else self.path.suffix.lower()

    @cached_property
    def start(self) -> str:
        return opening(self.path)

    @property
    def is_image_list(self) -> bool:
        line = self.start.partition("\n")[0] if self.suffix == ".txt" else ""
        return Path(line.strip("\"' \r")).suffix.lower() in IMAGE_SUFFIXES

    @property
    def is_roboflow_csv(self) -> bool:
        """It has no header. Its rows are `file,x1,y1,x2,y2,class`, or only a file."""
        found = re.match(
            r'"?([^\n]+?)"?((,[-\d.]+){4},[^,\n]*[^\d.,\s][^,\n]*|,{5})\r?(\n|\Z)', self.start
        )
        return bool(found and suffix_of(found[1]) in IMAGE_SUFFIXES)

    @cached_property
    def images(self) -> Images:
        places = (self.path / name for name in ("images", "JPEGImages", ""))
        inner = next(filter(Path.is_dir, places), None)
        return images_at(list_files(inner, IMAGE_SUFFIXES) if inner else [], self.root or self.path)

    @cached_property
    def label_files(self) -> list[str | None] | None:
        """Each image's YOLO label file; None if the images have no labels anywhere."""
        return label_files(self.images.paths, self.notes) if self.images.paths else None
