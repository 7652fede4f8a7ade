"""Who starts the supervisor, and what happens when it, a child or a bridge ends."""

import asyncio
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest

from oxwatch.client import lock
from oxwatch.client.repository import find_repository
from oxwatch.limits import MESSAGE_BYTES
from tests.support.gateway import (
    OXWATCH,
    PlainAgent,
    agent,
    configure,
    is_alive,
    marks,
    plain_agent,
    serving,
    text_of,
    until,
    watching,
)
from tests.support.programs import git, run, run_json

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and prlimit")


@pytest.fixture
def repo(tmp_path):
    # Far longer than a socket's path may be.
    path = tmp_path / ("répo " * 25).strip()
    git(tmp_path, "init", "-q", path)
    configure(path)
    return path


def journalled(repo):
    return [call["state"] for call in reversed(run_json("oxwatch", "calls", cwd=repo)["data"]["calls"])]


async def pid_of_toy(client):
    return (await client.call("toy_about"))["structuredContent"]["pid"]


async def test_agents_share_the_supervisor_that_one_starts_and_it_leaves_when_idle(repo):
    async with watching(repo) as watched:
        async with AsyncExitStack() as stack:
            clients = await asyncio.gather(*(stack.enter_async_context(plain_agent(repo, n)) for n in "abc"))
            (child,) = {await pid_of_toy(client) for client in clients}
            status = await watched.control.status()
            assert (status.automatic, [each.name for each in status.agents]) == (True, ["a", "b", "c"])
            sockets = Path(watched.control.repository.pointer().sockets)
            assert sockets.stat().st_mode & 0o777 == 0o700
        await until(lambda: not is_alive(status.pid))
    assert not is_alive(child)
    assert not sockets.exists()


async def test_killing_the_supervisor_loses_no_call_and_the_bridge_starts_another(repo, tmp_path):
    configure(repo, toy=["--stubborn"])
    never = str(tmp_path / "never")
    async with serving(repo, "--hold", 0) as served, plain_agent(repo) as claude:
        child = await pid_of_toy(claude)
        await claude.call("toy_mark", name="unused")
        unused = await served.approve_next()
        await claude.call("toy_mark", name="running", until=never)
        await served.approve_next()
        running = claude.call("toy_mark", name="running", until=never)
        await until(lambda: marks(repo))
        await served.kill()
        assert "outcome is unknown" in text_of(await running)
        assert journalled(repo) == ["succeeded", "deferred", "deferred", "unknown"]
        await until(lambda: not is_alive(child))

        # The approval did not outlive its supervisor.
        configure(repo)
        claude.notifications.clear()
        held = claude.call("toy_mark", name="unused")
        pending = await served.next_request()
        await until(lambda: "notifications/tools/list_changed" in [n["method"] for n in claude.notifications])
        await served.kill()
        assert (await held)["isError"]

        assert text_of(await claude.call("toy_echo", text="third")) == "third"
        for request in (unused, pending):
            assert (await served.control.request(request.id)).state == "expired"
        assert (await served.states())[4:] == ["cancelled", "succeeded"]
    assert marks(repo) == ["running"]


async def test_a_subscription_of_the_2026_era_outlives_a_restart(repo):
    async with (
        watching(repo) as watched,
        agent(repo) as claude,
        claude.listen(tools_list_changed=True) as changes,
    ):
        await claude.call_tool("toy_echo", {})
        await watched.kill()
        await claude.call_tool("toy_grow", {})
        async for _ in changes:
            if "toy_grown" in [tool.name for tool in (await claude.list_tools()).tools]:
                break
        else:
            pytest.fail("the subscription ended")


async def test_killing_a_bridge_withdraws_its_request_and_lets_its_write_finish(repo, tmp_path):
    async with serving(repo) as served, plain_agent(repo) as claude:
        claude.call("toy_mark", name="running", until=str(tmp_path / "release"))
        await served.approve_next()
        await until(lambda: marks(repo))
        claude.call("toy_mark", name="cancelled")
        cancelled = await served.next_request()
        claude.cancel()
        claude.call("toy_mark", name="held")
        held = await served.next_request()
        claude.process.kill()
        await served.reaches("running", "cancelled", "cancelled")
        for request in (cancelled, held):
            assert (await served.control.request(request.id)).state == "withdrawn"
        (tmp_path / "release").touch()
        await served.reaches("succeeded", "cancelled", "cancelled")
    assert marks(repo) == ["running"]


async def test_sigterm_lets_running_calls_finish_and_starts_no_other(repo, tmp_path):
    async with serving(repo) as served, plain_agent(repo) as claude:
        child = await pid_of_toy(claude)
        running = claude.call("toy_mark", name="running", until=str(tmp_path / "release"))
        await served.approve_next()
        await until(lambda: marks(repo))
        held = claude.call("toy_mark", name="held")
        await served.next_request()
        served.process.send_signal(signal.SIGTERM)
        assert "not executed" in text_of(await held)
        assert "stopping" in text_of(await claude.call("toy_echo"))
        (tmp_path / "release").touch()
        assert (await running)["structuredContent"] == {"name": "running"}
        assert await served.process.wait() == 0
        assert not is_alive(child)
    assert journalled(repo) == ["succeeded", "succeeded", "cancelled", "refused"]
    assert [(e["id"], e["state"]) for e in served.events if e["event"] == "request"] == [
        (2, "pending"),
        (2, "approved"),
        (2, "used"),
        (3, "pending"),
        (3, "expired"),
    ]


async def test_serve_takes_over_from_a_background_supervisor_but_not_from_another_serve(repo):
    async with watching(repo) as watched, plain_agent(repo) as claude:
        first = (await watched.control.status()).pid
        async with serving(repo) as served:
            assert text_of(await claude.call("toy_echo", text="again")) == "again"
            status = await served.control.status()
            assert (status.pid, status.automatic, status.total_calls) == (served.process.pid, False, 1)
            await until(lambda: not is_alive(first))

            second = await asyncio.to_thread(run, "oxwatch", "serve", cwd=repo)
            assert (second.returncode, "already runs" in second.stderr) == (1, True)
            stopped = await asyncio.to_thread(run_json, "oxwatch", "stop", cwd=repo)
            assert stopped["data"]["stopped"]
            assert not lock.is_held(find_repository(repo), lock.RUNNING)
            assert await served.process.wait() == 0


async def test_a_copy_of_a_repository_does_not_reach_the_originals_supervisor_which_ends_with_it(
    repo, tmp_path
):
    async with serving(repo) as served:
        shutil.copytree(repo, tmp_path / "copy")
        assert find_repository(tmp_path / "copy").pointer() is None
        shutil.rmtree(repo / ".git/oxwatch")
        assert await served.process.wait() == 3


@linux_only
async def test_a_full_disk_runs_nothing_and_loses_nothing(repo, tmp_path):
    async with serving(repo) as served, plain_agent(repo) as claude:
        running = claude.call("toy_mark", name="running", until=str(tmp_path / "release"))
        await served.approve_next()
        await until(lambda: marks(repo))
        held = claude.call("toy_mark", name="held")
        request = await served.next_request()

        # Past this limit every write fails, as on a full disk.
        limit = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        with pytest.raises(Exception, match="the journal failed"):
            await served.control.approve(request.id, request.digest)
        for tool in ("toy_echo", "toy_mark"):
            assert "not executed" in text_of(await claude.call(tool))
        assert "every gated call is refused" in (await served.control.status()).journal_problem.message
        await served.control.deny(request.id, "no room")
        assert "no room" in text_of(await held)
        (tmp_path / "release").touch()
        assert (await running)["structuredContent"] == {"name": "running"}

        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, limit)
        await served.reaches("succeeded", "denied")
        assert text_of(await claude.call("toy_echo", text="back")) == "back"
        assert (await served.control.status()).journal_problem is None
    assert marks(repo) == ["running"]


@linux_only
async def test_reconnecting_100_times_leaves_nothing_behind(repo):
    async def reconnect(times):
        for _ in range(times):
            async with plain_agent(repo) as claude:
                await claude.call("toy_echo")

    def children():
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if stat.read_text().rpartition(")")[2].split()[1] == process.name:
                    yield stat.parent.name

    def descriptors():
        return len(os.listdir(process / "fd"))

    def memory():
        return int((process / "statm").read_text().split()[1]) * resource.getpagesize()

    async with serving(repo) as served:
        process = Path(f"/proc/{served.process.pid}")
        await reconnect(5)
        before = set(children()), descriptors(), memory()
        await reconnect(100)
        await until(lambda: descriptors() <= before[1])
        assert set(children()) == before[0] != set()
        assert memory() - before[2] < 3 * 2**20


async def test_nonsense_and_oversized_messages_are_answered_and_the_connection_goes_on(repo):
    async with serving(repo), plain_agent(repo) as claude:
        assert (
            "over the limit" in (await claude.call("toy_echo", text="x" * MESSAGE_BYTES))["error"]["message"]
        )
        assert "not valid" in (await claude.call("toy_echo", text="\ud800"))["error"]["message"]
        claude.process.stdin.write(b"\r\n\xff{\n")
        assert (await claude.expect(None))["error"]["code"] == -32700
        for method in ("oxwatch/approve", "resources/list"):
            assert (await claude.request(method))["error"]["code"] == -32601
        assert text_of(await claude.call("toy_echo", text="x", times=10**6)) == "x" * 10**6


def test_connect_starts_without_the_heavy_libraries():
    script = (
        "import sys, oxwatch.__main__, oxwatch.client.bridge, oxwatch.client.hook_socket; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"click", "oxkit.declare", "mcp", "asyncio", "dataclasses"} & set(loaded)


def test_connect_says_what_to_do_when_it_cannot_start(repo, tmp_path):
    configure(repo, "[[rules]]\ntol = 1\n")
    for arguments, code, said in [
        ([tmp_path], 3, "git init"),
        ([tmp_path / "missing"], 2, "not a folder"),
        ([repo, "--agent", "../me"], 2, "not an agent's name"),
        ([repo], 3, "unknown key 'tol'"),
    ]:
        done = run("oxwatch", "connect", *arguments)
        assert (done.returncode, done.stdout, said in done.stderr, "\nfix: " in done.stderr) == (
            code,
            "",
            True,
            True,
        )


async def test_a_repository_that_is_renamed_is_named_as_the_cause(tmp_path):
    git(tmp_path, "init", "-q", "before")
    configure(before := tmp_path / "before")
    serve = await asyncio.create_subprocess_exec(
        *OXWATCH, "serve", cwd=before, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    await serve.stdout.readline()
    async with plain_agent(before) as claude:
        before.rename(tmp_path / "after")
        _, said = await serve.communicate()
        assert (serve.returncode, b"has been moved" in said, b"fix:" in said) == (3, True, True)
        assert "has been moved" in text_of(await claude.call("toy_echo"))


async def test_a_client_that_gives_up_on_discovery_can_still_shake_hands(repo):
    async with serving(repo):
        process = await asyncio.create_subprocess_exec(
            *OXWATCH, "connect", cwd=repo, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        client, info = PlainAgent(process), {"name": "plain", "version": "1"}
        envelope = {"protocolVersion": "2026-07-28", "clientInfo": info, "clientCapabilities": {}}
        meta = {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}
        assert "result" in await client.request("server/discover", _meta=meta)
        greeting = client.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=info
        )
        assert "result" in await greeting
        client.send(method="notifications/initialized")
        assert text_of(await client.call("toy_echo", text="x")) == "x"
        await client.close()
