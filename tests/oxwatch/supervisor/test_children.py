import asyncio
import os
import re
import shutil
import signal
import sys

import pytest

from oxwatch import limits
from oxwatch.supervisor.records import Caller
from tests.support.gateway import configure, is_alive, marks, text_of, until
from tests.support.supervisor import driven


async def about(gate, **arguments):
    return (await gate.call("toy_about", **arguments))["structuredContent"]


async def test_a_child_that_exits_after_one_call_is_replaced(gate):
    first = await about(gate)
    assert (await gate.call("toy_die", answer=True))["content"][0]["text"] == "goodbye"
    await until(lambda: gate.children.health()[0].problem)
    (health,) = gate.children.health()
    assert (health.pid, health.stderr) == (None, "last words\n")
    assert "exited with status 7" in health.problem.message
    assert (await about(gate))["pid"] != first["pid"]
    assert gate.children.health()[0].problem is None


@pytest.mark.parametrize("size", [1, 10**6])
async def test_a_call_that_a_leaving_child_never_read_goes_to_the_next_one(gate, repo, tmp_path, size):
    await gate.call("toy_die", answer=True, linger=str(tmp_path / "gone"))
    call, request = await gate.held("toy_mark", name="x" * size)
    await gate.approve(request)
    await until(lambda: gate.states()[-1] == "running")
    (tmp_path / "gone").touch()
    assert "structuredContent" in await call
    assert marks(repo) == ["x" * size]


async def test_a_write_whose_child_is_killed_is_unknown_and_never_replayed(gate, repo, tmp_path):
    pid = (await about(gate))["pid"]
    call, request = await gate.held("toy_mark", until=str(tmp_path / "never"))
    await gate.approve(request)
    await until(lambda: marks(repo))
    os.kill(pid, signal.SIGKILL)
    assert (await call).kind == "unknown"
    await about(gate)
    assert (marks(repo), gate.states()) == (["mark"], ["succeeded", "unknown", "succeeded"])


async def test_a_child_that_dies_while_its_own_child_holds_stdout_fails_the_call(gate, tmp_path):
    first, heir = await about(gate), tmp_path / "heir"
    assert (await gate.call("toy_die", heir=str(heir))).kind == "unknown"
    assert (await about(gate))["pid"] != first["pid"]
    assert gate.states() == ["succeeded", "unknown", "succeeded"]
    await until(lambda: not is_alive(heir.read_text()))


async def test_a_child_killed_while_a_call_is_held_is_replaced_for_it(gate):
    pid = (await about(gate))["pid"]
    call, request = await gate.held("toy_mark")
    os.kill(pid, signal.SIGKILL)
    await until(lambda: gate.children.health()[0].pid is None)
    await gate.approve(request)
    assert (await call)["structuredContent"] == {"name": "mark"}


async def test_broken_servers_back_off_and_take_no_other_down(repo):
    crashes = f'["{sys.executable}", "-S", "-c", "raise SystemExit(\'no such database\')"]'
    configure(
        repo, f'[servers.missing]\ncommand = ["no-such-program"]\n[servers.crashes]\ncommand = {crashes}\n'
    )
    async with driven(repo) as gate:
        tools = await gate.children.tools(Caller("claude", str(repo)))
        assert {tool["name"].partition("_")[0] for tool in tools} == {"toy"}
        assert "no such database" in str(await gate.call("crashes_tool"))
        for _ in range(50):
            gate.children.keep_house([Caller("claude", str(repo))])
            await gate.call("toy_echo")
        health = {each.name: each for each in gate.children.health()}
        assert "no-such-program" in health["missing"].problem.message
        assert 2 <= health["missing"].starts < 12


async def test_a_result_over_the_limit_fails_its_call_alone(gate):
    first = await about(gate)
    assert "over the limit" in str(await gate.call("toy_echo", text="x", times=limits.MESSAGE_BYTES))
    assert await about(gate) == first


async def test_each_worktree_has_a_server_of_its_own_which_its_agents_share(gate, repo, tmp_path):
    here, shared, there = (
        await about(gate),
        await about(gate, agent="codex"),
        await about(gate, worktree=tmp_path),
    )
    assert here == shared
    assert (here["cwd"], there["cwd"]) == (str(repo.resolve()), str(tmp_path.resolve()))


async def test_a_reconfigured_server_finishes_its_calls_and_is_replaced(gate, repo, tmp_path):
    old = await about(gate)
    slow = gate.call("toy_echo", text="late", until=str(tmp_path / "release"))
    await until(lambda: gate.states() == ["succeeded", "running"])
    configure(repo, toy=["--modern"])
    assert (await about(gate))["pid"] != old["pid"]
    (tmp_path / "release").touch()
    assert (await slow)["content"][0]["text"] == "late"
    await until(lambda: gate.children.keep_house([]) or not is_alive(old["pid"]))


async def test_a_server_replaced_as_it_starts_still_serves_the_call_that_waits_for_it(gate, repo):
    call = gate.call("toy_echo", text="early")
    await asyncio.sleep(0)
    configure(repo, toy=["--modern"])
    await gate.keep_house()
    assert (await call)["content"][0]["text"] == "early"


async def test_a_call_that_waited_out_its_hold_time_for_a_server_uses_no_approval(gate, repo):
    request = await gate.deferred("toy_mark")
    await gate.approve(request)
    configure(repo, toy=["--modern"])
    late = gate.call("toy_mark")
    await asyncio.sleep(0)
    gate.wait(61)
    assert ((await late).kind, gate.state_of(request), marks(repo)) == ("slow", "approved", [])


async def test_the_consoles_environment_replaces_ours_and_an_agents_only_fills_gaps(gate, tmp_path):
    gate.adopt_environment({"DISPLAY": "${DISPLAY}", "HOME": "/elsewhere"}, replace=True)
    gate.adopt_environment({"DISPLAY": ":1"}, replace=False)
    gate.adopt_environment({"DISPLAY": ":2", "SSH_AUTH_SOCK": "first"}, replace=False)
    gate.adopt_environment({"SSH_AUTH_SOCK": "second"}, replace=True)
    values = [(await about(gate, variable=name))["value"] for name in ("DISPLAY", "SSH_AUTH_SOCK", "HOME")]
    assert values == [":1", "second", os.environ["HOME"]]


async def test_every_page_of_tools_gets_names_that_clients_take_and_the_old_names_still_work(gate, repo):
    configure(repo, '[[rules]]\ntool = "toy_shelf/list"\naction = "deny"\n', toy=["--odd", "--paged"])
    gate.config.refresh()
    names = [tool["name"] for tool in await gate.children.tools(Caller("claude", str(repo)))]
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
    dotted, slashed, plain, long = names[-4:]
    assert (len(set(names)), plain) == (len(names), "toy_shelf_list")
    said = [text_of(await gate.call(name)) for name in (dotted, "toy_shelf.list", plain, long)]
    assert said == ["shelf.list", "shelf.list", "shelf_list", "x" * 70]
    assert (await gate.call(slashed)).kind == "policy"


async def test_an_agents_own_servers_get_its_environment(gate, repo):
    gate.environment |= {"VIRTUAL_ENV": "/first", "PATH": "/first/bin"}
    sent = {
        "stripped": {"PATH": "/first/bin"},
        "plain": {"PATH": "/bin"},
        "other": {"PATH": "/other/bin", "VIRTUAL_ENV": "/other"},
    }
    for name, variables in sent.items():
        gate.children.adopt_variables(Caller(name, str(repo)), variables)
    found = [gate.children.mutation_environment(Caller(name, str(repo))).get("VIRTUAL_ENV") for name in sent]
    assert found == ["/first", None, "/other"]


async def test_a_journal_that_is_removed_begins_again_with_a_warning(gate):
    await gate.call("toy_echo", text="before")
    shutil.rmtree(gate.journal.path.parent)
    await gate.call("toy_echo", text="after")
    assert [(call.id, call.arguments["text"], call.state) for call in gate.calls()] == [
        (2, "after", "succeeded")
    ]
    assert "was removed" in gate.status().problems[0].message
