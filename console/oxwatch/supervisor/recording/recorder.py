"""The gate's way to checkpoints."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from oxkit.errors import OxError, explain
from oxkit.preview import Preview
from oxwatch.checkpoints import calls, pruning, store, work
from oxwatch.checkpoints.capture import Capturer
from oxwatch.checkpoints.contents import NoRoom
from oxwatch.checkpoints.records import Recorded
from oxwatch.checkpoints.settings import CheckpointSettings
from oxwatch.client.repository import Repository
from oxwatch.supervisor.clock import Clock
from oxwatch.supervisor.feed import Feed
from oxwatch.supervisor.recording.facts import facts_of
from oxwatch.supervisor.records import Call, Notice, Problem

T = TypeVar("T")

PATIENCE_SECONDS = 5.0
_IDLE_SECONDS = 4 * 3600
_UPKEEP_SECONDS, _QUIET_UPKEEP_SECONDS = 60, 3600
_NO_ROOM_SECONDS = 30


def interrupt_open_calls(repository: Repository) -> None:
    """For whoever holds the supervisor's lock: the last one's calls have ended unseen."""
    # A store that fails here fails again, and says why.
    with suppress(OxError, OSError):
        if store.exists(repository):
            with store.opened(repository) as opened:
                calls.interrupt_all(opened)


class _Lane:
    """One worktree's checkpoints, in order, on a thread of their own."""

    def __init__(self, capturer: Capturer, now: float) -> None:
        self.capturer = capturer
        self.thread = ThreadPoolExecutor(1, "checkpoints")
        self.used = now
        self.late: Future[Any] | None = None
        """A job that someone has given up waiting for. Nobody waits behind it."""
        self.failure: OxError | None = None
        self.no_room: tuple[float, int] | None = None
        """When it last did not fit, and in what size."""

    @property
    def behind(self) -> bool:
        return self.late is not None and not self.late.done()

    def close(self) -> Future[None]:
        closed = self.thread.submit(self.capturer.close)
        self.thread.shutdown(wait=False)
        return closed


class Recorder:
    """Takes a checkpoint before and after each call that may write. None of its methods raises."""

    def __init__(
        self,
        repository: Repository,
        settings: Callable[[], CheckpointSettings],
        feed: Feed,
        clock: Clock | None = None,
    ) -> None:
        self._repository, self._settings, self._feed = repository, settings, feed
        self._clock = clock or Clock()
        self.patience = PATIENCE_SECONDS
        self.problem: Problem | None = None
        """Set while some worktree gets no checkpoints, or the store cannot be pruned."""
        self._lanes: dict[str, _Lane] = {}
        self._open: set[tuple[int, float]] = set()
        self._closed = False
        self._object_bytes = 0
        self._keeper = ThreadPoolExecutor(1, "pruning")
        self._upkeep: Future[None] | None = None
        self._upkeep_failure: OxError | None = None
        self._used = self._clock.steady()
        # Soon, since a supervisor may be short-lived.
        self._kept = self._used - _UPKEEP_SECONDS + 10
        interrupt_open_calls(repository)

    def warm(self, worktree: str) -> None:
        """Start watching, and look at every file in the background."""
        if lane := self._lane(worktree):
            self._submit(lane, lambda: lane.capturer.take(thorough=True))

    async def before(self, call: Call, named: Sequence[str] = (), preview: Preview | None = None) -> bool:
        """False if it got no checkpoint in time. Ahead of a call with a preview, every file is looked at."""
        if not (lane := self._lane(call.worktree)):
            return False
        self._open.add((call.id, call.started))

        def take() -> bool:
            lane.capturer.before(facts_of(call, named, preview), thorough=preview is not None)
            return True

        def uncover() -> None:
            with lane.capturer.locked() as opened:
                calls.uncover(opened, call.id, call.started)

        if await self._wait(lane, self._submit(lane, take)):
            return True
        if not self._closed:
            lane.thread.submit(uncover)
        return False

    async def after(self, call: Call, *, seen: bool = True) -> Recorded | None:
        """None if it is not known. Where its end was not `seen`, the person may have made its changes."""
        if (call.id, call.started) not in self._open:
            return None
        self._open.remove((call.id, call.started))
        if not (lane := self._lane(call.worktree, even_if_disabled=True)):
            return None

        def take() -> Recorded | None:
            with lane.capturer.locked() as opened:
                span = lane.capturer.after(call.id, call.started)
                if span and not seen:
                    calls.doubt(opened, span)
                return work.recorded(opened, span) if span and span.covered else None

        def give_up() -> None:
            with lane.capturer.locked() as opened:
                calls.interrupt(opened, call.id, call.started)

        recorded = await self._wait(lane, self._submit(lane, take, mends=False))
        if recorded is None and not self._closed:
            lane.thread.submit(give_up)
        return recorded

    def forget(self, call: Call) -> None:
        """It did not run after all."""
        if (call.id, call.started) in self._open and (lane := self._lanes.get(call.worktree)):
            lane.thread.submit(lane.capturer.forget, call.id, call.started)
        self._open.discard((call.id, call.started))

    def keep_house(self) -> None:
        """The housekeeping of each second."""
        now = self._clock.steady()
        for worktree, lane in list(self._lanes.items()):
            if now - lane.used > _IDLE_SECONDS and not self._open:
                self._lanes.pop(worktree).close()
        due = _UPKEEP_SECONDS if self._used >= self._kept else _QUIET_UPKEEP_SECONDS
        if now - self._kept >= due and not self._closed and (self._upkeep is None or self._upkeep.done()):
            self._kept, self._upkeep = now, self._keeper.submit(self._keep_up, self._settings())
        self._report()

    async def close(self) -> None:
        self._closed = True
        for lane in self._lanes.values():
            lane.capturer.abandon()
        jobs = [*(lane.close() for lane in self._lanes.values()), *filter(None, [self._upkeep])]
        self._lanes.clear()
        self._keeper.shutdown(wait=False)
        await asyncio.gather(*map(asyncio.wrap_future, jobs))

    def _lane(self, worktree: str, *, even_if_disabled: bool = False) -> _Lane | None:
        worktree = os.fspath(worktree)
        if self._closed or not (even_if_disabled or self._settings().enabled):
            return None
        if worktree not in self._lanes:
            capturer = Capturer(self._repository, worktree, watch=True, now=self._clock.now)
            self._lanes[worktree] = _Lane(capturer, self._clock.steady())
        self._lanes[worktree].used = self._used = self._clock.steady()
        return self._lanes[worktree]

    def _submit(self, lane: _Lane, job: Callable[[], T], *, mends: bool = True) -> Future[T | None]:
        """`mends` says that its success shows the worktree to be fine again."""
        settings = self._settings()

        def run() -> T | None:
            try:
                result = self._with_room(lane, job, settings)
            except Exception as failure:
                lane.failure = explain(failure)
                return None
            if mends:
                lane.failure = None
            return result

        return lane.thread.submit(run)

    def _with_room(self, lane: _Lane, job: Callable[[], T], settings: CheckpointSettings) -> T:
        def attempt() -> T:
            lane.capturer.limits = settings.max_size, pruning.database_room(settings, self._object_bytes)
            return job()

        when, size = lane.no_room or (0, None)
        if size == settings.max_size and self._clock.steady() - when < _NO_ROOM_SECONDS:
            raise NoRoom(0)
        try:
            return attempt()
        except NoRoom as full:
            if full.needed > settings.max_size:
                raise
            self._object_bytes = pruning.prune(self._repository, settings, self._clock.now(), full.needed)
        try:
            return attempt()
        except NoRoom:
            lane.no_room = self._clock.steady(), settings.max_size
            raise

    async def _wait(self, lane: _Lane, job: Future[T | None]) -> T | None:
        if lane.behind:
            return None
        waited, until = asyncio.wrap_future(job), time.monotonic() + self.patience
        while not (job.done() or lane.capturer.has_much_to_read) and (left := until - time.monotonic()) > 0:
            await asyncio.wait([waited], timeout=min(left, 0.1))
        self._report()
        if job.done():
            return job.result()
        lane.late = job
        return None

    def _keep_up(self, settings: CheckpointSettings) -> None:
        try:
            if store.exists(self._repository):
                self._object_bytes = pruning.prune(self._repository, settings, self._clock.now())
            self._upkeep_failure = None
        except Exception as failure:
            self._upkeep_failure = explain(failure)

    def _report(self) -> None:
        failures = [(f"no checkpoints in {name}", lane.failure) for name, lane in self._lanes.items()]
        failures.append(("checkpoints are not being pruned", self._upkeep_failure))
        problem = next((Problem(f"{what}: {e.message}", e.fix) for what, e in failures if e), None)
        if problem != self.problem:
            self.problem = problem
            message, fix = (problem.message, problem.fix) if problem else ("checkpoints work again", None)
            self._feed.publish(Notice("checkpoints", message, fix))
