"""Time limits that mean the same on a busy machine as on an idle one."""

import time
from dataclasses import dataclass

from oxmutate.timing import time_limit

_SAMPLE_SECONDS = 0.03
_MAX_SLOWDOWN = 20


@dataclass(frozen=True)
class SuiteTime:
    """Of a whole run in a fresh process."""

    measured: float
    idle: float
    """What it would have been with a core to itself."""

    @classmethod
    def just_measured(cls, wall: float, cpu: float) -> "SuiteTime":
        return cls(wall, min(wall, max(cpu, wall / _slowdown())))

    @property
    def cpu_limit(self) -> float:
        return time_limit(self.idle)

    def is_overdue(self, waited: float) -> bool:
        """For a trial that hangs without using the CPU, and so never reaches its own limit."""
        return waited > time_limit(self.measured) and waited > self.cpu_limit * _slowdown()


def _slowdown() -> float:
    """How many times longer work takes now than it would with a core to itself."""
    wall, cpu = time.monotonic(), time.thread_time()
    while time.thread_time() - cpu < _SAMPLE_SECONDS:
        pass
    return min((time.monotonic() - wall) / _SAMPLE_SECONDS, _MAX_SLOWDOWN)
