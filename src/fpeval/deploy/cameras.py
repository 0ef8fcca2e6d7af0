"""The one rule for what an image's camera is.

There are several ways to name cameras. Each gives every image one camera, and the first that has
any camera of the zones is the one meant. With no such zone it is simply the first.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from difflib import get_close_matches

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError
from fpeval.core.tables import Run
from fpeval.core.text import some
from fpeval.read.images import VIDEO_SUFFIXES, posix, stem_of, suffix_of

# By difflib, two letters swapped in a name of four.
_A_SLIP = 0.75


def cameras_of(run: Run, zoned: Set[str] = frozenset()) -> Sequence[str] | None:
    """Each image's camera; None if no way of naming them has any of `zoned`."""
    return _first_that_fits(_namings(run), zoned)


def portable_name(run: Run, camera: str) -> str:
    """A folder by its last part if that says as much, since that is what other splits share."""
    short = camera.rpartition("/")[2]
    by_short = cameras_of(run, {short}) or ()
    by_own = cameras_of(run, {camera}) or ()
    same = [name == short for name in by_short] == [name == camera for name in by_own]
    return short if same else camera


@dataclass(frozen=True)
class KnownCameras:
    """In deployment. A camera that is taken for another, or for none, would change the zones."""

    source: str
    zoned: Set[str]
    evaluated: Sequence[str]
    takes_new: bool

    def named(self, camera: str) -> str:
        if listed := self._listed(camera):
            return listed
        digits = [*filter(str.isdigit, camera)]
        alike = [name_key(name) for name in self.zoned if [*filter(str.isdigit, name)] == digits]
        if self.takes_new and not get_close_matches(name_key(camera), alike, 1, _A_SLIP):
            return camera
        raise InputError(
            f"{self.source} has zones for {some(sorted(self.zoned))}, and does not list the camera "
            f"{camera!r}, only {some(self._all, 8)}. If it is a new one, evaluate it too, or add "
            "it to the file's `cameras`."
        )

    def at(self, path: str | None) -> str:
        """By a clip's own name, or the folder that the file is in. No folder above that counts."""
        parts = posix(path or "").split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        names = [ending.rpartition("/")[0] for ending in endings]
        if suffix_of(parts[-1]) in VIDEO_SUFFIXES:
            names = [stem_of(parts[-1]), *endings, *names]
        for name in filter(None, names):
            if listed := self._listed(name):
                return listed
        raise InputError(
            f"{self.source} has zones for {some(sorted(self.zoned))}. Say which camera "
            f"{path or 'this picture'} is from with `camera=`."
        )

    @property
    def _all(self) -> list[str]:
        return sorted({*self.zoned, *self.evaluated})

    def _listed(self, camera: str) -> str | None:
        if camera in self.zoned or camera in self.evaluated:
            return camera
        return next((name for name in self._all if name_key(name) == name_key(camera)), None)


def are_independent(run: Run, cameras: Sequence[str]) -> bool:
    """Whether each lies in one group, so that what holds for new groups holds for new ones."""
    return len(set(zip(cameras, run.groups.of_image.tolist(), strict=True))) == len(set(cameras))


def _first_that_fits(namings: Iterable[Sequence[str]], wanted: Set[str]) -> Sequence[str] | None:
    return next((each for each in namings if not wanted or not wanted.isdisjoint(each)), None)


def _namings(run: Run) -> Iterator[Sequence[str]]:
    for header, values in run.facts.items():
        if name_key(header) == "camera":
            yield values
    if groups := run.named_groups:
        yield [groups.names[group] for group in groups.of_image]
    yield from _namings_by_path(run.dataset.images.names)


def _namings_by_path(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    """A clip's own name; then the folder's path; then each folder, from the innermost."""
    if all(suffix_of(path) in VIDEO_SUFFIXES for path in paths):
        yield [stem_of(path) for path in paths]
        yield [path.rpartition("/")[2] for path in paths]
        yield paths
    yield [path.rpartition("/")[0] or "." for path in paths]
    folders = [path.split("/")[-2::-1] for path in paths]
    for level in range(max(map(len, folders))):
        yield [own[level] if level < len(own) else "" for own in folders]
