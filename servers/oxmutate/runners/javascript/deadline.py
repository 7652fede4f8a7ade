"""Time limits that hold on a busy machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Limit:
    """A time limit that stretches when the machine is busy."""

    seconds: float
    unloaded: float
    """What would be enough on an idle machine. It stretches by as much as the machine is overloaded."""

    @classmethod
    def of(cls, seconds: float) -> "Limit":
        """Make a limit of this many seconds, as measured on an idle machine."""
        return cls(seconds, seconds)

    def longer(self, seconds: float) -> "Limit":
        return Limit(self.seconds + seconds, self.unloaded + seconds)


class Deadline:
    """A timer that starts when it is made, and passes at its limit. With no limit it never passes."""

    def __init__(self, limit: Limit | None) -> None:
        self._started = time.monotonic()
        self._limit, self._stretched = limit, 0.0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def has_passed(self, slowdown: Callable[[], float]) -> bool:
        """Whether the time is up, allowing for the machine's present load, which `slowdown` measures."""
        if self._limit is None or self.elapsed < self._limit.seconds:
            return False
        self._stretched = self._stretched or self._limit.unloaded * slowdown()
        return self.elapsed >= self._stretched
