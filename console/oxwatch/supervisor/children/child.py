"""One child server: started when it is needed, and again, with back-off, after it ends."""

import asyncio
import os
import shlex
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from oxkit import OxError
from oxwatch.limits import SERVER_START_SECONDS, STDERR_BYTES
from oxwatch.supervisor.children import slow_imports
from oxwatch.supervisor.children.process import Process, Reaper
from oxwatch.supervisor.children.tools import Tool, tools_of
from oxwatch.supervisor.feed import Feed
from oxwatch.supervisor.masking import mask
from oxwatch.supervisor.records import Json, Notice, Problem, ServerHealth

if TYPE_CHECKING:
    from oxwatch.supervisor.children.link import Link


_BACK_OFF = (0.0, 0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 30.0)
"""By the number of failures since it last answered a call, or stayed up for a while."""
_WORTH_WAITING = 2.0
_LISTING_SECONDS = 5.0


class OnProgress(Protocol):
    async def __call__(self, progress: float, total: float | None, message: str | None) -> None: ...


class OutcomeLost(OxError):
    """The server ended with the call in flight."""


@dataclass(frozen=True)
class Slot:
    """Whom one child serves."""

    server: str
    worktree: str
    agent: str | None


class Child:
    """One server, across the processes that it has been."""

    def __init__(
        self,
        slot: Slot,
        command: tuple[str, ...],
        environment: Callable[[], Mapping[str, str]],
        reaper: Reaper,
        feed: Feed,
        on_new_tools: Callable[[], None],
    ) -> None:
        self.slot = slot
        self.tools: dict[str, Tool] = {}
        self.instructions = ""
        self.last_used = time.monotonic()
        self._in_flight = 0
        self._command = command
        self._environment = environment
        self._reaper = reaper
        self._feed = feed
        self._on_new_tools = on_new_tools
        self._link: Link | None = None
        self._starting: asyncio.Future[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._lives: set[asyncio.Task[None]] = set()
        self._closed = False
        self._starts = self._failures = 0
        self._not_before = 0.0
        self._problem: Problem | None = None
        self._stderr = b""

    @property
    def running(self) -> bool:
        return self._link is not None and self._link.process.alive

    @property
    def busy(self) -> bool:
        """Counts a call that was routed here a moment ago, and is not yet in flight."""
        return bool(self._in_flight or self._starting) or time.monotonic() - self.last_used < 1

    @property
    def broken(self) -> bool:
        return self._problem is not None

    def tool(self, name: str) -> Tool | None:
        return self.tools.get(name) or next(
            (tool for tool in self.tools.values() if name in tool.names), None
        )

    def health(self) -> ServerHealth:
        pid = self._link.process.pid if self._link and self.running else None
        slot, stderr = self.slot, mask(self._stderr.decode(errors="replace"))
        return ServerHealth(slot.server, slot.worktree, slot.agent, pid, self._starts, self._problem, stderr)

    def wake(self, patience: float = 0.0) -> None:
        """Start it in the background, unless it must back off for longer than that."""
        due = self._not_before - time.monotonic() <= patience
        if due and not (self.running or self._starting or self._closed):
            self._starting = asyncio.get_running_loop().create_future()
            life = asyncio.create_task(self._live(self._starting))
            self._lives.add(life)
            life.add_done_callback(self._lives.discard)

    async def ready(self) -> "Link":
        self.last_used = time.monotonic()
        if not self.running:
            self.wake(_WORTH_WAITING)
            if self._starting:
                await asyncio.shield(self._starting)
        if self._link and self.running:
            return self._link
        message = self._problem.message if self._problem else f"the {self.slot.server} server is not running"
        raise OxError("server", message, fix="call again later; if it stays so, tell the user")

    async def call(self, tool: str, arguments: Json, on_progress: OnProgress) -> Json:
        self._in_flight += 1
        try:
            try:
                result = await (await self.ready()).call(tool, arguments, on_progress)
            except ConnectionRefusedError:
                # It was on its way out and never read the call, so this is no replay.
                result = await (await self.ready()).call(tool, arguments, on_progress)
        except ConnectionError:
            message = f"the {self.slot.server} server ended during the call, whose outcome is unknown"
            fix = "check whether it took effect before you repeat it; the next call gets a fresh server"
            raise OutcomeLost("unknown", message, fix=fix) from None
        finally:
            self._in_flight -= 1
        self._failures = 0
        return result

    async def list_again(self) -> None:
        """A server that does not answer keeps its last list."""
        if link := self._link:
            with suppress(Exception):
                async with asyncio.timeout(_LISTING_SECONDS):
                    self._adopt(await link.tools())

    async def close(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, *self._lives, return_exceptions=True)

    async def _live(self, started: asyncio.Future[None]) -> None:
        process = Process(self._reaper, self._keep)
        try:
            if self._not_before > time.monotonic():
                await asyncio.sleep(self._not_before - time.monotonic())
            self._starts += 1
            await process.start(self._command, self.slot.worktree, self._environment())
        except OSError as failure:
            moved = not os.path.isdir(self.slot.worktree)
            cause = f"{failure.strerror}: {failure.filename or self._command[0]}"
            self._fail(
                f"could not start: {f'{self.slot.worktree} has been moved or deleted' if moved else cause}"
            )
        else:
            # A task of its own, so that closing cancels the talk and never the clearing up.
            talk = self._spawn(self._talk(process, started))
            (fault,) = await asyncio.gather(talk, return_exceptions=True)
            was_alive = process.alive
            ending = await process.end()
            if not self._closed:
                self._fail(f"failed: {_cause(fault)}" if was_alive and fault else ending, process)
        finally:
            self._settle(started)

    async def _talk(self, process: Process, started: asyncio.Future[None]) -> None:
        if self._closed:
            return
        await slow_imports.load("oxwatch.supervisor.children.link", "jsonschema")
        from oxwatch.supervisor.children.link import Link

        link = Link(process, self._keep, lambda: self._spawn(self.list_again()))
        async with asyncio.timeout(SERVER_START_SECONDS) as starting, link.opened():
            self._adopt(await link.tools())
            starting.reschedule(None)
            self._link, self.instructions, self._problem = link, link.instructions, None
            self._settle(started)
            self._feed.publish(Notice("server", f"{self._title()} started, pid {process.pid}"))
            since = time.monotonic()
            await process.gone.wait()
            if time.monotonic() - since > _BACK_OFF[-1]:
                self._failures = 0

    def _spawn(self, work: Awaitable[None]) -> asyncio.Task[None]:
        task = asyncio.ensure_future(work)
        assert isinstance(task, asyncio.Task)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _settle(self, started: asyncio.Future[None]) -> None:
        if not started.done():
            self._starting, self.last_used = None, time.monotonic()
            started.set_result(None)

    def _adopt(self, definitions: list[Json]) -> None:
        tools = tools_of(self.slot.server, definitions)
        if [tool.definition for tool in tools.values()] != [tool.definition for tool in self.tools.values()]:
            self.tools = tools
            self._on_new_tools()

    def _fail(self, what: str, process: Process | None = None) -> None:
        self._failures += 1
        self._not_before = time.monotonic() + _BACK_OFF[min(self._failures, len(_BACK_OFF) - 1)]
        said = mask(self._stderr.decode(errors="replace")).strip().rpartition("\n")[2] if process else ""
        message = f"the {self.slot.server} server {what}" + (
            f" (its last words: {said:.300})" if said else ""
        )
        fix = f"run `{shlex.join(map(mask, self._command))}` in {self.slot.worktree} to see why"
        if not self.running:
            self._problem = Problem(message, fix)
        self._feed.publish(Notice("server", message, fix))

    def _keep(self, output: bytes) -> None:
        self._stderr = (self._stderr + output[-STDERR_BYTES:])[-STDERR_BYTES:]

    def _title(self) -> str:
        return f"{self.slot.server} for {self.slot.agent}" if self.slot.agent else self.slot.server


def _cause(fault: BaseException) -> str:
    while isinstance(fault, BaseExceptionGroup):
        fault = fault.exceptions[0]
    if isinstance(fault, TimeoutError):
        return f"it did not answer within {SERVER_START_SECONDS:.0f} seconds"
    return f"{fault!s:.300}"
