"""Run tests with one mutant in place, or with none, on one worker."""

from collections.abc import Sequence
from dataclasses import replace

from oxmutate.languages.python.finder import PythonMutant
from oxmutate.mutants import Footprint
from oxmutate.runners.python.coverage import FORK_SECONDS
from oxmutate.runners.python.plan import Plan
from oxmutate.runners.python.shortcuts import Shortcut
from oxmutate.runners.python.timing import SuiteTime
from oxmutate.runners.python.worker.messages import (
    CLEAN,
    COLLECT,
    FAILED,
    NO_MEMORY,
    PASSED,
    TIMED_OUT,
    UNSURE,
    Order,
    Result,
)
from oxmutate.runners.python.workers import Worker, WorkerLost
from oxmutate.timing import time_limit

DETECTIONS = (FAILED, TIMED_OUT, NO_MEMORY)
UNCONFIRMED = Result("unconfirmed")
"""The mutant has passed the tests that run its line, and has yet to meet the others."""


class Trials:
    """Runs trials for one mutant in one stage. The reference path and the shortcuts work through it.

    A trial is a fork of the worker's warm server if `warm` is set, and otherwise of the server that has not
    yet collected. `waiting` is how many more mutants the worker is likely to get.
    """

    def __init__(
        self, plan: Plan, worker: Worker, mutant: PythonMutant, waiting: int, is_first_stage: bool
    ) -> None:
        self.plan, self.worker, self.mutant, self.coverage = plan, worker, mutant, plan.coverage
        self.reach, self.passed = plan.coverage.reach(mutant), plan.passed[mutant.id]
        self.last_trial: tuple[bool, Sequence[int]] = (False, ())
        """Whether the last trial was warm, and the tests that it could have run."""
        self.was_cut_off = False
        """A trial may have ended without its teardown."""
        self.had_short_limit = False
        """The last trial had only the time limit of its own tests, so a timeout must be confirmed."""
        self._waiting, self.is_first_stage = waiting, is_first_stage
        self._is_in_place = False
        """The last trial's mutant left each function on its own lines."""

    @property
    def warm(self) -> bool:
        """Whether this mutant's next trial can fork from the worker's warm server."""
        worker = self.worker
        return worker.is_warm and worker.position <= self.reach.first and self.plan.runs_warm(self.mutant)

    @property
    def position(self) -> int:
        """How many of the suite's tests lie behind the server that the next trial forks from."""
        return self.worker.position if self.warm else 0

    def run(self, order: Order, warm: bool | None = None) -> Result:
        """Run a trial with the mutant in place, using the shortcuts that make a trial cheaper."""
        warm = self.warm if warm is None else warm
        if not warm:
            self._move_to(self.plan.fork_points.of(self.mutant))
        baseline, uses = self.plan.baseline, self.plan.job.uses
        order = order._replace(quick=True, check_loops=uses(Shortcut.ENDLESS_LOOPS))
        may_skip_waits = baseline.quick and uses(Shortcut.SKIPPED_WAITS)
        result = self._run(order._replace(longest_wait=may_skip_waits * baseline.time.cpu_limit), warm)
        # Only a run with real waits can tell whether they fit in the time limit.
        return (
            self._run(order, warm) if result.skipped_a_wait and result.outcome in (PASSED, UNSURE) else result
        )

    def run_plainly(self) -> Result:
        """Run the whole suite with the mutant and with no shortcut, from before any source was loaded."""
        self._move_to(0)
        return self._run(Order(), warm=False)

    def run_without_mutant(self, order: Order, warm: bool) -> Result:
        return self._send(order._replace(quick=True), warm, self.plan.baseline.time)

    def run_in_shared_process(self, tests: Sequence[int], cpu_seconds: float) -> Result:
        """Run these tests with the mutant in the long-lived process that mutants share, not in a new fork."""
        order = Order(tests=tests, mutated=self.mutant.source.path, function=self._function())
        self.last_trial, self._is_in_place, self.had_short_limit = (True, tests), True, False
        order = self._completed(order, True)._replace(cpu_seconds=cpu_seconds)
        return self._noted(self.worker.run_in_shared_process(order, self.plan.baseline.time.is_overdue))

    def warm_up(self) -> None:
        """Start a warm server that has run no test which can see the mutant, if the suite allows one."""
        self._start()
        if self.plan.runs_warm(self.mutant) and self.worker.may_warm and not self.warm:
            self.worker.may_warm = self.worker.warm_up(self._collecting(), self.plan.baseline.time.is_overdue)

    def advance(self, position: int) -> None:
        """Let the warm server itself run the stateful tests before a position, where that pays."""
        plan, worker, coverage = self.plan, self.worker, self.coverage
        tests = coverage.stateful_tests(worker.position, min(position, self.reach.first, plan.last_position))
        # A kill may then need a run of the rest with no mutant, to show that the server is sound.
        checked = range(worker.position, len(coverage.names)) if plan.baseline.watches_state else tests
        saving = (coverage.cost(tests) + FORK_SECONDS) * self._waiting
        if not self.warm or not tests or saving < coverage.cost(checked) + FORK_SECONDS:
            return
        if not worker.advance(tests, self._collecting(), plan.baseline.time.is_overdue):
            culprit = next((place for place in tests if coverage.steps[place].had_side_effects), tests[0])
            plan.last_position = min(plan.last_position, culprit)
            self.warm_up()
            self.advance(position)

    def footprint(self, result: Result) -> Footprint | None:
        """Return all that the last trial ran and read, or None if part of it went unseen."""
        mutant, observer = self.mutant, self.plan.observer
        footprint = observer.footprint(result.seen, self.worker.root) if observer else None
        lost = mutant.original.count("\n") - mutant.replacement.count("\n")
        if footprint is None or not lost or self._is_in_place:
            return footprint
        # The whole file was compiled, with its later functions on other lines.
        path, last = mutant.source.path, mutant.source.line_of(mutant.end) - lost
        moved = {(file, n + lost if file == path and n > last else n) for file, n in footprint.functions}
        return replace(footprint, functions=moved)

    def _run(self, order: Order, warm: bool) -> Result:
        """Put the mutant into the order, choose a time limit, and run the trial."""
        mutant, coverage = self.mutant, self.coverage
        self._is_in_place = mutant.function is not None and (warm or self.worker.fork_point > 0)
        text = mutant.mutated_in_place() if self._is_in_place else mutant.mutated()
        order = order._replace(
            mutated=mutant.source.path, function=self._function() if self._is_in_place else None
        )
        rest = range(self.worker.position if warm else 0, len(coverage.names))
        self.last_trial = (warm, rest if order.tests is None or order.covering else order.tests)
        time = self.plan.baseline.time
        own_seconds = coverage.cost(self.last_trial[1]) + coverage.slowest_start
        self.had_short_limit = self.is_first_stage and 2 * time_limit(own_seconds) < time.cpu_limit
        result = self._send(
            order, warm, SuiteTime(own_seconds, own_seconds) if self.had_short_limit else time, text
        )
        if result.failed_at is None or result.total != len(coverage.names):
            return result
        return result._replace(was_slow=result.seconds > time_limit(coverage.cost([result.failed_at])))

    def _send(self, order: Order, warm: bool, time: SuiteTime, text: str | None = None) -> Result:
        """Complete an order and have the worker run it. `text` is the mutated file's content.

        An order that has its own `cpu_seconds` keeps that limit, and may wait for a few times as long.
        """
        own = order.cpu_seconds
        order = self._completed(order, warm)._replace(cpu_seconds=own or time.cpu_limit)
        limit = (lambda waited: waited > 4 * own) if own else time.is_overdue
        return self._noted(self.worker.run(order, limit, warm, text))

    def _noted(self, result: Result) -> Result:
        """Record whether a trial may have ended without its teardown, and return its result unchanged."""
        is_outside_a_test = result.outcome != PASSED and result.failed_at is None
        self.was_cut_off |= is_outside_a_test or result.outcome in (TIMED_OUT, NO_MEMORY)
        return result

    def _move_to(self, point: int) -> None:
        """Bring the server that has not collected to this point of the suite's imports."""
        plan, worker = self.plan, self.worker
        if worker.fork_point > point:
            worker.stop()
        if worker.fork_point < point:
            how = self._completed(Order(quick=True, until=plan.fork_points.module_at(point)), False)
            if not worker.import_until(point, how, plan.baseline.time.is_overdue):
                plan.fork_points.give_up(point)

    def _completed(self, order: Order, warm: bool) -> Order:
        """Start the worker if needed, and return the order with the baseline's settings filled in."""
        if warm and not self.worker.is_warm:
            raise WorkerLost
        self._start()
        baseline = self.plan.baseline
        quick = order.quick and baseline.quick
        return order._replace(
            quick=quick,
            traced=baseline.traced,
            bundled=self.plan.bundled if quick and not warm else (),
            left_out=() if warm else baseline.left_out,
            failing=list(baseline.failing),
        )

    def _collecting(self) -> Order:
        """Make the order for a server to collect the tests and become a warm server."""
        order = Order(COLLECT, quick=True, watch_state=self.plan.baseline.watches_state)
        order = order._replace(order_digest=self.coverage.order_digest, renamed=self.coverage.renamed)
        return self._completed(order, warm=False)._replace(bundled=())

    def _start(self) -> None:
        if not self.worker.is_started and self.worker.start() != CLEAN:
            raise WorkerLost

    def _function(self) -> tuple[str, int, str]:
        """Return the mutated function's name, first line and new text, as an order carries them."""
        assert self.mutant.function
        return self.mutant.function.name, self.mutant.function.first_line, self.mutant.mutated_function()
