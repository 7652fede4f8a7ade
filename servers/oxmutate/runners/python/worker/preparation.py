"""Work that is the same whatever the mutant, and so is done once, before the forks."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module

from .loader import Loader
from .messages import PREPARE, Order
from .origins import file_of, is_standard_file


def standard_modules_besides(known: Collection[str]) -> list[str]:
    """Other libraries are left out: what they do at import may depend on what the project did before."""
    modules = list(sys.modules.items())
    return [name for name, module in modules if name not in known and is_standard_file(file_of(module))]


def preparation(loader: Loader, modules: list[str], bundled: list[str]) -> Order:
    patterns = [(key[1], int(key[2])) for key in getattr(re, "_cache", ()) if key[0] is str]
    return Order(
        PREPARE, patterns=patterns, modules=modules, files=[*loader.loaded, *loader.others], bundled=bundled
    )


def prepare(order: Order, loader: Loader) -> None:
    for path in order.files:
        # A test may have made the file.
        with suppress(OSError):
            loader.prepare(path)
    with warnings.catch_warnings():
        # What warns must be left to warn in its own time.
        warnings.simplefilter("error")
        for name in order.modules:
            with suppress(Exception):
                import_module(name)
        for pattern, flags in order.patterns:
            with suppress(Exception):
                re.compile(pattern, flags)
