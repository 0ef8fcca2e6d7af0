"""Find image files, and read their sizes from their headers."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fpeval.core.errors import MAX_PIXELS, InputError
from fpeval.core.forks import fork_map
from fpeval.core.options import PathLike
from fpeval.core.parallel import in_pieces
from fpeval.core.tables import Floats, Images

IMAGE_SUFFIXES = frozenset(
    f".{suffix}" for suffix in "avif bmp dng heic heif jp2 jpeg jpg mpo png tif tiff webp".split()
)
VIDEO_SUFFIXES = frozenset(
    f".{suffix}" for suffix in "asf avi gif m4v mkv mov mp4 mpeg mpg ts webm wmv".split()
)
SPLIT_WORDS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_ORIENTATION = 0x0112


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


def stem_of(name: str) -> str:
    """The base name less an image's or a video's suffix. Other dots are part of the name."""
    base = name[name.rfind("/") + 1 :]
    suffix = suffix_of(base)
    return base[: -len(suffix)] if suffix in IMAGE_SUFFIXES or suffix in VIDEO_SUFFIXES else base


def posix(path: PathLike) -> str:
    return os.fspath(path).strip().replace("\\", "/")


def list_files(folder: PathLike, suffixes: Collection[str], *, deep: bool = True) -> list[str]:
    """Sorted absolute paths. As in Ultralytics, links are followed and dot-files skipped."""
    found: list[str] = []

    def walk(current: str, ancestors: frozenset[str]) -> None:
        if (real := os.path.realpath(current)) in ancestors:
            return
        with os.scandir(current) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name == "__MACOSX":
                    continue
                if entry.is_dir():
                    if deep:
                        walk(f"{current}/{entry.name}", ancestors | {real})
                elif suffix_of(entry.name) in suffixes:
                    found.append(f"{current}/{entry.name}")

    walk(absolute(folder), frozenset())
    return sorted(found)


def absolute(path: PathLike) -> str:
    return Path(os.path.abspath(path)).as_posix()


def images_at(paths: list[str], root: PathLike) -> Images:
    """Images named by their path below `root`."""
    prefix = absolute(root) + "/"
    return Images.named([path.removeprefix(prefix) for path in paths], paths)


def locate(names: list[str], labels: Path, given: PathLike | None) -> list[str] | None:
    """Paths for images that an annotation file names, if they are in one of the usual places."""
    here, split = labels.parent, labels.stem.rpartition("_")[2]
    usual = [here, here / "images", here / "images" / split, here / split, here / "data"]
    usual += [here.parent / sub for sub in ("images", f"images/{split}", split, "JPEGImages", "")]
    for folder in map(absolute, [given] if given else usual):
        for whole in (True, False):

            def place(name: str, folder: str = folder, whole: bool = whole) -> str:
                return os.path.join(folder, name if whole else name[name.rfind("/") + 1 :])

            if any(os.path.isfile(place(name)) for name in names[:: len(names) // 8 + 1]):
                return [place(name) for name in names]
    if given:
        raise InputError(f"--images {given} does not hold the images that {labels} names.")
    return None


def read_sizes(paths: Sequence[str]) -> Floats:
    """(width, height) as each image is shown, after EXIF rotation; NaN if it cannot be read."""
    if not paths:
        return np.zeros((0, 2))
    with _no_pixel_guard():
        parts = fork_map(_sizes, in_pieces(paths, 64), "Reading image sizes")
    return np.array([size for part in parts for size in part], float)


def _sizes(paths: Sequence[str]) -> list[tuple[float, float]]:
    from PIL import Image

    sizes: list[tuple[float, float]] = []
    for path in paths:
        try:
            with Image.open(path) as image:
                width, height = image.size
                # Pillow turns TIFFs by itself, and decodes a whole PNG to look for late EXIF.
                turned = "exif" in image.info and image.getexif().get(_ORIENTATION) in range(5, 9)
        # Ultralytics replaces `Image.open` with one that raises ImportError on a bad file.
        except (OSError, ValueError, SyntaxError, ImportError):
            sizes.append((np.nan, np.nan))
            continue
        if width * height > MAX_PIXELS:
            raise InputError(
                f"{path}: {width}x{height} is above the limit of {MAX_PIXELS:,} pixels."
            )
        sizes.append((height, width) if turned else (width, height))
    return sizes


@contextmanager
def _no_pixel_guard() -> Iterator[None]:
    """Only headers are read, and `MAX_PIXELS` stands in for Pillow's lower limit."""
    from PIL import Image

    guard, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = guard
