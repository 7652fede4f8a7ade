"""Change ids, as jj writes and derives them."""

import os
import re
import threading
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from oxy.git import RawCommit, Repository, history

HEADER = b"change-id"
PREFIX = re.compile(r"[k-z]{1,32}")

_WHOLE = re.compile(rb"[k-z]{32}")
_LETTERS = str.maketrans("0123456789abcdef", "zyxwvutsrqponmlk")
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def new_change_id() -> str:
    return os.urandom(16).hex().translate(_LETTERS)


def change_id(commit: RawCommit) -> str:
    return _change_id(commit.id, commit.header(HEADER))


def _change_id(commit_id: str, header: bytes | None) -> str:
    if header and _WHOLE.fullmatch(header):
        return header.decode()
    return bytes.fromhex(commit_id[-32:])[::-1].translate(_MIRRORED).hex().translate(_LETTERS)


@dataclass
class _Index:
    """The change id of every visible commit. A server keeps it, and reads only what has changed."""

    tips: frozenset[str] = frozenset()
    shallow: frozenset[str] = frozenset()
    by_start: dict[str, dict[str, str]] = field(default_factory=dict)
    """The first two letters of a change id, then commit id, then change id."""

    def update(self, repo: Repository) -> None:
        tips, shallow = history.visible_tips(repo), repo.shallow()
        gone = self.tips - tips
        if shallow != self.shallow or not all(repo.objects.peel(gone)):
            self.tips, self.shallow, self.by_start, gone = frozenset(), shallow, {}, frozenset()
        if gone:
            for commit, header in history.change_id_headers(repo, gone, tips).items():
                self.by_start.get(_change_id(commit, header)[:2], {}).pop(commit, None)
        if tips - self.tips:
            for commit, header in history.change_id_headers(repo, tips, self.tips).items():
                change = _change_id(commit, header)
                self.by_start.setdefault(change[:2], {})[commit] = change
        self.tips = tips


_indexes: WeakKeyDictionary[Repository, _Index] = WeakKeyDictionary()
_lock = threading.Lock()


def commits_with_change_id(repo: Repository, prefix: str) -> list[str]:
    with _lock:
        # Taken out while it changes, so that a failure leaves no half-updated index.
        index = _indexes.pop(repo, None) or _Index()
        index.update(repo)
        _indexes[repo] = index
        groups = (group for start, group in index.by_start.items() if start.startswith(prefix[:2]))
        return [commit for group in groups for commit, change in group.items() if change.startswith(prefix)]
