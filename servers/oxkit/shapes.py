"""Results as JSON, and the JSON Schema of that JSON.

A result is a dataclass, or a list of them. A field whose default is None is left out while it is None;
one with `metadata=SPARSE` while it is empty; any other field is always there.
`field(metadata={"alias": "coveredBy"})` renames a key.
"""

import dataclasses
import json
import os
import re
import typing
from collections.abc import Callable, Mapping
from enum import Enum, EnumType
from functools import cache
from pathlib import PurePath
from types import UnionType
from typing import Any, TypeVar

from oxkit.text import literal_json

T = TypeVar("T")

SPARSE = {"sparse": True}

_SCALARS = {int, float, bool, type(None)}


@cache
def _layout(shape: Any) -> list[tuple[str, str, object]]:
    """Return each dataclass field's name, its JSON key, and the value at which it is left out."""
    return [
        (
            f.name,
            f.metadata.get("alias", f.name),
            [] if "sparse" in f.metadata else None if f.default is None else ...,
        )
        for f in dataclasses.fields(shape)
    ]


def unescaped_path(path: str) -> str:
    r"""Undo what `to_json` does to an absolute path that is not UTF-8, such as `/work/caf\udce9.py`.

    A file that really has those backslashes in its name keeps them.
    """
    if os.path.lexists(path):
        return path
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda escape: chr(int(escape[1], 16)), path)


def to_json(value: Any) -> Any:
    """Convert a dataclass, list, enum or path to plain values that `json.dumps` accepts."""
    # Exact types come first: a long log has thousands of values, and isinstance is slow on abstract classes.
    kind: Any = type(value)
    if kind is str:
        # A file name that is not UTF-8 holds surrogates, which no JSON encoder downstream accepts.
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if kind in _SCALARS:
        return value
    if hasattr(kind, "__dataclass_fields__"):
        return {
            key: to_json(item)
            for name, key, absent in _layout(kind)
            if (item := getattr(value, name)) != absent
        }
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return {to_json(key): to_json(item) for key, item in value.items()}
    if isinstance(value, str | PurePath):
        return to_json(str(value))
    raise TypeError(f"a {kind.__name__} has no JSON form")


def decode(shape: type[T], document: Any) -> T:
    """Rebuild a value of type `shape` from what `to_json` gave. A class may have its own `from_json`.

    This avoids pydantic, which is slow to import.
    """
    return typing.cast(T, _decoder(typing.cast(Any, shape))(document))


def decode_fields(shape: type[T], record: Mapping[str, Any]) -> T:
    """Build a dataclass from a JSON object.

    Unknown keys, which a newer version may write, are ignored. A missing field that may be None becomes None.
    """
    names, decoders, nulls = _fields(typing.cast(Any, shape))
    values = {names[key]: decoders[key](value) for key, value in record.items() if key in decoders}
    return shape(**nulls | values)


@cache
def _fields(shape: Any) -> tuple[dict[str, str], dict[str, Callable[[Any], Any]], dict[str, None]]:
    """Return each JSON key's field name and decoder, and None for each required field that allows it."""
    hints = typing.get_type_hints(shape)
    required = (f.name for f in dataclasses.fields(shape) if f.default is f.default_factory)
    nulls = dict.fromkeys(name for name in required if type(None) in typing.get_args(hints[name]))
    names = {key: name for name, key, _ in _layout(shape)}
    return names, {key: _decoder(hints[name]) for key, name in names.items()}, nulls


@cache
def _decoder(shape: Any) -> Callable[[Any], Any]:
    """Return the function that converts a JSON value to the type `shape`."""
    origin = typing.get_origin(shape)
    if origin is UnionType:
        present = _decoder(typing.get_args(shape)[0])
        return lambda value: None if value is None else present(value)
    if origin in (list, tuple):
        item = _decoder(typing.get_args(shape)[0])
        return lambda values: origin(map(item, values))
    if isinstance(shape, EnumType):
        return shape
    if isinstance(shape, type) and dataclasses.is_dataclass(shape):
        return getattr(shape, "from_json", None) or (lambda record: decode_fields(shape, record))
    return lambda value: value


def dumps(document: Any) -> str:
    """Encode JSON as one compact line that is safe to print on a terminal."""
    return literal_json(json.dumps(document, ensure_ascii=False, separators=(",", ":")))


def schema_of(shape: Any) -> dict[str, Any]:
    """Return a type's JSON Schema, with every `$ref` written out, since some MCP clients follow none.

    The type must not be recursive.
    """
    from pydantic import TypeAdapter

    schema = TypeAdapter(shape).json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any, names: bool = False) -> Any:
        """Replace each `$ref` in a schema by its definition, and drop titles and defaults."""
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if names:
            return {name: inline(item) for name, item in node.items()}
        if "$ref" in node:
            node = {**definitions[node["$ref"].rpartition("/")[2]], **node}
        noise = {"$ref", "title", "default"}
        return {key: inline(item, key == "properties") for key, item in node.items() if key not in noise}

    return dict(inline(schema))
