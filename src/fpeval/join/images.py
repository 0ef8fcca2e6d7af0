"""Find the dataset's row for each image that another file names."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from fpeval.core.errors import InputError
from fpeval.core.notes import Note
from fpeval.core.tables import Images, Ints
from fpeval.core.text import some
from fpeval.read.images import SPLIT_WORDS, loose_stem, stem_of

UNKNOWN = -1
# Each folder, with how far it stands from its path's end.
_Folders = set[tuple[int, str]]


def _folders(names: list[str]) -> _Folders:
    parents = {name[: name.rfind("/")] for name in names if "/" in name}
    return {part for parent in parents for part in enumerate(parent.casefold().split("/")[::-1])}


def _series(folder: str) -> str:
    """What `cam1` and `cam2` have in common."""
    return re.sub(r"[0-9]+", "#", folder)


class ImageIndex:
    def __init__(self, images: Images) -> None:
        self.images = images

    def rows(
        self, theirs: Images, notes: list[Note], *, repeats: bool = False
    ) -> tuple[Ints, bool]:
        """The row of each of `theirs`, or UNKNOWN; and whether they joined by id, not by name."""
        if theirs.ids is None or self.images.ids is None:
            return self._by_name(theirs, repeats), False
        if theirs.ids == self.images.ids and theirs.names == self.images.names:
            return np.arange(len(theirs), dtype=np.int32), True
        row_of = {str(identity): row for row, identity in enumerate(self.images.ids)}
        by_id = np.array([row_of.get(str(identity), UNKNOWN) for identity in theirs.ids], np.int32)
        if (by_id == UNKNOWN).any():
            by_name = self._by_name(theirs, repeats)
            if np.count_nonzero(by_name != UNKNOWN) > np.count_nonzero(by_id != UNKNOWN):
                return by_name, False
        elif self._also_stems(theirs.names, by_id):
            notes.append(Note("joined_by_id"))
        return by_id, True

    def _also_stems(self, ids: list[str], by_id: Ints) -> bool:
        pairs = zip(ids[:50], by_id.tolist(), strict=False)
        if all(loose_stem(self.images.names[row]) == identity for identity, row in pairs):
            return False
        return self._loose.keys() >= set(ids)

    def _by_name(self, theirs: Images, repeats: bool) -> Ints:
        folders = _folders(theirs.names)
        found = [self._find(name, theirs, folders) for name in theirs.names]
        rows = np.array([row for row, _ in found], np.int32)
        taken = np.bincount(rows + 1, minlength=1)[1:]
        for row in () if repeats else np.flatnonzero(taken > 1):
            # Of `a/x.jpg` and `b/x.jpg`, only the closer can be the dataset's `x.jpg`.
            rivals = np.flatnonzero(rows == row)
            fits = np.array([found[rival][1] for rival in rivals])
            if np.count_nonzero(fits == fits.max()) > 1:
                raise InputError(
                    f"{some(theirs.names[rival] for rival in rivals)} all fit the one image "
                    f"{self.images.names[row]}. Keep only one, or give each its folder."
                )
            rows[rivals[fits < fits.max()]] = UNKNOWN
        return rows

    def _find(self, name: str, theirs: Images, folders: _Folders) -> tuple[int, float]:
        """A name's row, and how closely it fits."""
        numeric = theirs.ids is not None
        base = name[name.rfind("/") + 1 :]
        # The stem of `a.jpg.jpg` is also another file's name.
        is_stem = theirs.stems and base != stem_of(name) and base in self._exact
        if not (is_stem or numeric) and (row := self._by_whole_name.get(name)) is not None:
            return row, np.inf
        stem = base if is_stem else stem_of(name)
        # Ultralytics writes the id 7 for both `007.jpg` and `7.png`.
        rows = None if numeric and stem.isdecimal() else self._exact.get(stem)
        if rows and len(rows) == 1 and "/" not in name and stem == name:
            return rows[0], 0.0
        exact = bool(rows)
        rows = rows or self._loose.get(loose_stem(name)) or self._flattened.get(stem, [])
        fits = {row: self._fit(name, row, folders) - 0.25 * (not exact) for row in rows}
        closest = max(fits.values(), default=-1)
        if closest <= -1:
            return UNKNOWN, 0.0
        best = [row for row, fit in fits.items() if fit == closest]
        if len(best) > 1:
            raise InputError(
                f"{name!r} fits several images: {some(self.images.names[r] for r in best)}. "
                "Pass the weights, or save predictions with `fpeval predict`, which keeps folders."
            )
        return best[0], closest

    def _fit(self, name: str, row: int, folders: _Folders) -> float:
        """Folders in common from the end, plus a half for the same suffix; -1 for another's.

        Paths from elsewhere may differ in any way, unless the folders are known to be two.
        """
        own = self.images.names[row]
        if "/" not in name:
            return 0.5 * (own == name or own.endswith("/" + name))
        path = (self.images.paths and self.images.paths[row]) or own
        *their_folders, their_base = name.casefold().split("/")
        *our_folders, our_base = path.casefold().split("/")
        fit = 0.5 * (their_base == our_base)
        pairs = zip(reversed(their_folders), reversed(our_folders), strict=False)
        for depth, (theirs, ours) in enumerate(pairs):
            if SPLIT_WORDS.get(theirs, theirs) != SPLIT_WORDS.get(ours, ours):
                splits = theirs in SPLIT_WORDS and ours in SPLIT_WORDS
                met = (depth, theirs) in self._folders or (depth, ours) in folders
                numbered = depth < own.count("/") and _series(theirs) == _series(ours)
                return -1 if splits or met or numbered else fit
            fit += 1
        return fit

    @cached_property
    def _folders(self) -> _Folders:
        return _folders([*self.images.names, *(self.images.paths or ())])

    @cached_property
    def _by_whole_name(self) -> dict[str, int]:
        """Names that can mean only one image, which spares most the closer look."""
        names = self.images.names
        bases = Counter([name[name.rfind("/") + 1 :] for name in names])
        unique = len(bases) == len(names)
        return {
            name: row
            for row, name in enumerate(names)
            if unique or bases[name] == ("/" not in name)
        }

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return self._index(lambda name: [stem_of(name)])

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        return self._index(lambda name: [loose_stem(name)])

    @cached_property
    def _flattened(self) -> dict[str, list[int]]:
        """`yolo val` saves the nested image `a/x.jpg` as `a_x.txt`."""

        def tails(name: str) -> list[str]:
            parts = [*name.split("/")[:-1], stem_of(name)]
            return ["_".join(parts[start:]) for start in range(len(parts) - 1)]

        return self._index(tails)

    def _index(self, keys: Callable[[str], Iterable[str]]) -> dict[str, list[int]]:
        index = defaultdict(list)
        for row, name in enumerate(self.images.names):
            for key in keys(name):
                index[key].append(row)
        return index
