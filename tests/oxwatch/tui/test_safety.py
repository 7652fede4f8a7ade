"""The seven safety rules, against a real supervisor."""

import asyncio
import re
import time

from tests.support.console import ESCAPED, HOSTILE, SMALL, assert_inert, console
from tests.support.gateway import configure, delegate, marks, plain_agent, serving, text_of
from tests.support.programs import commit_file, git


async def states(served):
    return [str(request.state) for request in await served.control.requests()]


async def test_a_new_request_disturbs_nothing_and_deciding_never_opens_the_next(clone):
    configure(clone)
    async with serving(clone) as served, plain_agent(clone) as claude, console(clone) as screen:
        for name in ("one", "two"):
            await claude.call("toy_fail" if name == "one" else "toy_echo")
        await screen.shows("toy_echo", "Nothing is waiting")
        await screen.press("k", "/", *"toy")
        await screen.shows("/ toy", "2 of 2 match")
        rows = [y for y, line in enumerate(screen.lines) if "toy_fail" in line or "toy_echo" in line][:2]
        before, focused = [screen.lines[y] for y in rows], screen.app.focused

        first = claude.call("toy_mark", name="first")
        await screen.shows("◆ 1 WAITING", "◆ held")
        assert "WAITING" in screen.lines[2]
        assert screen.app.focused is focused
        assert [screen.lines[y][3:60] for y in rows] == [line[3:60] for line in before]

        await screen.press("escape", "a")
        await screen.armed()
        second = claude.call("toy_mark", name="second")
        await screen.shows("◆ 2 WAITING", "request 3, 1 of 2", 'name "first"')
        await screen.press("A")
        await first
        await screen.shows("✓ Approved", "It ran once", "request 3", "◆ 1 WAITING")

        # However long one waits, this view's A belongs to the request that has ended.
        await screen.until(lambda: screen.app.screen.arming.armed(time.monotonic()))
        await screen.press("A", "d", "enter")
        assert "approve once" not in screen.text
        assert await states(served) == ["pending"]

        await screen.press("n")
        await screen.shows("request 4, 1 of 1")
        await screen.press("d", *"not a day for quitting", "enter")
        assert "not a day for quitting" in text_of(await second)
        await screen.shows("✗ Denied", "Nothing ran")
        assert marks(clone) == ["first"]


async def test_only_a_deliberate_key_approves(clone):
    configure(clone)
    async with serving(clone) as served, plain_agent(clone) as claude, console(clone) as screen:
        call = claude.call("toy_mark")
        await screen.shows("◆ 1 WAITING")

        for typed in (["a", "y", "enter"], ["a", "A", "enter"], ["a", "A", "A", "A"], ["a", "n", "A"]):
            await screen.press(*typed)
            await screen.armed()
            await screen.press("escape")
            assert await states(served) == ["pending"], typed

        await screen.press("a")
        await screen.armed()
        await screen.click("approve once")
        await screen.click(" A  approve", times=2)
        await screen.app.screen.run_action("approve")
        await screen.paste("A")
        await screen.armed()
        await screen.press("enter", "y")
        await screen.armed()
        await screen.press(*"the API")
        await screen.press("escape", "escape", "a")
        await screen.armed()
        # A paste, from a terminal that does not mark them.
        await screen.press(*"All good")
        await screen.shows("Not approved")
        await screen.press("escape", "escape", "a")
        await screen.armed()
        await screen.press("?", "escape", "A")
        await screen.armed()
        palette = [command.title for command in screen.app.get_system_commands(screen.app.screen)]
        assert palette
        assert not [title for title in palette if "approve" in title.lower()]
        assert await states(served) == ["pending"]
        assert marks(clone) == []

        await screen.press("A")
        await call
        assert marks(clone) == ["mark"]


async def test_a_request_that_ends_says_so_in_place(clone):
    configure(clone)
    async with serving(clone) as served, plain_agent(clone) as claude, console(clone) as screen:
        claude.call("toy_mark", name="withdrawn")
        await screen.shows("◆ 1 WAITING")
        await screen.press("a")
        await screen.armed()
        claude.cancel()
        await screen.shows("Withdrawn", "Nothing ran")
        other = claude.call("toy_mark", name="other")
        await screen.shows("◆ 1 WAITING", 'name "withdrawn"')
        await screen.press("A")
        assert await states(served) == ["pending"]

        await screen.press("a", "d", *"too l")
        request = (await served.control.requests())[0]
        await served.control.approve(request.id, request.digest)
        await other
        await screen.shows("✓ Approved by", "(test)")
        await screen.press(*"ate", "enter")
        await screen.shows("✓ Approved by")
        assert marks(clone) == ["other"]


async def test_a_push_that_loses_commits_needs_the_bookmarks_name(clone, tmp_path):
    configure(clone, oxy=True, toy=None)
    delegate(clone, "claude")
    remote, theirs = tmp_path / "remote.git", tmp_path / "theirs"
    git(tmp_path, "clone", "-q", remote, theirs)

    def teammate_pushes(name, message):
        commit = commit_file(theirs, name, f"precious = True  # {HOSTILE}\n", message)
        git(theirs, "push", "-q")
        return commit

    teammate_pushes("one.py", HOSTILE)
    ours = commit_file(clone, "ours.txt", "ours\n")
    async with serving(clone), plain_agent(clone) as claude, console(clone, SMALL) as screen:
        stale = claude.call("oxy_push", force=True)
        await screen.shows("claude in clone: force push main, LOSES 1 commit")
        await screen.press("a")
        await screen.shows("FORCE PUSH origin/main", "✗ LOST 1", "+ sent 1", "(then type: main)", "[/x]")
        assert_inert(screen)
        await screen.press("enter")
        await screen.shows("+ precious = True", "LOSES 1 commit", "deny with a reason")
        assert_inert(screen)

        moved = teammate_pushes("two.py", "More")
        await screen.armed()
        await screen.press("A", *"main", "enter")
        assert (await stale)["isError"]
        await screen.shows("Stale", "Nothing ran")
        assert git(remote, "rev-parse", "main") == moved

        push = claude.call("oxy_push", force=True)
        await screen.shows("◆ 1 WAITING", "LOSES 2 commits")
        await screen.press("a")
        await screen.armed()
        await screen.press("A", "enter")
        await screen.shows("Not approved: that is not main")
        await screen.paste("main")
        await screen.press("enter", *"mai", "enter")
        await screen.shows("Type main to approve: mai")
        assert not push.done()
        assert git(remote, "rev-parse", "main") == moved

        await screen.press("n", "enter")
        assert not (await push).get("isError")
        assert git(remote, "rev-parse", "main") == ours
        await screen.shows("It ran once")


async def test_outside_text_is_literal_and_arguments_are_whole(clone):
    configure(clone)
    commit_file(clone, "[b]x.txt", "text\n", HOSTILE)
    wide = "".join(f"{number:04}-" for number in range(100))
    tall = "\n".join([HOSTILE, "held by    nothing", *(f"line {number}" for number in range(60))])
    async with serving(clone), plain_agent(clone) as claude, console(clone) as screen:
        await claude.call("toy_echo", text=HOSTILE)
        await screen.shows(f"result {ESCAPED}")
        assert_inert(screen)
        await claude.call(HOSTILE)
        await screen.shows("✗ refused")
        assert_inert(screen)
        await screen.filter("[/x]")
        await screen.shows("Calls / [/x]", "2 of 2 match")
        await screen.press("2")
        await screen.shows(f"message {ESCAPED}", "[b]x.txt")
        assert_inert(screen)

        await screen.pilot.resize_terminal(*SMALL)
        claude.call("toy_mark", name=wide, until=tall)
        await screen.shows("◆ 1 WAITING")
        await screen.press("a")
        await screen.shows("more lines", "│ held by nothing", "approve once")
        assert_inert(screen)
        assert wide in re.sub(r"[\s│▁-█]", "", screen.text)
        seen = set()
        for _ in range(8):
            seen |= set(re.findall(r"line \d+", screen.text))
            await screen.press("pagedown")
        assert seen == {f"line {number}" for number in range(60)}
        await screen.shows("held by ", "approve once")
        assert "more line" not in screen.text

        await screen.press("y")
        assert "\x1b" not in screen.app.clipboard
        assert wide in screen.app.clipboard


async def test_quitting_says_first_that_requests_wait(clone):
    configure(clone)
    async with serving(clone) as served, plain_agent(clone) as claude:
        call = claude.call("toy_mark")
        async with console(clone) as screen:
            await screen.shows("◆ 1 WAITING")
            for key in ("q", "ctrl+c", "ctrl+q"):
                await screen.press(key)
                await screen.shows("1 request is waiting for you")
                await screen.press("enter", "escape")
                await screen.hides("Quit?")
            await screen.press("q", "a")
            await screen.shows("request 1, 1 of 1")
            await screen.press("q", "q")
            await screen.until(lambda: screen.app._exit)

        assert text_of(await claude.call("toy_echo", text="still here")) == "still here"
        await served.approve_next()
        assert not (await asyncio.wait_for(call, 60)).get("isError")
