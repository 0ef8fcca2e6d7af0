"""Find a class by its name, however that is spelled, or by its index."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from fpeval.core.errors import InputError
from fpeval.core.options import Class
from fpeval.core.text import some

_SEPARATOR = re.compile(r"(?<=[^\W_])[-_ ]+(?=[^\W_])")


def name_key(name: str) -> str:
    """What two spellings of one class have in common."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
    return _SEPARATOR.sub(" ", key)


def resolve_class(names: Sequence[str], wanted: Class) -> int:
    """A name comes before an index, so that the class named "9" is found."""
    if isinstance(wanted, str):
        for same in (str.strip, name_key):
            if same(wanted) in (spelled := [same(name) for name in names]):
                return spelled.index(same(wanted))
    if re.fullmatch(r"[0-9]{1,9}", str(wanted)) and int(wanted) < len(names):
        return int(wanted)
    raise InputError(
        f"There is no class {wanted!r}. The classes are: {some(names, 12)}. "
        "Where the labels list no classes, `names=` supplies them."
    )
