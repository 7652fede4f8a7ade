"""The places in the suite where a server can wait, having run the earlier tests that leave state."""

from bisect import bisect_right

from oxmutate.runners.python.coverage import FORK_SECONDS, Coverage
from oxmutate.runners.python.dry_runs import Baseline

_MAX_STATIONS = 8


class Stations:
    """All workers share it. Stations are past slow tests, so that a kill need not repeat those."""

    def __init__(self, baseline: Baseline, coverage: Coverage) -> None:
        self._coverage, whole, count = coverage, baseline.runs[0], len(coverage.names)
        # What a process sets up may be shared by every fork, and outlive a server that is never torn down.
        is_risky = coverage.spawns if baseline.watches_state else coverage.reaches_out
        self.last = next(filter(is_risky, coverage.leavers(0, count)), count)
        """No server runs this test or a later one itself."""
        if whole.shared or whole.has_leftovers:
            self.last = 0
        leavers = coverage.leavers(0, count) if baseline.watches_state else []
        spacing = max(2 * FORK_SECONDS, coverage.cost_watched(leavers) / _MAX_STATIONS)
        self._places, spent = [0], 0.0
        for place in leavers:
            if (spent := spent + coverage.cost_watched([place])) > spacing:
                self._places.append(place + 1)
                spent = 0

    def before(self, test: int) -> int:
        return self._places[bisect_right(self._places, min(test, self.last)) - 1]

    def give_up(self, leavers: list[int]) -> None:
        """A server was unfit to fork after these."""
        self.last = min(self.last, next(filter(self._coverage.reaches_out, leavers), leavers[0]))
