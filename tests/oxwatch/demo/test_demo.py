import asyncio
import json
import os
import signal

from oxwatch.client.repository import find_repository
from oxwatch.control.client import Control
from oxwatch.demo.agent import connected
from oxwatch.demo.stage import Stage
from tests.support.gateway import OXWATCH, Watched, configure, is_alive, until, watching
from tests.support.programs import git, run, run_json
from tests.support.terminal import terminal


def demo_in_a_terminal(temporary):
    return terminal([*OXWATCH, "demo", "--pace", "0"], temporary, env={"TMPDIR": str(temporary)})


async def test_it_leads_to_the_decision_and_leaves_nothing_behind(tmp_path, home):
    async with demo_in_a_terminal(tmp_path) as screen:
        await screen.draws("A force push waits", 150)
        (folder,) = tmp_path.glob("oxwatch-demo-*")
        stage = Stage(folder)
        async with Control(find_repository(stage.repository)) as control:
            watched = Watched(control)
            request = await watched.next_request()
            assert [change.author.name for change in request.preview.lost] == ["Teammate"]
            assert "Teammate" in git(stage.remote, "log", "--format=%an", "retry")
            calls = reversed((await watched.control.calls()).calls)
            runs = [await watched.control.call(call.id) for call in calls if call.tool == "oxmutate_run"]
            before, after = (each.result.structured["data"]["score"] for each in runs)
            assert 0 < before < after

            await watched.control.approve(request.id, request.digest)
            await screen.draws("Approved: it ran once")
            assert git(stage.remote, "rev-parse", "retry") == git(stage.repository, "rev-parse", "HEAD")
            supervisor = watched.control.repository.pointer().pid
        screen.type("q")
        assert await screen.ends() == 0
    await until(lambda: not is_alive(supervisor))
    assert list(tmp_path.iterdir()) == []
    assert os.listdir(home) == [".gitconfig"]


async def test_a_closed_terminal_is_cleaned_up_after(tmp_path):
    async with demo_in_a_terminal(tmp_path) as screen:
        await screen.draws("Survivors")
        (pointer,) = tmp_path.glob("*/billing/.git/oxwatch/supervisor.json")
        supervisor = json.loads(pointer.read_text())["pid"]
        screen.process.send_signal(signal.SIGHUP)
        await screen.ends()
    await until(lambda: not is_alive(supervisor))
    assert list(tmp_path.iterdir()) == []


async def test_a_denied_agent_rebases_and_loses_nothing(tmp_path):
    stage, said = Stage(tmp_path.resolve()), []
    stage.build()
    configure(stage.repository, toy=None, oxy=True)
    async with watching(stage.repository) as watched, connected(stage, said.append, pace=0) as agent:
        await agent.commit()
        deciding = asyncio.create_task(agent.finish())
        await watched.control.deny((await watched.next_request()).id, "that is not yours")
        await deciding
    assert "nothing was lost" in said[-1]
    pushed = run_json(
        "oxy", "log", "-r", "main..origin/retry", cwd=stage.repository, env={"HOME": stage.home}
    )
    assert [(change["author"]["name"], change["seal"]["status"]) for change in pushed] == [
        ("Dev", "good"),
        ("Teammate", "unsealed"),
    ]


def test_with_no_terminal_it_says_what_to_do():
    done = run("oxwatch", "demo")
    assert done.returncode == 2
    assert "fix: run `oxwatch demo` in a terminal" in done.stderr
