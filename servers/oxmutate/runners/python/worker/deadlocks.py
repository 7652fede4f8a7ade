"""When every thread waits for another, move the clock on to the first timeout instead of sitting it out."""

from __future__ import annotations

import os
import queue
import signal
import sys
import threading
from collections.abc import Callable
from io import FileIO
from math import inf
from opcode import opname
from time import CLOCK_MONOTONIC, clock_gettime
from types import FrameType
from typing import Any

_SLICE_SECONDS = 0.01
_STILL_SLICES = 3
_TAKES_A_LOCK = {"SETUP_WITH", "BEFORE_WITH"}


class _Wait:
    def __init__(self, deadline: float, is_long: bool) -> None:
        self.deadline, self.is_long = deadline, is_long
        self.slices = 0


class Clock:
    """For waits in `threading` and `queue`. Only those longer than `longest_wait` are ever cut short."""

    def __init__(self, stuck: Callable[[], object], is_alone: Callable[[], bool]) -> None:
        self.skipped = 0.0
        self.longest_wait = 0.0
        """At 0, waiting is left as it is."""
        self._stuck, self._is_alone = stuck, is_alone
        self._waits: dict[int, _Wait] = {}

    def install(self) -> None:
        # Only there can a blocked thread be told from one that is waiting for a core.
        if not os.path.isdir("/proc/self/task"):
            return
        internals: Any = threading
        allocate, join = internals._allocate_lock, threading.Thread.join
        in_wait, wait = threading.Condition.wait.__code__, self._wait

        class Waiter:
            def __init__(self) -> None:
                self._lock = allocate()
                self.release = self._lock.release

            def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
                return bool(self._lock.acquire(False) or (blocking and wait(self._attempt, timeout)))

            def _attempt(self, seconds: float) -> bool:
                return bool(self._lock.acquire(True, seconds))

        def join_in_slices(thread: threading.Thread, timeout: float | None = None) -> None:
            def attempt(seconds: float) -> bool:
                join(thread, seconds)
                return not threading.Thread.is_alive(thread)

            if self.longest_wait:
                wait(attempt, timeout)
            else:
                join(thread, timeout)

        def allocate_lock() -> object:
            return Waiter() if self.longest_wait and sys._getframe(1).f_code is in_wait else allocate()

        internals._allocate_lock = allocate_lock
        internals.Thread.join = join_in_slices
        internals._time = queue.time = self._now  # type: ignore[attr-defined]

    def _now(self) -> float:
        # Libraries that freeze time replace `monotonic` wherever they find it.
        return clock_gettime(CLOCK_MONOTONIC) + self.skipped

    def _wait(self, attempt: Callable[[float], bool], timeout: float | None) -> bool:
        seconds, me = inf if timeout is None else timeout, threading.get_ident()
        self._waits[me] = wait = _Wait(self._now() + seconds, seconds > self.longest_wait)
        first: dict[int, tuple[object, int]] = {}
        try:
            while not attempt(max(0, min(_SLICE_SECONDS, wait.deadline - self._now()))):
                if self._now() >= wait.deadline:
                    return False
                wait.slices += 1
                if wait.is_long and all(
                    wait.deadline <= each.deadline for each in self._waits.copy().values()
                ):
                    first = self._skip_if_still(wait, first)
            return True
        finally:
            self._waits.pop(me, None)

    def _skip_if_still(
        self, own: _Wait, first: dict[int, tuple[object, int]]
    ) -> dict[int, tuple[object, int]]:
        """`first` has each thread's place and count of slices when they were first all seen to be blocked."""
        now: dict[int, tuple[object, int]] = {}
        frames = sys._current_frames()
        for thread in threading.enumerate():
            ident = thread.ident or 0
            if wait := self._waits.get(ident):
                now[ident] = (wait, wait.slices)
            elif ident in frames and _is_blocked(frames[ident], thread):
                now[ident] = ((id(frames[ident]), frames[ident].f_lasti), -1)
            else:
                return {}
        # A library's own thread, or a signal from an alarm or a child, could still end a wait.
        alarmed = signal.getitimer(signal.ITIMER_REAL)[0]
        if alarmed or not self._is_alone() or len(now) != len(os.listdir("/proc/self/task")):
            return {}
        if now.keys() != first.keys() or any(now[i][0] != first[i][0] for i in now):
            return now
        if all(count < 0 or count >= first[i][1] + _STILL_SLICES for i, (_, count) in now.items()):
            if own.deadline == inf:
                self._stuck()
            else:
                self.skipped += max(0, own.deadline - self._now())
        return first


def _is_blocked(frame: FrameType, thread: threading.Thread) -> bool:
    """On a lock, with no timeout."""
    code = frame.f_code
    in_threading = frame.f_globals is vars(threading) and code.co_name in ("__enter__", "_acquire_restore")
    if not in_threading and opname[code.co_code[frame.f_lasti]] not in _TAKES_A_LOCK:
        return False
    try:
        with FileIO(f"/proc/self/task/{thread.native_id}/stat") as file:
            return file.readall().rpartition(b") ")[2].startswith(b"S")
    except OSError:
        return False
