"""A path that is about to be read, with what recognising its format learns of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from fpeval.core.tables import Images
from fpeval.read.documents import opening
from fpeval.read.images import IMAGE_SUFFIXES, images_at, list_files
from fpeval.read.label_files import label_files


@dataclass(frozen=True)
class Source:
    """A folder's images are named by their path below `root`, which is by default the folder."""

    path: Path
    root: Path | None = None
    notes: list[str] = field(default_factory=list)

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

    @cached_property
    def images(self) -> Images:
        places = (self.path / name for name in ("images", "JPEGImages", ""))
        inner = next(filter(Path.is_dir, places), None)
        return images_at(list_files(inner, IMAGE_SUFFIXES) if inner else [], self.root or self.path)

    @cached_property
    def label_files(self) -> list[str | None] | None:
        """Each image's YOLO label file; None if the images have no labels anywhere."""
        return label_files(self.images.paths, self.notes) if self.images.paths else None
