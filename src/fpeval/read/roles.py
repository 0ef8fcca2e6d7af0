"""Which column of a table plays which role: by its usual names, or as the user says."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError
from fpeval.core.text import some
from fpeval.read.images import IMAGE_SUFFIXES, loose_stem, posix, suffix_of
from fpeval.read.table import Table, header_key, read_table

IMAGE_NAME = (
    "image filename imagename imagepath filepath imagefile path file img imgname imgpath".split()
)
IMAGE_ID = "imageid imgid id probe query sample".split()
CLASS_NAME = "classname name labelname categoryname".split()
CLASS = "class label category cls classid labelid categoryid species labels".split()
# These say whose class it is, so they serve one side only.
PREDICTED = [
    who + what
    for who in ("prediction", "predicted", "pred", "ypred")
    for what in ("", "s", "class", "label", "name", "category", "classname")
]
TRUE = [
    who + what
    for who in ("truth", "groundtruth", "true", "gt", "actual", "ytrue")
    for what in ("", "class", "label")
]
# The first key of each role is the one that a column named for that role takes.
ROLES = {
    "image": IMAGE_NAME + IMAGE_ID,
    "class": CLASS + CLASS_NAME + PREDICTED + TRUE,
    "score": "score confidence conf probability prob similarity scores".split(),
    "box": "box bbox xyxy xywh boxes".split(),
    "x0": ["x0"],
    "y0": ["y0"],
    "x1": "xmin x1 left xtl minx bboxx1".split(),
    "y1": "ymin y1 top ytl miny bboxy1".split(),
    "x2": "xmax x2 right xbr maxx bboxx2".split(),
    "y2": "ymax y2 bottom ybr maxy bboxy2".split(),
    "cx": "cx xc xcenter centerx xcentre centrex".split(),
    "cy": "cy yc ycenter centery ycentre centrey".split(),
    "x": ["x", "bboxx"],
    "y": ["y", "bboxy"],
    "w": "w width bboxwidth bboxw".split(),
    "h": "h height bboxheight bboxh".split(),
    "split": ["split", "subset", "set"],
    "clip": "clip video filename file path clipname videoname".split(),
    "start": "start starts starttime startsec startseconds begin from".split(),
    "end": "end ends endtime endsec endseconds stop to".split(),
}
KNOWN = {key for keys in ROLES.values() for key in keys}
Named = Sequence[tuple[str, str]]


def role_of(given: str) -> str:
    """A role goes by any of its usual headers, but `label` is the class in labels alone."""
    if (key := header_key(given)) in ROLES or key == "label":
        return key
    if role := next((role for role, keys in ROLES.items() if key in keys), None):
        return "label" if key in TRUE else role
    raise InputError(f"`column=` has no role {given!r}. The roles are: label, {', '.join(ROLES)}.")


def read_with_roles(path: Path, named: Named, *, truth: bool) -> Table:
    headers = {header_key(header) for _, header in named}
    numbers = set(filter(str.isdecimal, headers))
    table = read_table(path, KNOWN | headers - numbers, numbered=bool(numbers))
    return with_roles(table, named, truth=truth)


def with_roles(table: Table, named: Named, *, truth: bool) -> Table:
    """Each named column that the table has takes its role, and that role's others go."""
    columns = dict(table.columns)
    headers = dict(table.headers)
    chosen = {}
    # Where both are given, `label` has the last word.
    for given, header in sorted(named, key=lambda pair: role_of(pair[0]) == "label"):
        role = role_of(given)
        key = header_key(header)
        predicted = role == "class" and key in PREDICTED and table.find(CLASS_NAME + CLASS + TRUE)
        if key in table.columns and not (predicted if truth else role == "label"):
            keys = ROLES["class" if role == "label" else role]
            for rival in (key, *keys):
                if columns.get(rival) is table.columns.get(rival):
                    columns.pop(rival, None)
            name = key if key in keys else keys[0]
            columns[name] = table.columns[key]
            headers[name] = header
            chosen[role] = header
    return replace(table, columns=columns, headers=headers, chosen=chosen)


def sole(table: Table, role: str, keys: Sequence[str]) -> str | None:
    """The column among `keys`. Several are an ambiguity, unless they say the same."""
    first, *others = [key for key in keys if key in table.columns] or [""]
    if rivals := [key for key in others if not _agree(table, role, first, key)]:
        listed = [table.headers[key] for key in (first, *rivals)]
        raise InputError(
            f"{table.source}: the columns {some(map(repr, listed))} could each be the {role}. "
            f"Say which, as in `column='{role}={listed[-1]}'`."
        )
    return first or None


def _agree(table: Table, role: str, *keys: str) -> bool:
    if table.columns[keys[0]].equals(table.columns[keys[1]]):
        return True
    if role not in ("image", "class", "label"):
        return False
    (first, texts), (second, others) = map(table.codes, keys)
    pairs = np.unique(first.astype(np.int64) * len(others) + second).tolist()
    spell = (lambda name: loose_stem(posix(name))) if role == "image" else name_key
    cells = [(texts[pair // len(others)], others[pair % len(others)]) for pair in pairs]
    if all(spell(one) == spell(other) for one, other in cells):
        return True
    # A name beside its index, or a file beside its source: each value goes with one of the other.
    numbered = [
        all(t.lstrip("-").replace(".", "").isdecimal() for t in own if t) for own in (texts, others)
    ]
    alike = role == "image" or (sum(numbered) == 1 and not set(keys) & {*PREDICTED, *TRUE})
    return alike and len(pairs) == len(set(first.tolist())) == len(set(second.tolist()))


def image_column(table: Table) -> str | None:
    names = table.codes("name")[1][:5] if "name" in table.columns else []
    if not table.find(IMAGE_NAME) and any(suffix_of(name) in IMAGE_SUFFIXES for name in names):
        return "name"
    return sole(table, "image", IMAGE_NAME) or table.find(IMAGE_ID)


def class_column(table: Table, image: str | None, *, truth: bool) -> str | None:
    own, others = (TRUE, PREDICTED) if truth else (PREDICTED, [])
    keys = [key for key in CLASS_NAME + CLASS + own if key != image]
    return sole(table, "label" if truth else "class", keys) or table.find(others)
