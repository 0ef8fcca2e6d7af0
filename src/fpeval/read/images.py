"""Find image files, and read their sizes from their headers."""

from __future__ import annotations

import os
import re
import struct
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fpeval.core.errors import MAX_PIXELS, InputError
from fpeval.core.options import PathLike
from fpeval.core.parallel import in_pieces, process_map
from fpeval.core.tables import Bools, Floats, Images, Ints

IMAGE_SUFFIXES = frozenset(
    f".{suffix}" for suffix in "avif bmp dng heic heif jp2 jpeg jpg mpo png tif tiff webp".split()
)
VIDEO_SUFFIXES = frozenset(
    f".{suffix}" for suffix in "asf avi gif m4v mkv mov mp4 mpeg mpg ts webm wmv".split()
)
SPLIT_WORDS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
SPLIT_WORDS |= {"training": "train", "testing": "test"}
_ORIENTATION = 0x0112
# Pillow reads these only with plug-ins, so its failure says nothing of the file.
_NEED_PLUGINS = (".avif", ".dng", ".heic", ".heif")


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


def stem_of(name: str) -> str:
    """The base name less an image's or a video's suffix. Other dots are part of the name."""
    base = name[name.rfind("/") + 1 :]
    suffix = suffix_of(base)
    return base[: -len(suffix)] if suffix in IMAGE_SUFFIXES or suffix in VIDEO_SUFFIXES else base


def plain(name: str) -> str:
    """A name less what file systems change: case and Unicode form."""
    return unicodedata.normalize("NFKC", name).casefold()


def loose_stem(name: str) -> str:
    """A stem less what tools change: also leading zeros, an upload's hash, a second suffix."""
    stem = re.sub(r"^[0-9a-f]{8}(-|__)", "", plain(stem_of(stem_of(name))))
    return re.sub(r"^0*([0-9]+?)(\.0)?$", r"\1", stem)


def split_name(word: str) -> str:
    """`Validation`, `val2017` and `valid_set` are all `val`. Other names stay as they are."""
    return SPLIT_WORDS.get(re.sub(r"[-_ ]?(set|data|list|[0-9]{4})$", "", word.lower()), word)


def splits_named_by(path: PathLike) -> set[str]:
    """The splits that a file or folder is named for, or lies directly in."""
    own = Path(os.path.abspath(path))
    words = [*re.findall(r"[a-z]+", own.name.lower()), own.parent.name.lower()]
    return {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS}


def posix(path: PathLike) -> str:
    return os.fspath(path).strip().replace("\\", "/")


def list_files(
    folder: PathLike, suffixes: Collection[str], *, deep: bool = True, hidden: bool = False
) -> list[str]:
    """Sorted absolute paths. As in Ultralytics, links are followed, and dot-files are skipped
    unless `hidden`.
    """
    found: list[str] = []

    def walk(current: str, ancestors: frozenset[str]) -> None:
        if (real := os.path.realpath(current)) in ancestors:
            return
        with os.scandir(current) as entries:
            for entry in entries:
                dotted = entry.name.startswith(".") and (not hidden or entry.is_dir())
                if dotted or entry.name == "__MACOSX":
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


def opened(images: Images) -> Images:
    """The same images, with all that their files can tell, so that none is opened later."""
    sizes = read_sizes(images.paths) if images.paths else images.sizes
    unreadable = _unreadable(images.paths, sizes) if images.paths else np.zeros(len(images), bool)
    known = np.where(np.isnan(images.sizes), sizes, images.sizes)
    return replace(images, sizes=known, unreadable=unreadable)


def unreadable_among(images: Images, rows: Ints) -> Ints:
    if images.unreadable is not None:
        return np.compress(images.unreadable[rows], rows)
    paths = images.take(rows).paths or []
    return np.compress(_unreadable(paths, read_sizes(paths)), rows)


def _unreadable(paths: list[str], sizes: Floats) -> Bools:
    flags = np.isnan(sizes[:, 0])
    for row in np.flatnonzero(flags):
        flags[row] = suffix_of(paths[row]) not in _NEED_PLUGINS and os.path.lexists(paths[row])
    return flags


def learn_sizes(images: Images, rows: Ints) -> Ints:
    """Fill in the sizes of `rows` from the files or the default; give the rows still unknown."""
    unknown: Ints = rows[np.isnan(images.sizes[rows, 0])]
    if images.paths and images.unreadable is None:
        images.sizes[unknown] = read_sizes([images.paths[row] for row in unknown])
        unknown = unknown[np.isnan(images.sizes[unknown, 0])]
    if images.default_size is None:
        return unknown
    images.sizes[unknown] = images.default_size
    return unknown[:0]


def read_sizes(paths: Sequence[str]) -> Floats:
    """(width, height) as each image is shown, after EXIF rotation; NaN if it cannot be read."""
    parts = process_map(_sizes, in_pieces(paths, 64), "Reading image sizes")
    sizes = np.array([size for part in parts for size in part], float).reshape(-1, 2)
    for row in np.flatnonzero(sizes.prod(axis=1) > MAX_PIXELS).tolist():
        size = "{:.0f}x{:.0f}".format(*sizes[row])
        raise InputError(f"{paths[row]}: {size} is above the limit of {MAX_PIXELS:,} pixels.")
    return sizes


def _sizes(paths: Sequence[str]) -> list[tuple[float, float]]:
    return [_size(path) for path in paths]


def _size(path: str) -> tuple[float, float]:
    """Through Pillow's plug-ins, not `Image.open`, whose guard refuses large images though only
    the header is read, and which Ultralytics replaces with one that installs packages.
    """
    from PIL import Image

    Image.init()
    try:
        with open(path, "rb") as stream:
            start = stream.read(16)
            for plugin, accepts in Image.OPEN.values():
                if accepts and accepts(start) is True:
                    stream.seek(0)
                    image = plugin(stream, path)
                    # Pillow turns TIFFs by itself, and decodes a whole PNG to look for late EXIF.
                    turn = image.getexif().get(_ORIENTATION) if "exif" in image.info else None
                    return image.size[::-1] if turn in range(5, 9) else image.size
    except (OSError, ValueError, SyntaxError, struct.error, Image.DecompressionBombError):
        pass
    return np.nan, np.nan
