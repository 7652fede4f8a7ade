"""A supervisor's parts, put together. The gateway and the control API are its two doors."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from oxkit import git
from oxkit.declare import VERSION
from oxkit.text import count
from oxwatch.client.environment import HANDED_OVER
from oxwatch.client.repository import Repository
from oxwatch.limits import DRAIN_SECONDS
from oxwatch.supervisor.children.pool import Children
from oxwatch.supervisor.clock import Clock
from oxwatch.supervisor.config import LiveConfig
from oxwatch.supervisor.feed import Event, Feed
from oxwatch.supervisor.gate.admission import Gate
from oxwatch.supervisor.gate.approvals import Approvals
from oxwatch.supervisor.gate.native_calls import NativeCalls
from oxwatch.supervisor.gate.tool_calls import ToolCalls
from oxwatch.supervisor.journal.writer import Journal
from oxwatch.supervisor.notify import Notifier
from oxwatch.supervisor.records import Agent, Call, Caller, Notice, Status
from oxwatch.supervisor.states import CallState

_AGENT_SHOWN_SECONDS = 3600


class Supervisor:
    """One repository's gate, journal and children. Whoever makes one holds the repository's lock."""

    def __init__(self, repository: Repository, *, hold: float, automatic: bool, clock: Clock) -> None:
        self.repository = repository
        self.automatic = automatic
        self.url: str | None = None
        self._clients = 0
        self.stopping = asyncio.Event()
        self.impatient = False
        self.feed = Feed()
        self.clock = clock
        self.last_busy = clock.steady()
        self.environment = git.environment()
        self._connections: Counter[Caller] = Counter()
        self._last_call: dict[Caller, float] = {}
        self._last_seen: dict[Caller, float] = {}
        self.config = LiveConfig(repository.config_files, self.feed)
        repository.make_state()
        self.journal = Journal(repository.journal, self.feed, clock)
        self.children = Children(self.config, self.environment, self.feed)
        self._notifier = Notifier(self.config, self.environment, self.feed)
        self.approvals = Approvals(self.journal, self.feed, clock, self._notifier.announce)
        self.gate = Gate(self.journal, self.approvals, self.config, clock, hold, self.children.identity)
        self.tool_calls = ToolCalls(self.gate, self.journal, self.children, self.config)
        self.native_calls = NativeCalls(self.gate, self.journal)
        self.config.on_change = self.children.reconfigure
        self.feed.add(self._note_call)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """For as long as any client is being served."""
        self._clients += 1
        try:
            yield
        finally:
            self._clients -= 1
            self.last_busy = self.clock.steady()

    @contextmanager
    def attending(self, caller: Caller, *, quietly: bool = False) -> Iterator[None]:
        """For as long as an agent is connected. Over HTTP that is each request, which is not news."""
        self._connections[caller] += 1
        if self._connections[caller] == 1 and not quietly:
            self.feed.publish(Notice("agent", f"{caller.agent} connected in {caller.worktree}"))
        try:
            yield
        finally:
            self._connections[caller] -= 1
            self._last_seen[caller] = self.clock.now()
            if not self._connections[caller]:
                del self._connections[caller]
                if not quietly:
                    self.feed.publish(Notice("agent", f"{caller.agent} left {caller.worktree}"))

    def adopt_environment(self, variables: Mapping[str, str], *, replace: bool) -> None:
        """The console's variables replace ours; an agent's only fill gaps."""
        for name in HANDED_OVER:
            value, present = variables.get(name, ""), self.environment.get(name)
            # A client that cannot expand `${NAME}` in its config passes that on, or nothing.
            usable = "\0" not in value and not value.startswith("${")
            if value and usable and value != present and (replace or not present):
                self.environment[name] = value
                if name == "SSH_AUTH_SOCK":
                    self.children.restart_oxy()

    def status(self) -> Status:
        self.config.refresh()
        in_flight = Counter((c.agent, c.worktree, c.state) for c in self.journal.open_calls.values())
        callers = sorted({*self._connections, *self._last_seen}, key=lambda c: (c.agent, c.worktree))
        agents = [
            Agent(
                name=caller.agent,
                worktree=caller.worktree,
                connected=caller in self._connections,
                last_call=self._last_call.get(caller),
                waiting=in_flight[caller.agent, caller.worktree, CallState.HELD],
                running=in_flight[caller.agent, caller.worktree, CallState.RUNNING],
            )
            for caller in callers
        ]
        return Status(
            pid=os.getpid(),
            version=VERSION,
            automatic=self.automatic,
            hold=self.gate.hold,
            url=self.url,
            total_calls=self.journal.total,
            agents=agents,
            servers=self.children.health(),
            config_problem=self.config.problem,
            journal_problem=self.journal.problem,
            notify_problem=self._notifier.problem,
            stopping=self.stopping.is_set(),
        )

    def keep_house(self) -> None:
        """The housekeeping of each second."""
        self.config.refresh()
        requests = self.approvals.open_requests()
        self.journal.catch_up()
        self.journal.prune(keep_from=requests[0].id if requests else None)
        self.children.keep_house(self._connections)
        if requests or self._clients or self.journal.open_calls:
            self.last_busy = self.clock.steady()
        for caller, seen in list(self._last_seen.items()):
            if caller not in self._connections and self.clock.now() - seen > _AGENT_SHOWN_SECONDS:
                del self._last_seen[caller]
                self._last_call.pop(caller, None)

    def stop(self) -> None:
        """Asked twice, it does not wait for running calls."""
        self.impatient = self.stopping.is_set()
        self.gate.draining = True
        self.stopping.set()

    async def drain(self) -> None:
        """Refuse new calls, let held ones go, and wait for those that are running."""
        self.gate.draining = True
        self.approvals.close()
        running = sum(call.state is CallState.RUNNING for call in self.journal.open_calls.values())
        self.feed.publish(Notice("stopping", f"{count(running, 'running call')} to wait for"))
        until = self.clock.after(DRAIN_SECONDS)
        while self.journal.open_calls and not self.impatient and self.clock.left(until) > 0:
            await asyncio.sleep(0.02)

    async def close(self) -> None:
        self.approvals.close()
        await self.children.close()
        await self.tool_calls.finish()
        await self._notifier.close()
        self.journal.close()

    def _note_call(self, event: Event) -> None:
        if isinstance(event, Call) and event.id == self.journal.newest:
            caller = Caller(event.agent, event.worktree)
            self._last_call[caller] = self._last_seen[caller] = event.started
