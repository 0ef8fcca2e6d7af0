"""Pick the split to evaluate, and stop if the predictions were made on another."""

from __future__ import annotations

from collections.abc import Sequence

from fpeval.core.errors import InputError
from fpeval.core.tables import Images
from fpeval.read.images import loose_stem, split_name, stem_of
from fpeval.read.splits import WHOLE, Split


def pick_split(
    source: object, splits: dict[str, Split], asked: str | None, predicted: Sequence[Images] = ()
) -> str:
    if WHOLE in splits:
        return WHOLE
    if asked is None and len(splits) == 1:
        return next(iter(splits))
    name = asked if asked in splits else split_name(asked or "val")
    for images in predicted if asked is None else ():
        _refuse_better_fit(splits, name, images)
    if name not in splits:
        raise InputError(f"{source} has no {name!r} split. Pass `split=` {' or '.join(splits)}.")
    return name


def _refuse_better_fit(splits: dict[str, Split], default: str, predicted: Images) -> None:
    def jaccard(name: str) -> float:
        try:
            ours = splits[name].images().names if name in splits else []
        except InputError:
            return 0.0
        key = stem_of if predicted.ids is None else loose_stem
        listed = set(map(key, ours))
        theirs = set(map(key, predicted.names))
        return len(listed & theirs) / max(len(listed | theirs), 1)

    if (fit := jaccard(default)) < 1:
        others = {name: jaccard(name) for name in splits if name != default}
        if others[best := max(others, key=others.__getitem__)] > fit:
            raise InputError(
                f"The predictions fit the {best!r} split better than the default {default!r} "
                f"({others[best]:.0%} of image names in common, against {fit:.0%}). "
                f"Pass `split={best!r}`, or `split={default!r}` to insist."
            )
