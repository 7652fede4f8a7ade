"""Move one worker's servers to where a trial needs them, and send it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from oxmutate.languages.python.finder import PythonMutant
from oxmutate.mutants import Footprint
from oxmutate.runners.python.coverage import FORK_SECONDS
from oxmutate.runners.python.plan import Plan
from oxmutate.runners.python.worker.messages import (
    CLEAN,
    COLLECT,
    NO_MEMORY,
    PASSED,
    TIMED_OUT,
    UNSURE,
    Order,
    Result,
)
from oxmutate.runners.python.workers import Worker, WorkerLost
from oxmutate.timing import time_limit

_SCOUT_CPU_SECONDS = 0.05


class Driver:
    def __init__(self, plan: Plan, worker: Worker) -> None:
        self._plan, self._worker, self._coverage = plan, worker, plan.coverage
        self.last_trial: tuple[bool, Sequence[int]] = (False, ())
        """Whether it was warm, and the tests that it could have run."""
        self.was_cut_off = False
        """Since this was last cleared, a trial may have ended without its teardown."""
        self._is_in_place = False
        """Its mutant left each function on its own lines."""
        self._may_warm = True
        self._root = Path()

    def scout(self, mutant: PythonMutant, tests: Sequence[int]) -> Result:
        seconds = _SCOUT_CPU_SECONDS + 4 * self._coverage.cost(tests)
        order = self._readied(
            Order(tests=tests, mutated=mutant.source.path, function=_function_of(mutant)), True
        )
        self.last_trial, self._is_in_place = (True, tests), True
        return self._noted(self._worker.scout(order._replace(cpu_seconds=seconds), self._plan.limit))

    def run(self, mutant: PythonMutant, warm: bool, order: Order, quick: bool = True) -> Result:
        self._is_in_place = mutant.function is not None and (warm or self._worker.stop_reached > 0)
        function = _function_of(mutant) if self._is_in_place else None
        text = mutant.mutated_in_place() if self._is_in_place else mutant.mutated()
        order = order._replace(quick=quick, mutated=mutant.source.path, function=function)
        rest = range(self._worker.position if warm else 0, len(self._coverage.names))
        self.last_trial = (warm, rest if order.tests is None or order.reaching else order.tests)
        longest_wait = self._plan.baseline.time.cpu_limit if self._plan.baseline.quick else 0
        result = self.send(order._replace(longest_wait=longest_wait), warm, text)
        # Only sitting the waits out can tell whether they fit in the time limit.
        if result.hurried and result.outcome in (PASSED, UNSURE):
            result = self.send(order, warm, text)
        if result.failed_at is None or result.total != len(self._coverage.names):
            return result
        return result._replace(was_slow=result.seconds > time_limit(self._coverage.cost([result.failed_at])))

    def send(self, order: Order, warm: bool, text: str | None = None) -> Result:
        return self._noted(self._worker.run(self._readied(order, warm), self._plan.limit, warm, text))

    def _noted(self, result: Result) -> Result:
        is_outside_a_test = result.outcome != PASSED and result.failed_at is None
        self.was_cut_off |= is_outside_a_test or result.outcome in (TIMED_OUT, NO_MEMORY)
        return result

    def go_to(self, stop: int) -> None:
        plan, worker = self._plan, self._worker
        if worker.stop_reached > stop:
            worker.stop()
        if worker.stop_reached < stop:
            how = self._readied(Order(quick=True, until=plan.stops.module_at(stop)), False)
            if not worker.go_on(stop, how, plan.limit):
                plan.stops.give_up(stop)

    def _readied(self, order: Order, warm: bool) -> Order:
        """The order with all that the dry runs settled, once its server is ready for it."""
        plan, worker, baseline = self._plan, self._worker, self._plan.baseline
        if (warm and not worker.is_warm) or (not worker.is_started and worker.start() != CLEAN):
            raise WorkerLost
        preparation = plan.preparation if warm or plan.prepare_cold else None
        if preparation:
            worker.prepare(preparation, warm)
        quick, self._root = order.quick and baseline.quick, worker.root
        return order._replace(
            quick=quick,
            traced=baseline.traced,
            bundled=preparation.bundled if preparation and quick and not warm else (),
            left_out=baseline.left_out,
            cpu_seconds=baseline.time.cpu_limit,
        )

    def warm_at(self, first: int, waiting: int) -> bool:
        """Let the server itself run the tests before the first that can see the mutant, where that pays."""
        plan, worker, coverage = self._plan, self._worker, self._coverage
        if not worker.is_started and worker.start() != CLEAN:
            raise WorkerLost
        if self._may_warm and (not worker.is_warm or worker.position > first):
            self._may_warm = worker.warm_up(self._collecting, plan.limit)
        if worker.is_warm and (leavers := coverage.leavers(worker.position, min(first, plan.stations.last))):
            cost = coverage.cost(range(worker.position, len(coverage.names))) + FORK_SECONDS
            # No scout goes past one.
            saving = (coverage.cost(leavers) + FORK_SECONDS) * waiting
            if saving > cost and not worker.advance(leavers, self._collecting, plan.limit):
                plan.stations.give_up(leavers)
                return self.warm_at(first, waiting)
        return worker.is_warm

    def close_to(self, test: int) -> AbstractContextManager[None]:
        """Inside, warm trials start from the last station before it, unless the worker has gone cold."""
        plan, worker = self._plan, self._worker
        station = plan.stations.before(test)
        if station <= worker.position or not worker.is_warm:
            return nullcontext()
        leavers = self._coverage.leavers(0, station)
        if worker.post(leavers, self._collecting, plan.limit):
            return worker.at(station)
        plan.stations.give_up(leavers)
        return nullcontext()

    @cached_property
    def _collecting(self) -> Order:
        baseline, coverage = self._plan.baseline, self._coverage
        how = Order(COLLECT, quick=True, traced=True, watch_state=baseline.watches_state)
        return how._replace(left_out=baseline.left_out, lineup=coverage.lineup, renamed=coverage.renamed)

    def footprint(self, mutant: PythonMutant, result: Result) -> Footprint | None:
        footprint = self._plan.observer.footprint(result.seen, self._root)
        lost = mutant.original.count("\n") - mutant.replacement.count("\n")
        if footprint is None or not lost or self._is_in_place:
            return footprint
        # The whole file was compiled, with its later functions on other lines.
        path, last = mutant.source.path, mutant.source.line_of(mutant.end) - lost
        moved = {(file, n + lost if file == path and n > last else n) for file, n in footprint.functions}
        return replace(footprint, functions=moved)


def _function_of(mutant: PythonMutant) -> tuple[str, int, str]:
    assert mutant.function
    return mutant.function.name, mutant.function.first_line, mutant.mutated_function()
