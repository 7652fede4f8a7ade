"""A worktree's checkpoints as a row of states, with who made the step from each state to the next."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from oxkit import OxError
from oxwatch import limits
from oxwatch.checkpoints import calls, coverage, diffs
from oxwatch.checkpoints.calls import Span
from oxwatch.checkpoints.capture import Capturer
from oxwatch.checkpoints.changes import PathChange, by_key, changes_where
from oxwatch.checkpoints.diffs import Difference, Texts
from oxwatch.checkpoints.entries import GIT, LINK, NAMED
from oxwatch.checkpoints.settings import CheckpointSettings
from oxwatch.checkpoints.store import reading
from oxwatch.client.repository import Repository


@dataclass(frozen=True)
class Author:
    """Who made some changes, as far as the checkpoints know.

    A change between calls has the agent `you` and no call. Where no one call can be named, `calls` has the
    candidates, and `agent` and `session` are set only if the changes are all that session's.
    """

    call: int | None = None
    agent: str | None = None
    session: str | None = None
    calls: tuple[int, ...] = ()


@dataclass(frozen=True)
class AuthoredStep:
    """Changes that follow each other and have one author."""

    author: Author
    changes: list[PathChange] = field(default_factory=list)


@dataclass(frozen=True)
class History:
    """A worktree's checkpoints as numbered states, with the author of each step between them.

    State 0 is the worktree at the checkpoint `start`, and state N is that with the first N steps made.
    """

    repository: Repository
    settings: CheckpointSettings
    worktree: str
    start: int
    end: int
    """The checkpoint of the last state. Whatever changes after it is in no state."""
    steps: list[AuthoredStep]

    @classmethod
    def since(
        cls, repository: Repository, settings: CheckpointSettings, worktree: str, start: int
    ) -> "History":
        """Take a checkpoint, and return the history from `start` up to it."""
        _take_checkpoint(repository, settings, worktree)
        with reading(repository) as store:
            tree = store.tree_at(os.path.realpath(worktree))
            end = store.number("SELECT checkpoint FROM trees WHERE id = ?", tree)
            changes = changes_where(store, "tree = ? AND checkpoint > ?", tree, start)
            spans = calls.spans(store, "tree = ? AND coalesce(after, ?) > ?", tree, end, start)
        return cls(repository, settings, worktree, start, end, _steps(changes, spans))

    @property
    def last(self) -> int:
        """The number of the last state."""
        return len(self.steps)

    def state_at(self, checkpoint: int) -> int:
        """Return the number of the state that the worktree was in at this checkpoint."""
        return sum(step.changes[0].checkpoint <= checkpoint for step in self.steps)

    def only(self, wanted: Callable[[str], bool]) -> "History":
        """Return the history of the wanted paths alone. The others stay as in the last state."""
        steps = (replace(step, changes=[c for c in step.changes if wanted(c.key)]) for step in self.steps)
        return replace(self, steps=[step for step in steps if step.changes])

    def with_todays(self, path: str) -> "History":
        """Return the same states, each with this one file as it is in the last."""
        steps = [replace(step, changes=[c for c in step.changes if c.key != path]) for step in self.steps]
        return replace(self, steps=steps)

    def author_between(self, first: int, last: int) -> Author:
        """Return who took the worktree from one state to a later one."""
        authors = {step.author for step in self.steps[first:last]}
        if len(authors) == 1:
            return authors.pop()
        numbers = sorted({number for each in authors for number in (each.call, *each.calls) if number})
        sessions = {(each.agent, each.session) for each in authors}
        agent, session = sessions.pop() if len(sessions) == 1 else (None, None)
        return Author(None, agent, session, tuple(numbers))

    def write_overlay(self, state: int, folder: Path) -> bool:
        """Write how a state differs from the worktree's files, in the form of oxmutate's `--overlay`.

        Returns False if the store no longer has all of that state.
        """
        # The agent or a person may have gone on working since the last state.
        _take_checkpoint(self.repository, self.settings, self.worktree)
        with reading(self.repository) as store:
            tree, texts = store.tree_at(os.path.realpath(self.worktree)), Texts(store)
            later = changes_where(store, "tree = ? AND checkpoint > ?", tree, self.end)
            undone = [*(change for step in self.steps[state:] for change in step.changes), *_of_files(later)]
            wanted = {key: changes[0].old for key, changes in by_key(undone).items()}
            # Old versions of a busy log or database are the first to be pruned. Today's version will do.
            lost = {key for key, old in wanted.items() if old.left_out or texts.is_pruned(old)}
            if lost - coverage.ignored(self.worktree, lost):
                return False
            gone = []
            (folder / "files").mkdir(parents=True)
            for key in wanted.keys() - lost:
                entry, path = wanted[key], folder / "files" / key
                if entry.kind != LINK and not entry.has_content:
                    gone.append(key)
                    continue
                path.parent.mkdir(parents=True, exist_ok=True)
                if entry.kind == LINK:
                    path.symlink_to(os.fsdecode(entry.value))
                    continue
                try:
                    path.write_bytes(texts.content(key, entry))
                except OxError:
                    # It has been pruned since this history was read.
                    return False
                path.chmod(entry.mode | 0o400)
        (folder / "gone").write_bytes(b"".join(os.fsencode(f"{key}\0") for key in gone))
        return True


def _take_checkpoint(repository: Repository, settings: CheckpointSettings, worktree: str) -> None:
    with closing(Capturer(repository, worktree)) as capturer, suppress(FileNotFoundError):
        capturer.limits = settings.max_size, settings.max_size
        capturer.take()


def _of_files(changes: Iterable[PathChange]) -> list[PathChange]:
    """Keep the changes to the worktree's own files and links."""
    kept = []
    for _, together in groupby(changes, lambda change: change.checkpoint):
        inside = {change.key: change for change in together if not change.key.startswith((GIT, *NAMED))}
        differences = (Difference(change.key, change.old, change.new) for change in inside.values())
        kept += [inside[each.key] for each in diffs.of_files(differences)]
    return kept


def _steps(changes: Sequence[PathChange], spans: Sequence[Span]) -> list[AuthoredStep]:
    """Group changes into steps, each a run of changes by one author."""
    steps: list[AuthoredStep] = []
    by_id = {span.id: span for span in spans}
    for _, together in groupby(_of_files(changes), lambda change: change.checkpoint):
        by_author: dict[Author, list[PathChange]] = {}
        for change in together:
            by_author.setdefault(_author_of(change, by_id), []).append(change)
        # One checkpoint has no order within it, so the last step may as well go on.
        if steps and steps[-1].author in by_author:
            steps[-1].changes.extend(by_author.pop(steps[-1].author))
        steps += [AuthoredStep(author, its) for author, its in by_author.items()]
    return steps


def _author_of(change: PathChange, spans: dict[int, Span]) -> Author:
    if len(change.authors) == 1 and (span := spans.get(min(change.authors))):
        return Author(span.facts.number, span.facts.agent, span.facts.session)
    candidates = [spans[id] for id in change.authors | change.suspects if id in spans]
    if change.evidence.brought:
        # The call that pulled these commits did not write them, but it is where to look.
        at = change.checkpoint
        candidates = [span for span in spans.values() if span.before < at <= (span.after or at)]
    if not candidates:
        return Author(agent=limits.PERSON)
    numbers = tuple(sorted(span.facts.number for span in candidates))
    if change.authors and len({span.facts.session for span in candidates}) == 1:
        return Author(None, candidates[0].facts.agent, candidates[0].facts.session, numbers)
    return Author(calls=numbers)
