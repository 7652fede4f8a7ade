"""Each module here declares its commands when it is imported. `app` is the program with all of them."""

from importlib import import_module

from oxkit import App
from oxy.app import app as _app

# With the first word of each command, in the order that `oxy --help` lists them.
MODULES = {
    "looking": ("status", "diff", "log", "show", "resolve"),
    "reading": ("cat", "blame"),
    "writing": ("commit", "amend", "describe", "seal"),
    "syncing": ("fetch", "pull", "push"),
    "operations": ("undo", "op"),
    "kept": ("kept",),
    "names": ("bookmark", "tag"),
    "verify": ("verify",),
    "identity": ("identity",),
    "trust": ("trust",),
    "tlog": ("tlog",),
    "serving": ("mcp",),
}


def declare(word: str | None = None) -> App:
    """The program with at least the commands that start with `word`: the rest would only slow its start."""
    for module in [module for module, words in MODULES.items() if word in words] or MODULES:
        import_module(f"{__name__}.{module}")
    return _app


def __getattr__(name: str) -> App:
    if name != "app":
        raise AttributeError(name)
    return declare()
