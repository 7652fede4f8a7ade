"""Changes as the store has them. Light, for the hook."""

from __future__ import annotations

import os

from oxwatch.checkpoints.entries import Entry, unpack
from oxwatch.checkpoints.store import checksum, damaged
from oxwatch.client.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from oxwatch.checkpoints.store import Store

ANYONE = 0
"""Among a change's authors: it was seen so late that the person may have made it."""
ELSEWHERE = -1
"""Among the authors of a ref's change: a call in another worktree may have made it."""


class PathChange(Record):
    """How one path differs between two checkpoints that follow each other."""

    id: int
    tree: int
    checkpoint: int
    key: str
    old: Entry
    new: Entry
    authors: frozenset[int]
    """The spans that may have made it. With none the person did, and with several it is shared."""


def changes_where(store: Store, where: str, *values: object) -> list[PathChange]:
    """Oldest first."""
    query = (
        "SELECT id, tree, checkpoint, key, old, new, checksum,"
        f" (SELECT group_concat(call) FROM authors WHERE change = id) FROM changes WHERE {where}"
    )
    found = []
    for id, tree, checkpoint, key, old, new, stored, calls in store.sql(query, values):
        if not all(isinstance(part, bytes) for part in (key, old, new)) or stored != checksum(key, old, new):
            raise damaged(store.folder, f"its record of change {id} is not what was stored")
        authors = frozenset(map(int, calls.split(",")) if calls else ())
        found.append(PathChange(id, tree, checkpoint, os.fsdecode(key), unpack(old), unpack(new), authors))
    return sorted(found)


def changes_by(store: Store, spans: Iterable[int]) -> list[PathChange]:
    """Those that they share with others too."""
    where = "id IN (SELECT change FROM authors WHERE call IN (SELECT value FROM json_each(?)))"
    return changes_where(store, where, str(list(spans)))


def changes_of(store: Store, tree: int, key: str) -> list[PathChange]:
    return changes_where(store, "tree = ? AND key = ?", tree, os.fsencode(key))


def by_key(changes: Iterable[PathChange]) -> dict[str, list[PathChange]]:
    grouped: dict[str, list[PathChange]] = {}
    for change in changes:
        grouped.setdefault(change.key, []).append(change)
    return grouped
