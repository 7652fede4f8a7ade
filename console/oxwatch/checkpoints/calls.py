"""The calls that checkpoints were taken round, and which of them made a change."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property

from oxwatch.checkpoints.changes import ANYONE
from oxwatch.checkpoints.entries import NAMED, folders_above
from oxwatch.checkpoints.store import Store


@dataclass(frozen=True)
class RemoteMove:
    """A ref of a remote that a call forced or deleted."""

    remote: str
    ref: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class CallFacts:
    """What the store keeps of a call, so that it can be rewound even without the journal."""

    number: int
    started: float
    agent: str = ""
    label: str = ""
    """Its command, or its tool."""
    session: str | None = None
    turn: int | None = None
    named: Sequence[str] = ()
    """Absolute paths as they are given to a checkpoint, and keys as they are stored."""
    exact: bool = False
    """It changes nothing but what it names."""
    pushes: Sequence[RemoteMove] = field(default_factory=tuple)


@dataclass(frozen=True)
class Span:
    """A call between its two checkpoints."""

    id: int
    tree: int
    before: int
    after: int | None
    covered: bool
    """False if it began before its first checkpoint was complete."""
    interrupted: bool
    """Whoever was to see its end has gone."""
    facts: CallFacts

    @cached_property
    def _named(self) -> frozenset[str]:
        return frozenset(self.facts.named)

    @cached_property
    def _above_named(self) -> frozenset[str]:
        return frozenset(folder for key in self._named for folder in folders_above(key))

    def names(self, key: str) -> bool:
        return key in self._named or key in self._above_named


def spans(store: Store, where: str, *values: object) -> list[Span]:
    """Oldest first."""
    query = f"SELECT id, tree, before, after, covered, interrupted, facts FROM calls WHERE {where}"
    found = []
    for id, tree, before, after, covered, interrupted, text in store.sql(query, values):
        facts = json.loads(text)
        facts["pushes"] = [RemoteMove(**push) for push in facts["pushes"]]
        found.append(Span(id, tree, before, after, bool(covered), bool(interrupted), CallFacts(**facts)))
    return sorted(found, key=lambda span: span.id)


def span_of(store: Store, number: int, started: float | None) -> Span | None:
    """Without `started`, the latest call of that number."""
    found = spans(store, "number = ? AND started = coalesce(?, started)", number, started)
    return found[-1] if found else None


def begin(store: Store, tree: int, checkpoint: int, call: CallFacts) -> None:
    store.sql(
        "INSERT INTO calls (number, started, tree, session, turn, before, covered, facts)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            call.number,
            call.started,
            tree,
            call.session,
            call.turn,
            checkpoint,
            True,
            json.dumps(asdict(call)),
        ),
    )


def forget(store: Store, number: int, started: float) -> None:
    """It has not run, so what changed meanwhile is not its work."""
    if id := store.number("SELECT id FROM calls WHERE number = ? AND started = ?", number, started):
        store.sql("DELETE FROM authors WHERE call = ?", [id])
        store.sql("DELETE FROM calls WHERE id = ?", [id])


def uncover(store: Store, number: int, started: float) -> None:
    store.sql("UPDATE calls SET covered = 0 WHERE number = ? AND started = ?", [number, started])


def interrupt(store: Store, number: int, started: float) -> None:
    """Its last checkpoint failed, so it ends at the worktree's next one."""
    store.sql(
        "UPDATE calls SET interrupted = 1 WHERE number = ? AND started = ? AND after IS NULL",
        [number, started],
    )


def doubt(store: Store, span: Span) -> None:
    """Nobody knows when it ended, so what was put down to it alone may be anyone's."""
    alone = "NOT EXISTS (SELECT 1 FROM authors WHERE change = own.change AND call != own.call)"
    store.sql(
        f"INSERT INTO authors SELECT change, ? FROM authors AS own WHERE call = ? AND {alone}",
        [ANYONE, span.id],
    )


def interrupt_all(store: Store) -> None:
    """For a new supervisor, or where there is none. Each open call ends at its worktree's next checkpoint."""
    store.sql("UPDATE calls SET interrupted = 1 WHERE after IS NULL")


def authors_of(key: str, running: Sequence[Span]) -> list[int]:
    """Those that name it, or else all that could have changed it. None means that the person did."""
    naming = [span for span in running if span.names(key)]
    # Nobody watches a file that is held only when named, so it may have changed long ago.
    authors = naming or [span for span in running if not (span.facts.exact or key.startswith(NAMED))]
    return [span.id for span in authors] + [ANYONE] * any(span.interrupted for span in authors)
