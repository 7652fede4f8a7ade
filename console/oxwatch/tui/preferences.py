"""What the console remembers between runs: its theme."""

import json
from contextlib import suppress
from pathlib import Path

from oxkit import Exit, OxError

_VERSION = 1


def _path() -> Path:
    return Path.home() / ".config/oxwatch/console.json"


def saved_theme() -> str | None:
    try:
        saved = json.loads(_path().read_bytes())
        if saved["version"] > _VERSION:
            message, fix = f"{_path()} was written by a newer oxwatch", "upgrade oxwatch, or delete that file"
            raise OxError("newer", message, fix=fix, code=Exit.PROJECT)
        return str(saved["theme"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def save_theme(name: str) -> None:
    # A home that cannot be written costs only the memory of a colour scheme.
    with suppress(OSError):
        _path().parent.mkdir(parents=True, exist_ok=True)
        _path().write_text(json.dumps({"version": _VERSION, "theme": name}) + "\n")
