"""Find the functions in compiled code."""

from __future__ import annotations

from collections.abc import Iterator
from types import CodeType

Place = tuple[str, int]


def place_of(code: CodeType) -> Place:
    return code.co_name, code.co_firstlineno


def by_place(code: CodeType) -> dict[Place, CodeType]:
    return {place_of(each): each for each in functions_in(code)}


def functions_in(code: CodeType) -> Iterator[CodeType]:
    """Lambdas and comprehensions are left out: one that exists is in a statement that has already run."""
    if not code.co_name.startswith("<"):
        yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from functions_in(constant)
