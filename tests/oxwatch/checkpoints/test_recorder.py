import asyncio
import itertools
import os
import shutil
import threading
import time
from dataclasses import replace

import pytest

from oxkit.files import lock
from oxwatch.checkpoints import store
from oxwatch.checkpoints.records import Recorded
from oxwatch.checkpoints.scanning import Scan
from oxwatch.checkpoints.settings import CheckpointSettings
from oxwatch.supervisor.feed import Feed
from oxwatch.supervisor.recording.recorder import Recorder
from oxwatch.supervisor.records import Call
from oxwatch.supervisor.states import CallState
from tests.support.supervisor import FakeClock

MIB = 1024 * 1024


class Driven(Recorder):
    def __init__(self, tree):
        self.tree, self.settings, self.clock, self.ids = (
            tree,
            CheckpointSettings(),
            FakeClock(),
            itertools.count(1),
        )
        self.clock.wall = time.time()
        super().__init__(tree.repository, lambda: self.settings, Feed(), self.clock)
        self.patience = 120

    def call(self, line="true"):
        root = str(self.tree.root)
        return Call(
            next(self.ids), CallState.RUNNING, "claude", root, "shell", {"command": line}, self.clock.now()
        )

    async def run(self, line):
        call = self.call(line)
        assert await self.before(call), self.problem
        self.tree.sh(line)
        return call.id, await self.after(call)

    async def catch_up(self):
        await asyncio.wrap_future(self._lanes[str(self.tree.root)].thread.submit(bool))

    def size(self):
        paths = (self.tree.repository.state / "checkpoints").rglob("*")
        return sum(path.stat().st_size for path in paths if path.is_file() and path.stat().st_nlink == 1)


@pytest.fixture
async def recorder(tree):
    yield (recorder := Driven(tree))
    await recorder.close()


async def test_a_calls_files_lines_and_commits_are_recorded(recorder, tree):
    assert not store.exists(tree.repository)
    recorder.warm(str(tree.root))
    await recorder.catch_up()
    assert store.exists(tree.repository)
    _, recorded = await recorder.run("echo a > README.md; git commit -qam New; git branch again idea")
    assert recorded == Recorded(["README.md"], 1, 1, [tree.git("rev-parse", "HEAD")])


async def test_a_slow_checkpoint_does_not_stall_the_call_which_then_counts_as_having_none(recorder, tree):
    await recorder.run("true")
    recorder.patience = 0.05
    with lock(f"{store.folder_of(tree.repository)}/{store.PRUNING_LOCK}"):
        call = recorder.call()
        assert not await recorder.before(call)
        tree.sh("rm README.md")
    recorder.patience = 120
    await recorder.catch_up()
    assert await recorder.after(call) is None
    assert "no checkpoint in time" in tree.diff(call.id).missing
    tree.refused("no-checkpoint", lambda: tree.rewind(call.id))


async def test_nobody_waits_for_a_big_first_checkpoint(recorder, tree, monkeypatch):
    go_on, read = threading.Event(), Scan.read
    monkeypatch.setattr("oxwatch.checkpoints.capture._MUCH_BYTES", 0)
    monkeypatch.setattr(Scan, "read", lambda *arguments: (go_on.wait(60), read(*arguments)))
    assert not await recorder.before(recorder.call())
    go_on.set()
    await recorder.catch_up()
    assert await recorder.before(recorder.call())


async def test_a_call_that_did_not_run_shares_nothing(recorder, tree):
    await recorder.before(denied := recorder.call())
    id, _ = await recorder.run("rm README.md")
    recorder.forget(denied)
    await recorder.run("true")
    assert [(file.path, file.shared) for file in tree.diff(id).files] == [("README.md", False)]


async def test_a_call_whose_supervisor_died_can_be_rewound_but_its_changes_are_not_surely_its_own(
    recorder, tree
):
    await recorder.before(call := recorder.call())
    await recorder.close()
    tree.sh("rm README.md")
    await Driven(tree).close()
    assert tree.plan("revert", call.id).yours == 1
    assert tree.rewind(call.id).restores == 1


async def test_reverting_a_session_keeps_what_changed_after_a_call_whose_end_was_not_seen(recorder, tree):
    await recorder.before(call := replace(recorder.call(), session="a"))
    tree.write("mine", "typed meanwhile")
    await recorder.run("true")
    await recorder.after(call, seen=False)
    plan = tree.plan("revert", session="a")
    assert (plan.empty, plan.not_restored[0].path) == (True, "mine")


async def test_old_calls_are_pruned_with_their_contents_and_the_commits_that_git_let_go(recorder, tree):
    tree.sh("head -c 1000000 /dev/urandom > big; git switch -qc big; git add big; git commit -qm Big big")
    purge = (
        "git switch -qf main; git branch -D big; git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    before, (old, _) = tree.state(), await recorder.run(purge)

    async def keep_house():
        recorder.keep_house()
        await asyncio.wrap_future(recorder._upkeep)

    recorder.clock.advance(10 * 86_400)
    await keep_house()
    assert not (tree.repository.state / "checkpoints/objects/dropped").exists()
    tree.rewind(old)
    assert tree.state() == before
    tree.git("fsck", "--no-dangling")
    await recorder.run(purge)
    recorder.clock.advance(61)
    await keep_house()

    recorder.clock.advance(10 * 86_400)
    recent, _ = await recorder.run("rm README.md")
    recorder.clock.advance(5 * 86_400)
    await keep_house()
    tree.refused("no-checkpoint", lambda: tree.rewind(old))
    assert tree.rewind(recent).restores == 1
    await recorder.close()
    tree.close()
    assert recorder.size() < MIB / 2


async def test_the_store_stays_within_its_size_by_dropping_the_oldest_calls(recorder, tree):
    recorder.settings = replace(recorder.settings, max_size=6 * MIB)
    for _ in range(25):
        last = (tree.root / "data/dev.db").read_bytes()
        id, recorded = await recorder.run("head -c 300000 /dev/urandom > data/dev.db")
        assert recorded.files == ["data/dev.db"]
        assert recorder.size() <= 6 * MIB
    tree.refused("no-checkpoint", lambda: tree.rewind(1))
    tree.rewind(id)
    assert (tree.root / "data/dev.db").read_bytes() == last


@pytest.mark.parametrize("megabytes", [4, 7])
async def test_files_that_cannot_fit_are_reported_and_cost_no_history(recorder, tree, megabytes):
    recorder.settings = replace(recorder.settings, max_size=6 * MIB)
    first, _ = await recorder.run("rm README.md")
    await recorder.run("true")
    _, recorded = await recorder.run(f"head -c {megabytes}000000 /dev/urandom > big")
    assert recorded is None
    assert not await recorder.before(recorder.call())
    assert "max_size" in recorder.problem.fix
    assert recorder.size() <= 6 * MIB
    tree.rewind(first, "README.md")
    assert tree.read("README.md") == "hello\n"


async def test_a_damaged_store_is_reported_and_a_new_one_begins_once_it_is_moved(recorder, tree):
    os.makedirs(folder := store.folder_of(tree.repository))
    tree.write(f"{folder}/store.sqlite3", "not a database" * 100)
    assert not await recorder.before(recorder.call())
    assert "damaged" in recorder.problem.message
    for _ in range(2):
        shutil.rmtree(folder)
        id, _ = await recorder.run("rm -r src")
        assert (tree.rewind(id).restores, recorder.problem) == (1, None)


async def test_disabled_it_stores_nothing(recorder, tree):
    recorder.settings = CheckpointSettings(enabled=False)
    call = recorder.call()
    assert not await recorder.before(call)
    assert await recorder.after(call) is None
    assert not store.exists(tree.repository)
