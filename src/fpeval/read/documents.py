"""Text, YAML, JSON and XML files, parsed safely. A failure names the file and the place."""

from __future__ import annotations

import os
import re
from typing import Any

import msgspec
from charset_normalizer import from_bytes

from fpeval.core.errors import MAX_NESTING, InputError
from fpeval.core.options import PathLike

MAX_YAML_VALUES = 1_000_000
_NULLS = ("", "~", "null", "Null", "NULL")


def read_bytes(path: PathLike, limit: int = -1) -> bytes:
    try:
        with open(path, "rb", buffering=0) as stream:
            return stream.read(limit)
    except OSError as error:
        raise InputError(f"{os.fspath(path)}: {error.strerror}.") from None


def read_text(path: PathLike, limit: int = -1) -> str:
    """As its byte-order mark says; without one, UTF-8, or else what Excel on Windows writes."""
    # With no sample to judge by, it takes the first of these that decodes, and never guesses.
    encodings = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
    data = read_bytes(path, limit)
    return str(
        from_bytes(
            data, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False
        ).best()
    )


def opening(path: PathLike) -> str:
    """The start of a file, to tell its format by."""
    return read_text(path, 1 << 16).lstrip()


def read_lines(path: PathLike) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_yaml(path: PathLike) -> dict[str, Any]:
    """A YAML mapping in which every value stays text, so that `no` and `010` can be names."""
    import yaml

    return _mapping(path, getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def read_own_yaml(path: PathLike) -> dict[str, Any]:
    """The same, for a file of ours: an unquoted null is None, and no key may come twice."""
    import yaml

    class Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
        def construct_mapping(self, node: Any, deep: bool = False) -> dict[str, Any]:
            mapping = {}
            for key, value in node.value:
                place = f"{path}, line {key.start_mark.line + 1}"
                if not isinstance(key.value, str):
                    raise InputError(f"{place}: a key must be plain text.")
                if key.value in mapping:
                    raise InputError(f"{place}: the key `{key.value}` is given twice.")
                is_null = (
                    isinstance(value, yaml.ScalarNode) and not value.style and value.value in _NULLS
                )
                mapping[key.value] = None if is_null else self.construct_object(value, deep)
            return mapping

    return _mapping(path, Loader)


def _mapping(path: PathLike, loader: Any) -> dict[str, Any]:
    import yaml

    text = read_text(path)
    values = 0
    anchors: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    try:
        for event in yaml.parse(text, loader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, values))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = opened.pop()
                anchors[anchor] = values - before
            values += anchors.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if len(opened) > MAX_NESTING:
                raise _too_deep(path)
            if values > MAX_YAML_VALUES:
                raise InputError(
                    f"{path}: expands to over the limit of {MAX_YAML_VALUES:,} values."
                )
        document = yaml.load(text, loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"{path}{place}: not valid YAML: {problem}.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected YAML with `key: value` lines.")
    return {key.strip(): value for key, value in document.items()}


def read_json(path: PathLike, shape: Any = Any) -> Any:
    return parse_json(read_text(path), shape, path)


def parse_json(text: str, shape: Any, source: object) -> Any:
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {error}.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        byte = re.search(r"byte (\d+)", str(error))
        line = text.encode(errors="replace").count(b"\n", 0, int(byte[1]) if byte else None) + 1
        place = source if ", line " in str(source) else f"{source}, line {line}"
        raise InputError(f"{place}: not valid JSON: {error}.") from None
    except RecursionError:
        raise _too_deep(source) from None


def read_xml(path: PathLike) -> Any:
    """The root element. Entities are refused, so none is ever expanded or fetched."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        root = etree.fromstring(read_bytes(path).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid XML: {error.msg}.") from None
    if (dtd := root.getroottree().docinfo.internalDTD) is not None and dtd.entities():
        raise InputError(f"{path}, line 1: XML entity declarations are not allowed.")
    return root


def _too_deep(source: object) -> InputError:
    return InputError(f"{source}: nested deeper than the limit of {MAX_NESTING} levels.")
