"""Reads a worktree's files as they are now, without reading one that is too big to compare."""

import os
from contextlib import suppress

from oxkit.shapes import unescaped_path
from oxwatch.checkpoints.diffs import TEXT_BYTES
from oxwatch.checkpoints.entries import FILE, LINK, Entry
from oxwatch.checkpoints.scanning import entry_without_content, read_entry


def entry_on_disk(path: str) -> Entry:
    """Return the path's state. A file's `value` is its content, or for a big one the time of its change."""
    with suppress(OSError):
        status = os.lstat(path)
        if entry := entry_without_content(path, status):
            return entry
        if status.st_size > TEXT_BYTES:
            return Entry(FILE, status.st_mode & 0o7777, status.st_size, b"%x" % status.st_mtime_ns)
    return read_entry(path, lambda content: content)[0]


def text_of(entry: Entry) -> bytes | None:
    """Return the text of an `entry_on_disk`, as a diff has it. None if it is gone or has no lines."""
    if entry.kind == LINK:
        return entry.value + b"\n"
    return (
        entry.value if entry.has_content and entry.size <= TEXT_BYTES and b"\0" not in entry.value else None
    )


def text_on_disk(worktree: str, name: str) -> bytes | None:
    """Return the text of a file whose name has come through JSON."""
    return text_of(entry_on_disk(unescaped_path(os.path.join(worktree, name))))
