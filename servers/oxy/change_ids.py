"""Change ids, as jj writes and derives them.

The commit header `change-id` has 32 hex digits, with `0` to `f` written as `z` to `k`. For a commit without
that header, the id is the commit id's low 128 bits, reversed.
"""

import os
import re
import threading
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from oxkit.rewrites import change_id_of, spell_change_id
from oxy.git import RawCommit, Repository, history

HEADER = b"change-id"
PREFIX = re.compile(r"[k-z]{1,32}")


def new_change_id() -> str:
    return spell_change_id(os.urandom(16))


def change_id(commit: RawCommit) -> str:
    return change_id_of(commit.id, commit.header(HEADER))


@dataclass
class _Index:
    """The change id of every visible commit. A server keeps it, and reads only what has changed."""

    tips: frozenset[str] = frozenset()
    shallow: frozenset[str] = frozenset()
    by_start: dict[str, dict[str, str]] = field(default_factory=dict)
    """The first two letters of a change id, then commit id, then change id."""

    def update(self, repo: Repository) -> None:
        """Bring the index up to date, reading only the commits that have become visible or hidden."""
        tips, shallow = history.visible_tips(repo), repo.shallow()
        gone = self.tips - tips
        if shallow != self.shallow or not all(repo.objects.peel(gone)):
            self.tips, self.shallow, self.by_start, gone = frozenset(), shallow, {}, frozenset()
        if gone:
            for commit, header in history.change_id_headers(repo, gone, tips).items():
                self.by_start.get(change_id_of(commit, header)[:2], {}).pop(commit, None)
        if tips - self.tips:
            for commit, header in history.change_id_headers(repo, tips, self.tips).items():
                change = change_id_of(commit, header)
                self.by_start.setdefault(change[:2], {})[commit] = change
        self.tips = tips


_indexes: WeakKeyDictionary[Repository, _Index] = WeakKeyDictionary()
_lock = threading.Lock()


def commits_with_change_id(repo: Repository, prefix: str) -> list[str]:
    """Return the ids of the visible commits whose change id starts with `prefix`."""
    with _lock:
        # Taken out while it changes, so that a failure leaves no half-updated index.
        index = _indexes.pop(repo, None) or _Index()
        index.update(repo)
        _indexes[repo] = index
        groups = (group for start, group in index.by_start.items() if start.startswith(prefix[:2]))
        return [commit for group in groups for commit, change in group.items() if change.startswith(prefix)]
