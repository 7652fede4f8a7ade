"""Searches a history for the step after which a test fails."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import pairwise

from oxwatch.supervisor.checking.trials import StateVerdict

_MOST_UNKNOWN = 10
"""After so many states where the test cannot be run, the answer is the range that is left."""
_VARYING = re.compile(r"0x[0-9a-f]+|[\d.]+|/tmp/\S+|\s+")


@dataclass
class Search:
    """A binary search for one test. It passes in the state `good`, and fails in the later state `bad`.

    `narrow` moves the two together. They are true at every moment, so a search that runs out of time still
    gives a range. They end more than one apart if the test cannot be run in the states between them.
    """

    good: int
    bad: int
    message: str
    """How the test fails in the last state."""
    result_in: Callable[[int], Awaitable[StateVerdict]]

    async def narrow(self) -> None:
        """Move `good` and `bad` together, by running the test on the states between them."""
        # A test may have been broken, mended and broken again. So first look for where today's failure began.
        low = self.good
        while self.bad - low > 1:
            result = await self.result_in(middle := (low + self.bad) // 2)
            if result.status == "failed" and _VARYING.sub("", result.message) == _VARYING.sub(
                "", self.message
            ):
                self.bad = middle
            else:
                low = middle
                self.good = middle if result.status == "passed" else self.good
        # If it failed in another way just before that, or could not run, go back to where it last passed.
        unknown: set[int] = set()
        while len(unknown) < _MOST_UNKNOWN and (state := self._next_to_try(unknown)) is not None:
            match (await self.result_in(state)).status:
                case "passed":
                    self.good = state
                case "failed":
                    self.bad = state
                case "unknown":
                    unknown.add(state)

    def _next_to_try(self, unknown: set[int]) -> int | None:
        """Return the middle of the widest stretch of states that have not been tried."""
        edges = [self.good, *sorted(state for state in unknown if self.good < state < self.bad), self.bad]
        width, start = max((end - start, start) for start, end in pairwise(edges))
        return start + width // 2 if width > 1 else None
