"""Class names from a list, a names file, or a `data.yaml`."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fpeval.core.classes import name_key
from fpeval.core.errors import InputError, check_class_count
from fpeval.core.options import ClassOption, Names, wanted_classes
from fpeval.read.documents import read_lines, read_yaml
from fpeval.read.label_files import is_other_text

NAMES_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_LAYOUT_FOLDER = r"(?i)images|labels|annotations|train|val|valid|validation|test|obj_\w+_data"
# In labels without boxes, these mean "nothing to find here".
NEGATIVE_WORDS = frozenset(
    ["", *"background backgrounds blank empty neg negative negatives none ok".split()]
)


def wanted_keys(settings: ClassOption) -> set[str]:
    """A class that is asked for by name is a class, whatever it is called."""
    return {name_key(str(name)) for name in wanted_classes(settings)} - {""}


def read_names(names: Names) -> list[str]:
    if isinstance(names, str | os.PathLike):
        path = Path(names)
        if path.suffix.lower() in (".yaml", ".yml"):
            return listed_names(read_yaml(path).get("names"), path)
        if os.path.isfile(path) or path.suffix in (".txt", ".names"):
            return listed_names(read_lines(path), path)
        names = [name.strip(" '\"") for name in os.fspath(names).strip("[]").split(",")]
    return listed_names(names if isinstance(names, Mapping) else list(names), "The class names")


def listed_names(names: Any, source: object) -> list[str]:
    """Names given as a list, or as a map keyed 0..n-1 in any order."""
    if isinstance(names, Mapping):
        by_index = {str(key).strip(): name for key, name in names.items()}
        if set(by_index) != {str(index) for index in range(len(names))}:
            raise InputError(f"{source}: the keys of `names` must be 0 to {len(names) - 1}.")
        names = [by_index[str(index)] for index in range(len(names))]
    if not isinstance(names, list) or not names or not all(isinstance(n, str | int) for n in names):
        raise InputError(f"{source}: `names` must be a list of class names, or a map from index.")
    check_class_count(len(names), source)
    if not all(str(name).strip() for name in names):
        raise InputError(f"{source}: a class has an empty name.")
    return distinct([str(name).strip() for name in names])


def distinct(names: list[str]) -> list[str]:
    """Names are keys of the results, so repeats (ImageNet has two cranes) get their index."""
    repeats = Counter(names)
    return [f"{name} ({i})" if repeats[name] > 1 else name for i, name in enumerate(names)]


def names_near(folder: Path) -> list[str]:
    """The names in a names file or `data.yaml` that belongs to a dataset's folder."""
    places = [Path(os.path.abspath(folder))]
    while re.fullmatch(_LAYOUT_FOLDER, places[-1].name):
        places.append(places[-1].parent)
    for place in (*places, folder / "labels"):
        for name in NAMES_FILES:
            if (place / name).is_file() and (
                name != NAMES_FILES[0] or is_other_text(str(place / name))
            ):
                return listed_names(read_lines(place / name), place / name)
        if (place / "data.yaml").is_file() and "names" in read_yaml(place / "data.yaml"):
            return read_names(place / "data.yaml")
    return []
