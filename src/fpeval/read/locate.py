"""Find the image files that labels name."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from fpeval.core.errors import InputError
from fpeval.core.options import PathLike
from fpeval.core.tables import Images
from fpeval.core.text import some
from fpeval.read.images import IMAGE_SUFFIXES, absolute, list_files, loose_stem, plain, stem_of


def located(images: Images, labels: Path, given: PathLike | None) -> Images:
    """With paths, if the images are in `given`, or else in a usual place near their labels."""
    here = labels.parent
    split = labels.stem.rpartition("_")[2]
    usual = [here, here / "images", here / "images" / split, here / split, here / "data"]
    usual += [here.parent / sub for sub in ("images", f"images/{split}", split, "JPEGImages", "")]
    names = images.names
    inside = [f"{sub}/{name}" for sub, name in zip(images.subsets or (), names, strict=False)]
    bases = [name[name.rfind("/") + 1 :] for name in names]
    for folder in map(absolute, [given] if given else usual):
        for spelled in (inside, names, bases):
            sample = spelled[:: len(names) // 8 + 1]
            found = [os.path.isfile(os.path.join(folder, name)) for name in sample]
            if any(found) and (all(found) or not given):
                return replace(images, paths=[os.path.join(folder, name) for name in spelled])
    if not given:
        return images
    pictures = list_files(given, IMAGE_SUFFIXES) if os.path.isdir(given) else []
    if not any(paths := pair(inside or names, pictures)):
        raise InputError(f"`images=` {given} does not hold the images that {labels} names.")
    absent = (os.path.join(absolute(given), name) for name in names)
    return replace(images, paths=[path or other for path, other in zip(paths, absent, strict=True)])


def pair(names: Sequence[str], paths: Sequence[str]) -> list[str | None]:
    """The path of each name: by stem, or failing that as tools and file systems change names."""
    found: list[str | None] = [None] * len(names)
    keys: list[Callable[[str], str]] = [stem_of, lambda name: plain(stem_of(name)), loose_stem]
    for key in keys:
        taken = set(found)
        free = defaultdict(list)
        for path in paths:
            if path not in taken:
                free[key(path)].append(path)
        for row, name in enumerate(names):
            if found[row] is None and (fitting := free.get(key(name))):
                found[row] = _closest(name, fitting) if len(fitting) > 1 else fitting[0]
    return found


def _closest(name: str, paths: list[str]) -> str:
    """The path with most folders in common, and then with the same suffix."""

    def fit(path: str) -> tuple[int, bool]:
        folders = zip(name.split("/")[-2::-1], path.split("/")[-2::-1], strict=False)
        return len([*takewhile(lambda pair: pair[0] == pair[1], folders)]), path.endswith(
            name.rpartition("/")[2]
        )

    best, second, *_ = sorted(paths, key=fit, reverse=True)
    if fit(best) == fit(second):
        raise InputError(f"{name!r} fits several images: {some(paths)}.")
    return best
