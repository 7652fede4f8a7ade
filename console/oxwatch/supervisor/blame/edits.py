"""Reads the checkpoints' changes as edits to text files, each with who made it.

A person may work for a day in a checkout where no agent makes a call. One checkpoint then sees their commits
and the branches that they merged as a single change. HEAD's reflog tells those apart again.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import groupby, zip_longest
from typing import NamedTuple

from oxkit.errors import OxError
from oxwatch import limits
from oxwatch.checkpoints import calls, contents, coverage, head_moves, incoming
from oxwatch.checkpoints.changes import (
    CHECKED_OUT_ELSEWHERE,
    NAMED_BY_EDIT,
    PathChange,
    by_key,
    changes_where,
)
from oxwatch.checkpoints.diffs import Texts
from oxwatch.checkpoints.entries import GIT, NAMED, REFS, STASH, Entry
from oxwatch.checkpoints.incoming import FilesFromCommits, Move
from oxwatch.checkpoints.refs import commits_in
from oxwatch.checkpoints.store import Store
from oxwatch.checkpoints.worktree import read_objects
from oxwatch.client.repository import Repository
from oxwatch.supervisor.blame import commits
from oxwatch.supervisor.blame.fingerprints import MOST_BYTES, is_text, lines_of
from oxwatch.supervisor.blame.ledger import Kind, Writing
from oxwatch.supervisor.journal import history

_SETTLING_SECONDS = 10
"""A checkpoint may still find that a change so recent was part of a checkout."""
_OPEN_CALL_SECONDS = 3600
"""How long a change waits for the end of a call that may have made it."""
_NEW_COMMIT = re.compile(r"commit\b(?! \((merge|cherry-pick))|oxy: (commit|amend)\b")
_MOST_STAGED_FILES = 2_000


class State(NamedTuple):
    """A file's content."""

    digest: bytes
    """Empty if there is no such file."""
    lines: list[bytes] | None
    """None for a file that is binary or too big, or whose content has been pruned."""


class Edit(NamedTuple):
    """One change to a text file, with who made it."""

    path: str
    old: State
    new: State
    writing: Writing
    is_typed: bool = False
    """An agent's edit tool made it, so git did not."""
    is_restore: bool = False


class EditBatch(NamedTuple):
    """The edits that were seen together in one worktree."""

    tree: int
    paths: tuple[str, ...]
    edits: Iterable[Edit]
    """Deletions come first, since a new file may be a deleted one under another name."""
    git_ran: bool
    moved_refs: bool
    commits_made: Callable[[], set[str]]


def state_of(content: bytes | None) -> State:
    """Return the digest and lines of a file's content. None stands for a missing file."""
    digest = b"" if content is None else contents.digest_of(content)
    return State(digest, lines_of(content or b"") if is_text(content or b"") else None)


class Edits:
    """Reads the store's changes as edits to text files, and works out who made each."""

    def __init__(self, repository: Repository, store: Store) -> None:
        self._repository, self._store = repository, store
        self._span = lru_cache(1000)(lambda id: calls.spans(store, "id = ?", id)[0])
        self._state = lru_cache(8)(self._read)
        self._moves: dict[int, dict[int, head_moves.HeadMove]] = {}
        self._reflogs: dict[int, list[incoming.ReflogEntry]] = {}

    def after(self, change: int, now: float | None) -> Iterator[tuple[Iterable[EditBatch], int]]:
        """Yield each later checkpoint's steps, and the id of its last change.

        With `now`, stop at a checkpoint in which the author of a change may yet turn out to be another.
        """
        changes = changes_where(self._store, "id > ?", change)
        followed = self._followed_paths(changes)
        for _, group in groupby(changes, lambda change: change.checkpoint):
            seen = list(group)
            files = [change for change in seen if (change.tree, change.key) in followed]
            if now is not None and not all(self._has_settled(change, now) for change in files):
                return
            git = [c for c in seen if c.key.startswith(GIT) and c.evidence.elsewhere != CHECKED_OUT_ELSEWHERE]
            refs = [change for change in git if change.key.startswith(REFS)]
            if 0 < len(files) <= _MOST_STAGED_FILES and refs and (stages := self._stages(refs)):
                yield self._steps_by_reflog(files, stages), seen[-1].id
            else:
                paths, made = tuple(by_key(files)), partial(self._commits_made, refs)
                yield (
                    [EditBatch(seen[0].tree, paths, self._edits(files), bool(git), bool(refs), made)],
                    seen[-1].id,
                )

    def _followed_paths(self, changes: Sequence[PathChange]) -> set[tuple[int, str]]:
        """Return the worktree and path of each changed file that git does not ignore."""
        keys = defaultdict(set)
        for change in changes:
            has_content = change.old.has_content or change.new.has_content
            if has_content and not change.key.startswith((GIT, *NAMED)):
                keys[change.tree].add(change.key)
        followed = set()
        for tree, its in keys.items():
            root = self._store.root_of(tree)
            ignored = coverage.ignored(root if os.path.isdir(root) else self._repository.root, its)
            followed |= {(tree, key) for key in its - ignored}
        return followed

    def _has_settled(self, change: PathChange, now: float) -> bool:
        """Whether the change's author is final: it is not recent, and no call that may claim it runs."""
        for span in map(self._span, change.authors | change.suspects):
            is_awaited = span.after is None and not span.facts.writes.background
            if is_awaited and now - span.released < _OPEN_CALL_SECONDS:
                return False
        return not 0 <= now - (change.evidence.at or 0) < _SETTLING_SECONDS

    def _read(self, entry: Entry) -> State:
        """Read an entry's content from the store, as lines if it is text."""
        if not (entry.has_content or entry.left_out):
            return state_of(None)
        if entry.has_content and entry.size <= MOST_BYTES:
            with suppress(OxError):
                if is_text(content := contents.read(self._store, entry.value, "")):
                    return State(entry.value, lines_of(content))
        return State(entry.value, None)

    def _edits(self, files: Sequence[PathChange]) -> Iterator[Edit]:
        """Turn one checkpoint's changes into edits, deletions first."""
        written = {change.key for change in files if change.new.has_content}
        for change in sorted(files, key=lambda change: change.key in written):
            writing, old, new = self._writing(change), self._state(change.old), self._state(change.new)
            is_restore = writing.kind == Kind.FOUND and not change.evidence.brought
            yield Edit(change.key, old, new, writing, change.strength == NAMED_BY_EDIT, is_restore)

    def _writing(self, change: PathChange) -> Writing:
        """Say who made a change: one call, the user, git, or someone unknown."""
        at = change.evidence.at or self._last_seen(change.tree)
        made_by = [self._span(id).facts for id in change.authors]
        # A person's own calls, such as a rewind or a landing, only bring lines back or over.
        if change.evidence.brought or (made_by and all(call.agent == limits.PERSON for call in made_by)):
            return Writing(Kind.FOUND, change.tree, at)
        if len(made_by) == 1:
            return Writing(Kind.CALL, change.tree, at, made_by[0].number, made_by[0].started)
        if made_by or change.suspects or change.evidence.writer:
            return Writing(Kind.DOUBTFUL, change.tree, at)
        return self._between_calls(change, at)

    def _last_seen(self, tree: int) -> float:
        return self._store.number("SELECT looked FROM trees WHERE id = ?", tree) + 1

    def _between_calls(self, change: PathChange, at: float) -> Writing:
        """Credit a change between calls to the user, unless a call ran there with no checkpoint."""
        root = self._store.root_of(change.tree)
        ends = [end or at for where, start, end in self._unseen_calls if where == root and start <= at + 1]
        query = "SELECT max(released) FROM calls WHERE tree = ? AND before < ?"
        is_doubtful = ends and max(ends) >= self._store.number(query, change.tree, change.checkpoint)
        return Writing(Kind.DOUBTFUL if is_doubtful else Kind.PERSON, change.tree, at)

    @cached_property
    def _unseen_calls(self) -> list[tuple[str, float, float | None]]:
        """The worktree, start and end of each call that ran without a checkpoint."""
        return history.calls_without_checkpoints(self._repository.journal)

    def _commits_made(self, refs: Sequence[PathChange]) -> set[str]:
        """Return the commits that these moves of refs added."""
        old = {id for change in refs if change.key != STASH for id in commits_in(change.old)}
        new = {id for change in refs if change.key != STASH for id in commits_in(change.new)}
        return commits.between(self._store.common, old, new)

    def _stages(self, refs: Sequence[PathChange]) -> list[tuple[Move, bool]]:
        """Return HEAD's moves since the last checkpoint, each with whether it made a commit.

        There are none if a call was running, or if it all reads as one change anyway.
        """
        tree, checkpoint = refs[0].tree, refs[0].checkpoint
        during = "SELECT count(*) FROM calls WHERE tree = ?1 AND before < ?2 AND coalesce(after, ?2) >= ?2"
        if self._store.number(during, tree, checkpoint) or not os.path.isdir(
            root := self._store.root_of(tree)
        ):
            return []
        if tree not in self._moves:
            moves = head_moves.moves_after(self._store, tree, checkpoint - 1)
            self._moves[tree] = {move.checkpoint: move for move in moves}
        if not (move := self._moves[tree].get(checkpoint)):
            return []
        start, end = move.before.commit or "", move.after.commit or ""
        if tree not in self._reflogs:
            self._reflogs[tree] = incoming.reflog_of(root)
        until = max(change.evidence.at or self._last_seen(tree) for change in move.changes)
        entries = [entry for entry in self._reflogs[tree] if entry.at <= until + 1]
        ids = [entry.commit for entry in entries]
        if end not in ids or start not in ids[(last := ids.index(end)) :]:
            return []
        steps, stages = entries[last : ids.index(start, last)][::-1], []
        for step, following in zip_longest(steps, steps[1:]):
            is_commit = bool(_NEW_COMMIT.match(step.action))
            # A whole rebase is one stage, and so is a `reset --soft` with the commit that squashes.
            ends_stage = not following or (_NEW_COMMIT.match(following.action) and step.action[:5] != "reset")
            if is_commit or ends_stage:
                stages.append((Move(start, step.commit, step.at), is_commit))
                start = step.commit
        return stages if len(stages) > 1 and any(is_commit for _, is_commit in stages) else []

    def _steps_by_reflog(
        self, files: Sequence[PathChange], stages: list[tuple[Move, bool]]
    ) -> Iterator[EditBatch]:
        """Split one checkpoint's changes into a step for each move of HEAD, and one for the rest."""
        tree, changes = files[0].tree, by_key(files)
        moved = [
            FilesFromCommits(Texts(self._store), self._store.root_of(tree), "", move) for move, _ in stages
        ]
        states = {path: self._state(its[0].old) for path, its in changes.items()}
        # A file that came and went meanwhile may have been renamed.
        came, went = (
            {path for each in moved for path, ids in each.blobs.items() if not ids[side]} for side in (0, 1)
        )
        states |= {path: state_of(None) for path in (came & went) - states.keys()}
        for (move, is_commit), brought in zip(stages, moved, strict=True):
            blobs = {path: id for path, (_, id) in brought.blobs.items() if path in states}
            found = read_objects(self._store.root_of(tree), {id for id in blobs.values() if id})
            at = (move.at or 0) + 0.999
            writing = self._between_calls(files[0], at) if is_commit else Writing(Kind.FOUND, tree, at)
            edits = []
            for path, id in sorted(blobs.items(), key=lambda item: bool(item[1])):
                edits.append(Edit(path, states[path], new := state_of(found.get(id or "")), writing))
                states[path] = new
            yield EditBatch(tree, tuple(blobs), edits, True, True, partial(set, [move.after]))
        edits = []
        for path, its in sorted(changes.items(), key=lambda item: item[1][-1].new.has_content):
            edits.append(Edit(path, states[path], self._state(its[-1].new), self._writing(its[0])))
        yield EditBatch(tree, tuple(changes), edits, True, False, set)
