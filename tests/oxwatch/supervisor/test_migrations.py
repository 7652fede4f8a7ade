"""A journal of each earlier version, read and written by today's code."""

import sqlite3
from contextlib import closing

import pytest

from oxkit import OxError
from oxwatch.supervisor.clock import Clock
from oxwatch.supervisor.feed import Feed
from oxwatch.supervisor.journal import database, history
from oxwatch.supervisor.journal.writer import Journal
from oxwatch.supervisor.records import Caller, CallFilter
from oxwatch.supervisor.states import CallState


@pytest.fixture
def first(tmp_path):
    """Of version 1, with a call that was denied."""
    path = tmp_path / "calls.sqlite3"
    with closing(sqlite3.connect(path)) as old:
        old.executescript(f"""
            PRAGMA journal_mode = WAL; {database._MIGRATIONS[0]} PRAGMA user_version = 1;
            INSERT INTO calls VALUES (
                7, 'denied', 'claude', '/w', 'oxy_undo', 1, 2, 0, 7, NULL, 'r', 'no', '{{}}'
            );
            INSERT INTO requests VALUES (
                7, 'denied', 'claude', '/w', 'oxy_undo', 'key', 'digest', 1, 9, 2, 'Dev', 7, 'r', NULL, NULL,
                'no', 'Undo', '{{"summary": "Undo", "expect": "e"}}', '{{}}'
            );
        """)
    return path


def version(path):
    with closing(sqlite3.connect(path)) as opened:
        return opened.execute("PRAGMA user_version").fetchone()[0]


def test_reading_an_old_journal_leaves_it_to_the_supervisor_that_writes_it(first):
    detail = history.detail(first, 7)
    assert (detail.call.reason, detail.request.decided_by, detail.request.summary) == ("no", "Dev", "Undo")
    assert version(first) == 1


def test_writing_to_an_old_journal_migrates_it_whole(first):
    before = history.detail(first, 7)
    with closing(Journal(first, Feed(), Clock())) as journal:
        assert journal.precedent("key").request == before.request
        assert journal.begin(Caller("codex", "/w"), "oxy_log", {}, CallState.REFUSED).id == 8
    assert (version(first), history.detail(first, 7)) == (database.VERSION, before)


def test_a_migration_that_fails_half_way_changes_nothing(first, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(database, "_MIGRATIONS", [*database._MIGRATIONS, "DROP TABLE calls; DROP TABLE none;"])
        with pytest.raises(OxError):
            Journal(first, Feed(), Clock())
    assert (version(first), history.calls(first, CallFilter(), 5).total) == (1, 1)
