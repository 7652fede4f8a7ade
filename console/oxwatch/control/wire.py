"""Records back from the JSON that `oxkit.shapes` made of them, without the start-up cost of pydantic."""

import dataclasses
import typing
from collections.abc import Callable
from enum import EnumType
from functools import cache
from types import UnionType
from typing import Any, TypeVar

T = TypeVar("T")


def decode(shape: type[T], document: Any) -> T:
    return typing.cast(T, _decoder(typing.cast(Any, shape))(document))


@cache
def _decoder(shape: Any) -> Callable[[Any], Any]:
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
        fields = {name: _decoder(hint) for name, hint in typing.get_type_hints(shape).items()}
        # A field that we do not know comes from a supervisor that is newer than we are.
        return lambda record: shape(**{k: fields[k](v) for k, v in record.items() if k in fields})
    return lambda value: value
