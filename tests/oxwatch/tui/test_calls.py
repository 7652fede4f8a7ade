import asyncio
import json
import sys

from textual import events

from oxwatch.tui.sources import feed
from tests.support.console import SMALL, console
from tests.support.gateway import configure, delegate, marks, plain_agent, serving, text_of, watching
from tests.support.programs import commit_file, git, run


async def test_calls_show_as_they_happen_and_can_be_folded_filtered_and_copied(clone, tmp_path):
    configure(clone)
    async with serving(clone), console(clone) as screen:
        await screen.shows("No agent yet. Run `oxwatch init`, or try `oxwatch demo`.")
        assert run("oxwatch", "init", "cursor", "--yes", cwd=clone).returncode == 0
        await screen.press("z", "z")
        await screen.shows("No agent yet. Start Cursor in this repository")
        async with plain_agent(clone, "claude") as claude, plain_agent(clone, "codex") as codex:
            await screen.shows("claude clone idle, ! no shell hook", "No calls yet.")
            for text in ("alpha", "beta", "gamma"):
                await claude.call("toy_echo", text=text)
            await codex.call("toy_fail")
            slow = codex.call("toy_count", until=str(tmp_path / "go"))
            await screen.shows(
                "3 reads echo ✓ ok", "✗ failed", "● running", "codex clone ● working", "step 3"
            )
            (tmp_path / "go").touch()
            await slow
            await screen.shows("result counted", "5 calls · following")

            await screen.press("k", "z")
            await screen.shows("text alpha", "text gamma", "paused", "error it broke")
            await claude.call("toy_about")
            await screen.shows("toy_about")
            assert "toy_fail" in screen.selected
            await screen.press("y")
            assert json.loads(screen.app.clipboard)["result"]["text"] == "it broke"
            await screen.press("F")
            await screen.selects("toy_about")

            await screen.filter("agent:codex state:fail since:2h")
            await screen.shows("1 of 6 match")
            await claude.call("toy_fail")
            await codex.call("toy_fail")
            await screen.shows("2 of 8 match")
            assert not [line for line in screen.lines[3:] if "claude" in line]
            await screen.filter("state:ok beta")
            await screen.shows("1 of 8 match", "text beta")
            await screen.filter("nowhere")
            await screen.shows("0 of 8 match. Esc clears.")
            await screen.filter("colour:red")
            await screen.shows("colour: is not a filter", "agent: state:")
            await screen.filter("state:happy")
            await screen.shows("happy is not a state")
            await screen.press("escape")
            await screen.shows("8 calls", "toy_about")

            await screen.click("text alpha")
            await screen.selects("text alpha")
            await screen.click("2 Seals")
            await screen.shows("Identities", "via cursor")
            await screen.click("? help")
            await screen.shows("SEALS", "Verify the seals", "EVERYWHERE")


async def test_a_long_journal_is_seen_through_a_window(clone, monkeypatch):
    monkeypatch.setattr(feed, "PAGE", 50)
    monkeypatch.setattr(feed, "WINDOW", 150)
    configure(clone)
    async with serving(clone), plain_agent(clone) as claude:

        async def call(numbers):
            for number in numbers:
                await claude.call("toy_echo", text=f"#{number}.")

        await call(range(1, 401))
        async with console(clone) as screen:
            await screen.press("z")
            await screen.selects("#400.")
            await screen.pilot.resize_terminal(*SMALL)
            await screen.shows("1 agent", "#400.", "following")
            screen.app.post_message(events.MouseScrollUp(None, 10, 10, 0, 0, 0, False, False, False))
            await screen.shows("paused")
            assert "#400." not in screen.text
            await screen.press("g")
            await screen.selects("#1.")
            for number in range(18, 260, 17):
                await screen.press("pagedown")
                await screen.selects(f"#{number}.")
                await screen.until(
                    lambda: len(screen.app.main.view.rows.items) > screen.app.main.view.rows.cursor + 17
                )
            before = screen.lines[3:-2]
            await call(range(401, 601))
            await screen.shows("600 calls · paused")
            assert [line[:-2] for line in screen.lines[3:-2]] == [line[:-2] for line in before]
            assert len(screen.app.fleet.current.feed.calls) <= 150

            await screen.press("G")
            await screen.selects("#600.")
            await screen.filter("#7.")
            await screen.shows("1 of 600 match")
            await screen.selects("#7.")


async def test_an_approval_with_no_caller_says_so_and_can_be_revoked(clone):
    configure(clone)
    async with serving(clone, "--hold", 0), plain_agent(clone) as claude, console(clone, SMALL) as screen:
        assert (await claude.call("toy_mark"))["isError"]
        await screen.shows("◇ deferred", "Enter review")
        await screen.press("enter")
        await screen.shows("The agent has stopped waiting", "This tool gives no preview")
        await screen.armed()
        await screen.press("A")
        await screen.shows("Approved, NOT RUN until claude calls again. `y` copies a nudge.")
        await screen.press("y")
        assert "toy_mark again" in screen.app.clipboard

        await screen.press("escape")
        await screen.shows("◇ 1 APPROVED", "◇ approved", "x revoke")
        await screen.press("x")
        await screen.shows("Revoked the approval of request 1", "Nothing is waiting")
        assert "revoked" in text_of(await claude.call("toy_mark"))
        assert marks(clone) == []


async def test_faults_show_where_they_belong_and_a_lost_supervisor_is_replaced(clone):
    broken = [sys.executable, "-c", "raise SystemExit('no such licence')"]
    config = configure(clone, f"[servers.broken]\ncommand = {json.dumps(broken)}\n")
    async with watching(clone) as watched, console(clone) as screen, plain_agent(clone) as claude:
        await claude.request("tools/list")
        await screen.shows("✗ error broken:", "fix ", "-c 'raise SystemExit(")
        good = config.read_text()
        config.write_text(f"colour = 1\n{good}")
        await screen.shows("config.toml line 1: unknown key", "The last good rules hold.")
        await screen.press("3")
        await screen.shows("No mutation report. `R` runs one.", "The last good rules hold.")
        assert "broken:" not in screen.text
        config.write_text(good)
        await screen.hides("last good rules")

        held = claude.call("toy_mark")
        await screen.shows("◆ 1 WAITING")
        await screen.press("1", "a")
        await screen.armed()
        await watched.kill()
        await screen.shows("DISCONNECTED since", "retrying", "Deciding is off")
        await screen.press("A")
        await held
        await screen.shows("This request has ended", "Nothing is waiting")
        await screen.press("escape")
        await screen.shows("- cancelled")

        assert (await asyncio.to_thread(run, "oxwatch", "stop", cwd=clone)).returncode == 0
        await screen.shows("DISCONNECTED since", "toy_mark")
        lost = screen.app.fleet.current.supervision.lost
        await screen.until(lambda: screen.app.fleet.current.supervision.lost is not lost)
        assert screen.app.fleet.current.repository.pointer() is None
        assert marks(clone) == []


async def test_each_result_reads_as_its_kind_and_a_commit_links_to_its_seal(clone):
    configure(clone, oxy=True, toy=None)
    delegate(clone, "claude")
    commit_file(clone, "sums.py", "def add(a, b):\n    return a - b\n", "Add sums")
    git(clone, "tag", "v1")
    (clone / "sums.py").write_text("def add(a, b):\n    return a + b\n")
    calls = [
        ("oxy_status", {}, ["main", "unstaged sums.py modified"]),
        ("oxy_diff", {}, ["1 file +1 -1", "2 - return a - b", "2 + return a + b"]),
        ("oxy_cat", {"path": "sums.py"}, ["1 def add(a, b):"]),
        ("oxy_blame", {"path": "README.md"}, ["1 hello"]),
        ("oxy_log", {}, ["Add sums - unsealed"]),
        ("oxy_show", {}, ["Add sums - unsealed", "2 + return a - b"]),
        ("oxy_tags", {}, ["result v1"]),
        ("oxy_conflicts", {}, ["result none"]),
        ("oxy_identity", {}, ["result Test User <user@example.com> via claude SHA256:"]),
        ("oxy_push", {}, ["origin/main", "sent"]),
        ("oxy_commit", {"message": "Mend the sum", "all": True}, ["+1 -1 ✓ good, Test User via claude"]),
        ("oxy_op_log", {}, ["result commit Mend the sum Test User via claude"]),
        ("oxy_tlog_verify", {}, ["result ✓ verified 1 log"]),
    ]
    async with serving(clone), plain_agent(clone) as claude, console(clone) as screen:
        await screen.press("z")
        for tool, arguments, expected in calls:
            result = await claude.call(tool, **arguments)
            assert not result.get("isError"), result
            await screen.selects(tool)
            await screen.shows("result", *expected)

        await screen.press("k", "k", "enter")
        await screen.selects("Mend the sum")
        await screen.shows("Enter its call", "not via oxwatch", "via claude expires in 29d paths any")
        assert "✓ good" in screen.selected
        await screen.press("escape", "g", "2", "enter")
        await screen.selects("oxy_commit")

        undo = claude.call("oxy_undo")
        await screen.shows("claude in clone: undo commit by Test User via claude")
        before, after = git(clone, "rev-parse", "HEAD", "HEAD~").split()
        await screen.press("a")
        await screen.shows(
            "UNDO commit", "reverts commit by Test User via claude", f"main {before[:7]} → {after[:7]}"
        )
        await screen.armed()
        await screen.press("A")
        await undo
        assert git(clone, "rev-parse", "HEAD") == after
        await screen.press("2")
        await screen.hides("Mend the sum")


async def test_a_shell_command_shows_the_edits_that_it_would_lose(clone):
    configure(clone, toy=None)
    (clone / "README.md").write_text("an afternoon's work\n")
    event = {"cwd": str(clone), "hook_event_name": "PreToolUse", "tool_name": "Bash"}
    event["tool_input"] = {"command": "git reset --hard && make"}
    async with serving(clone), console(clone) as screen:
        hook = asyncio.create_task(
            asyncio.to_thread(run, "oxwatch", "hook", "claude", cwd=clone, input=json.dumps(event))
        )
        await screen.shows("LOSES edits to 1 file")
        await screen.press("a")
        await screen.shows("✗ LOST 1 modified", '"git reset --hard && make"', "+ an afternoon's work")
        assert "kept locally" not in screen.text
        await screen.press("d", "enter")
        assert '"deny"' in (await hook).stdout
