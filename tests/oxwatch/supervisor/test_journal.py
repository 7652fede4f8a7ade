import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oxkit import OxError
from oxwatch import limits
from oxwatch.supervisor.feed import Feed
from oxwatch.supervisor.journal import history
from oxwatch.supervisor.journal.database import VERSION
from oxwatch.supervisor.journal.writer import Journal
from oxwatch.supervisor.masking import Excerpt, mask, summarise
from oxwatch.supervisor.records import Caller, CallFilter, Result
from oxwatch.supervisor.states import CallState
from tests.support.supervisor import FakeClock

CLAUDE = Caller("claude", "/work/retry")


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def journal(tmp_path, clock):
    with closing(Journal(tmp_path / "journal/calls.sqlite3", Feed(), clock)) as opened:
        yield opened


def succeed(journal, tool="oxy_status", arguments=None, caller=CLAUDE, **outcome):
    call = journal.begin(caller, tool, arguments or {}, CallState.RUNNING)
    journal.move(call.id, CallState.SUCCEEDED, result=Result(None, "ok", cut=False), **outcome)
    return call.id


def found(journal, limit=100, before=None, after=None, **matching):
    page = history.calls(journal.path, CallFilter(**matching), limit, before, after)
    return [call.id for call in page.calls], page.matched


def test_calls_are_filtered_and_paged(journal, clock):
    succeed(journal, "oxy_commit", {"message": 'Say "100%" in café'}, change="kxqp")
    succeed(journal, "oxy_commit", {"message": "100 more'; --"}, Caller("codex", "/work/tax\udce9"))
    clock.advance(60)
    journal.begin(CLAUDE, "oxyXpush", {}, CallState.REFUSED, reason="not now")
    succeed(journal, "oxy_amend", change="kxqp")

    assert found(journal, limit=2) == ([4, 3], 4)
    assert found(journal, limit=2, before=3) == found(journal, limit=2, after=0) == ([2, 1], 4)
    assert found(journal, limit=1, agents=("claude",)) == ([4], 3)
    assert found(journal, states=("refused", "denied")) == found(journal, words=("NOT", "now")) == ([3], 1)
    assert found(journal, tools=("oxy_",), since=clock.now()) == ([4], 1)
    assert found(journal, worktrees=("tax",)) == found(journal, words=("';",)) == ([2], 1)
    assert found(journal, words=('"100%"', "café")) == found(journal, words=("kxq",), ids=(1, 2)) == ([1], 1)
    assert history.calls_for_changes(journal.path, ["kxqp", "none"]) == {"kxqp": 4}


def test_a_move_that_the_state_machine_lacks_is_an_error(journal):
    call = journal.begin(CLAUDE, "oxy_undo", {}, CallState.RECEIVED)
    with pytest.raises(ValueError, match="cannot become succeeded"):
        journal.move(call.id, CallState.SUCCEEDED)


def test_old_calls_go_but_open_ones_stay_and_no_id_comes_twice(journal, clock, monkeypatch):
    monkeypatch.setattr(limits, "KEPT_CALLS", 5)
    monkeypatch.setattr(limits, "KEPT_RESULTS", 2)
    succeed(journal)
    running = journal.begin(CLAUDE, "oxmutate_run", {}, CallState.RUNNING)
    for _ in range(8):
        succeed(journal)
    journal.prune()
    assert found(journal)[0][-1] == running.id
    journal.move(running.id, CallState.FAILED)
    journal.prune()
    assert found(journal) == ([10, 9, 8, 7, 6], journal.total)
    assert [bool(history.detail(journal.path, id).result) for id in (8, 9)] == [False, True]

    clock.advance(limits.KEPT_SECONDS + 1)
    journal.prune()
    with closing(Journal(journal.path, Feed(), clock)) as reopened:
        assert (succeed(reopened), reopened.total) == (11, 2)


def test_a_newer_or_damaged_journal_says_so(journal, tmp_path, clock):
    with closing(sqlite3.connect(journal.path)) as database:
        database.execute(f"PRAGMA user_version = {VERSION + 1}")
    damaged = tmp_path / "damaged"
    damaged.write_text("not a database, but long enough to be read as one" * 10)
    for path, said in ((journal.path, "upgrade oxwatch"), (damaged, "aside")):
        with pytest.raises(OxError, match=said):
            Journal(path, Feed(), clock)
        with pytest.raises(OxError, match=said):
            history.calls(path, CallFilter(), 1)


SECRET = "s3cr3tS3CR3Ts3cr3t99"


@pytest.mark.parametrize(
    "text",
    [
        f"fatal: https://dev:{SECRET}@example.com/x.git refused",
        f"https://{SECRET}@example.com/x.git",
        f"Authorization: Bearer {SECRET}",
        f"authorization: Basic {SECRET}",
        f"use ghp_{SECRET} here",
        f"+AWS_SECRET_ACCESS_KEY={SECRET}",
        f'{{"api_key": "{SECRET}"}}',
        f"password = '{SECRET}'",
        f"token: {SECRET}",
        f"https://example.com/?access_token={SECRET}&x=1",
        f"-----BEGIN OPENSSH PRIVATE KEY-----\n{SECRET}\n-----END OPENSSH PRIVATE KEY-----",
    ],
)
def test_credentials_are_masked(text):
    assert SECRET not in mask(text)
    assert "***" in mask(text)


@pytest.mark.parametrize(
    "text",
    [
        "token = lexer.next()",
        "if token==other:",
        "ssh://git@example.com:22/x",
        "task-list-of-many-things",
        "password: str",
    ],
)
def test_ordinary_code_is_not_masked(text):
    assert mask(text) == text


async def test_no_credential_reaches_the_file_and_the_human_still_sees_the_whole_call(gate, repo):
    arguments = {"name": f"https://dev:{SECRET}@example.com " + "x" * 100_000, "password": SECRET}
    call, request = await gate.held("toy_mark", **arguments)
    assert request.arguments == arguments
    await gate.approve(request)
    assert (await call)["structuredContent"]["name"] == arguments["name"]

    detail = history.detail(gate.journal.path, request.id)
    assert detail.call.arguments["name"].endswith("more characters]")
    assert (detail.result.cut, len(detail.request.arguments["name"]) > 100_000) == (True, True)
    files = list(gate.journal.path.parent.iterdir())
    assert not any(SECRET.encode() in path.read_bytes() for path in files)
    assert not any(path.stat().st_mode & 0o077 for path in [*files, gate.repository.state])


def test_a_cut_result_keeps_its_shape():
    structured = {"patch": "+line\n" * 50_000, "files": [{"path": "a"}] * 5000, "change_id": "kxqp"}
    summary = summarise({"structuredContent": structured, "content": [{"text": json.dumps(structured)}]})
    assert (summary.cut, summary.text, summary.structured["change_id"]) == (True, "", "kxqp")
    assert summary.structured["patch"].startswith("+line\n" * 1000)


@given(
    st.recursive(
        st.none() | st.integers(0, 9) | st.text("ab", max_size=3).map(lambda text: text * 400),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("kv", max_size=5), inner),
        max_leaves=60,
    )
)
def test_an_excerpt_is_bounded_and_is_the_whole_unless_it_says_so(value):
    excerpt = Excerpt(1000)
    kept = excerpt.of(value)
    assert len(json.dumps(kept)) < 6000
    assert (kept == value) != excerpt.cut
