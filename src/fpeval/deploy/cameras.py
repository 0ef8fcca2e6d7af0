"""The one rule for what an image's camera is.

There are several ways to name cameras. Each gives every image one camera, and the first that has
any camera of the zones is the one meant. With no such zone it is simply the first.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set

from fpeval.core.classes import name_key
from fpeval.core.tables import Run
from fpeval.read.images import VIDEO_SUFFIXES, stem_of, suffix_of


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


def camera_at(path: str, known: Set[str]) -> str | None:
    """The camera of a file in deployment, if its path names one that is `known`."""
    cameras = _first_that_fits(_namings_by_path([path.replace("\\", "/")]), known)
    return cameras[0] if cameras else None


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
