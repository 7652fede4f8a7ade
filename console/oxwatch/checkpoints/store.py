"""The database of checkpoints, under git's common directory.

It holds each worktree as it was last seen, and every change that led there. A checkpoint is only a number:
its state is the last one with the later changes taken back. So taking one costs what changed, and pruning
drops the oldest changes without rewriting anything.
"""

from __future__ import annotations

import json
import os
import sqlite3
import struct
import zlib
from contextlib import contextmanager

from oxkit.errors import Exit, OxError
from oxkit.files import lock, newer_format
from oxwatch.checkpoints.entries import ABSENT, Entry, unpack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from oxwatch.client.repository import Repository

VERSION = 1
PRUNING_LOCK = "pruning.lock"
"""Shared by all who rely on contents staying."""

_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE counter (checkpoint INTEGER NOT NULL);
INSERT INTO counter VALUES (0);
CREATE TABLE trees (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    root BLOB NOT NULL UNIQUE,  -- from the common directory, so that a moved repository finds its own
    checkpoint INTEGER NOT NULL,
    seen REAL NOT NULL
);
CREATE TABLE files (
    tree INTEGER, folder BLOB, name BLOB, entry BLOB NOT NULL, stamp BLOB NOT NULL,
    PRIMARY KEY (tree, folder, name)
) WITHOUT ROWID;
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tree INTEGER NOT NULL, checkpoint INTEGER NOT NULL, key BLOB NOT NULL,
    old BLOB NOT NULL, new BLOB NOT NULL, checksum INTEGER NOT NULL
);
CREATE INDEX changes_in_order ON changes (tree, checkpoint);
CREATE INDEX changes_of_key ON changes (tree, key);
CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    number INTEGER NOT NULL, started REAL NOT NULL,  -- together they name it in the journal
    tree INTEGER NOT NULL, session TEXT, turn INTEGER,
    before INTEGER NOT NULL, after INTEGER, covered INTEGER NOT NULL, interrupted INTEGER NOT NULL DEFAULT 0,
    facts TEXT NOT NULL,
    UNIQUE (number, started)
);
CREATE INDEX calls_by_end ON calls (after);
CREATE INDEX calls_of_session ON calls (session);
CREATE TABLE authors (change INTEGER, call INTEGER, PRIMARY KEY (change, call)) WITHOUT ROWID;
CREATE INDEX authors_by_call ON authors (call);
CREATE TABLE pieces (digest BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""


def folder_of(repository: Repository) -> str:
    return os.path.join(repository.state, "checkpoints")


def exists(repository: Repository) -> bool:
    return os.path.exists(os.path.join(folder_of(repository), "store.sqlite3"))


def damaged(folder: str, cause: object) -> OxError:
    fix = f"nothing is restored from it; move {folder} away, and a new store begins"
    return OxError("damaged", f"the checkpoint store is damaged: {cause}", fix=fix, code=Exit.PROJECT)


@contextmanager
def explained(folder: str) -> Iterator[None]:
    """The database's failures, as errors that name a way out."""
    try:
        yield
    except sqlite3.OperationalError as error:
        fix = f"check that the disk has room, and that you may write to {folder}"
        message = f"the checkpoint store cannot be used: {error}"
        raise OxError("store", message, fix=fix, code=Exit.PROJECT) from None
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except (sqlite3.DatabaseError, struct.error, json.JSONDecodeError) as error:
        raise damaged(folder, error) from None


@contextmanager
def opened(repository: Repository) -> Iterator[Store]:
    with explained(folder_of(repository)):
        store = Store(repository)
        try:
            yield store
        finally:
            store.close()


@contextmanager
def reading(repository: Repository) -> Iterator[Store]:
    """One view of the store, which no checkpoint or pruning changes meanwhile."""
    with opened(repository) as store:
        store.sql("BEGIN")
        yield store


def checksum(key: bytes, old: bytes, new: bytes) -> int:
    return zlib.crc32(key + old + new)


class Store:
    """One connection, for one thread. It creates the store if there is none."""

    def __init__(self, repository: Repository) -> None:
        self.common = os.fspath(repository.common)
        self.folder = folder_of(repository)
        self.path = os.path.join(self.folder, "store.sqlite3")
        for folder in (repository.state, self.folder):
            if not os.path.isdir(folder):
                # Only below a git directory that is still there.
                os.stat(self.common)
                os.makedirs(folder, mode=0o700, exist_ok=True)
        self._database = sqlite3.connect(self.path, timeout=30, isolation_level=None)
        self.sql, self.sql_for_each = self._database.execute, self._database.executemany
        try:
            self._prepare()
            self._inode = os.stat(self.path).st_ino
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        if not self.number("PRAGMA user_version"):
            with lock(os.path.join(self.folder, "creating.lock")):
                if not self.number("PRAGMA user_version"):
                    self._database.executescript(_SCHEMA)
        if (found := self.number("PRAGMA user_version")) > VERSION:
            raise newer_format(self.path, found, VERSION)
        self.sql("PRAGMA synchronous = NORMAL")
        self.sql("PRAGMA wal_autocheckpoint = 256")
        self.sql("PRAGMA journal_size_limit = 1048576")

    def close(self) -> None:
        self._database.close()

    def is_in_place(self) -> bool:
        try:
            return os.stat(self.path).st_ino == self._inode
        except FileNotFoundError:
            return False

    def number(self, query: str, *values: object) -> int:
        """The first value of the first row, or 0."""
        rows = self.sql(query, values).fetchall()
        return int(rows[0][0] or 0) if rows else 0

    @contextmanager
    def writing(self) -> Iterator[None]:
        self.sql("BEGIN IMMEDIATE")
        with self._database:
            yield

    def flush_to_disk(self) -> None:
        """So that a power cut loses no checkpoint that has been taken."""
        descriptor = os.open(f"{self.path}-wal", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def scratch(self) -> str:
        """A folder for temporary files, for whoever holds a capturer's lock. Pruning empties it."""
        os.makedirs(folder := os.path.join(self.folder, "scratch"), exist_ok=True)
        return folder

    def used_bytes(self) -> int:
        pages = self.number("PRAGMA page_count") - self.number("PRAGMA freelist_count")
        return pages * self.number("PRAGMA page_size")

    def tree_at(self, root: str) -> int:
        """0 for a worktree that has no checkpoint."""
        return self.number("SELECT id FROM trees WHERE root = ?", self.name_of(root))

    def name_of(self, root: str) -> bytes:
        return os.fsencode(os.path.relpath(root, self.common))

    def root_of(self, tree: int) -> str:
        (name,) = self.sql("SELECT root FROM trees WHERE id = ?", [tree]).fetchone()
        return os.path.normpath(os.path.join(self.common, os.fsdecode(name)))

    def file(self, tree: int, key: str) -> tuple[Entry, bytes] | None:
        """As last seen, with its stamp."""
        query = "SELECT entry, stamp FROM files WHERE tree = ? AND folder = ? AND name = ?"
        row = self.sql(query, (tree, *os.path.split(os.fsencode(key)))).fetchone()
        return (unpack(row[0]), row[1]) if row else None

    def entry(self, tree: int, key: str) -> Entry:
        return found[0] if (found := self.file(tree, key)) else ABSENT

    def files_in(self, tree: int, folder: str) -> dict[str, tuple[bytes, bytes]]:
        """Each name's packed entry and stamp."""
        query = "SELECT name, entry, stamp FROM files WHERE tree = ? AND folder = ?"
        return {os.fsdecode(row[0]): row[1:] for row in self.sql(query, (tree, os.fsencode(folder)))}

    def files_below(self, tree: int, folder: str) -> dict[str, Entry]:
        query = "SELECT folder, name, entry FROM files WHERE tree = ? AND folder >= ? AND folder < ?"
        start = os.fsencode(folder)
        return {
            os.fsdecode(os.path.join(parent, name)): unpack(entry)
            for low, high in ((start, start + b"\0"), (start + b"/", start + b"0"))
            for parent, name, entry in self.sql(query, (tree, low, high))
        }

    def named_files(self, tree: int) -> list[str]:
        """The keys that are held only because calls named them."""
        query = "SELECT folder, name FROM files WHERE tree = ? AND folder >= ? AND folder < ?"
        return [
            os.fsdecode(os.path.join(*row))
            for low, high in ((b"/", b"0"), (b"./", b".0"))
            for row in self.sql(query, (tree, low, high))
        ]

    def put_files(self, tree: int, files: Iterable[tuple[str, Entry, bytes]]) -> None:
        rows = ((tree, *os.path.split(os.fsencode(key)), entry.pack(), stamp) for key, entry, stamp in files)
        self.sql_for_each("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", rows)

    def drop_files(self, tree: int, keys: Iterable[str]) -> None:
        rows = ((tree, *os.path.split(os.fsencode(key))) for key in keys)
        self.sql_for_each("DELETE FROM files WHERE tree = ? AND folder = ? AND name = ?", rows)
