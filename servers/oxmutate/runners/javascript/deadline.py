"""Time limits that hold on a busy machine."""

import time
from dataclasses import dataclass
from hashlib import sha256


@dataclass(frozen=True)
class Limit:
    seconds: float
    unloaded: float
    """What would be enough on an idle machine. It stretches by as much as the machine is overloaded."""

    @classmethod
    def of(cls, seconds: float) -> "Limit":
        return cls(seconds, seconds)


class Deadline:
    def __init__(self, limit: Limit | None) -> None:
        self._started = time.monotonic()
        self._limit, self._stretched = limit, 0.0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def has_passed(self) -> bool:
        if self._limit is None or self.elapsed < self._limit.seconds:
            return False
        self._stretched = self._stretched or self._limit.unloaded * slowdown()
        return self.elapsed >= self._stretched


def slowdown() -> float:
    """How many times longer work takes now than it would with a processor to itself."""
    started, spent, block = time.monotonic(), time.thread_time(), bytes(1 << 22)
    while time.thread_time() - spent < 0.05:
        # Hashing lets other threads run, so this measures the machine and not the interpreter's lock.
        sha256(block)
    return (time.monotonic() - started) / (time.thread_time() - spent)
