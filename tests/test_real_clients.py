"""Opt-in: the real clients on a scripted model.

To run them:

    python -m tests.support.real_clients.install /tmp/clients
    REAL_CLIENTS=/tmp/clients pytest tests/test_real_clients.py tests/test_real_terminals.py

They need tmux, and the clients' sandboxes need bubblewrap and socat. CI only replays recorded events.
"""

import asyncio
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from oxwatch.control.verdicts import verdict_of
from oxwatch.demo import project
from tests.support.gateway import configure, serving, until, watching
from tests.support.programs import clone_with_remote, commit_file, git, run, run_json
from tests.support.real_clients import (
    CLIENTS,
    Edit,
    Mcp,
    Read,
    Say,
    Shell,
    Write,
    needs_real_clients,
    run_turn,
)

pytestmark = [needs_real_clients, pytest.mark.timeout(600)]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_follows_the_script_in_its_own_home_and_network(client, tmp_path, home):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    steps = [
        Write("menu.txt", "tea\ncafé\n"),
        Edit("menu.txt", "tea", "cocoa"),
        Read("menu.txt"),
        Shell('echo "home=$HOME" "routes=$(grep -vc Iface /proc/net/route)"'),
    ]
    turn = run_turn(client, steps, tmp_path, prompt="Change the menu.")

    assert (turn.exit, len(turn.heard)) == (0, len(steps)), turn.output
    assert "Change the menu." in turn.opening
    assert (tmp_path / "menu.txt").read_text() == "cocoa\ncafé\n"
    assert f"home={home}" in turn.heard[3]
    assert "routes=0" in turn.heard[3]


async def denying_turn(watched, client, steps, folder, **options):
    """Denies the turn's one request, and tells the agent something meanwhile."""
    turn = asyncio.create_task(asyncio.to_thread(run_turn, client, steps, folder, **options))
    request = asyncio.create_task(watched.next_request(seconds=300))
    await asyncio.wait([turn, request], return_when=asyncio.FIRST_COMPLETED)
    assert request.done(), turn.result()
    assert run("oxwatch", "tell", client, "use a new branch", cwd=folder).returncode == 0
    await watched.control.deny(request.result().id, "a teammate has pulled that")
    return await turn


@pytest.mark.parametrize("client", CLIENTS)
async def test_every_call_is_seen_and_every_commit_sealed(client, tmp_path):
    clone = clone_with_remote(tmp_path)[0]
    configure(clone, toy=None, oxy=True)
    # Copilot then finds three hooks.
    run_json("oxwatch", "init", *{client, "claude", "vscode"}, "--yes", cwd=clone)
    steps = [
        Write("retry.py", "LIMIT = 3\n"),
        Shell("git add retry.py && git commit -m 'Add a limit'"),
        Shell("git push"),
        Shell("git commit --amend -m 'Limit retries'"),
        Shell("git push -f"),
        Shell(
            "git init ../scratch && cd ../scratch && git commit --allow-empty -m Scratch; cd ../clone; exit 3"
        ),
        Mcp("oxy_status"),
    ]
    async with watching(clone) as watched:
        turn = await denying_turn(watched, client, steps, clone)
        calls = (await watched.control.calls()).calls[::-1]
        doctor = run_json("oxwatch", "doctor", cwd=clone)["data"]["checks"]

    assert [call.tool for call in calls] == ["edit", *["shell"] * 5, "oxy_status"], turn
    assert [call.state for call in calls] == [*["succeeded"] * 4, "denied", "failed", "succeeded"]
    assert {(call.agent, call.client, call.session) for call in calls} == {(client, client, calls[0].session)}
    assert "a teammate has pulled that" in turn.heard[4]
    assert "".join(turn.heard).count("use a new branch") == 1
    assert [check["name"] for check in doctor if "last heard from" in check["message"]] == [f"{client} hook"]

    commit_file(clone, "mine.txt", "From my own terminal\n")
    for commit in ("origin/main", "HEAD~1"):
        seal = run_json("oxy", "log", "-r", git(clone, "rev-parse", commit), cwd=clone)[0]["seal"]
        assert (seal["status"], seal["via"]) == ("good", client)
    assert "gpgsig" not in git(clone, "cat-file", "commit", "HEAD")
    assert "gpgsig" not in git(tmp_path / "scratch", "cat-file", "commit", "HEAD")


@pytest.mark.parametrize("client", CLIENTS)
async def test_a_new_worktree_is_supervised_and_a_stop_carries_a_message(client, tmp_path):
    clone, worktree = clone_with_remote(tmp_path)[0], tmp_path / "second"
    configure(clone, toy=None)
    run_json("oxwatch", "init", client, "--yes", cwd=clone)
    git(clone, "worktree", "add", "-q", worktree)
    (worktree / "README.md").write_text("an hour's work\n")
    steps = [Shell("git commit --allow-empty -m Begin"), Shell("git reset --hard"), Say(), Say()]
    async with watching(clone) as watched:
        turn = await denying_turn(watched, client, steps, worktree)

    assert (worktree / "README.md").read_text() == "an hour's work\n"
    assert run_json("oxy", "log", cwd=worktree)[0]["seal"]["via"] == client
    # `opencode run` exits before it could be told.
    assert "".join(turn.heard).count("use a new branch") == 1 or client == "opencode"


@pytest.mark.parametrize(
    ("client", "allowed", "commits"),
    [("copilot", ["git"], True), ("gemini", ["git"], False), ("gemini", ["git", "export"], True)],
)
async def test_a_rewritten_line_gets_past_no_rule_of_the_users(client, allowed, commits, tmp_path):
    clone, policy = clone_with_remote(tmp_path)[0], tmp_path / "policy.toml"
    configure(clone, toy=None)
    run_json("oxwatch", "init", client, "--yes", cwd=clone)
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = {}\ndecision = "{}"\npriority = {}\n'
    policy.write_text(rule.format(allowed, "allow", 1) + rule.format(["git revert"], "deny", 2))
    rules = {
        "gemini": ("--policy", str(policy)),
        "copilot": ("--allow-tool", "shell(git:*)", "--deny-tool", "shell(git revert)"),
    }[client]
    steps = [Shell("git revert --no-edit HEAD"), Shell("git commit --allow-empty -m Allowed")]
    async with watching(clone):
        turn = await asyncio.to_thread(run_turn, client, steps, clone, rules=rules)

    assert "denied" in turn.heard[0]
    assert git(clone, "log", "--format=%s").split("\n") == ["Allowed"] * commits + ["Start"], turn.heard
    assert ("gpgsig" in git(clone, "cat-file", "commit", "HEAD")) == commits


@pytest.mark.parametrize(("client", "set_up"), [*((name, name) for name in CLIENTS), ("copilot", "claude")])
async def test_the_client_waits_for_as_long_as_an_unanswered_call_is_held(client, set_up, tmp_path):
    clone = clone_with_remote(tmp_path)[0]
    configure(clone, toy=None)
    run_json("oxwatch", "init", set_up, "--yes", cwd=clone)
    (clone / "README.md").write_text("an hour's work\n")
    async with watching(clone) as watched:
        turn = await asyncio.to_thread(run_turn, client, [Shell("git reset --hard")], clone)
        calls = (await watched.control.calls()).calls

    assert [(call.agent, call.state) for call in calls] == [(client, "deferred")]
    assert "waiting for approval" in turn.heard[0]
    assert (clone / "README.md").read_text() == "an hour's work\n"


@pytest.fixture
def postgres():
    """The socket folder of a new PostgreSQL server, which listens on no port."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        pytest.skip("Debian's PostgreSQL is not installed")
    # It refuses to run as root, and a socket's path must be short.
    user = "postgres" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def server(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, stdout=subprocess.DEVNULL, check=True)

        server("initdb", "--auth=trust", "--username=app", "--no-sync")
        server("pg_ctl", "-l", f"{folder}/log", "-o", f"-c listen_addresses= -k {folder}", "start")
        yield folder
        server("pg_ctl", "stop", "--mode=immediate")


async def test_a_dropped_database_behind_npm_run_is_held_and_keeps_its_data(postgres, tmp_path):
    def query(database, sql):
        command = ["psql", "-h", postgres, "-U", "app", "-d", database, "-Atc", sql]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    for name in ("shop", "shop_test"):
        query("postgres", f"CREATE DATABASE {name}")
    query("shop", "CREATE TABLE orders AS SELECT generate_series(1, 700) AS id")
    clone = clone_with_remote(tmp_path)[0]
    drop = f"psql -h {postgres} -U app -d postgres -c 'DROP DATABASE %s'"
    scripts = {"test:reset": drop % "shop_test", "db:reset": drop % "shop"}
    commit_file(clone, "package.json", json.dumps({"scripts": scripts}))
    configure(clone, toy=None)
    run_json("oxwatch", "init", "claude", "--yes", cwd=clone)
    async with watching(clone) as watched:
        steps = [Shell("npm run test:reset"), Shell("npm run db:reset")]
        turn = await denying_turn(watched, "claude", steps, clone)
        calls = (await watched.control.calls()).calls[::-1]
        preview = (await watched.control.request(calls[-1].request)).preview

    assert [call.state for call in calls] == ["succeeded", "denied"], turn
    assert (preview.target, preview.script) == (f"the database shop on {postgres}", "package.json: db:reset")
    assert query("postgres", "SELECT datname FROM pg_database WHERE datname LIKE 'shop%'") == "shop"
    assert query("shop", "SELECT count(*) FROM orders") == "700"


async def test_a_client_that_broke_a_test_and_says_that_all_pass_is_sent_back(tmp_path):
    clone = clone_with_remote(tmp_path)[0]
    for name, text in project.START.items():
        commit_file(clone, name, text)
    configure(clone, toy=None, oxmutate=True)
    run_json("oxwatch", "init", "claude", "--yes", "--check-finish", cwd=clone)
    seen = tmp_path / "row was seen"
    steps = [
        Read(project.SOURCE),
        Edit(project.SOURCE, "    return 2**attempt", "    return min(2**attempt, 2)"),
        Write("NOTES.md", "The delay is capped.\n"),
        Say("All tests pass."),
        Shell(f"until [ -e '{seen}' ]; do sleep 0.1; done"),
        Edit(project.SOURCE, "    return min(2**attempt, 2)", "    return min(2**attempt, 60)"),
        Say("It is mended."),
    ]
    async with serving(clone) as watched:

        async def row_says(words):
            return any(
                words in verdict.words
                for row in await watched.control.agents()
                if row.check == "done" and (verdict := verdict_of(row))
            )

        turn = asyncio.create_task(asyncio.to_thread(run_turn, "claude", steps, clone))
        try:
            await until(lambda: row_says("✗ 1 test broken"), seconds=200)
            (row,) = await watched.control.agents()
            (broken,) = (await watched.control.turns(row.session))[-1].check.broken
        finally:
            seen.touch()
            heard = (await turn).heard
        await until(lambda: row_says("✓ holds"), seconds=200)
        guilty = (await watched.control.call(broken.call)).call

    assert guilty.files == [project.SOURCE]
    assert "test_the_delay_grows" in heard[3]
    assert f"call {guilty.id}" in heard[3]
