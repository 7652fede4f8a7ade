"""The files that hold identities and pins: private, versioned, and written whole or not at all."""

import fcntl
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from oxkit import Exit, OxError

T = TypeVar("T")

VERSION = 1


def newer_format(what: object, version: object) -> OxError:
    message = f"{what} has format version {version}, and this oxy reads version {VERSION}"
    return OxError("version", message, fix="upgrade oxwatch", code=Exit.PROJECT)


def write_private(path: Path, text: str, *, replace: bool = True) -> None:
    """Without `replace`, a file that exists stays as it is."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        with suppress(FileExistsError):
            (os.replace if replace else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def write_record(path: Path, record: Mapping[str, object]) -> None:
    write_private(path, json.dumps({"version": VERSION, **record}, indent=2) + "\n")


def read_record(path: Path, build: Callable[[Any], T], *, fix: str) -> T | None:
    """None if there is no such file. `fix` is for one that is damaged."""
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        record = json.loads(data)
        if record["version"] > VERSION:
            raise newer_format(path, record["version"])
        return build(record)
    except (AttributeError, KeyError, TypeError, ValueError) as problem:
        cause = f"it lacks {problem}" if isinstance(problem, KeyError) else problem
        raise OxError("damaged", f"{path} is damaged: {cause}", fix=fix, code=Exit.PROJECT) from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
