"""Tells whether a file is wholly one session's work. The hook imports this, so it imports little."""

from __future__ import annotations

import os

from oxkit.errors import OxError
from oxwatch.checkpoints import contents, location, store
from oxwatch.checkpoints.changes import changes_of, changes_where
from oxwatch.checkpoints.entries import ABSENT, FILE, LINK, stamp
from oxwatch.checkpoints.worktree import read_objects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from oxwatch.checkpoints.changes import PathChange
    from oxwatch.checkpoints.entries import Entry
    from oxwatch.checkpoints.store import Store
    from oxwatch.client.repository import Repository


def made_by(repository: Repository, session: str | None, paths: Iterable[str]) -> set[str]:
    """Return the paths whose uncommitted content is wholly the session's work. A doubtful one is left out.

    A path is absolute or from the root of `repository.worktree`, and comes back as it was given.
    """
    if not session or not location.has_store(repository):
        return set()
    try:
        with store.reading(repository) as opened:
            return _SessionWork(opened, os.path.realpath(repository.worktree), session).made(paths)
    except (OxError, OSError):
        return set()


class _SessionWork:
    """Traces files back through the store, to tell which of them one session alone has written."""

    def __init__(self, opened: Store, root: str, session: str) -> None:
        self._store, self._root, self._tree = opened, root, opened.tree_at(root)
        self._calls = {id for (id,) in opened.sql("SELECT id FROM calls WHERE session = ?", [session])}
        self._removed: dict[int, dict[bytes, str]] = {}

    def made(self, paths: Iterable[str]) -> set[str]:
        """Return the paths that the session alone created, or edited from their committed content."""
        made, edited = set(), {}
        for path in paths:
            key = os.path.relpath(os.path.join(self._root, path), self._root)
            if origin := self._origin(key):
                if origin[1] == ABSENT:
                    made.add(path)
                elif origin[1].kind == FILE and "\n" not in origin[0]:
                    edited[path] = origin
        at_head = read_objects(self._root, [f"HEAD:{key}" for key, _ in edited.values()])
        committed = {name.removeprefix("HEAD:"): contents.digest_of(blob) for name, blob in at_head.items()}
        return made | {path for path, (key, entry) in edited.items() if committed.get(key) == entry.value}

    def _origin(self, key: str) -> tuple[str, Entry] | None:
        """Return the file's key and entry from before the session's latest edits, following renames.

        Returns None if someone else wrote the file last.
        """
        origin, history = None, changes_of(self._store, self._tree, key)
        if not history or not self._is_as_last_seen(key):
            return None
        while history and (change := history.pop()).is_by(self._calls):
            origin = change.key, change.old
            if change.old == ABSENT:
                # Moving someone's file does not make it one's own.
                source = self._moved_from(change)
                if source is None:
                    break
                origin = source, change.new
                history = [
                    c for c in changes_of(self._store, self._tree, source) if c.checkpoint < change.checkpoint
                ]
        return origin

    def _moved_from(self, change: PathChange) -> str | None:
        """Return the key of a file that had this new file's content until the same checkpoint, if any."""
        if change.checkpoint not in self._removed:
            beside = changes_where(self._store, "tree = ? AND checkpoint = ?", self._tree, change.checkpoint)
            self._removed[change.checkpoint] = {c.old.value: c.key for c in beside if c.old.size}
        return self._removed[change.checkpoint].get(change.new.value)

    def _is_as_last_seen(self, key: str) -> bool:
        """Whether the file on disk still has the content that the latest checkpoint saved."""
        path = os.path.join(os.fsencode(self._root), os.fsencode(key))
        entry, stamped = self._store.file(self._tree, key) or (ABSENT, b"")
        if os.path.islink(path):
            return entry.kind == LINK and entry.value == os.readlink(path)
        if entry.kind != FILE or not os.path.isfile(path) or os.path.getsize(path) != entry.size:
            return False
        if stamped and stamped == stamp(os.stat(path)):
            return True
        with open(path, "rb") as file:
            return contents.digest_of(file.read()) == entry.value
