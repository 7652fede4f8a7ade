"""Whose code a module is: the standard library's, the test harness's, or anyone else's."""

from __future__ import annotations

import os
import sys
from types import FrameType, ModuleType

OURS = __name__.partition(".")[0]
HARNESS = frozenset({OURS, "_pytest", "pluggy", "py", "pytest", "pytest_asyncio", "pytest_cov", "xdist"})

# The compiled parts of these keep nothing between calls, and open no file.
_STATELESS = {
    *("_yaml", "charset_normalizer", "markupsafe", "msgpack", "orjson", "pydantic_core", "regex", "rpds"),
    *("simplejson", "tomli", "tornado", "wrapt", "yaml"),
}
_LIBRARY = f"{os.path.dirname(os.__file__)}/"
_EXTENSIONS = f"{sys.base_exec_prefix}/{sys.platlibdir}/"


def file_of(module: object) -> str:
    """Empty if it has none. A lazy module is not woken."""
    is_module = issubclass(type(module), ModuleType)
    file = ModuleType.__getattribute__(module, "__dict__").get("__file__") if is_module else None
    return file if type(file) is str else ""


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_standard_file(filename: str) -> bool:
    return filename.startswith((_LIBRARY, _EXTENSIONS, "<frozen")) and "-packages/" not in filename


def is_standard(name: str) -> bool:
    return name in sys.builtin_module_names or is_standard_file(file_of(sys.modules.get(name)))


def keeps_no_state(compiled: str) -> bool:
    """mypyc puts a package's code in one library, and then imports each module under its own name."""
    return compiled.partition(".")[0] in _STATELESS or compiled.endswith("__mypyc")


def is_harness(name: str) -> bool:
    return name.partition(".")[0] in HARNESS
