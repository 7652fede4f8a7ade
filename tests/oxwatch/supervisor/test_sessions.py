"""What each agent is doing, and steering it."""

import asyncio
import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from oxkit import OxError
from oxwatch.supervisor.records import Caller
from oxwatch.supervisor.sessions.session import LiveSession
from tests.support.gateway import configure, text_of, until
from tests.support.programs import commit_file, git
from tests.support.sessions import Hooked
from tests.support.supervisor import HOLD, driven


@pytest.fixture
async def claude(gate, repo):
    commit_file(repo, "a.txt", "a\n")
    session = Hooked(gate)
    await session.send("prompt", text="Cap the delay")
    return session


async def test_gemini_is_idle_after_escape_though_its_command_reports_its_end_later(gate, tmp_path):
    gemini, transcript = Hooked(gate, "two", "gemini"), tmp_path / "chat.jsonl"
    await gemini.send("prompt", text="Wait", traces={"transcript": str(transcript)})
    await gemini.send("before", call=(call := gemini.shell_call("sleep 40")))
    gate.clock.advance(3)
    moment = datetime.fromtimestamp(gate.clock.now(), UTC).isoformat()
    transcript.write_text(json.dumps({"type": "info", "timestamp": moment, "content": "Request cancelled."}))
    gate.clock.advance(1)
    await gemini.send("after", call=call)
    await gate.keep_house()
    assert (await gemini.row()).status == "idle"


async def test_codex_is_not_said_to_be_woken_after_escape(gate):
    codex = Hooked(gate, "two", "codex")
    for ending, wakes in (("interrupt", False), ("stop", True)):
        await codex.send("prompt", text="Work")
        await codex.send(ending)
        assert (await codex.row()).wakes is wakes


async def test_a_status_follows_the_turn(gate, claude):
    seen = [(await claude.row()).status]
    for kind in ("asking", "stop", "prompt", "end"):
        await claude.send(kind, text="npm install")
        seen.append((await claude.row()).status)
    assert seen == ["working", "asking", "idle", "working", "ended"]


async def test_those_that_need_a_human_come_first(gate, claude, repo, tmp_path):
    git(repo, "worktree", "add", "-q", "-b", "topic", tmp_path / "topic")
    commit_file(tmp_path / "topic", "a.txt", "topic\n")
    commit_file(repo, "a.txt", "main\n")
    stuck, failing = Hooked(gate, "stuck", "codex", tmp_path / "topic"), Hooked(gate, "failing", "gemini")
    await Hooked(gate, "fine", "opencode").send("prompt", text="Think")
    for session in (stuck, failing):
        await session.send("prompt", text="Go")
    await stuck.shell("git rebase main")
    await stuck.send("stop")
    for number in range(6):
        await failing.write("b.txt", f"{number}\n")
        await failing.shell("exit 2")
    (repo / "a.txt").write_text("edited\n")
    task, request = await claude.held("git reset --hard")

    await gate.roster.refresh()
    held, conflicted, failed, fine = gate.rows()
    assert (held.agent, held.status, held.request) == ("claude", "held", request.id)
    assert (conflicted.branch, conflicted.operation, conflicted.conflicts) == ("topic", "rebase", ["a.txt"])
    assert (failed.failing, failed.failures, failed.files, failed.insertions) == ("exit 2", 6, 1, 1)
    assert (fine.agent, fine.needs) == ("opencode", [])
    gate.deny(request)
    await task


async def test_two_agents_in_one_file_are_told_apart(gate, claude):
    codex = Hooked(gate, "two", "codex")
    await claude.write("a.txt", "a\nb\n")
    await codex.write("a.txt", "z\na\nb\n")
    assert [(each.path, each.agent) for each in (await claude.row()).overlaps] == [("a.txt", "codex")]
    await codex.send("end")
    assert (await claude.row()).overlaps == []


async def test_a_paused_agent_waits_on_every_route_and_is_then_put_off(gate, claude, repo):
    steering = gate.sessions.steering
    steering.pause("claude")
    waiting = [asyncio.create_task(claude.shell("touch b")), gate.call("toy_echo", text="x")]
    await asyncio.sleep(0)
    assert ((await claude.row()).status, gate.calls()) == ("paused", [])
    steering.resume(["claude"])
    await asyncio.gather(*waiting)
    assert gate.states() == ["succeeded", "succeeded"]

    steering.pause("one")
    late = asyncio.create_task(claude.shell("touch c"))
    await asyncio.sleep(0)
    gate.clock.advance(HOLD)
    assert "paused" in (await late).denial
    assert (gate.states()[-1], (repo / "c").exists()) == ("deferred", False)


async def test_a_command_is_examined_again_after_a_pause(gate, claude, repo):
    gate.sessions.steering.pause("claude")
    task = asyncio.create_task(claude.shell("git reset --hard"))
    await asyncio.sleep(0)
    (repo / "a.txt").write_text("what the person did during the pause\n")
    gate.sessions.steering.resume(["claude"])
    gate.deny((await until(gate.approvals.open_requests))[0])
    assert (await task).denial


async def test_a_message_is_heard_once_wherever_it_can_be(gate, claude):
    tell = gate.sessions.steering.tell
    tell(["one"], "first")
    assert [(await claude.shell("true")).message for _ in range(2)] == ["first", ""]
    tell(["one"], "second")
    assert not (await claude.send("stop", drops_messages=True)).message
    assert (await claude.send("prompt", text="More")).message == "second"
    tell(["one"], "second")
    assert (await claude.send("stop")).message == "second"
    # Some clients report that answer as a prompt.
    await claude.send("prompt", text="Hook said: second")
    assert ((row := await claude.row()).status, row.task) == ("working", "More")

    await gate.call("toy_echo", agent="plain", text="x")
    tell([row.name for row in gate.rows() if row.agent == "plain"], "third")
    assert [text_of(await gate.call("toy_echo", agent="plain", text="x")) for _ in range(2)] == [
        "x\nthird",
        "x",
    ]


async def test_where_a_prompt_takes_no_message_the_first_call_is_stopped_for_it(gate, claude, repo):
    await claude.send("stop")
    gate.sessions.steering.tell(["one"], "keep off a.txt")
    await claude.send("prompt", text="Tidy up", drops_messages=True)
    assert "keep off a.txt" in (await claude.write("a.txt", "tidy\n")).denial
    assert (repo / "a.txt").read_text() == "a\n"
    assert not (await claude.write("b.txt", "tidy\n")).denial


async def test_what_it_said_is_masked_and_unread_until_it_is_looked_at(gate, claude):
    await claude.send("stop", text=f"Ran it with --token s3cr3tvalue.\n{'More. ' * 900}\nShall I push?")
    row = await claude.row()
    assert (row.gist, row.unread, len(row.said), "s3cr3t" in row.said) == ("Shall I push?", True, 2000, False)
    gate.sessions.mark_read("one")
    assert not (await claude.row()).unread


async def test_a_client_is_said_to_have_no_hook_only_once_it_has_called_without_one(gate, repo):
    with gate.sessions.while_connected(Caller("codex", str(repo))):
        assert [(row.needs, row.hook_status) for row in gate.rows()] == [(["hook-unknown"], "? hook unknown")]
        await gate.call("toy_echo", agent="codex", text="x")
        assert [(row.needs, row.hook_status) for row in gate.rows()] == [(["no-hook"], "! no hook")]


async def test_sessions_pauses_and_messages_outlive_the_supervisor(repo):
    async with driven(repo) as first:
        await Hooked(first).send("prompt", text="Cap the delay")
        first.sessions.steering.pause("claude")
        first.sessions.steering.tell(["one"], "later")
    async with driven(repo) as second:
        row = await Hooked(second).row()
        assert (row.task, row.status, row.unheard) == ("Cap the delay", "paused", 1)


async def test_a_session_ends_with_its_clients_process(gate, claude):
    session: LiveSession = gate.sessions.all["one"]
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as client:
        assert session.client_behind(client.pid) is None
        pid, started = session.client_behind(client.pid)
        session.stored = type(session.stored)(**{**vars(session.stored), "pid": pid, "pid_started": started})
        await gate.keep_house()
        assert (await claude.row()).status == "working"
        client.communicate(b"\n")
    await gate.keep_house()
    assert ((await claude.row()).status, gate.sessions.any_at_work) == ("ended", False)


async def test_a_grant_covers_one_kind_in_one_session_while_nothing_is_lost_for_good(gate, claude, repo):
    def edit():
        (repo / "a.txt").write_text("edited\n")

    async def is_held(session, command):
        edit()
        task, request = await session.held(command)
        gate.deny(request)
        await task
        return request

    edit()
    task, request = await claude.held("git reset --hard")
    await gate.approvals.approve(request.id, request.digest, "Dev", for_session=True)
    await task
    edit()
    assert not (await claude.shell("git reset --hard HEAD")).denial
    assert gate.calls()[-1].rule.startswith(f"grant {request.id}")
    await is_held(claude, "git checkout a.txt")
    await is_held(Hooked(gate, "two"), "git reset --hard")

    configure(repo, "[checkpoints]\nenabled = false\n")
    with pytest.raises(OxError, match="cannot be taken back"):
        gate.grants.check(await is_held(claude, "git reset --hard"))
    configure(repo)
    await claude.send("end")
    assert gate.grants.all == []


async def test_an_agent_that_asks_or_stops_can_notify(gate, claude, repo, tmp_path):
    said = tmp_path / "said"
    config = configure(repo, notify=["sh", "-c", f'echo "$OXWATCH_EVENT $0" >> {said}'])
    config.write_text('notify_on = ["idle"]\n' + config.read_text())
    await gate.keep_house()
    await claude.send("asking", text="npm install")
    await claude.send("stop")
    assert (
        await until(lambda: said.exists() and said.read_text()) == "idle claude has stopped: Cap the delay\n"
    )
