"""How far through the suite's imports a server can go before it forks for a mutant that runs at import."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence

from oxmutate.languages.python.finder import PythonMutant
from oxmutate.runners.python.worker.messages import Load

_MOVE_SECONDS = 0.25
"""What a stop must save in all, since the controls of the last one no longer count."""
_MAX_DOUBTS = 3


class Stops:
    """A stop is the moment before a module is loaded, counted from 1. At 0, the server has not moved."""

    def __init__(
        self, loads: Sequence[Load], bases: Mapping[str, int], mutants: Sequence[PythonMutant]
    ) -> None:
        self._loads, self._bases, self._mutants = dict(enumerate(loads, 1)), bases, {it.id for it in mutants}
        latest_first = list(reversed(self._loads.items()))
        self._loaded_at = {load.source: stop for stop, load in latest_first}
        self._hit_at = {probe: stop for stop, load in latest_first for probe in load.hits}
        self._chosen: list[int] = []
        self._doubts: Counter[int] = Counter()
        served = Counter(self._latest(mutant, range(1, len(loads) + 1)) for mutant in mutants)
        left, seconds = len(mutants), 0.0
        for stop in sorted(served):
            if stop and (self._loads[stop].seconds - seconds) * left > _MOVE_SECONDS:
                self._chosen.append(stop)
                seconds = self._loads[stop].seconds
            left -= served[stop]

    def of(self, mutant: PythonMutant) -> int:
        if mutant.id not in self._mutants:
            return 0
        return self._latest(mutant, self._chosen)

    def module_at(self, stop: int) -> str:
        return self._loads[stop].module

    def doubt(self, stop: int) -> None:
        """It did not fit a mutant after all, which then costs a new server."""
        self._doubts[stop] += 1
        if self._doubts[stop] >= _MAX_DOUBTS:
            self.give_up(stop)

    def give_up(self, stop: int) -> None:
        self._chosen = [each for each in self._chosen if each != stop]

    def _latest(self, mutant: PythonMutant, stops: Sequence[int]) -> int:
        lines, base = [mutant.statement_line], self._bases[mutant.source.path]
        if function := mutant.function:
            lines += range(function.line + 1, mutant.source.line_of(function.end) + 1)
        first_run = min(self._hit_at.get(base + line, len(self._loads)) for line in lines)
        earlier = reversed(stops[: bisect_right(stops, first_run)])
        return next((stop for stop in earlier if self._fits(mutant, stop)), 0)

    def _fits(self, mutant: PythonMutant, stop: int) -> bool:
        """Once its file is loaded, only a function's code can be changed, and not while the file runs."""
        path = mutant.source.path
        if stop <= self._loaded_at.get(path, stop):
            return True
        return mutant.function is not None and path not in self._loads[stop].running
