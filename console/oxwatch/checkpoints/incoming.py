"""Separates what a pull, merge, rebase or checkout brought from existing commits from what someone wrote.

HEAD's reflog says how HEAD got from one checkpoint to the next. Each stretch of it that made no new commit is
a `Move`, and the difference between its two commits is what git brought. A file may hold both that and
someone's own edit, as after `git stash && git pull && git stash pop`, so its change is split in two.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby, pairwise
from typing import NamedTuple

from oxkit.errors import OxError
from oxwatch.checkpoints import lines
from oxwatch.checkpoints.diffs import Texts
from oxwatch.checkpoints.entries import ABSENT, FILE, Entry
from oxwatch.checkpoints.worktree import read_objects, run_git

_BRINGS_NOTHING = re.compile(r"(commit(?! \(merge)|cherry-pick|revert|am|oxy: (commit|amend)|oxwatch)\b")
"""The reflog's words for a new commit, and for a restore, whose files are its own."""
_REFLOG_ENTRIES = 500


class Move(NamedTuple):
    """A step in which git changed the files from those of one commit toward those of another."""

    before: str
    after: str
    at: float | None = None
    """To the second, if the reflog tells."""


class ReflogEntry(NamedTuple):
    commit: str
    at: float
    action: str


def moves_from(root: str, start: str, end: str, concludes_merge: bool) -> list[Move]:
    """Return the moves by which HEAD got from the commit `start` to `end`, oldest first."""
    reflog = reflog_of(root)
    first = next((number for number, entry in enumerate(reflog) if entry.commit == start), None)
    if first is None:
        return [Move(start, end)]
    steps = reflog[first::-1]
    if concludes_merge:
        # What that merge brings was seen when it began.
        steps = [step._replace(action=step.action.replace("commit (merge)", "commit")) for step in steps]
    return list(_moves(root, steps))


def moves_since(root: str, since: float) -> list[Move]:
    """Return HEAD's moves since a time, for a nested repository, whose HEAD no checkpoint has."""
    reflog = reflog_of(root)
    count = sum(entry.at >= int(since) for entry in reflog)
    return list(_moves(root, reflog[count::-1])) if count else []


def merge_of(root: str, head: str, merged: str) -> list[Move]:
    """Return the move of a merge that has stopped, as on a conflict, and so has not moved HEAD yet."""
    try:
        return [Move(run_git(root, "merge-base", head, merged).decode().strip(), merged)]
    except OxError:
        return []


def is_ancestor(root: str, older: str, newer: str) -> bool:
    try:
        run_git(root, "merge-base", "--is-ancestor", older, newer)
    except OxError:
        return False
    return True


def reflog_of(root: str) -> list[ReflogEntry]:
    """Return the latest entries of HEAD's reflog, newest first. Empty if git cannot read it."""
    words = ("log", "--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd %gs")
    try:
        listed = os.fsdecode(run_git(root, *words, f"-{_REFLOG_ENTRIES}", "HEAD", "--"))
    except OxError:
        return []
    rows = re.findall(r"(?m)^(\w+) \S*\{(\d+)\} ?(.*)$", listed)
    return [ReflogEntry(commit, float(at), action) for commit, at, action in rows]


def _moves(root: str, steps: list[ReflogEntry]) -> Iterator[Move]:
    """Yield a move for each stretch of these reflog entries that brought files from existing commits."""

    def brings(pair: tuple[ReflogEntry, ReflogEntry]) -> bool:
        """Whether this step of the reflog brought files from existing commits."""
        before, after = pair
        # Resetting to an earlier commit brings nothing. It throws commits away, which is the caller's doing.
        drops = after.action.startswith("reset") and is_ancestor(root, after.commit, before.commit)
        return not (drops or _BRINGS_NOTHING.match(after.action))

    pairs = [pair for pair in pairwise(steps) if pair[0].commit != pair[1].commit]
    for is_move, stretch in groupby(pairs, brings):
        if is_move:
            found = list(stretch)
            yield Move(found[0][0].commit, found[-1][1].commit, found[-1][1].at)


class FilesFromCommits:
    """The files that one move changes, in the repository at `root`."""

    def __init__(self, texts: Texts, root: str, prefix: str, move: Move) -> None:
        self._texts, self._root = texts, root
        self.blobs: dict[str, tuple[str | None, str | None]] = {}
        """Each file's object before and after, by its key. None is no such file."""
        with suppress(OxError):
            listed = run_git(root, "diff-tree", "-r", "-z", "--no-renames", move.before, move.after, "--")
            for modes, before, after, path in re.findall(rb":(\d+ \d+) (\w+) (\w+) \w\0([^\0]+)\0", listed):
                if b"160000" not in modes:
                    old, new = (id.decode() if id.strip(b"0") else None for id in (before, after))
                    self.blobs[prefix + os.fsdecode(path)] = old, new

    def is_exactly(self, key: str, old: Entry, new: Entry) -> bool:
        """Whether the file's change from `old` to `new` is exactly the one that this move makes."""
        before, after = self.blobs[key]
        return self._is_blob(key, old, before) and self._is_blob(key, new, after)

    def without(
        self, changes: Mapping[str, tuple[Entry, Entry]], keep: Callable[[bytes], bytes]
    ) -> dict[str, Entry]:
        """Return what each changed file that the move had a part in would be without the move.

        Where the two cannot be told apart, as in a conflict, the whole change is the move's. `keep` stores a
        file's content, and returns its digest.
        """
        moved = {key: change for key, change in changes.items() if key in self.blobs}
        found = {key: old for key, (old, new) in moved.items() if self.is_exactly(key, old, new)}
        mixed = {
            key: (old, new)
            for key, (old, new) in moved.items()
            if key not in found and (new == ABSENT) == (self.blobs[key][1] is None)
        }
        comparable = [
            key for key, entries in mixed.items() if None not in (self._texts.text(key, e) for e in entries)
        ]
        contents = read_objects(self._root, {id for key in comparable for id in self.blobs[key] if id})
        for key, (old, new) in mixed.items():
            found[key] = self._without_move(key, old, new, contents, keep) if key in comparable else old
        return {key: entry for key, entry in found.items() if entry != changes[key][1]}

    def _without_move(
        self, key: str, old: Entry, new: Entry, contents: Mapping[str, bytes], keep: Callable[[bytes], bytes]
    ) -> Entry:
        """Return the changed file with only its author's edit, or `old` if that cannot be separated."""
        now, was = self._texts.text(key, new) or b"", self._texts.text(key, old) or b""
        before, after = (contents.get(id or "", b"") for id in self.blobs[key])
        if b"\r\n" in (now or was) and b"\r\n" not in before + after:
            before, after = before.replace(b"\n", b"\r\n"), after.replace(b"\n", b"\r\n")
        if self.blobs[key][0] is None:
            return ABSENT if now == after else old
        rest = before if now == after else lines.take_back(before, after, now)
        if rest is None or rest == was or has_conflict_markers(now) or FILE not in (old.kind, new.kind):
            return old
        return Entry(FILE, (old if old.kind == FILE else new).mode, len(rest), keep(rest))

    def _is_blob(self, key: str, entry: Entry, id: str | None) -> bool:
        """Whether the entry has the content of this git blob, allowing for converted line endings."""
        if id is None or not entry.has_content:
            return id is None and entry == ABSENT
        content = self._texts.content(key, entry)
        algorithm = "sha1" if len(id) == 40 else "sha256"
        # Git may have converted the line endings as it wrote the file.
        forms = {content, content.replace(b"\r\n", b"\n")}
        return any(
            hashlib.new(algorithm, b"blob %d\0%s" % (len(form), form)).hexdigest() == id for form in forms
        )


def has_conflict_markers(text: bytes | None) -> bool:
    return bool(text and re.search(rb"(?m)^<{7} ", text) and re.search(rb"(?m)^>{7} ", text))
