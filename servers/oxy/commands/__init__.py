"""Importing this declares every command."""

from importlib import import_module

from oxy.app import app

# In the order that `oxy --help` lists them.
_MODULES = (
    "looking",
    "reading",
    "writing",
    "syncing",
    "operations",
    "names",
    "verify",
    "identity",
    "trust",
    "tlog",
    "serving",
)

for _module in _MODULES:
    import_module(f"{__name__}.{_module}")

__all__ = ["app"]
