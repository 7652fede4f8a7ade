"""Results as a person reads them. These need rich, so each is imported only when it is shown."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def later(module: str, function: str) -> Callable[[Any], object]:
    def show(result: object) -> object:
        return getattr(import_module(f"{__name__}.{module}"), function)(result)

    return show
