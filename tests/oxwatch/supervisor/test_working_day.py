"""Calls, decisions, cancels, disconnects, clock jumps and restarts, in seeded random order.

The model keeps its own account of approvals, from what the human was told, and holds against it what
the child server says that it ran.
"""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass

import pytest

from oxkit import OxError
from oxwatch.client.repository import find_repository
from tests.support.gateway import until
from tests.support.supervisor import HOLD, DrivenSupervisor, FakeClock

AGENTS = ("claude", "codex")
NAMES = ("a", "b")
STEPS = 400


@dataclass
class Approval:
    key: tuple
    wall: float
    elapsed: float


class Day:
    def __init__(self, repo, seed):
        self.random = random.Random(seed)
        self.repository = find_repository(repo)
        self.marks = self.repository.common / "marks"
        self.marks.touch()
        self.worktrees = (str(self.repository.worktree), str(self.repository.worktree.parent))
        self.clock = FakeClock()
        self.tasks = []
        self.seen = {}
        self.approvals = {}
        self.ran = []
        self.happened = Counter()
        self.start()

    def start(self):
        self.gate = DrivenSupervisor(self.repository, hold=HOLD, automatic=False, clock=self.clock)
        self.gate.feed.add(self.observe)

    def observe(self, event):
        if hasattr(event, "digest"):
            self.seen[event.id] = event
            self.happened[f"request {event.state}"] += 1
        elif hasattr(event, "started"):
            self.happened[f"call {event.state}"] += 1
            if event.state == "running" and event.id not in self.ran:
                self.ran.append(event.id)
                # The approval is taken out, so a second use of it fails here too.
                approval = self.approvals.pop(event.request, None)
                self.happened["violation"] += not self.covers(approval, event)

    def covers(self, approval, call):
        key = (call.agent, call.worktree, call.arguments["name"])
        return (
            approval is not None
            and approval.key == key
            and max(self.clock.wall - approval.wall, self.clock.elapsed - approval.elapsed) < 300
            and any(not task.done() and not task.cancelling() and was == key for was, task in self.tasks)
        )

    async def call(self):
        key = agent, worktree, name = [self.random.choice(each) for each in (AGENTS, self.worktrees, NAMES)]
        newest = self.gate.journal.newest
        self.tasks.append((tuple(key), self.gate.call("toy_mark", agent=agent, worktree=worktree, name=name)))
        await asyncio.sleep(0)
        await until(lambda: self.gate.journal.newest > newest)

    def some_request(self):
        recent = sorted(self.seen)[-6:]
        return self.seen[self.random.choice(recent)] if recent else None

    async def approve(self):
        if request := self.some_request():
            await self.gate.approve(request)
            key = (request.agent, request.worktree, request.arguments["name"])
            assert request.id not in self.approvals
            self.approvals[request.id] = Approval(key, self.clock.wall, self.clock.elapsed)

    async def deny(self):
        if request := self.some_request():
            self.gate.deny(request, "no")
            self.approvals.pop(request.id, None)

    async def cancel(self):
        if waiting := [task for _, task in self.tasks if not task.done()]:
            self.random.choice(waiting).cancel()

    async def disconnect(self):
        agent = self.random.choice(AGENTS)
        for key, task in self.tasks:
            if key[0] == agent:
                task.cancel()

    async def jump(self):
        seconds = self.random.choice([1, 20, HOLD, HOLD, 299, 301, 3601])
        match self.random.choice(["passes", "passes", "sleeps", "is set back"]):
            case "passes":
                self.clock.advance(seconds)
            case "sleeps":
                self.clock.wall += seconds
            case "is set back":
                self.clock.wall -= seconds
        self.gate.approvals.sweep()

    async def restart(self):
        await self.stop()
        self.approvals.clear()
        self.start()

    async def stop(self):
        await self.gate.drain()
        await self.gate.close()

    async def step(self):
        actions = {self.call: 36, self.approve: 28, self.deny: 8, self.cancel: 8, self.disconnect: 3}
        actions |= {self.jump: 14, self.restart: 1}
        try:
            await self.random.choices(list(actions), list(actions.values()))[0]()
        except OxError as error:
            assert error.kind == "decided"
        # Often the next step comes in the same instant, before anyone has woken.
        for _ in range(self.random.choice([0, 0, 1, 2, 5])):
            await asyncio.sleep(0)


@pytest.mark.parametrize("seed", range(6))
async def test_no_gated_call_runs_without_its_own_approval_or_twice(repo, seed):
    day = Day(repo, seed)
    try:
        for _ in range(STEPS):
            await day.step()
            assert not day.happened["violation"]
    finally:
        await day.stop()
        await asyncio.gather(*(task for _, task in day.tasks), return_exceptions=True)

    calls = day.gate.calls()
    assert len(calls) == len(day.tasks)
    assert not any(call.state.is_open for call in calls)
    succeeded = [call for call in calls if call.state == "succeeded"]
    assert [call.id for call in succeeded] == sorted(day.ran)
    assert len({call.request for call in succeeded}) == len(succeeded)
    assert sorted(day.marks.read_text().split()) == sorted(
        f'"{call.arguments["name"]}"' for call in succeeded
    )
    for event in ("used", "denied", "withdrawn", "expired"):
        assert day.happened[f"request {event}"], f"this seed never reaches {event}"
    assert day.happened["call deferred"]
