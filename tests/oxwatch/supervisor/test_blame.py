"""Who wrote each line, with a real supervisor, real checkpoints and real git."""

import asyncio
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from oxkit import OxError
from oxwatch.checkpoints import location, store
from oxwatch.checkpoints.records import Target
from oxwatch.checkpoints.settings import CheckpointSettings
from oxwatch.client.events import Outcome
from oxwatch.client.repository import find_repository
from oxwatch.control.summary import summarise
from oxwatch.supervisor import restores
from oxwatch.supervisor.blame import report
from oxwatch.supervisor.clock import Clock
from oxwatch.supervisor.recording.upkeep import Upkeep
from oxwatch.supervisor.records import BrokenTest, TurnCheck
from tests.support.gateway import configure, delegate, serving, until
from tests.support.programs import commit_file, git, run, run_json
from tests.support.sessions import Hooked
from tests.support.supervisor import driven

SETTINGS = CheckpointSettings()


def function(name):
    return f"function {name}() {{\n  {name}Twice();\n  return null;\n}}\n"


OLD = function("first") + "\n" + function("second") + "\n" + function("third")


def sh(folder, line):
    """As the person."""
    subprocess.run(line, shell=True, cwd=folder, check=True, capture_output=True)


def blamed(folder, path="app.js"):
    return report.blame(find_repository(folder), SETTINGS, str(folder), path)


def initials(folder, path="app.js"):
    """One letter for each line's author, and a dot if that is unknown."""
    return "".join((line.agent or ".")[0] for line in blamed(folder, path).lines)


@pytest.fixture
def root(tmp_path):
    git(tmp_path, "init", "-q", root := tmp_path / "my projéct")
    (root / ".gitignore").write_text(".env\n")
    git(root, "add", ".")
    commit_file(root, "app.js", OLD)
    configure(root, toy=None)
    return root


@pytest.fixture
async def supervisor(root):
    async with driven(root, Clock()) as supervisor:
        yield supervisor


async def in_worktree(supervisor, name):
    root = supervisor.repository.worktree
    git(root, "worktree", "add", "-q", folder := root.parent / name)
    await (agent := Hooked(supervisor, f"session-{name}", name, folder)).send("prompt", text=f"{name}'s task")

    def main_has_checkpoint():
        with store.reading(supervisor.repository) as opened:
            return opened.tree_at(str(root))

    await until(main_has_checkpoint)
    return agent, folder


async def test_equal_lines_keep_their_own_authors_through_a_rename_a_rebase_and_a_squash(root, supervisor):
    (ann, anns), (bob, bobs) = [await in_worktree(supervisor, name) for name in ("ann", "bob")]
    await ann.write("app.js", OLD + "\n" + function("byAnn"))
    assert initials(anns) == "." * 14 + "a" * 5
    await ann.shell("git mv app.js lib.js && git commit -qam Ann")
    await bob.write("app.js", function("byBob") + "\n" + OLD)
    await bob.shell("git commit -qam Bob")
    commit_file(root, "app.js", OLD.replace("function second", function("byYou") + "\nfunction second"))
    sh(root, "git merge -q --no-edit ann")
    await bob.shell("git rebase -q main")
    sh(root, "git merge -q --squash bob && git commit -qm Squashed")
    expected = "b" * 5 + "." * 5 + "y" * 5 + "." * 9 + "a" * 5
    assert initials(bobs, "lib.js") == initials(root, "lib.js") == expected

    sh(root, "git worktree remove ../ann && git worktree remove ../bob && git branch -qD ann bob")
    sh(root, "git reset -q --soft $(git rev-list --max-parents=0 HEAD) && git commit -qm All")
    clock = Clock()
    clock.now = lambda: time.time() + 2 * SETTINGS.keep
    upkeep = Upkeep(supervisor.repository, clock)
    upkeep.prune(CheckpointSettings(keep=60))
    upkeep.close()
    with store.reading(supervisor.repository) as opened:
        assert not opened.number("SELECT count(*) FROM changes")
    sh(root, "git worktree add -q ../new")
    copy = shutil.copytree(root, root.parent / "copy", symlinks=True)
    assert [initials(each, "lib.js") for each in (root, root.parent / "new", copy)] == [expected] * 3
    last = blamed(root, "lib.js").lines[-1]
    assert (last.line, last.session, last.call, last.task) == (29, "session-ann", 1, "ann's task")
    assert b"byAnn" not in Path(location.folder_of(supervisor.repository), location.LEDGER).read_bytes()


@pytest.mark.parametrize(
    "take",
    [
        "git pull -q --ff-only ../mate main",
        "git fetch -q ../mate main:mate && git cherry-pick mate",
        "git fetch -q ../mate main:mate && git merge -q --squash mate",
    ],
)
async def test_a_teammates_lines_are_nobodys_here_though_an_agent_wrote_the_same(root, supervisor, take):
    ann, _ = await in_worktree(supervisor, "ann")
    await ann.write("app.js", OLD + "\n" + function("same"))
    await ann.shell("git commit -qam Ann")
    git(root, "clone", "-q", ".", mate := root.parent / "mate")
    git(mate, "config", "user.email", "mate@example.com")
    commit_file(mate, "app.js", function("theirs") + "\n" + OLD + "\n" + function("same"))
    sh(root, take) if "squash" in take else await Hooked(supervisor).shell(take)
    assert initials(root) == "." * 24


async def test_resolving_a_conflict_takes_no_line_from_the_other_side(root, supervisor):
    ann, bob = Hooked(supervisor, "a", "ann"), Hooked(supervisor, "b", "bob")
    for agent in (ann, bob):
        sh(root, f"git switch -qc {agent.agent} main")
        await agent.write("app.js", f"{OLD}\n{function(agent.agent)}")
        await agent.shell("git commit -qam Work")
    await bob.shell("git rebase ann")
    await bob.write("app.js", f"{OLD}\n{function('ann')}\n{function('bob')}")
    assert re.fullmatch(r"\.{14}[a.]aa[a.]{2}[b.]bb[b.]{2}", initials(root))


async def test_what_git_or_a_revert_puts_back_is_not_written_by_whoever_asked_for_it(root, supervisor):
    ann, bob = Hooked(supervisor, "a", "ann"), Hooked(supervisor, "b", "bob")
    await ann.write("app.js", OLD.replace("  secondTwice();\n", "  byAnn();\n"))
    await bob.shell("git stash -q")
    assert initials(root) == "." * 14
    await bob.shell("git stash pop")
    assert initials(root) == "......a......."
    await ann.write("app.js", "")
    plan = restores.plan(supervisor.repository, Target("revert", (4,)), {})
    await restores.apply(supervisor.repository, supervisor.journal, None, plan.target, plan.expect, {})
    assert initials(root) == "......a......."
    sh(root, "git checkout -q app.js")
    assert initials(root) == "." * 14


async def test_unsure_changes_and_lines_that_two_may_have_written_are_unknown(root, supervisor):
    (ann, anns), bob = await in_worktree(supervisor, "ann"), Hooked(supervisor, "b", "bob")
    await bob.send("before", call=(tests := bob.shell_call("pytest")))
    sh(root, "echo 'savedDuringTheTests();' > unsure.js")
    await bob.send("after", call=tests, outcome=Outcome(True))
    assert initials(root, "unsure.js") == "."

    await ann.write("app.js", OLD + "sameIdea();\n")
    commit_file(root, "app.js", OLD + "sameIdea();\n")
    assert initials(root)[-1] != "a"
    await ann.write("twice.js", "begin();\nstep();\nfinish();\n")
    sh(anns, "sed -i 2p twice.js")
    assert initials(anns, "twice.js") == "a..a"


async def test_line_endings_and_odd_names_give_the_plain_result_and_bad_input_a_message(root, supervisor):
    name = "-a [b]*/:é\n.txt"
    await Hooked(supervisor).write(name, "one\ntwo")
    (root / name).write_bytes("\ufeffone\r\ntwo\r\ncaf".encode() + b"\xe9\r\n")
    (root / "link").symlink_to(name)
    assert initials(root, name) == initials(root, "link") == "ccy"
    assert blamed(root, name).text == ["one", "two", "caf\ufffd"]

    sh(root, "printf 'a\\0' > binary; seq 100001 > huge; echo A=1 > .env; : > empty; mkfifo pipe")
    assert blamed(root, "empty").lines == []
    refusals = {"binary": "is binary", "huge": "100,000 lines", "gone": "No such file", ".": "a folder"}
    refusals |= {
        "..": "outside",
        ".git/config": "outside",
        "a\0": "outside",
        ".env": "ignored",
        "pipe": "regular",
    }
    for path, words in refusals.items():
        with pytest.raises(OxError, match=words):
            blamed(root, path)
    Path(location.folder_of(supervisor.repository), location.LEDGER).write_text("not a database" * 100)
    with pytest.raises(OxError, match="record of lines"):
        blamed(root)
    os.unlink(Path(location.folder_of(supervisor.repository), location.LEDGER))
    assert initials(root, name) == "ccy"


async def test_blame_show_and_summary_tell_the_tasks_with_secrets_masked_and_markup_inert(root):
    async with driven(root, Clock()) as supervisor:
        first, folder = await in_worktree(supervisor, "claude")
        await first.write("new.js", 'key = "hunter2-hunter2"; // \x1b[2J\n')
        await first.shell("git add . && git commit -qm 'Use hunter2-hunter2, closes #1'")
        await first.send("end")
        delegate(root)
        (folder / "mine.js").write_text("byHand();\n")
        assert run("oxy", "commit", "--all", "-m", "Mine", cwd=folder).returncode == 0
        second = Hooked(supervisor, "after-clear", "claude", folder)
        await second.send("prompt", text="``` <b>@all</b>\n# hunter2-hunter2")
        await second.write("app.js", OLD + "more();\n")
    (root / ".env").write_text("API_KEY=hunter2-hunter2\n")

    printed = run("oxwatch", "blame", "new.js", cwd=folder).stdout
    assert printed == 'claude 1 1| key = "***"; // \\x1b[2J\n\nclaude 1: claude\'s task\n'
    lines = run_json("oxwatch", "blame", "../claude/app.js", cwd=root)["data"]["lines"]
    assert lines[0] == {"line": 1, "agent": None, "session": None, "call": None, "task": None}
    assert run_json("oxwatch", "show", 1, cwd=root)["data"]["task"] == "claude's task"
    assert initials(folder, "mine.js") == "y"
    async with serving(root) as served:
        assert (await served.control.blame.file(str(folder), "app.js")).lines[-1].session == "after-clear"
        summary = await asyncio.to_thread(run, "oxwatch", "summary", "claude", cwd=root)
    mine, agents = git(folder, "rev-list", "-2", "HEAD").split()
    assert [block.splitlines() for block in summary.stdout.split("\n\n")] == [
        ["## Tasks"],
        ["- `claude's task`", "- ```` ``` <b>@all</b> # *** ````"],
        ["## Files"],
        ["3 files, +3 -0"],
        ["- `app.js` +1 -0, not committed", "- `mine.js` +1 -0, added", "- `new.js` +1 -0, added"],
        ["## Commits"],
        [f"- {agents:.10} `Use ***, closes #1`, unsealed", f"- {mine:.10} `Mine`, sealed by `Test User`"],
        ["## Check"],
        ["The latest work has not been checked."],
    ], summary.stderr


async def test_summary_of_work_on_the_trunk_has_the_sessions_own_files_and_commits_and_its_check(root):
    commit_file(root, "mine.js", "byHand();\n")
    async with driven(root, Clock()) as supervisor:
        await (agent := Hooked(supervisor)).send("prompt", text="Add one")
        await agent.shell("echo 'one();' > one.js && git add one.js && git commit -qm One")
        await agent.send("stop")
        listening = asyncio.create_task(agent.send("listen"))
        await until(lambda: supervisor.waker.can_wake(supervisor.sessions.all["one"]))
        await supervisor.waker.wake(supervisor.sessions.all["one"], "Your review: 1 comment", is_review=True)
        await listening
        broken = [BrokenTest("test_<one>", "it failed", 1, "claude")]
        supervisor.sessions.save_check(supervisor.sessions.all["one"].turn, TurnCheck("done", broken=broken))
    async with serving(root) as served:
        summary = await summarise(served.control, "claude")
    assert ([each.path for each in summary.files], [each.subject for each in summary.commits]) == (
        ["one.js"],
        ["One"],
    )
    assert summary.tasks == ["Add one"]
    assert summary.markdown.endswith("0 weakened.**\n\n- Broken: `test_<one> broke after call 1 (claude)`")
