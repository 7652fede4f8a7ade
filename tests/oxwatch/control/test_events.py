import asyncio
from contextlib import aclosing

import pytest

from oxkit import OxError
from oxwatch.supervisor.feed import Changes
from oxwatch.supervisor.records import Call, CallFilter, Progress
from oxwatch.supervisor.states import CallState
from tests.support.gateway import configure, plain_agent, serving
from tests.support.programs import git


async def first(updates, wanted):
    async for update in updates:
        if found := wanted(update):
            return found
    return None


async def test_the_stream_gives_a_snapshot_then_changes_and_a_stalled_reader_holds_up_no_agent(tmp_path):
    git(tmp_path, "init", "-q")
    configure(tmp_path)
    async with (
        serving(tmp_path) as served,
        plain_agent(tmp_path) as claude,
        aclosing(served.control.events()) as updates,
    ):
        await claude.call("toy_echo", text="before")
        claude.call("toy_mark")
        request = await served.next_request()
        snapshot = await anext(updates)
        assert (snapshot.snapshot, snapshot.requests) == (True, [request])
        assert [call.state for call in snapshot.calls] == [CallState.SUCCEEDED, CallState.HELD]
        assert [(agent.name, agent.connected, agent.waiting) for agent in snapshot.status.agents] == [
            ("claude", True, 1)
        ]

        claude.call("toy_count", until=str(tmp_path / "release"))
        await first(
            updates, lambda update: Progress(3, 3, "step 3") in [call.progress for call in update.calls]
        )
        (running,) = (await served.control.calls(CallFilter(states=("running",)))).calls
        assert running.progress.done == 3
        (tmp_path / "release").touch()

        good = configure(tmp_path).read_text()
        configure(tmp_path, "colour = 1\n")
        assert "colour" in (await first(updates, lambda update: update.status.config_problem)).message
        (tmp_path / ".git/oxwatch/config.toml").write_text(good)

        # Far more than the socket holds, while nobody reads.
        for _ in range(20):
            await asyncio.gather(*(claude.call("toy_echo", text="word " * 1500) for _ in range(20)))
        last = await first(updates, lambda u: [c for c in u.calls if c.id == 403 and not c.state.is_open])
        assert (await served.control.call(last[0].id)).result.text == "word " * 1500

        await served.control.stop()
        assert await first(updates, lambda update: [r for r in update.requests if r.state == "expired"])
        with pytest.raises(OxError, match="no supervisor"):
            await first(updates, lambda update: False)


def test_a_reader_far_behind_gets_a_snapshot_rather_than_a_backlog():
    changes = Changes()
    changes.clear()
    for id in range(20_000):
        changes.add(Call(id, CallState.SUCCEEDED, "claude", "/w", "oxy_status", {}, 0))
    assert changes.needs_snapshot
    assert len(changes.calls) <= 5000
