"""The op log: who moved which refs, in which worktree. An operation is written before it acts.

It is stored in `.git/oxy/operations.sqlite`, with `VERSION` as its `PRAGMA user_version`. Deleting that file
loses only what `undo` and `op log` know.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime

from oxkit import Exit, OxError, files
from oxy.git import RefUpdate, Repository
from oxy.git.refs import REMOTES
from oxy.git.worktrees import worktree_id
from oxy.operations import merges
from oxy.operations.lock import write_lock
from oxy.results import Operation, RefMove
from oxy.seals.signer import Signer
from oxy.tlog.catching_up import catch_up

VERSION = 1
UNCONFIRMED = "unconfirmed"
"""The kind of error after which nobody knows whether the operation took effect."""

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS operations (
    id INTEGER PRIMARY KEY AUTOINCREMENT, worktree_id TEXT NOT NULL, kind TEXT NOT NULL,
    state TEXT NOT NULL, record TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_state ON operations (state, worktree_id, id);
PRAGMA user_version = {VERSION};
COMMIT;
"""


class OpLog:
    """The op log, open in one worktree."""

    def __init__(self, repo: Repository, database: sqlite3.Connection) -> None:
        self._repo = repo
        self._database = database

    def latest(self, limit: int) -> list[Operation]:
        """Return the last `limit` operations of all worktrees, newest first."""
        return self._select("ORDER BY id DESC LIMIT ?", limit)

    def by_replaced_commit(self) -> dict[str, Operation]:
        """Map each commit that was rewritten, undone or pushed over to the last operation that did so."""
        kinds = "('amend', 'describe', 'seal', 'undo', 'push')"
        found = self._select(f"WHERE kind IN {kinds} ORDER BY id")
        return {move.before: operation for operation in found for move in operation.refs if move.before}

    def next_to_undo(self) -> Operation | None:
        """Return this worktree's last operation that is not yet undone, skipping undos, fetches and `kept`.

        A fetch moves only remote-tracking refs, which mirror the remote and are never put back.
        """
        passed_over = "('undo', 'fetch', 'restore', 'prune')"
        condition = f"state IN ('done', 'started') AND worktree_id = ? AND kind NOT IN {passed_over}"
        found = self._select(f"WHERE {condition} ORDER BY id DESC LIMIT 1", self._worktree)
        return found[0] if found else None

    @contextmanager
    def recording(
        self,
        kind: str,
        description: str,
        signer: Signer | None,
        moves: Sequence[RefUpdate],
        *,
        change_id: str | None = None,
        undoes: int | None = None,
    ) -> Iterator[int]:
        """Record an operation around a block that moves its refs, and yield the operation's id.

        It is stored as started before the block, and as done or failed afterwards.
        """
        record = {
            "description": description[:200],
            "time": datetime.now().astimezone().isoformat(timespec="seconds"),
            "signer": signer and f"{signer.name} <{signer.email}>",
            "via": signer and signer.agent,
            "worktree": str(self._repo.root),
            "refs": [vars(move) for move in moves],
            "change_id": change_id,
            "undoes": undoes,
        }
        with self._database:
            id = self._database.execute(
                "INSERT INTO operations (worktree_id, kind, state, record) VALUES (?, ?, 'started', ?)",
                (self._worktree, kind, json.dumps(record)),
            ).lastrowid
        assert id is not None
        (operation,) = self._select("WHERE id = ?", id)
        try:
            yield id
        except OxError as error:
            if error.kind != UNCONFIRMED:
                self._finish(operation, False)
            raise
        self._finish(operation, True)

    def unsettled(self) -> list[Operation]:
        """Return this worktree's operations that have started and have no recorded outcome."""
        return self._select("WHERE state = 'started' AND worktree_id = ?", self._worktree)

    def settle(self, fetched: str | None = None) -> None:
        """Mark this worktree's interrupted operations as done or failed, by looking at their refs.

        The caller holds the write lock. A push is marked as failed only once its remote has been `fetched`.
        """
        for operation in self.unsettled():
            # An operation's refs move together, so the first one tells.
            done = self._repo.refs.has_moved(RefUpdate(**vars(operation.refs[0])))
            if done and operation.kind == "commit":
                merges.forget_if_concluded(self._repo)
            if done or operation.kind != "push" or operation.refs[0].ref.startswith(f"{REMOTES}{fetched}/"):
                self._finish(operation, done)

    @property
    def _worktree(self) -> str:
        """The current worktree's id, as the database stores it."""
        return worktree_id(self._repo).encode(errors="backslashreplace").decode()

    def _finish(self, operation: Operation, done: bool) -> None:
        """Mark an operation as done or failed. A finished undo also marks its target as undone."""
        update = "UPDATE operations SET state = ? WHERE id = ?"
        with self._database:
            self._database.execute(update, ("done" if done else "failed", operation.id))
            if done and operation.undoes:
                self._database.execute(update, ("undone", operation.undoes))

    def _select(self, clause: str, *values: object) -> list[Operation]:
        """Return the operations that an SQL clause selects."""
        rows = self._database.execute(f"SELECT id, kind, state, record FROM operations {clause}", values)
        operations = []
        for id, kind, state, text in rows:
            record = json.loads(text)
            refs = [RefMove(**move) for move in record.pop("refs")]
            operations.append(Operation(id=id, kind=kind, state=state, refs=refs, **record))
        return operations


@contextmanager
def writing(repo: Repository, warnings: list[str]) -> Iterator[OpLog]:
    """Take the write lock and yield the op log. Every operation that writes runs inside this.

    It first settles interrupted operations, and brings the transparency log up to date.
    """
    with write_lock(repo), _opened(repo, create=True) as op_log:
        op_log.settle()
        warnings += catch_up(repo)
        yield op_log


@contextmanager
def reading(repo: Repository) -> Iterator[OpLog]:
    """Yield the op log for reading, after settling interrupted operations if the write lock is free."""
    with _opened(repo, create=False) as op_log:
        if op_log.unsettled():
            # If the lock is taken, the operation is not interrupted but still running.
            with suppress(OxError, OSError), write_lock(repo, wait=0):
                op_log.settle()
        yield op_log


@contextmanager
def _opened(repo: Repository, create: bool) -> Iterator[OpLog]:
    """Open the op log's database. If it is missing and `create` is false, yield an empty one in memory."""
    path = repo.state_dir / "operations.sqlite"
    try:
        with closing(
            sqlite3.connect(path if create or path.exists() else ":memory:", timeout=30)
        ) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise files.newer_format(path, version, VERSION, kind="newer-format")
            if version == 0:
                database.executescript(_SCHEMA)
            yield OpLog(repo, database)
    except sqlite3.Error as problem:
        fix = "check the disk for room; if the file is damaged, move it aside, and undo starts afresh"
        raise OxError("op-log", f"{path}: {problem}", fix=fix, code=Exit.PROJECT) from None
