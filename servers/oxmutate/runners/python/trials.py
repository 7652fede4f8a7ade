"""Decide mutants on one worker, each in the fastest way that gives the verdict of a whole fresh run.

Tests always run in the suite's order. A mutant survives only when every test from the first that can see it
has passed. A failure is a kill only when the same tests, from the same state, pass without the mutant.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

from oxmutate.languages.python.finder import PythonMutant
from oxmutate.mutants import Status, Verdict
from oxmutate.runners.plain import PlainRunner
from oxmutate.runners.python.coverage import Coverage, Reach, case_named
from oxmutate.runners.python.dry_runs import Baseline
from oxmutate.runners.python.worker.messages import (
    CLEAN,
    FAILED,
    NO_MEMORY,
    PASSED,
    TIMED_OUT,
    UNSURE,
    Order,
    Result,
)
from oxmutate.runners.python.workers import Worker, WorkerLost

_STATUSES = {
    PASSED: Status.SURVIVED,
    FAILED: Status.KILLED,
    TIMED_OUT: Status.TIMEOUT,
    NO_MEMORY: Status.TIMEOUT,
}
_DETECTIONS = (FAILED, TIMED_OUT, NO_MEMORY)
_FLAKY_FAILURES = 6
_MAX_TRIALS = 10
_FORK_SECONDS = 0.01
_SHORTCUT_SHARE = 0.25
"""Of the suite's time, how much may go on tests that a survivor has to run again."""
_SHORTCUT_MIN_SAVING = 0.1
_SHORTCUT_REWARD = 4


@dataclass
class Plan:
    """What all workers share."""

    baseline: Baseline
    coverage: Coverage
    plain: PlainRunner
    last_position: int
    """No warm server runs this test or a later one itself."""
    preparation: Order | None = None
    prepare_cold: bool = False
    passes_until: dict[int, int] = field(default_factory=dict)
    """By a warm server's position: the tests from there up to this one pass in a fork with no mutant."""
    shortcuts: dict[tuple[int, tuple[int, ...]], bool] = field(default_factory=dict)
    shortcut_credit: int = 20
    """It runs out where nearly all mutants survive, and shortcuts would only add to the work."""

    def runs_warm(self, mutant: PythonMutant) -> bool:
        reach = self.coverage.reach(mutant)
        return self.baseline.warm and self.is_local(reach) and mutant.function is not None

    def is_local(self, reach: Reach) -> bool:
        """Only the tests that run the mutant, and those after them, can see it."""
        return self.coverage.in_order and not reach.static and not reach.exposed

    def limit(self, waited: float) -> bool:
        return self.baseline.time.is_overdue(waited)


class Trials:
    def __init__(self, plan: Plan, worker: Worker) -> None:
        self._plan, self._worker, self._coverage = plan, worker, plan.coverage
        self._may_warm = True
        self._last_trial: tuple[bool, Sequence[int]] = (False, ())

    def decide(self, mutant: PythonMutant, waiting: int) -> Verdict:
        """`waiting` is how many more mutants this worker is likely to get."""
        reach, cases = self._coverage.reach(mutant), self._coverage.cases
        try:
            result, wavered = self._settle(mutant, reach, waiting)
        except WorkerLost:
            self._worker.stop()
            result, wavered = Result(UNSURE), False
        # A crash may be the fork's fault, and only a fresh process can say what an early exit means.
        status = _STATUSES.get(result.outcome) or self._plan.plain.judge(mutant)
        killer = None
        if status is Status.KILLED and result.failed_at is not None:
            known = self._coverage.in_order and result.total == len(cases)
            killer = cases[result.failed_at] if known else case_named(result.failed)
        # A module that is first imported inside a test still runs at import.
        static = reach.static or (mutant.function is None and bool(reach.tests))
        covered_by = cases if static else tuple(cases[place] for place in reach.tests)
        if not covered_by and status is Status.SURVIVED:
            status = Status.NO_COVERAGE
        elif not covered_by and killer:
            covered_by = (killer,)
        flaky = wavered or reach.flaky or result.failed in self._plan.baseline.flaky
        reason = {NO_MEMORY: "it reached the memory limit"}.get(result.outcome)
        if status is Status.KILLED and result.failed_at is None and result.outcome == FAILED:
            reason = (
                f"{result.failed} failed to load" if result.failed else "the suite failed outside any test"
            )
        return Verdict(mutant, status, covered_by, killer, flaky, static, reason)

    def _settle(self, mutant: PythonMutant, reach: Reach, waiting: int) -> tuple[Result, bool]:
        """Repeat a failure that may be chance. Also says whether the trials disagreed."""
        results = [self._try(mutant, reach, waiting)]
        if not self._worker_is_sound(results[0]):
            self._worker.stop()
            results = [self._try(mutant, reach, 0)]
        while len(results) < _MAX_TRIALS and (needed := self._failures_needed(results[-1], reach)):
            if sum(result.failed == results[-1].failed for result in results) >= needed:
                break
            results.append(self._try(mutant, reach, 0))
        return results[-1], len({result.failed for result in results}) > 1

    def _worker_is_sound(self, result: Result) -> bool:
        """Another process sees more than a fork does, such as caches that outlast a mutant. So when a
        test that starts one fails, it must pass here and now without the mutant."""
        coverage, place = self._coverage, result.failed_at
        if place is None or result.total != len(coverage.names) or not coverage.spawns(place):
            return True
        warm, tests = self._last_trial
        tests = [each for each in tests if each <= place]
        return self._worker.is_started and self._send(Order(tests=tests, quick=True), warm).outcome == PASSED

    def _failures_needed(self, result: Result, reach: Reach) -> int:
        if result.outcome != FAILED or result.failed_at is None:
            return 0
        if result.failed in self._plan.baseline.doubtful:
            return _FLAKY_FAILURES
        if result.total != len(self._coverage.names) or not self._coverage.in_order:
            return 1
        return 2 if self._coverage.may_fail_by_chance(result.failed_at, reach) else 1

    def _try(self, mutant: PythonMutant, reach: Reach, waiting: int) -> Result:
        plan, blind = self._plan, self._coverage.blind
        if not plan.is_local(reach):
            return self._whole(mutant)
        if not reach.tests and not blind:
            return Result(PASSED)
        first = min([*reach.tests[:1], *blind[:1]])
        warm = plan.runs_warm(mutant) and self._warm_at(first, waiting)
        if not reach.tests:
            result = self._run(mutant, warm, blind)
            return result if result.outcome == PASSED else self._whole(mutant)
        start = self._worker.position if warm else 0
        if plan.shortcut_credit > 0 and (shortcut := self._shortcut(reach.tests, start)):
            result = self._run(mutant, warm, shortcut)
            if result.outcome in _DETECTIONS and self._shortcut_holds(result, shortcut, warm):
                plan.shortcut_credit += _SHORTCUT_REWARD
                return result
            plan.shortcut_credit -= 1
        if warm and self._worker.is_warm:
            result = self._run(mutant, True)
            if result.outcome in _STATUSES and (result.outcome == PASSED or self._passes_unmutated(result)):
                return result
        return self._whole(mutant)

    def _whole(self, mutant: PythonMutant) -> Result:
        result = self._run(mutant, False)
        if result.outcome == UNSURE:
            result = self._run(mutant, False, quick=False)
        return result

    def _run(
        self, mutant: PythonMutant, warm: bool, tests: Sequence[int] | None = None, quick: bool = True
    ) -> Result:
        function, text = None, mutant.mutated()
        if warm and mutant.function:
            text = mutant.mutated_in_place()
            function = (mutant.function.name, mutant.function.first_line, mutant.mutated_function())
        order = Order(tests=tests, quick=quick, mutated=mutant.source.path, function=function)
        rest = range(self._worker.position if warm else 0, len(self._coverage.names))
        self._last_trial = (warm, rest if tests is None else tests)
        return self._send(order, warm, text)

    def _send(self, order: Order, warm: bool, text: str | None = None) -> Result:
        plan, worker = self._plan, self._worker
        if not worker.is_started and (warm or worker.start() != CLEAN):
            raise WorkerLost
        preparation = plan.preparation if warm or plan.prepare_cold else None
        if preparation:
            worker.prepare(preparation, warm)
        quick = order.quick and plan.baseline.quick
        bundled = preparation.bundled if preparation and quick and not warm else ()
        order = order._replace(quick=quick, bundled=bundled, left_out=plan.baseline.left_out)
        return worker.run(order._replace(cpu_seconds=plan.baseline.time.cpu_limit), plan.limit, warm, text)

    def _warm_at(self, first: int, waiting: int) -> bool:
        """Let the server itself run the tests before the first that can see the mutant, where that pays."""
        plan, worker, seconds = self._plan, self._worker, self._coverage.seconds
        if not worker.is_started and worker.start() != CLEAN:
            raise WorkerLost
        if self._may_warm and (not worker.is_warm or worker.position > first):
            self._may_warm = worker.warm_up(plan.baseline.left_out, plan.limit)
        start, target = worker.position, min(first, plan.last_position)
        if worker.is_warm and target > start:
            cost = seconds(start, len(self._coverage.names)) + _FORK_SECONDS
            if seconds(start, target) * waiting > cost and not worker.advance(
                target, plan.baseline.quick, plan.limit
            ):
                plan.last_position = min(plan.last_position, start)
                return self._warm_at(first, waiting)
        return worker.is_warm

    def _shortcut(self, covering: Sequence[int], start: int) -> list[int]:
        """The first covering tests, if running only them would skip much."""
        seconds = self._coverage.seconds
        budget = _SHORTCUT_SHARE * seconds(start, len(self._coverage.names))
        chosen, spent = [], 0.0
        for place in covering:
            if spent + seconds(place, place + 1) > budget:
                break
            chosen.append(place)
            spent += seconds(place, place + 1)
        saved = seconds(start, chosen[-1] + 1) - spent if chosen else 0
        return chosen if saved > max(_SHORTCUT_MIN_SAVING, spent) and not self._plan.baseline.doubtful else []

    def _shortcut_holds(self, result: Result, shortcut: list[int], warm: bool) -> bool:
        """Without the tests that were skipped, these must still pass and take the paths that they took in the
        whole run. Otherwise they depend on those tests, and their failure proves nothing."""
        last = shortcut[-1] if result.failed_at is None else result.failed_at
        tests = tuple(shortcut[: bisect_left(shortcut, last) + 1])
        position = self._worker.position if warm else 0
        known = self._plan.shortcuts
        if (position, tests) not in known:
            control = self._send(Order(tests=tests, quick=True, observe=True, probed=True), warm)
            steps = [step for step in control.steps if step.name]
            known[position, tests] = control.outcome == PASSED and all(
                self._coverage.took_the_same_path(place, step)
                for place, step in zip(tests, steps, strict=True)
            )
        return known[position, tests]

    def _passes_unmutated(self, result: Result) -> bool:
        """The dry run proved this at the start. A later fork might upset a test, as by its new pid."""
        position, count = self._worker.position, len(self._coverage.names)
        needed = count if result.failed_at is None else result.failed_at + 1
        known = self._plan.passes_until
        if position and known.get(position, 0) < needed:
            stop = min(count, 2 * needed - position)
            if self._send(Order(tests=list(range(position, stop)), quick=True), True).outcome != PASSED:
                self._plan.last_position = 0
                self._worker.cool()
                return False
            known[position] = stop
        return True
