"""Carries each line's id through the edits that checkpoints saw, and gives ids to the new lines.

`checkpoints.authorship` has decided whose each change is. That is not yet who wrote its lines: whoever runs
`git merge --squash` or `git stash pop` changes a file, and writes nothing.
"""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import groupby

from oxkit.errors import OxError
from oxwatch.checkpoints import store
from oxwatch.checkpoints.store import Store
from oxwatch.client.repository import Repository
from oxwatch.supervisor.blame import commits, ledger, matching
from oxwatch.supervisor.blame.comparing import added_by, compare
from oxwatch.supervisor.blame.edits import Edit, EditBatch, Edits, state_of
from oxwatch.supervisor.blame.fingerprints import fingerprints, lines_of, weight
from oxwatch.supervisor.blame.ledger import CARRIED, UNCOMMITTED, Kind, Ledger, Text, Writing

_NO_COINCIDENCE = 6
"""The weight of a passage that two authors do not both write."""
_SAVED_EVERY = 500


def record(repository: Repository, now: float, *, everything: bool = False) -> None:
    """Bring the ledger up to date. With `everything`, also with the changes that have not settled."""
    with following(repository) as follower:
        follower.catch_up(None if everything else now)
        follower.ledger.expire(now)
        follower.ledger.save()


@contextmanager
def following(repository: Repository) -> Iterator["Follower"]:
    """Open the store and the ledger, and yield a `Follower` that works on them."""
    with store.opened(repository) as opened, ledger.opened(opened.folder) as lines:
        opened.sql("BEGIN")
        yield Follower(repository, opened, lines)


class _DeletedFiles:
    """The files that one step deleted, among which a new file may find its former name."""

    def __init__(self) -> None:
        self.files: dict[str, tuple[Text, list[bytes]]] = {}
        self._with_mark: defaultdict[int, list[str]] = defaultdict(list)
        self._with_digest: defaultdict[bytes, list[str]] = defaultdict(list)

    def add(self, path: str, text: Text, lines: list[bytes]) -> None:
        self.files[path] = text, lines
        self._with_digest[text.digest].append(path)
        for mark in _telling(text.marks):
            self._with_mark[mark].append(path)

    def former_name(self, lines: list[bytes], digest: bytes) -> str | None:
        """Return the deleted file with which a new one shares half of the lines of each, or more."""
        if len(same := self._with_digest[digest]) == 1:
            return same[0]
        marks = _telling(fingerprints(lines)) if self.files else set()
        shared = Counter(path for mark in marks for path in self._with_mark[mark][:20])
        for path, count in shared.most_common(1):
            if count * 2 >= max(len(marks), len(_telling(self.files[path][0].marks))):
                return path
        return None


def _telling(marks: list[int]) -> set[int]:
    """Return the fingerprints of the lines that are not commonplace."""
    return set(filter(weight, marks[1:-1]))


class Follower:
    """Applies the store's changes to the ledger, oldest first."""

    def __init__(self, repository: Repository, opened: Store, lines: Ledger) -> None:
        self._store, self._edits, self.ledger = opened, Edits(repository, opened), lines
        self._patches = lru_cache(8)(partial(commits.patches, opened.common))
        self._marks_at_head = lru_cache(64)(commits.marks_at_head)

    @cached_property
    def emails(self) -> set[bytes]:
        """The addresses under which commits are made here. Any other is a teammate's."""
        return self.ledger.emails(commits.local_emails(self._store.common))

    def catch_up(self, now: float | None, *, save: bool = True) -> None:
        """Follow the changes that are new. With `now`, only those that have settled."""
        for number, (steps, last) in enumerate(self._edits.after(self.ledger.followed, now), 1):
            for step in steps:
                self._follow(step)
            self.ledger.followed = last
            if save and number % _SAVED_EVERY == 0:
                self.ledger.save()

    def text_of(self, root: str, path: str, content: bytes) -> Text:
        """Return the ids of a file's lines as it is now. The ledger must not be saved afterwards."""
        tree = self._store.tree_at(root)
        text = self._text(path, tree, lines_of(content), state_of(content).digest)
        # Git may have brought a line here before a checkpoint saw it in the worktree where it was written.
        found = [n for n, id in enumerate(text.ids[1:-1], 1) if self.ledger.writing(id).kind == Kind.FOUND]
        for line, match in self._matches(path, tree, text, found, others_found=False).items():
            if self._can_be_source(match, self.ledger.writing(text.ids[line]).at):
                text.ids[line] = match.id | CARRIED
        return text

    def _follow(self, step: EditBatch) -> None:
        """Apply one step's edits to the ledger, and note if it may have committed them."""
        deleted = _DeletedFiles()
        if step.moved_refs:
            self.ledger.note_commit(step.tree)
        for edit in step.edits:
            self._apply(edit, step, deleted)
        if step.moved_refs:
            self.ledger.note_commit(step.tree)

    def _apply(self, edit: Edit, step: EditBatch, deleted: _DeletedFiles) -> None:
        """Carry a file's line ids through one edit, and give ids to the lines that it adds."""
        path, tree, writing = edit.path, step.tree, edit.writing
        old_lines, new_lines = edit.old.lines, edit.new.lines
        if old_lines is None or new_lines is None or edit.old.digest == edit.new.digest:
            # The file keeps its last ids, by which its lines are recognised when it can be read again.
            return
        old = self._text(path, tree, old_lines, edit.old.digest)
        if not edit.new.digest:
            deleted.add(path, old, old_lines)
        elif not edit.old.digest and (former := deleted.former_name(new_lines, edit.new.digest)):
            old, old_lines = deleted.files[former]
            self.ledger.add_rename(former, path)
        hunks, marks, unclear, resolves_conflict = compare(old_lines, old.marks, new_lines)
        new, done = Text(marks, [], edit.new.digest, writing.at), 0
        for hunk in hunks:
            new.ids += old.ids[done : hunk.old_start] + [0] * (hunk.new_end - hunk.new_start)
            done = hunk.old_end
        new.ids += old.ids[done:]
        touched = [hunk for hunk in hunks if hunk.old_end > hunk.old_start or unclear]
        self._keep_removed(path, tree, old, [hunk[:2] for hunk in touched], writing.at)
        self.ledger.put_file(path, tree, new if new.digest else None)
        lines = unclear.union(added_by(hunks))
        if writing.kind == Kind.FOUND:
            self._recognise(path, new, lines, writing, restored=edit.is_restore)
        elif edit.is_typed and not resolves_conflict:
            self._credit(new, lines - unclear, writing)
            self._credit(new, unclear, writing._replace(kind=Kind.DOUBTFUL))
        else:
            self._credit_unless_copied(path, new, lines, unclear, writing, step)

    def _text(self, path: str, tree: int, lines: list[bytes], digest: bytes) -> Text:
        """Return a state of a file with its ids, though the change that led to it may not have been seen."""
        known = self.ledger.files(path).get(tree)
        if known and known.digest == digest:
            return known
        text, at = Text(fingerprints(lines), [0] * len(lines), digest), time.time()
        if known:
            self.ledger.add_removed(path, tree, known)
        elif first_call := self._store.number("SELECT min(released) FROM calls WHERE tree = ?", tree):
            at = first_call + 1
        self._recognise(path, text, range(1, len(lines) - 1), Writing(Kind.FOUND, tree, at))
        return text

    def _keep_removed(
        self, path: str, tree: int, old: Text, ranges: list[tuple[int, ...]], at: float
    ) -> None:
        """Store the passages that a change took out, so that they are recognised if they come back."""
        joined: list[list[int]] = []
        for start, end in ranges:
            if not joined or start - matching.CONTEXT > joined[-1][1]:
                joined.append([max(0, start - matching.CONTEXT), end])
            joined[-1][1] = end + matching.CONTEXT
        for start, end in joined:
            passage = Text(old.marks[start:end], old.ids[start:end], at=at)
            self.ledger.add_removed(path, tree, self._flagged(passage, self._uncommitted(passage, tree)))

    def _uncommitted(self, text: Text, tree: int) -> list[int]:
        """Return the lines that were written in this worktree since a checkpoint last saw its HEAD move."""
        first = ledger.line_id(self.ledger.last_committed(tree) + 1, 0)
        recent = ((line, self.ledger.writing(id)) for line, id in enumerate(text.ids) if id >= first)
        return [line for line, writing in recent if writing.tree == tree and writing.kind != Kind.FOUND]

    def _flagged(self, text: Text, lines: Collection[int]) -> Text:
        """Return the text with these lines flagged as uncommitted."""
        ids = list(text.ids)
        for line in lines:
            ids[line] |= UNCOMMITTED
        return replace(text, ids=ids)

    def _matches(
        self, path: str, tree: int, text: Text, lines: Collection[int], *, others_found: bool = True
    ) -> dict[int, matching.Match]:
        """Look for the lines in the other worktrees' copies of the file, and in what was removed from any.

        Without `others_found`, a line does not count that another worktree has only had from git.
        """
        if not lines:
            return {}
        sources, marks = [], {text.marks[line] for line in lines}
        for name in self.ledger.names(path):
            sources += [each for each in self.ledger.removed(name) if not marks.isdisjoint(each[1].marks)]
            for other, copy in self.ledger.files(name).items():
                if (other, name) != (tree, path) and not marks.isdisjoint(copy.marks):
                    sources.append((other, self._with_uncommitted_flagged(name, other, copy)))
        texts = (each if others_found or its == tree else self._without_found(each) for its, each in sources)
        return matching.find(text, lines, texts, self.ledger.writing)

    def _with_uncommitted_flagged(self, path: str, tree: int, text: Text) -> Text:
        """Return another worktree's text with the new lines that its HEAD lacks flagged."""
        recent = self._uncommitted(text, tree)
        exists = recent and self._store.number("SELECT id FROM trees WHERE id = ?", tree)
        if not (exists and os.path.isdir(root := self._store.root_of(tree))):
            return text
        committed = self._marks_at_head(root, path)
        return self._flagged(text, [line for line in recent if text.marks[line] not in committed])

    def _without_found(self, text: Text) -> Text:
        """Return the text with the lines of unknown origin set to id 0, so that they never match."""
        return replace(text, ids=[0 if self.ledger.writing(id).kind == Kind.FOUND else id for id in text.ids])

    def _can_be_source(self, match: matching.Match, arrived: float) -> bool:
        """Whether git can have brought this line. A person's save may be seen long after it was made."""
        writing = self.ledger.writing(match.id)
        is_later = writing.kind == Kind.CALL and writing.at > arrived + 1
        return not (match.is_contested or match.id & UNCOMMITTED or is_later)

    def _recognise(
        self, path: str, text: Text, lines: Collection[int], writing: Writing, *, restored: bool = False
    ) -> None:
        """Give ids to lines that git or a rewind put there."""
        rest, doubtful = set(lines), []
        for line, match in self._matches(path, writing.tree, text, lines).items():
            rest.remove(line)
            if self._can_be_source(match, writing.at) or (restored and not match.is_contested):
                text.ids[line] = match.id & ~UNCOMMITTED | CARRIED
            else:
                doubtful.append(line)
        self._credit(text, rest, writing)
        self._credit(text, doubtful, writing._replace(kind=Kind.DOUBTFUL))

    def _credit_unless_copied(
        self, path: str, text: Text, lines: set[int], unclear: set[int], writing: Writing, step: EditBatch
    ) -> None:
        """Give ids to the lines of a person or of a command, either of which may have had git write them."""
        matches = self._matches(path, writing.tree, text, lines, others_found=False)
        telling = {line for line in lines - unclear if weight(text.marks[line])}
        is_all_known = bool(telling) and telling <= matches.keys()
        rest, doubtful = lines - unclear - matches.keys(), unclear - matches.keys()
        for line, match in matches.items():
            is_copy = is_all_known or (match.weight >= _NO_COINCIDENCE and line not in unclear)
            if step.git_ran and is_copy and self._can_be_source(match, writing.at):
                text.ids[line] = match.id | CARRIED
            else:
                doubtful.add(line)
        if step.git_ran and rest:
            doubtful |= rest if is_all_known else self._from_older_commits(text, rest, writing.at, step)
        self._credit(text, rest - doubtful, writing)
        self._credit(text, doubtful, writing._replace(kind=Kind.DOUBTFUL))

    def _from_older_commits(self, text: Text, lines: set[int], at: float, step: EditBatch) -> set[int]:
        """Return the blocks of lines that a commit had before, as after picking or reverting a teammate's."""
        try:
            patches = self._patches(step.paths)
        except OxError:
            return lines
        blocks = [[n for _, n in run] for _, run in groupby(enumerate(sorted(lines)), lambda p: p[1] - p[0])]
        in_all = {text.marks[line] for line in lines}
        found, own = set[int](), None
        for block in blocks:
            marks = {text.marks[line] for line in block if weight(text.marks[line])} or in_all
            for patch in patches:
                if marks <= patch.marks and patch.at <= at + 1:
                    own = step.commits_made() if own is None else own
                    is_older = patch.commit not in own and (patch.at < int(at) or patch.is_remote)
                    if is_older or patch.email not in self.emails:
                        found.update(block)
        return found

    def _credit(self, text: Text, lines: Collection[int], writing: Writing) -> None:
        """Give these lines new ids, which name this writing as their origin."""
        if lines:
            id = self.ledger.add_writing(writing)
            for line in lines:
                text.ids[line] = ledger.line_id(id, line)
