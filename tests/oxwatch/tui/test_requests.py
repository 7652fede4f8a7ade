"""Several requests, approvals for a session, and every repository in one queue."""

import asyncio
import os
import signal
import tempfile

from oxwatch.client import lock, registry
from oxwatch.client.repository import Pointer, find_repository
from oxwatch.tui.sources import supervision
from tests.support.console import SMALL, console, working
from tests.support.gateway import configure, marks, plain_agent, serving, text_of
from tests.support.programs import clone_with_remote


async def test_many_are_denied_at_once_but_not_one_that_comes_meanwhile(clone):
    configure(clone)
    async with serving(clone) as served, plain_agent(clone) as claude, console(clone) as screen:
        calls = []
        for name in ("one", "two", "three"):
            calls.append(claude.call("toy_mark", name=name))
            await served.next_request()
        await screen.shows("◆ 3 WAITING claude in clone")
        await screen.press("a", "a")
        await screen.shows("Requests", "name three")
        await screen.press("*", "j", " ", "A", "d")
        await screen.shows("Deny 2 requests")
        late = claude.call("toy_mark", name="late")
        await screen.shows("◆ 4 WAITING")
        await screen.press(*"not now", "enter")
        await screen.shows("Denied 2 requests")
        assert all("not now" in text_of(result) for result in await asyncio.gather(calls[0], calls[2]))
        assert [request.arguments["name"] for request in await served.control.requests()] == ["two", "late"]
        assert marks(clone) == []
        assert not late.done()


async def test_an_approval_for_the_session_is_armed_listed_and_revocable(clone):
    configure(clone, toy=None)
    readme = clone / "README.md"
    async with serving(clone) as served, console(clone, SMALL) as screen:
        claude = await working(clone, "claude", "Start again")
        readme.write_text("first try\n")
        reset = asyncio.create_task(claude.shell("git reset --hard"))
        await screen.shows("◆ 1 WAITING")
        await screen.press("a", "S")
        await screen.shows("Not approved: S works after a moment")
        await screen.armed()
        await screen.press(*"Sure")
        await screen.shows("came with other keys")
        assert [request.state for request in await served.control.requests()] == ["pending"]
        await screen.press("escape", "a")
        await screen.shows("A checkpoint can bring this back")
        await screen.armed()
        await screen.press("S")
        assert (await reset).status == 0
        await screen.shows("for the session. It ran once")

        readme.write_text("second try\n")
        assert (await claude.shell("git reset --hard")).status == 0
        await screen.press("4")
        await screen.shows("May repeat unasked: `git reset`")
        await screen.press("x")
        await screen.shows("must ask again")
        readme.write_text("third try\n")
        reset = asyncio.create_task(claude.shell("git reset --hard"))
        await screen.shows("◆ held")
        await screen.press("L", "d", "enter")
        assert (await reset).status is None


async def test_all_has_one_queue_and_a_hung_supervisor_affects_only_its_own_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(supervision, "PULSE_SECONDS", 0.3)
    clones = []
    for name in ("billing", "site"):
        (tmp_path / name).mkdir()
        clones.append(clone_with_remote(tmp_path / name)[0].rename(tmp_path / name / name))
        configure(clones[-1])
    billing, site = clones
    async with console(None) as screen:
        await screen.press("1")
        await screen.shows("No repository is being supervised")
        async with (
            serving(billing) as hanging,
            serving(site),
            plain_agent(billing, "claude") as claude,
            plain_agent(site, "codex") as codex,
        ):
            first = claude.call("toy_mark", name="of billing")
            await screen.shows("◆ 1 WAITING claude in billing")
            second = codex.call("toy_mark", name="of site")
            await screen.shows("◆ 2 WAITING", "2 repositories", "codex site main ◆ held")

            of = {state.name: state.supervision for state in screen.app.fleet.states}
            of["billing"].patience, of["site"].patience = 1, 60
            hanging.process.send_signal(signal.SIGSTOP)
            try:
                await screen.shows("billing: DISCONNECTED", "? unknown", "WAITING codex in site")
                of["billing"].patience = 60
                await screen.press("a")
                await screen.shows("request 1", 'name "of site"')
                await screen.armed()
                await screen.press("A")
                await second
            finally:
                hanging.process.send_signal(signal.SIGCONT)
            assert (marks(billing), marks(site)) == ([], ["of site"])
            await screen.hides("DISCONNECTED")

            await screen.press("4", "g", "1")
            await screen.shows("Calls in billing", "name of billing")
            await screen.press("c", "j", "enter")
            await screen.shows("Calls in site", "name of site")
            assert not first.done()
        await screen.press("4")
        await screen.shows("0 repositories", "No repository is being supervised")


async def test_a_supervisor_whose_answers_cannot_be_read_is_named(clone):
    async def answer(reader, writer):
        await reader.read(2**16)
        writer.write(b'HTTP/1.1 200 OK\r\nContent-Length: 13\r\nConnection: close\r\n\r\n{"status":7}\n')
        writer.close()

    repository = find_repository(clone)
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets, lock.take(repository, lock.RUNNING):
        pointer = Pointer(os.getpid(), sockets)
        repository.point_to(pointer)
        registry.enter(repository)
        try:
            async with (
                await asyncio.start_unix_server(answer, pointer.agent_socket),
                await asyncio.start_unix_server(answer, pointer.control_socket),
                console(None) as screen,
            ):
                await screen.shows("clone: DISCONNECTED", "it may be of another version")
        finally:
            repository.drop_pointer()
