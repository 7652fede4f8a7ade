"""Collect a simple test function as one item, however many sets of parameters it has.

A mutant that runs at import needs a new collection, and making items is most of its cost.
"""

from __future__ import annotations

from itertools import product
from types import FunctionType
from typing import Any

import pytest

_PARAMETER_SET = type(pytest.param())


class Bundle(pytest.Item):
    function: Any
    calls: list[dict[str, object]]

    def runtest(self) -> None:
        for arguments in self.calls:
            self.function(**arguments)


def bundle(collector: Any, name: str, function: object) -> list[Bundle] | None:
    """None leaves it to pytest: the mutant may have changed its marks or parameters into anything."""
    if type(function) is not FunctionType or any(True for _ in collector.iter_markers()):
        return None
    tables = [_rows(mark) for mark in getattr(function, "pytestmark", ())]
    if not all(tables) or hasattr(function, "__wrapped__"):
        return None
    calls = [{key: value for row in rows for key, value in row.items()} for rows in product(*tables)]
    code = function.__code__
    if set(calls[0]) != set(code.co_varnames[: code.co_argcount]):
        return None
    item = Bundle.from_parent(collector, name=name)
    item.function, item.calls = function, calls
    return [item]


def _rows(mark: pytest.Mark) -> list[dict[str, object]]:
    """Empty unless the mark is the plainest kind of `parametrize`."""
    if mark.name != "parametrize" or mark.kwargs or len(mark.args) != 2:
        return []
    names, values = mark.args
    if type(values) not in (list, tuple) or any(isinstance(value, _PARAMETER_SET) for value in values):
        return []
    if isinstance(names, str):
        if "," not in names:
            return [{names.strip(): value} for value in values]
        names = [name.strip() for name in names.split(",")]
    if not all(type(row) in (list, tuple) and len(row) == len(names) for row in values):
        return []
    return [dict(zip(names, row)) for row in values]
