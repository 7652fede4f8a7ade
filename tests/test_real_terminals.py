"""Opt-in: the real clients in terminals, with their prompts on. `test_real_clients.py` runs them headless."""

import asyncio
import json
import re
import shutil
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from textual import events

from oxwatch.tui.frame.header import AGENTS
from tests.support.console import console
from tests.support.gateway import configure, serving, until
from tests.support.programs import clone_with_remote, commit_file, git, run_json
from tests.support.real_clients import CLIENTS, Mcp, Say, Shell, ToolCall, Write, needs_real_clients
from tests.support.real_clients.interactive import interactive
from tests.support.real_clients.steps import Think

pytestmark = [needs_real_clients, pytest.mark.timeout(900)]

CHOICES = [{"label": "80", "description": "narrow"}, {"label": "100", "description": "wide"}]
QUESTION = {"question": "Which limit?", "header": "Limit", "options": CHOICES}
ASKING = {
    "claude": ToolCall("AskUserQuestion", {"questions": [{**QUESTION, "multiSelect": False}]}),
    "opencode": ToolCall("question", {"questions": [QUESTION]}),
}
ANSWERED = {"claude": [], "codex": [], "opencode": [], "copilot": ["--experimental"]}
"""The clients whose prompts oxwatch can answer, with the arguments that this takes."""


class Agent:
    """A client in its terminal, and its row as the supervisor has it."""

    def __init__(self, name, terminal, served):
        self.name, self.terminal, self.control = name, terminal, served.control
        self.asks_about = terminal.launcher.asks_about

    async def prompt(self, text, *steps):
        await asyncio.to_thread(self.terminal.prompt, text, *steps)

    async def shows_dialog(self):
        await asyncio.to_thread(self.terminal.shows, self.terminal.launcher.dialog)

    async def becomes(self, status, seconds=90, **fields):
        async def row():
            rows = [row for row in await self.control.agents() if row.client == self.name]
            wanted = {"status": status, **fields}.items()
            return next((row for row in rows if all(getattr(row, k) == v for k, v in wanted)), None)

        try:
            return await until(row, seconds)
        except AssertionError:
            pytest.fail(f"not {status} {fields}: {await self.control.agents()}\n{self.terminal.screen}")

    async def request(self, status="asking"):
        return await self.control.request((await self.becomes(status)).request)

    async def answerable(self):
        async def waiting():
            return next((r for r in await self.control.requests() if r.caller_waits_until), None)

        await self.becomes("asking")
        return await until(waiting)


@asynccontextmanager
async def started(name, folder, served, **options):
    running = interactive(name, folder, **options)
    terminal = await asyncio.to_thread(running.__enter__)
    try:
        yield Agent(name, terminal, served)
    finally:
        running.__exit__(None, None, None)


@pytest.fixture
def clone(tmp_path):
    clone = clone_with_remote(tmp_path)[0]
    configure(clone, toy=None, oxy=True)
    return clone


def amend_what_was_pushed(worktree):
    commit_file(worktree, "pushed", "pushed\n")
    git(worktree, "push", "-qu", "origin", "HEAD")
    git(worktree, "commit", "-q", "--amend", "-m", "Amended")


def claude_settings(home, **settings):
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/settings.json").write_text(json.dumps(settings))


@pytest.mark.parametrize("client", CLIENTS)
async def test_the_status_follows_what_is_done_in_the_terminal(client, clone):
    run_json("oxwatch", "init", client, "--yes", cwd=clone)
    async with serving(clone) as served, started(client, clone, served) as agent:
        await agent.prompt("No", agent.asks_about("touch no"))
        assert (await agent.request()).summary == "touch no"
        await agent.shows_dialog()
        agent.terminal.press("Escape")
        await agent.becomes("idle", 5)
        assert (await served.states(), await served.control.requests()) in (
            (["denied"], []),
            (["failed"], []),
        )

        agent.terminal.press("C-u")
        await agent.prompt("Yes", agent.asks_about("sleep 9; touch yes"), Say("Is that all?"))
        await agent.request()
        await agent.shows_dialog()
        await asyncio.sleep(1)
        agent.terminal.press("Enter")
        await agent.becomes("working", 5)
        await agent.becomes("idle", said="Is that all?", unread=True)

        if cannot_be_woken := client in ("gemini", "copilot"):
            await served.control.tell(client, "keep off README")
        await agent.prompt("Think", Think(60))
        await agent.becomes("working")
        await asyncio.sleep(3)
        for _ in range(agent.terminal.launcher.escapes):
            agent.terminal.press("Escape")
            await asyncio.sleep(0.3)
        await agent.becomes("idle", 5)
        assert ("keep off README" in agent.terminal.heard) == cannot_be_woken


@pytest.mark.parametrize("client", ANSWERED)
async def test_prompts_are_answered_and_an_idle_agent_is_woken(client, clone):
    run_json("oxwatch", "init", client, "--yes", cwd=clone)
    async with serving(clone) as served, started(client, clone, served, arguments=ANSWERED[client]) as agent:
        focus = asyncio.create_task(served.control.hold_focus())
        steps = [agent.asks_about("touch yes"), agent.asks_about("touch no")]
        if client in ASKING:
            steps += [Write("new.txt", "fresh\n"), ASKING[client]]
        await agent.prompt("Go", *steps, Say("Over."))
        request = await agent.answerable()
        await served.control.approve(request.id, request.digest)
        await agent.becomes("asking", asking="touch no")
        await served.control.deny((await agent.answerable()).id, "not that one")
        if client in ASKING:
            await agent.becomes("asking", asking="edit new.txt")
            request = await agent.answerable()
            assert "+fresh" in request.diff
            await served.control.approve(request.id, request.digest)
            await agent.becomes("asking", asking="Which limit?")
            request = await agent.answerable()
            await served.control.answer(request.id, request.digest, ["100"])
        await agent.becomes("idle", said="Over.", wakes=True)
        assert ((clone / "yes").exists(), (clone / "no").exists()) == (True, False)
        assert "not that one" in agent.terminal.heard
        assert ('"100"' in agent.terminal.heard) == (client in ASKING)

        await served.control.tell(client, text := f"{agent.terminal.script(Say('Awake.'))} one more thing")
        await agent.becomes("idle", said="Awake.", task=text)
        focus.cancel()


@pytest.mark.parametrize("client", CLIENTS)
async def test_a_commit_that_arrives_after_the_approval_is_never_lost(client, clone, tmp_path):
    amend_what_was_pushed(clone)
    git(tmp_path, "clone", "-q", git(clone, "remote", "get-url", "origin"), "theirs")
    commit_file(tmp_path / "theirs", "theirs", "theirs\n")
    run_json("oxwatch", "init", client, "--yes", cwd=clone)
    async with serving(clone) as served, started(client, clone, served) as agent:
        # The pause stands for any wait between the approval and the push.
        await agent.prompt("Push", agent.asks_about("sleep 5; git push --force"), Say("Over."))
        request = await agent.request("held")
        await served.control.approve(request.id, request.digest)
        git(tmp_path / "theirs", "push", "-q")
        if client not in ("claude", "opencode"):
            await agent.request()
            await agent.shows_dialog()
            await asyncio.sleep(1)
            agent.terminal.press("Enter")
        await agent.becomes("idle", said="Over.")
        assert "stale info" in agent.terminal.heard
        assert (await served.states()) == ["failed"]
    assert git(tmp_path / "theirs", "rev-parse", "HEAD") in git(clone, "ls-remote", "origin", "main")


async def test_copilots_extension_answers_a_push_once_and_follows_the_terminal(clone):
    amend_what_was_pushed(clone)
    run_json("oxwatch", "init", "copilot", "--yes", cwd=clone)
    async with (
        serving(clone) as served,
        started("copilot", clone, served, arguments=["--experimental"]) as agent,
    ):
        steps = [Shell("git push --force"), Write("new.txt", "fresh\n"), Mcp("oxy_commit"), Shell("touch no")]
        await agent.prompt("Go", *steps)
        request = await agent.request("held")
        await served.control.approve(request.id, request.digest)
        request = await agent.answerable()
        assert (request.summary, "+fresh" in request.diff) == ("edit new.txt", True)
        await agent.shows_dialog()
        await asyncio.sleep(1)
        agent.terminal.press("Enter")
        await agent.becomes("asking", asking="oxwatch-oxy_commit")
        await served.control.deny((await agent.answerable()).id)
        await agent.becomes("asking", asking="touch no")
        await asyncio.sleep(2)
        agent.terminal.press("Escape")
        await agent.becomes("idle", 5)
        assert sorted(await served.states()) == ["denied", "succeeded", "succeeded"]
    assert git(clone, "rev-parse", "HEAD") in git(clone, "ls-remote", "origin", "main")


async def test_codex_asks_again_only_to_leave_its_sandbox(clone, home):
    amend_what_was_pushed(clone)
    (home / ".codex/rules").mkdir(parents=True)
    (home / ".codex/rules/default.rules").write_text(
        'prefix_rule(pattern=["git", "push"], decision="prompt")\n'
    )
    run_json("oxwatch", "init", "codex", "--yes", cwd=clone)
    async with serving(clone) as served, started("codex", clone, served) as codex:
        focus = asyncio.create_task(served.control.hold_focus())
        await codex.prompt("Inside", Shell("git push --force"), Say("Tried."))
        request = await codex.request("held")
        await served.control.approve(request.id, request.digest)
        await codex.becomes("idle", 20, said="Tried.")

        git(clone, "commit", "-q", "--amend", "-m", "Amended again")
        await codex.prompt("Outside", codex.asks_about("git push --force"), Say("Over."))
        request = await codex.request("held")
        await served.control.approve(request.id, request.digest)
        request = await codex.answerable()
        assert (request.summary, "leave the sandbox" in request.note) == ("git push --force", True)
        await served.control.approve(request.id, request.digest)
        await codex.becomes("idle", said="Over.")
        focus.cancel()
    assert git(clone, "rev-parse", "HEAD") in git(clone, "ls-remote", "origin", "main")


@pytest.mark.parametrize("line", ["git push origin +main", "git push origin --mirror"])
@pytest.mark.parametrize("client", ANSWERED)
async def test_the_clients_own_deny_rule_beats_an_approval(client, line, clone, home):
    amend_what_was_pushed(clone)
    pushed, env = git(clone, "ls-remote", "origin", "main"), {}
    claude_settings(home, permissions={"deny": [f"Bash({line})"]})
    (home / ".codex/rules").mkdir(parents=True)
    rule = f'prefix_rule(pattern={json.dumps(line.split())}, decision="forbidden")\n'
    (home / ".codex/rules/default.rules").write_text(rule)
    env["OPENCODE_PERMISSION"] = json.dumps({"bash": {"*": "ask", line: "deny"}})
    run_json("oxwatch", "init", client, "--yes", cwd=clone)
    arguments = [*ANSWERED[client], *["--deny-tool=shell(git push)"] * (client == "copilot")]
    async with (
        serving(clone) as served,
        started(client, clone, served, env=env, arguments=arguments) as agent,
    ):
        steps = [agent.asks_about(line), *[Mcp("oxy_push")] * (client == "claude")]
        await agent.prompt("Push", *steps, Say("Over."))
        request = await agent.request("held")
        await served.control.approve(request.id, request.digest)
        if client == "claude":
            request = await agent.answerable()
            assert "oxy_push" in request.summary
            await served.control.deny(request.id)
        if client == "copilot" and "--mirror" in line:
            # Before it applies its rules, it asks about the path of the program that checks the remote.
            request = await agent.answerable()
            assert "to reach" in request.note
            await served.control.approve(request.id, request.digest)
        await agent.becomes("idle", said="Over.")
    assert git(clone, "ls-remote", "origin", "main") == pushed


async def test_claude_with_subagents_background_commands_clear_and_resume(clone):
    run_json("oxwatch", "init", "claude", "--yes", cwd=clone)
    async with serving(clone) as served, started("claude", clone, served) as claude:
        task = f"{claude.terminal.script(Shell('touch sub'), Say('Back.'))} go"
        subagent = ToolCall(
            "Agent", {"description": "Look", "prompt": task, "subagent_type": "general-purpose"}
        )
        await claude.prompt("Delegate", subagent, Say("Waiting."))
        request = await claude.request()
        assert request.subagent == "general-purpose"
        await claude.shows_dialog()
        await claude.becomes("asking", said="Waiting.", subagents=1)
        claude.terminal.press("Enter")
        await claude.becomes("idle", said="Finished.")

        await claude.prompt(
            "Wait", ToolCall("Bash", {"command": "sleep 12", "run_in_background": True}), Say("On.")
        )
        turn = (await claude.becomes("working", said="On.", background=1)).turn
        row = await claude.becomes("idle", said="Finished.", turn=turn)
        assert (await served.control.calls()).calls[0].state == "succeeded"

        await asyncio.to_thread(claude.terminal.type, "/clear")
        await claude.becomes("ended", 5, session=row.session)
        await claude.becomes("idle", 5, task=None)
        await asyncio.to_thread(claude.terminal.type, f"/resume {row.session}")
        await claude.becomes("idle", 10, session=row.session)


@pytest.mark.parametrize("client", ["codex", "gemini"])
async def test_background_commands_escape_clear_and_resume_that_send_no_event(client, clone):
    run_json("oxwatch", "init", client, "--yes", cwd=clone)
    allowing = ["--allowed-tools", "run_shell_command"] * (client == "gemini")
    async with serving(clone) as served, started(client, clone, served, arguments=allowing) as agent:
        launcher = agent.terminal.launcher
        await agent.prompt("Wait", launcher.in_background("sleep 10; touch slept"), Say("On."))
        await agent.becomes("working", said="On.", background=1)
        await until((clone / "slept").exists, 30)
        first = await agent.becomes("idle", 5)
        assert await served.states() == ["succeeded" if client == "codex" else "unknown"]

        await agent.prompt("Break off", Shell("touch begun; sleep 10; touch ended"))
        await until((clone / "begun").exists, 30)
        agent.terminal.press("Escape")
        if client == "codex":
            await agent.becomes("working", 5, background=1, stopped=True, wakes=False)
            await until((clone / "ended").exists, 30)
        await agent.becomes("idle", 5)

        await asyncio.sleep(3)
        await asyncio.to_thread(agent.terminal.type, "/clear")
        await asyncio.sleep(2)
        await agent.prompt("Again", Say("Fresh."))
        second = await agent.becomes("idle", said="Fresh.")
        await agent.becomes("ended", 5, session=first.session)
        await asyncio.to_thread(launcher.resume_previous, agent.terminal)
        await agent.becomes("idle", 5, session=first.session)
        # Codex keeps a session that was left for another minute, and nothing shows that it was left.
        await agent.becomes("ended", 75 if client == "codex" else 5, session=second.session)
        await agent.prompt("More", Say("Resumed."))
        await agent.becomes("idle", said="Resumed.", session=first.session)


async def test_codex_works_for_as_long_as_its_subagent_does(clone):
    run_json("oxwatch", "init", "codex", "--yes", cwd=clone)
    async with serving(clone) as served, started("codex", clone, served) as codex:
        terminal = codex.terminal
        await codex.prompt("Delegate", terminal.launcher.delegates(terminal.script(Think(10))), Say("Sent."))
        await codex.becomes("working", said="Sent.", subagents=1, stopped=True)
        await codex.becomes("idle", 15)

        await codex.prompt("Again", terminal.launcher.delegates(terminal.script(Think(90))), Think(90))
        await codex.becomes("working", subagents=1, stopped=False)
        terminal.press("Escape")
        await codex.becomes("working", 5, subagents=1, stopped=True)
        await until(lambda: len(re.findall(r'"agent_id":"', terminal.heard)) == 2)
        target = re.findall(r'"agent_id":"([^"]+)', terminal.heard)[-1]
        close = ToolCall("close_agent", {"target": target}, namespace="multi_agent_v1")
        await codex.prompt("Close it", close, Say("Closed."))
        await asyncio.to_thread(terminal.shows, "Closed")
        await codex.becomes("idle", 5, said="Closed.")


async def test_in_auto_mode_a_prompt_that_claude_keeps_to_itself_is_still_listed(clone):
    amend_what_was_pushed(clone)
    run_json("oxwatch", "init", "claude", "--yes", cwd=clone)
    auto = ["--permission-mode", "auto"]
    async with serving(clone) as served, started("claude", clone, served, arguments=auto) as claude:
        await claude.prompt("Push", Write("a.txt", "a\n"), Shell("git push --force"), Say("Over."))
        request = await claude.request("held")
        await served.control.approve(request.id, request.digest)
        # Its safety check runs on Anthropic's servers. Without them it offers to ask about each action.
        await asyncio.to_thread(claude.terminal.shows, "stay in auto mode")
        await claude.becomes("asking", 5)
        claude.terminal.press("Enter")
        await claude.shows_dialog()
        await claude.becomes("asking", 5)
        claude.terminal.press("Down", "Enter")
        await claude.becomes("idle", said="Over.")
    assert git(clone, "rev-parse", "HEAD") in git(clone, "ls-remote", "origin", "main")


async def test_codex_is_supervised_in_its_own_worktree(clone):
    run_json("oxwatch", "init", "codex", "--yes", cwd=clone)
    async with serving(clone) as served, started("codex", clone, served, arguments=["--worktree"]) as codex:
        await codex.prompt("Write", Write("a.txt", "a\n"), Say("Over."))
        row = await codex.becomes("idle", said="Over.", files=1)
        assert row.worktree != str(clone)
        await asyncio.to_thread(codex.terminal.type, "/clear")
        await codex.prompt("Again", Say("Fresh."))
        await codex.becomes("ended", session=row.session)


@pytest.mark.parametrize("client", CLIENTS)
async def test_a_new_worktree_has_the_tools(client, clone, tmp_path):
    run_json("oxwatch", "init", client, "--yes", cwd=clone)
    git(clone, "worktree", "add", "-q", tmp_path / "fresh")
    allowing = {"gemini": ["--yolo"], "copilot": ["--allow-all"]}.get(client, [])
    async with (
        serving(clone) as served,
        started(client, tmp_path / "fresh", served, arguments=allowing) as agent,
    ):
        # Some clients take a prompt before their servers are ready.
        for attempt in range(12):
            if not await served.states():
                await asyncio.sleep(5)
                await agent.prompt("Look", Mcp("oxy_status"), Say(f"Over {attempt}."))
                await agent.becomes("idle", said=f"Over {attempt}.")
        calls = [(call.tool, call.agent, call.worktree) for call in (await served.control.calls()).calls]
        assert calls == [("oxy_status", client, str(tmp_path / "fresh"))]


@pytest.mark.parametrize("client", ["codex", "gemini", "copilot"])
def test_a_repository_that_is_not_set_up_gets_no_warning(client, clone, tmp_path):
    run_json("oxwatch", "init", client, "--yes", cwd=clone)
    git(tmp_path, "init", "-q", "other")
    with interactive(client, tmp_path / "other") as terminal:
        terminal.prompt("Wait", Think(10))
        terminal.shows("Finished")
        assert not re.search("MCP (issues|client|startup)|[Ff]ailed", terminal.screen), terminal.screen
    assert not (tmp_path / "other/.git/oxwatch").exists()


async def test_codex_whose_hooks_were_not_trusted_is_flagged(clone):
    run_json("oxwatch", "init", "codex", "--yes", cwd=clone)
    async with serving(clone) as served, started("codex", clone, served, rules=["Escape"]) as codex:
        await codex.prompt("Write", Write("a.txt", "a\n"))
        async with console(clone, first_view=AGENTS) as screen:
            await screen.shows("codex clone main ? hook unknown")


@pytest.mark.skipif(not (shutil.which("bwrap") and shutil.which("socat")), reason="the sandboxes need these")
async def test_a_day_with_three_agents_is_seen_through_from_the_console(clone, tmp_path, home):
    claude_settings(
        home,
        sandbox={
            "enabled": True,
            "autoAllowBashIfSandboxed": False,
            "filesystem": {"allowWrite": [str(tmp_path)]},
        },
    )
    run_json("oxwatch", "init", "claude", "codex", "gemini", "--yes", cwd=clone)
    for name in ("retry", "tax", "docs"):
        git(clone, "worktree", "add", "-q", tmp_path / name)
    amend_what_was_pushed(tmp_path / "retry")
    async with serving(clone) as served, AsyncExitStack() as stack:
        claude, codex, gemini = [
            await stack.enter_async_context(started(client, tmp_path / name, served))
            for client, name in {"claude": "retry", "codex": "tax", "gemini": "docs"}.items()
        ]
        screen = await stack.enter_async_context(console(clone, first_view=AGENTS))
        screen.app.post_message(events.AppFocus())

        async def review(waiting, *keys, label="approve once"):
            await screen.shows(waiting)
            await screen.press("a")
            await screen.armed(label)
            await screen.press(keys[0])
            await screen.press(*keys[1:])
            await screen.until(
                lambda: (
                    "Approved by" in screen.text or "Answered by" in screen.text or "Denied by" in screen.text
                )
            )
            await screen.press("escape")

        await codex.prompt("Tax", codex.asks_about("touch yes"), codex.asks_about("touch no"), Say("Done."))
        await review("codex in tax asks to run touch yes", "A")
        await review("codex in tax asks to run touch no", "d", *"no", "enter")
        await claude.prompt("Retry", ASKING["claude"], Shell("git push --force"), Say("Pushed. More?"))
        await review("claude in retry asks: Which limit?", "A", "b", "enter", label="answer")
        await review("force push", "A")
        await screen.shows("• claude", '"Pushed. More?"')
        assert git(tmp_path / "retry", "rev-parse", "HEAD") in git(clone, "ls-remote", "origin", "retry")

        await gemini.prompt("Docs", Shell("touch docs"))
        await screen.shows("gemini in docs asks to run touch docs")
        await screen.press("a", "J")
        await screen.shows("Only gemini's own terminal can answer", "Selected gemini's terminal")
        await gemini.shows_dialog()
        gemini.terminal.press("Enter")
        await screen.shows("Closed: it was answered in its terminal")

        await screen.press("escape")
        await screen.filter("agent:claude")
        await screen.press("t")
        await screen.paste(f"{claude.terminal.script(Say('Awake.'))} yes")
        await screen.press("enter")
        await screen.shows("claude is woken", '"Awake."')
        assert sorted(path.name for path in (tmp_path / "tax").glob("[yn]*")) == ["yes"]
