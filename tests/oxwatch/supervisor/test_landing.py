"""`land`, `discard`, their rewinds, and what the rows then say."""

import asyncio
import os
import shutil
from dataclasses import replace

import pytest

from oxkit import OxError
from oxwatch.checkpoints import removed_worktrees
from oxwatch.checkpoints.branches import base_branch
from oxwatch.checkpoints.records import Target
from oxwatch.supervisor import restores
from oxwatch.supervisor.clock import Clock
from oxwatch.supervisor.landing.merging import commit_to_land
from oxwatch.supervisor.landing.records import MergedTests, Wish
from oxwatch.supervisor.landing.subject import Policy
from tests.support.checkpoints import state_of
from tests.support.gateway import configure
from tests.support.programs import commit_file, git, run, run_json
from tests.support.sessions import Hooked
from tests.support.supervisor import driven

AT_MOST_ONE_FLAG = "[finish]\ncommand = 'test $(ls | grep -c flag) -lt 2'\n"


class Day:
    """A repository with a supervisor, in which agents get worktrees of their own."""

    def __init__(self, supervisor, repo):
        self.supervisor, self.repo, self.landings = supervisor, repo, supervisor.landings

    async def agent(self, name, line):
        root = self.repo.parent / f"wörk {name}"
        git(self.repo, "worktree", "add", "-qb", name, root)
        agent = Hooked(self.supervisor, name, worktree=root)
        agent.root = root
        await agent.send("prompt", prompt=f"Do {name}")
        await agent.shell(line)
        await agent.send("stop")
        return agent

    async def committing(self, name, path):
        return await self.agent(name, f"echo {name} > {path} && git add -A && git commit -qm {name}")

    async def preview(self, action, name, into=None):
        await self.supervisor.roster.refresh()
        return await self.landings.preview(Wish(action, name, into))

    async def blocked(self, action, name):
        return {each.kind: each.items for each in (await self.preview(action, name)).blockers}

    async def tested(self, name, into=None):
        await self.supervisor.roster.refresh()
        return await self.landings.test(Wish("land", name, into))

    async def apply(self, plan):
        return await self.landings.apply(plan, commit_to_land(plan) if plan.into else None)

    async def restore(self, target):
        supervisor = self.supervisor
        plan = await asyncio.to_thread(restores.plan, supervisor.repository, target, {})
        journal, sessions = supervisor.journal, supervisor.sessions
        return await restores.apply(supervisor.repository, journal, sessions, target, plan.expect, {})

    async def rewind(self, call):
        return await self.restore(Target("rewind", (call,)))


@pytest.fixture
async def day(repo, monkeypatch):
    commit_file(repo, ".gitignore", "*.env\nnode_modules\n")
    commit_file(repo, "shared.txt", "one\n")
    configure(repo, AT_MOST_ONE_FLAG, toy=None)
    # Starting oxy for each preview would be most of these tests' time. The command's own test does start it.
    monkeypatch.setattr(Policy, "in_force", lambda worktree: Policy(["Release/"]))
    async with driven(repo, Clock()) as supervisor:
        yield Day(supervisor, repo)


async def refused(kind, action):
    with pytest.raises(OxError) as raised:
        await action
    assert raised.value.kind == kind, raised.value.message


async def test_two_branches_that_pass_alone_and_fail_together_do_not_both_land(day):
    agents = {name: await day.committing(name, f"flag-{name}") for name in ("a", "b")}
    (day.repo / "mine.txt").write_text("not in the way")
    before = state_of(day.repo)
    plans = [await day.tested(name) for name in agents]
    assert [plan.tests.state for plan in plans] == ["passed", "passed"]

    done, late = await asyncio.gather(*map(day.apply, plans), return_exceptions=True)
    assert late.kind == "stale"
    assert git(day.repo, "rev-parse", "main") == done.tip
    again = await day.tested("b")
    assert [each.kind for each in again.blockers] == ["broken"]
    await refused("broken", day.apply(again))
    assert sorted(path.name for path in day.repo.glob("flag*")) == ["flag-a"]
    row = await agents["a"].row()
    assert (row.shown_status[0], row.files) == ("landed", None)

    await day.rewind(done.call)
    assert state_of(day.repo) == before
    row = await agents["a"].row()
    assert (row.outcome, row.files) == (None, 1)


async def test_only_a_new_failure_blocks_and_tests_that_did_not_run_are_no_pass(day):
    await day.committing("a", "notes.txt")
    configure(day.repo, toy=None)
    assert (await day.tested("a")).tests.state == "none"

    commit_file(day.repo, "test_it.py", "def test_old():\n    assert False\ndef test_good():\n    pass\n")
    plan = await day.tested("a")
    assert (plan.tests.passed, plan.tests.already_failing) == (1, ["test_it.py::test_old"])
    assert not plan.blockers

    configure(day.repo, "[finish]\ncommand = 'no-such-program'\n", toy=None)
    plan = await day.tested("a")
    assert (plan.tests.state, [each.kind for each in plan.blockers]) == ("not-run", ["untested"])


async def test_what_stands_in_a_landings_way_is_named(day):
    agent = await day.agent("a", "echo a | tee shared.txt a.env new.txt && git add -f . && git commit -qm a")
    for name in ("shared.txt", "a.env", "new.txt", "other.txt"):
        (day.repo / name).write_text("mine\n")
    assert await day.blocked("land", "a") == {"in-the-way": ["a.env", "new.txt", "shared.txt"]}

    git(day.repo, "commit", "-qam", "Mine")
    git(day.repo, "clean", "-qfx")
    await agent.send("prompt", prompt="More")
    await agent.write("half.txt", "done")
    assert await day.blocked("land", "a") == {
        "working": [],
        "unfinished": ["half.txt"],
        "conflict": ["shared.txt"],
    }

    await refused("usage", day.preview("land", "a", "nowhere"))
    git(agent.root, "switch", "-q", "--detach")
    await refused("detached", day.preview("land", "a"))
    await refused("detached", day.preview("discard", "a"))


async def test_a_git_that_is_killed_or_refused_leaves_the_base_as_it_was(day):
    await day.agent("a", "echo a | tee shared.txt new.txt z.last && git add . && git commit -qm a")
    commit_file(day.repo, "later.txt", "later\n")

    async def as_if_tested():
        return replace(await day.preview("land", "a"), tests=MergedTests("passed"))

    plan, before = await as_if_tested(), state_of(day.repo)

    hook = day.repo / ".git/hooks/reference-transaction"
    hook.write_text('#!/bin/sh\n[ "$1" != prepared ]\n')
    hook.chmod(0o755)
    await refused("protected", day.apply(plan))
    hook.unlink()

    # The filter ends the git that started it, once that has written the other files.
    (day.repo / ".git/info/attributes").write_text("z.last filter=ending\n")
    git(day.repo, "config", "filter.ending.smudge", "kill $PPID")
    await refused("git", day.apply(plan))
    assert state_of(day.repo) == before

    (day.repo / ".git/info/attributes").unlink()
    git(day.repo, "switch", "-qc", "elsewhere")
    done = await day.apply(await as_if_tested())
    assert git(day.repo, "rev-parse", "main^@").split() == [plan.into_tip, plan.tip]
    assert not (day.repo / "new.txt").exists()
    await day.rewind(done.call)
    assert git(day.repo, "rev-parse", "main") == plan.into_tip


async def test_rewinding_a_discard_brings_everything_back_even_after_git_has_collected_it(day):
    agent = await day.committing("a", "kept.txt")
    await agent.shell(
        "echo staged > shared.txt && git add . && echo more >> shared.txt && echo x > a.env && mkdir empty"
        " && ln -s kept.txt link && git config branch.a.description mine"
    )
    await agent.send("stop")
    before = state_of(agent.root)
    plan = await day.preview("discard", "a")
    assert (plan.total_commits, [file.path for file in plan.files]) == (1, ["link", "shared.txt", "a.env"])

    done = await day.apply(plan)
    assert sorted(os.listdir(day.repo.parent)) == ["repo"]
    assert git(day.repo, "branch", "--format=%(refname:short)") == "main"
    assert (await agent.row()).shown_status[0] == "discarded"
    git(day.repo, "gc", "-q", "--prune=now")
    await refused("discarded", day.rewind(1))
    git(day.repo, "branch", "a")
    await refused("conflict", day.rewind(done.call))
    git(day.repo, "branch", "-D", "a")

    await day.rewind(done.call)
    assert state_of(agent.root) == before
    assert git(agent.root, "show", ":shared.txt") == "staged"
    assert git(agent.root, "config", "branch.a.description") == "mine"
    git(day.repo, "fsck")
    assert (await agent.row()).outcome is None
    assert (await agent.send("prompt", prompt="Go on")).message.endswith("its branch are there again.")


async def test_work_that_goes_on_after_a_landing_overlaps_and_is_discarded_as_new_work(day):
    busy, finished = [await day.committing(name, f"{name}.txt") for name in ("a", "b")]
    for name in ("a", "b"):
        await day.apply(await day.tested(name))
    await busy.shell("echo more >> shared.txt && git commit -qam More")
    await busy.send("stop")
    assert ((row := await busy.row()).files, row.insertions) == (1, 1)
    later = await day.agent("c", "echo c | tee a.txt shared.txt")
    assert [each.path for each in (await later.row()).overlaps] == ["shared.txt"]
    for name in ("a", "b"):
        await day.apply(await day.preview("discard", name))
    assert [(await agent.row()).shown_status[0] for agent in (busy, finished)] == ["discarded", "landed"]


async def test_a_discard_refuses_whatever_it_could_not_bring_back(day):
    agent = await day.committing("a", "kept.txt")
    plan = await day.preview("discard", "a")
    (agent.root / "late.env").write_text("written after the preview")
    await refused("stale", day.apply(plan))

    await Hooked(day.supervisor, "two", "codex", agent.root).send("start")
    git(agent.root, "init", "-q", "nested")
    with (agent.root / "huge.env").open("wb") as file:
        file.truncate(51 * 2**20)
    blocked = await day.blocked("discard", "a")
    assert blocked["in-use"] == ["codex two"]
    assert [item.split()[0] for item in blocked["unsaved"]] == ["huge.env", "nested/.git"]

    git(agent.root, "switch", "-qc", "release/1")
    await refused("protected", day.preview("discard", "a"))
    await Hooked(day.supervisor, "three", "gemini").send("start")
    await refused("main-checkout", day.preview("discard", "three"))
    git(day.repo, "switch", "-q", "a")
    git(agent.root, "switch", "-q", "main")
    await refused("protected", day.preview("discard", "a"))


async def test_a_discard_that_is_cut_short_is_undone(day, monkeypatch):
    agent = await day.committing("a", "kept.txt")
    before, differs = state_of(agent.root), removed_worktrees._differs

    def written_meanwhile(store, tree, worktree):
        shutil.copy(f"{worktree.root}/kept.txt", f"{worktree.root}/late.txt")
        return differs(store, tree, worktree)

    with monkeypatch.context() as patch:
        patch.setattr(removed_worktrees, "_differs", written_meanwhile)
        patch.setattr(removed_worktrees, "_finish_or_undo", lambda *_: None)
        await refused("stale", day.apply(await day.preview("discard", "a")))
    assert not agent.root.exists()
    git(day.repo, "worktree", "prune")
    day.landings.settle_interrupted()
    (agent.root / "late.txt").unlink()
    assert state_of(agent.root) == before


async def test_conflicts_are_foreseen_only_when_refs_move_and_a_reverted_row_says_so(day, monkeypatch):
    one, two = [await day.committing(name, "shared.txt") for name in ("a", "b")]
    row = await one.row()
    assert (row.base, row.ahead_of_base, row.forecast) == ("main", 1, "would conflict with b in shared.txt")
    await one.row()
    with monkeypatch.context() as patch:
        # With no way to start git, any reading of it would fail.
        patch.setattr("oxkit.git.start", None)
        assert (await one.row()).forecast == row.forecast

    done = await day.restore(Target("revert", session="b"))
    row = await two.row()
    assert (row.shown_status[0], row.files, (await one.row()).forecast) == ("reverted", None, "")
    await day.rewind(done.call)
    assert (await two.row()).outcome is None

    git(day.repo, "switch", "-qc", "develop")
    commit_file(day.repo, "later.txt", "later\n")
    stacked = await day.committing("c", "c.txt")
    git(day.repo, "branch", "d", "a")
    assert [base_branch(str(stacked.root), name) for name in ("c", "d", "a", "main")] == [
        *("develop", "a", "main", None)
    ]


async def test_with_no_supervisor_a_discarded_session_is_still_listed_and_has_no_summary(repo):
    async with driven(repo, Clock()) as supervisor:
        day = Day(supervisor, repo)
        commit_file(repo, "shared.txt", "one\n")
        await (await day.committing("a", "a.txt")).send("end")
        done = await day.apply(await day.preview("discard", "a"))
    (row,) = run_json("oxwatch", "agents", cwd=repo)["data"]["agents"]
    assert row["outcome"]["state"] == "discarded"
    assert (
        f"`oxwatch rewind {done.call}` brings it back" in run("oxwatch", "summary", "claude", cwd=repo).stderr
    )
