"""The journal's file: its tables, their migrations, and records to and from its rows."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from oxkit import Exit, OxError
from oxkit.files import newer_format
from oxkit.preview import Preview
from oxkit.shapes import decode
from oxwatch.supervisor.records import Call, Request, Session, Turn, TurnCheck
from oxwatch.supervisor.states import CallState, RequestState

# Each takes the journal from one version to the next, and a released one is never edited. Long columns
# come last, so that a filter reads only the start of each row.
_MIGRATIONS = ["""
CREATE TABLE calls (
    id INTEGER PRIMARY KEY, state TEXT NOT NULL, agent TEXT NOT NULL, worktree TEXT NOT NULL,
    tool TEXT NOT NULL, started REAL NOT NULL, ended REAL, read_only INTEGER NOT NULL, request INTEGER,
    change TEXT, rule TEXT, reason TEXT, arguments TEXT NOT NULL
);
CREATE INDEX calls_by_change ON calls (change) WHERE change IS NOT NULL;
CREATE TABLE results (call INTEGER PRIMARY KEY, cut INTEGER NOT NULL, structured TEXT, text TEXT NOT NULL);
CREATE TABLE requests (
    id INTEGER PRIMARY KEY, state TEXT NOT NULL, agent TEXT NOT NULL, worktree TEXT NOT NULL,
    tool TEXT NOT NULL, likeness TEXT NOT NULL, digest TEXT NOT NULL, created REAL NOT NULL,
    expires REAL NOT NULL, decided REAL, decided_by TEXT, last_call INTEGER, rule TEXT NOT NULL,
    identity TEXT, note TEXT, reason TEXT, summary TEXT NOT NULL, preview TEXT, arguments TEXT NOT NULL
);
CREATE INDEX requests_by_likeness ON requests (likeness);
""", """
DROP INDEX requests_by_likeness;
ALTER TABLE requests RENAME COLUMN likeness TO call_key;
CREATE INDEX requests_by_call_key ON requests (call_key);
ALTER TABLE requests ADD client TEXT;
ALTER TABLE requests ADD session TEXT;
ALTER TABLE requests ADD kind TEXT;
ALTER TABLE requests ADD granted INTEGER;
ALTER TABLE calls ADD client TEXT;
ALTER TABLE calls ADD session TEXT;
ALTER TABLE calls ADD turn INTEGER;
ALTER TABLE calls ADD exit INTEGER;
ALTER TABLE calls ADD checkpoint INTEGER;
ALTER TABLE calls ADD files_total INTEGER;
ALTER TABLE calls ADD insertions INTEGER;
ALTER TABLE calls ADD deletions INTEGER;
ALTER TABLE calls ADD commits TEXT;
ALTER TABLE calls ADD files TEXT;
CREATE INDEX calls_by_session ON calls (session) WHERE session IS NOT NULL;
CREATE INDEX calls_with_commits ON calls (id, commits) WHERE commits IS NOT NULL;
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, client TEXT NOT NULL, agent TEXT NOT NULL, worktree TEXT NOT NULL,
    started REAL NOT NULL, seen REAL NOT NULL, ended REAL, pid INTEGER, pid_started REAL
);
CREATE TABLE turns (
    id INTEGER PRIMARY KEY, session TEXT NOT NULL, task TEXT NOT NULL, started REAL NOT NULL, ended REAL,
    checked TEXT
);
CREATE INDEX turns_by_session ON turns (session);
""", """
ALTER TABLE calls ADD subagent TEXT;
ALTER TABLE calls ADD background TEXT;
ALTER TABLE calls ADD awaited TEXT;
ALTER TABLE calls ADD unsure TEXT;
ALTER TABLE calls ADD duration REAL;
ALTER TABLE requests ADD source TEXT NOT NULL DEFAULT 'oxwatch';
ALTER TABLE requests ADD subagent TEXT;
ALTER TABLE sessions ADD variables TEXT NOT NULL DEFAULT '{}';
ALTER TABLE sessions ADD traces TEXT NOT NULL DEFAULT '{}';
ALTER TABLE turns ADD said TEXT;
ALTER TABLE turns ADD unread INTEGER NOT NULL DEFAULT 0;
CREATE INDEX calls_awaited ON calls (id) WHERE awaited IS NOT NULL;
""", """
ALTER TABLE turns ADD is_review INTEGER NOT NULL DEFAULT 0;
"""]  # fmt: skip

VERSION = len(_MIGRATIONS)


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Open the journal for its one writer, creating or migrating it if need be."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.touch(mode=0o600)
    with explained(path):
        database = _open(path, wait=1)
        try:
            database.execute("PRAGMA journal_mode = WAL")
            _migrate(database, path)
            database.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            database.close()
            raise
    return database


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a snapshot of the journal, which blocks no writer. A journal that is not there reads as empty."""
    with explained(path):
        database = _open(path if path.exists() else ":memory:", wait=10)
        try:
            if _version(database, path) < VERSION:
                # An older supervisor may still be writing to the file, so only a copy is migrated.
                with closing(database) as older:
                    database = _open(":memory:", wait=0)
                    older.backup(database)
                _migrate(database, path)
            database.execute("BEGIN")
            yield database
        finally:
            database.close()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's failures within the block into errors with a `fix:` line."""
    try:
        yield
    except sqlite3.DatabaseError as failure:
        if isinstance(failure, sqlite3.OperationalError):
            fix = f"make room on its disk, and check that you may write to {path.parent}"
        else:
            fix = f"it is damaged: run `oxwatch stop`, and move {path.parent} aside to start a new one"
        raise OxError("journal", f"the journal failed: {failure}", fix=fix, code=Exit.PROJECT) from None


def _open(path: Path | str, wait: float) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=wait, isolation_level=None)
    database.row_factory = sqlite3.Row
    return database


def _version(database: sqlite3.Connection, path: Path) -> int:
    """Return the journal's format version. Raises if it is newer than this oxwatch knows."""
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise newer_format(path, version, VERSION)
    return version


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    """Upgrade the journal to the current version, in one transaction that a kill cannot cut in half."""
    if steps := _MIGRATIONS[_version(database, path) :]:
        database.executescript(f"BEGIN IMMEDIATE; {''.join(steps)} PRAGMA user_version = {VERSION}; COMMIT;")


encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def call_of(row: sqlite3.Row) -> Call:
    fields: dict[str, Any] = dict(row)
    fields.update(
        state=CallState(row["state"]),
        arguments=json.loads(row["arguments"]),
        read_only=bool(row["read_only"]),
        checkpoint=_flag(row["checkpoint"]),
        files=row["files"] and json.loads(row["files"]),
        unsure=row["unsure"] and json.loads(row["unsure"]),
        commits=row["commits"] and json.loads(row["commits"]),
    )
    return Call(**fields)


def turn_of(row: sqlite3.Row) -> Turn:
    fields: dict[str, Any] = {**row, "unread": bool(row["unread"]), "is_review": bool(row["is_review"])}
    check = fields.pop("checked")
    return Turn(**fields, check=check and decode(TurnCheck, json.loads(check)))


def session_of(row: sqlite3.Row) -> Session:
    fields: dict[str, Any] = {**row, **{name: json.loads(row[name]) for name in ("variables", "traces")}}
    return Session(**fields)


def _flag(value: int | None) -> bool | None:
    """Turn SQLite's 0, 1 or NULL into a bool or None."""
    return None if value is None else bool(value)


def request_of(row: sqlite3.Row) -> Request:
    fields: dict[str, Any] = dict(row)
    del fields["call_key"], fields["last_call"]
    fields.update(
        state=RequestState(row["state"]),
        granted=_flag(row["granted"]),
        arguments=json.loads(row["arguments"]),
        preview=(shown := json.loads(row["preview"])) and Preview.from_json(shown),
    )
    return Request(**fields)
