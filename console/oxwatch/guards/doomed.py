"""Files that a command would destroy, and their part of a preview."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from oxkit.preview import LISTED_FILES, LostFile, Preview, Totals


class Doomed(NamedTuple):
    """A file whose content would be lost."""

    file: LostFile
    stamp: str
    """Differs whenever the content does."""


def files_at(path: str) -> Iterator[str]:
    """It, or all that a folder holds. A link is a file, and is not followed."""
    if not os.path.isdir(path) or os.path.islink(path):
        yield from [path] * os.path.lexists(path)
        return
    for top, folders, names in os.walk(path):
        folders.sort()
        links = [name for name in folders if os.path.islink(os.path.join(top, name))]
        yield from (os.path.join(top, name) for name in sorted(names + links))


def stamp(path: str | os.PathLike[str]) -> str:
    """Like git's index, it trusts size and time."""
    try:
        mark = os.lstat(path)
    except OSError:
        return ""
    return f"{mark.st_size} {mark.st_mtime_ns}"


def with_files(preview: Preview, doomed: Sequence[Doomed]) -> Preview:
    """With these files listed and counted, a summary, and an `expect` that follows their content."""
    untracked = sum(not each.file.tracked for each in doomed)
    return replace(
        preview,
        expect=hashlib.sha256(ascii((preview.expect, doomed)).encode()).hexdigest(),
        files=[each.file for each in doomed[:LISTED_FILES]],
        totals=replace(preview.totals or Totals(), files=len(doomed), untracked=untracked or None),
    ).summarized()
