"""Decide mutants on one worker, each in the fastest way that gives the verdict of a whole fresh run.

Tests always run in the suite's order. A mutant survives only when every test that can see it has passed, be
that by running it or through what an earlier test left. A failure after some tests were skipped is a kill
only when that test, with no mutant, can do without them.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from oxkit import Exit, OxError
from oxmutate.languages.python.finder import PythonMutant
from oxmutate.mutants import DETECTED, Footprint, Status, Verdict
from oxmutate.runners.python.choosing import FORK_SECONDS, Chooser
from oxmutate.runners.python.coverage import Coverage, Reach, case_named
from oxmutate.runners.python.dry_runs import Baseline, names
from oxmutate.runners.python.observation import Observer
from oxmutate.runners.python.stops import Stops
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
    Seen,
)
from oxmutate.runners.python.workers import Worker, WorkerLost
from oxmutate.timing import time_limit

_STATUSES = {
    PASSED: Status.SURVIVED,
    FAILED: Status.KILLED,
    TIMED_OUT: Status.TIMEOUT,
    NO_MEMORY: Status.TIMEOUT,
}
_DETECTIONS = (FAILED, TIMED_OUT, NO_MEMORY)
_FLAKY_FAILURES = 6
_MAX_TRIALS = 10
_SCOUT_CPU_SECONDS = 0.05
_NEVER_REACHED = Result(PASSED, seen=Seen(variables=(), complete=True), left_state=False)


@dataclass
class Plan:
    """What all workers share."""

    baseline: Baseline
    coverage: Coverage
    chooser: Chooser
    observer: Observer
    judge_afresh: Callable[[PythonMutant], Status]
    last_position: int
    """No warm server runs this test or a later one itself."""
    stops: Stops = field(default_factory=lambda: Stops((), {}, ()))
    preparation: Order | None = None
    prepare_cold: bool = False
    passes_until: dict[int, int] = field(default_factory=dict)
    """By a warm server's position: the tests from there up to this one pass in a fork with no mutant."""
    controls: dict[tuple[int, tuple[int, ...]], bool] = field(default_factory=dict)
    """By a server's position and some tests: whether, with no mutant, they can do without the others."""
    openings: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    """By a stop and an opening: how many tests it collects, and how many come as in the whole."""

    def runs_warm(self, mutant: PythonMutant) -> bool:
        reach = self.coverage.reach(mutant)
        return self.baseline.warm and self.is_local(reach) and mutant.function is not None

    def is_local(self, reach: Reach) -> bool:
        """Only the tests that run the mutant, and those after them, can see it."""
        return self.coverage.in_order and not reach.static and not reach.exposed

    def limit(self, waited: float) -> bool:
        return self.baseline.time.is_overdue(waited)


class Trials:
    """One worker's share of the mutants."""

    def __init__(self, plan: Plan, worker: Worker) -> None:
        self._plan, self._worker, self._coverage = plan, worker, plan.coverage
        self._may_warm = True
        self._is_in_place = False
        """The last trial's mutant left each function on its own lines."""
        self._root = Path()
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
        status = _STATUSES.get(result.outcome) or self._plan.judge_afresh(mutant)
        if self._plan.baseline.runs[0].shared and (status is Status.TIMEOUT or result.failed_at is None):
            self._check_what_is_shared(mutant, status)
        killer = None
        if result.outcome in _DETECTIONS and result.failed_at is not None:
            killer = case_named(result.failed)
            if self._coverage.in_order and result.total == len(cases):
                killer = cases[result.failed_at]
                self._plan.chooser.remember(mutant, result.failed_at)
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
        verdict = Verdict(mutant, status, covered_by, killer, flaky, static, reason)
        if result.outcome not in _STATUSES or not self._plan.baseline.traced:
            return verdict
        # The time of earlier tests counts toward a timeout.
        leaves_state = result.left_state or status is Status.TIMEOUT
        return replace(verdict, footprint=self._footprint(mutant, result), leaves_state=leaves_state)

    def _check_what_is_shared(self, mutant: PythonMutant, status: Status) -> None:
        """A trial that is cut off may leave something outside its copy that kills every later mutant."""
        if status not in DETECTED or self._plan.baseline.doubtful:
            return
        with suppress(WorkerLost):
            if self._send(Order(quick=True), False).outcome == FAILED:
                shared, line = self._plan.baseline.runs[0].shared, mutant.source.line_of(mutant.start)
                where = f"{mutant.source.path}:{line}"
                message = f"the suite no longer passes: a mutant at {where} left {shared} in disorder"
                fix = f"clear that up, end {where} with `# oxmutate: ignore`, and run again"
                raise OxError("suite", message, fix=fix, code=Exit.PROJECT)

    def _footprint(self, mutant: PythonMutant, result: Result) -> Footprint | None:
        footprint = self._plan.observer.footprint(result.seen, self._root)
        lost = mutant.original.count("\n") - mutant.replacement.count("\n")
        if footprint is None or not lost or self._is_in_place:
            return footprint
        # The whole file was compiled, with its later functions on other lines.
        path, last = mutant.source.path, mutant.source.line_of(mutant.end) - lost
        moved = {(file, n + lost if file == path and n > last else n) for file, n in footprint.functions}
        return replace(footprint, functions=moved)

    def _settle(self, mutant: PythonMutant, reach: Reach, waiting: int) -> tuple[Result, bool]:
        """Repeat a failure that may be chance. Also says whether the trials disagreed."""
        results = [self._try(mutant, reach, waiting)]
        if not self._worker_is_sound(results[0]):
            self._worker.stop()
            results = [self._whole(mutant)]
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
        by_chance = self._coverage.may_fail_by_chance(result.failed_at, reach) and not result.was_slow
        return 2 if result.hurried or by_chance else 1

    def _try(self, mutant: PythonMutant, reach: Reach, waiting: int) -> Result:
        plan, blind, count = self._plan, self._coverage.blind, len(self._coverage.names)
        if not plan.runs_warm(mutant):
            self._go_to(plan.stops.of(mutant))
        if not plan.is_local(reach):
            return self._opening(mutant, reach) or self._whole(mutant)
        if not reach.tests and not blind:
            return _NEVER_REACHED
        first = min([*reach.tests[:1], *blind[:1]])
        warm = plan.runs_warm(mutant) and self._warm_at(first, waiting)
        if not reach.tests:
            result = self._run(mutant, warm, Order(tests=blind))
            return result if result.outcome == PASSED else self._whole(mutant)
        start, tried = self._worker.position if warm else 0, set[int]()
        if warm and plan.baseline.watches_state and not reach.flaky:
            if caught := self._scout(mutant, reach, tried):
                return caught
            warm = self._worker.is_warm
            start = start if warm else 0
        needed = plan.chooser.needed(reach, start)
        watch = warm and plan.baseline.watches_state and plan.chooser.pays_to_watch(needed)
        opening = needed.reaching[-1] + 1 if watch else needed.reaching[0]
        otherwise = [place for place in needed.tests if place < opening] if warm else range(opening)
        otherwise = [*otherwise, *(range(opening, count) if needed.is_open or not watch else ())]
        guesses = (
            () if plan.baseline.doubtful else plan.chooser.guesses(mutant, reach, otherwise, watch, tried)
        )
        for tests, credit in guesses:
            caught = self._guess(mutant, reach, tests, warm)
            credit.settle(caught is not None)
            if caught:
                return caught
        if warm and plan.baseline.watches_state and self._worker.is_warm:
            order = Order(tests=needed.tests, reaching=needed.reaching, leavings=needed.leavings)
            result = self._run(mutant, True, order._replace(watch_state=watch, unwatched=needed.unwatched))
            if result.outcome == PASSED or self._holds(result, range(start, count), True):
                follows_unwatched = result.failed_at is not None and result.failed_at - 1 in needed.unwatched
                return result._replace(left_state=result.left_state or follows_unwatched)
        if warm and self._worker.is_warm:
            result = self._run(mutant, True, Order())
            if result.outcome in _STATUSES and (result.outcome == PASSED or self._passes_unmutated(result)):
                return result
        return self._whole(mutant)

    def _scout(self, mutant: PythonMutant, reach: Reach, tried: set[int]) -> Result | None:
        """A kill that needs no fork of its own, if there is one. Tests that pass are added to `tried`."""
        plan, worker = self._plan, self._worker
        tests, (killing, tidiness) = plan.chooser.for_a_scout(mutant, reach, worker.position)
        if not tests:
            return None
        if plan.preparation:
            worker.prepare(plan.preparation, warm=True)
        seconds = _SCOUT_CPU_SECONDS + 4 * self._coverage.cost(tests)
        order = Order(
            tests=tests, mutated=mutant.source.path, function=_function_of(mutant), cpu_seconds=seconds
        )
        result = worker.scout(order, plan.limit)
        tidiness.settle(not result.left_state)
        killing.settle((killer := result.failed_at) is not None)
        if killer is None:
            tried.update(tests if result.outcome == PASSED else ())
            return None
        if result.left_state:
            tried.add(killer)
            return self._guess(mutant, reach, [killer], True) if worker.is_warm else None
        self._root, self._last_trial, self._is_in_place = worker.root, (True, [killer]), True
        return result

    def _guess(self, mutant: PythonMutant, reach: Reach, tests: Sequence[int], warm: bool) -> Result | None:
        """A kill by one of these tests. It must not need what another left with the mutant in place, since a
        test that was skipped might have cleared that up."""
        leavers = self._coverage.leavers(0, tests[-1])
        watched = sorted({*leavers} & {*tests} & {*reach.tests}) if self._plan.baseline.watches_state else []
        leavings = self._coverage.leavings(watched)
        if watched and not (warm and all(digest for _, digest in leavings)):
            return None
        order = Order(tests=tests, reaching=watched, leavings=leavings, watch_state=bool(watched))
        result = self._run(mutant, warm, order)
        if result.outcome not in _DETECTIONS or (killer := result.failed_at) not in tests:
            return None
        assert killer is not None
        alone = [place for place in tests if place == killer or place in leavers]
        if alone.index(killer) < tests.index(killer) and not result.was_slow:
            result = self._run(mutant, warm, order._replace(tests=alone))
        if (watched and result.left_state) or not self._holds(result, alone, warm):
            return None
        return result._replace(left_state=result.was_slow)

    def _whole(self, mutant: PythonMutant) -> Result:
        self._go_to(self._plan.stops.of(mutant))
        result = self._run(mutant, False, Order())
        if result.outcome == UNSURE:
            self._go_to(0)
            result = self._run(mutant, False, Order(), quick=False)
        return result

    def _opening(self, mutant: PythonMutant, reach: Reach) -> Result | None:
        """A kill by one of the suite's first tests, if the rest need not be collected to get it."""
        plan, coverage = self._plan, self._coverage
        count = plan.chooser.opening(mutant, reach) if plan.baseline.quick and coverage.in_order else None
        if count is None or "::" not in coverage.selectors[0]:
            return None
        order = Order(only=list(dict.fromkeys(map(_function, coverage.selectors[:count]))))
        if (key := (self._worker.stop_reached, count)) not in plan.openings:
            control = self._send(order._replace(quick=True, observe=True), False)
            pairs = zip(names(control), coverage.names, strict=False)
            alike = len(list(takewhile(lambda pair: _function(pair[0]) == _function(pair[1]), pairs)))
            plan.openings[key] = control.total, alike if control.outcome == PASSED else 0
        total, alike = plan.openings[key]
        if not alike:
            return None
        result = self._run(mutant, False, order)
        # The last test also tears down what the whole suite would have kept.
        in_place = result.failed_at is not None and result.total == total and result.failed_at < alike - 1
        unloadable = result.failed_at is None and bool(result.failed)
        plan.chooser.opening_credit.settle(
            is_right := result.outcome in _DETECTIONS and (in_place or unloadable)
        )
        return result._replace(total=len(coverage.names)) if is_right else None

    def _run(self, mutant: PythonMutant, warm: bool, order: Order, quick: bool = True) -> Result:
        self._is_in_place = mutant.function is not None and (warm or self._worker.stop_reached > 0)
        function = _function_of(mutant) if self._is_in_place else None
        text = mutant.mutated_in_place() if self._is_in_place else mutant.mutated()
        order = order._replace(quick=quick, mutated=mutant.source.path, function=function)
        rest = range(self._worker.position if warm else 0, len(self._coverage.names))
        self._last_trial = (warm, rest if order.tests is None or order.reaching else order.tests)
        longest_wait = self._plan.baseline.time.cpu_limit if self._plan.baseline.quick else 0
        result = self._send(order._replace(longest_wait=longest_wait), warm, text)
        # Only sitting the waits out can tell whether they fit in the time limit.
        if result.hurried and result.outcome in (PASSED, UNSURE):
            result = self._send(order, warm, text)
        if result.failed_at is None or result.total != len(self._coverage.names):
            return result
        return result._replace(was_slow=result.seconds > time_limit(self._coverage.cost([result.failed_at])))

    def _send(self, order: Order, warm: bool, text: str | None = None) -> Result:
        return self._worker.run(self._readied(order, warm), self._plan.limit, warm, text)

    def _go_to(self, stop: int) -> None:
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

    def _warm_at(self, first: int, waiting: int) -> bool:
        """Let the server itself run the tests before the first that can see the mutant, where that pays."""
        plan, worker, coverage, baseline = self._plan, self._worker, self._coverage, self._plan.baseline
        how = Order(COLLECT, quick=True, traced=True, watch_state=baseline.watches_state)
        if not worker.is_started and worker.start() != CLEAN:
            raise WorkerLost
        if self._may_warm and (not worker.is_warm or worker.position > first):
            self._may_warm = worker.warm_up(how._replace(left_out=baseline.left_out), plan.limit)
        start, target = worker.position, min(first, plan.last_position)
        if worker.is_warm and target > start:
            cost = coverage.cost(range(start, len(coverage.names))) + FORK_SECONDS
            leavers = coverage.leavers(start, target)
            # No scout goes past one.
            saving = (coverage.cost(leavers) + FORK_SECONDS * bool(leavers)) * waiting
            if saving > cost and not worker.advance(target, how, plan.limit):
                plan.last_position = min(plan.last_position, start)
                return self._warm_at(first, waiting)
        return worker.is_warm

    def _holds(self, result: Result, tests: Sequence[int], warm: bool) -> bool:
        """Whether a trial that may have skipped some tests has caught the mutant. With no mutant, the test
        must pass after just those that leave state. If one of those was skipped too, each must also take the
        path that it took in the whole run."""
        coverage, last = self._coverage, result.failed_at
        if result.outcome not in _DETECTIONS or last is None or result.total != len(coverage.names):
            return False
        position = self._worker.position if warm else 0
        leavers = coverage.leavers(position, last)
        chosen = (*(place for place in leavers if place in tests), last)
        known, is_strict = self._plan.controls, len(chosen) <= len(leavers)
        if (position, chosen) not in known:
            control = self._send(Order(tests=chosen, quick=True, observe=is_strict, probed=is_strict), warm)
            steps = zip(chosen, (step for step in control.steps if step.name), strict=False)
            same = all(coverage.took_the_same_path(place, step) for place, step in steps)
            known[position, chosen] = control.outcome == PASSED and same
        return known[position, chosen]

    def _passes_unmutated(self, result: Result) -> bool:
        """The dry run proved this at the start. A later fork might upset a test, as by its new pid or
        by what the server has prepared."""
        position, count = self._worker.position, len(self._coverage.names)
        needed = count if result.failed_at is None else result.failed_at + 1
        known = self._plan.passes_until
        if (position or self._plan.preparation) and known.get(position, 0) < needed:
            stop = min(count, 2 * needed - position)
            if self._send(Order(tests=list(range(position, stop)), quick=True), True).outcome != PASSED:
                self._plan.last_position, self._plan.preparation = 0, None
                self._worker.cool()
                return False
            known[position] = stop
        return True


def _function_of(mutant: PythonMutant) -> tuple[str, int, str]:
    assert mutant.function
    return mutant.function.name, mutant.function.first_line, mutant.mutated_function()


def _function(test: str) -> str:
    return test.partition("[")[0]
