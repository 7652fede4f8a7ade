"""Results as JSON, and the JSON Schema of that JSON.

A result is a dataclass, or a list of them. A field whose default is None is left out while it is None;
any other field is always there. `field(metadata={"alias": "coveredBy"})` renames a key.
"""

import dataclasses
import json
from collections.abc import Mapping
from enum import Enum
from functools import cache
from pathlib import PurePath
from typing import Any

from oxkit.text import literal_json

_SCALARS = {int, float, bool, type(None)}


@cache
def _layout(shape: Any) -> list[tuple[str, str, bool]]:
    return [(f.name, f.metadata.get("alias", f.name), f.default is None) for f in dataclasses.fields(shape)]


def to_json(value: Any) -> Any:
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
            for name, key, optional in _layout(kind)
            if (item := getattr(value, name)) is not None or not optional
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


def dumps(document: Any) -> str:
    """One compact line."""
    return literal_json(json.dumps(document, ensure_ascii=False, separators=(",", ":")))


def schema_of(shape: Any) -> dict[str, Any]:
    """With every `$ref` written out, since not every MCP client follows them. No shape is recursive."""
    from pydantic import TypeAdapter

    schema = TypeAdapter(shape).json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any, names: bool = False) -> Any:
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
