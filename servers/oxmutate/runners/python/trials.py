"""Decide mutants on one worker, each in the fastest way that gives the verdict of a whole fresh run.

Tests always run in the suite's order. A mutant survives only when every test that can see it has passed, be
that by running it or through what an earlier test left. A failure after some tests were skipped is a kill
only when that test, with no mutant, can do without them.
"""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import takewhile

from oxkit import Exit, OxError
from oxmutate.languages.python.finder import PythonMutant
from oxmutate.mutants import DETECTED, Status, Verdict
from oxmutate.runners.python.choosing import Needed
from oxmutate.runners.python.coverage import Reach, case_named
from oxmutate.runners.python.driving import Driver
from oxmutate.runners.python.dry_runs import names
from oxmutate.runners.python.plan import Plan
from oxmutate.runners.python.worker.messages import (
    FAILED,
    NO_MEMORY,
    PASSED,
    TIMED_OUT,
    UNSURE,
    Order,
    Result,
    Seen,
    without_parameters,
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
_NEVER_REACHED = Result(PASSED, seen=Seen(variables=(), complete=True), left_state=False)


class Trials:
    """One worker's share of the mutants."""

    def __init__(self, plan: Plan, worker: Worker) -> None:
        self._plan, self._worker, self._coverage = plan, worker, plan.coverage
        self._driver = Driver(plan, worker)

    def decide(self, mutant: PythonMutant, waiting: int) -> Verdict:
        """`waiting` is how many more mutants this worker is likely to get."""
        reach, cases = self._coverage.reach(mutant), self._coverage.cases
        self._driver.was_cut_off = False
        try:
            result, wavered = self._settle(mutant, reach, waiting)
        except WorkerLost:
            self._worker.stop()
            result, wavered = Result(UNSURE), False
        # A crash may be the fork's fault, and only a fresh process can say what an early exit means.
        status = _STATUSES.get(result.outcome) or self._plan.judge_afresh(mutant)
        if self._plan.baseline.runs[0].shared and (self._driver.was_cut_off or result.failed_at is None):
            self._check_what_is_shared(mutant, status)
        killer = None
        if result.outcome in _DETECTIONS and result.failed_at is not None:
            killer = case_named(result.failed)
            if self._coverage.in_order and result.total == len(cases):
                killer = cases[result.failed_at]
                self._plan.chooser.remember(mutant, result.failed_at)
        covering = self._coverage.covering(mutant)
        # A module that is first imported inside a test still runs at import.
        static = covering.static or (mutant.function is None and bool(covering.tests))
        covered_by = cases if static else tuple(cases[place] for place in covering.tests)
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
        return replace(verdict, footprint=self._driver.footprint(mutant, result), leaves_state=leaves_state)

    def _check_what_is_shared(self, mutant: PythonMutant, status: Status) -> None:
        """A trial that is cut off may leave something outside its copy that kills every later mutant."""
        if status not in DETECTED or self._plan.baseline.doubtful:
            return
        with suppress(WorkerLost):
            if self._driver.send(Order(quick=True), False).outcome == FAILED:
                shared, line = self._plan.baseline.runs[0].shared, mutant.source.line_of(mutant.start)
                where = f"{mutant.source.path}:{line}"
                message = f"the suite no longer passes: a mutant at {where} left {shared} in disorder"
                fix = f"clear that up, end {where} with `# oxmutate: ignore`, and run again"
                raise OxError("suite", message, fix=fix, code=Exit.PROJECT)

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
        return results[-1], results[-1].outcome != results[0].outcome

    def _worker_is_sound(self, result: Result) -> bool:
        """Another process sees more than a fork does, such as caches that outlast a mutant. So when a
        test that starts one fails, it must pass here and now without the mutant."""
        coverage, place = self._coverage, result.failed_at
        if place is None or result.total != len(coverage.names) or not coverage.spawns(place):
            return True
        warm, tests = self._driver.last_trial
        tests = [each for each in tests if each <= place]
        return (
            self._worker.is_started
            and self._driver.send(Order(tests=tests, quick=True), warm).outcome == PASSED
        )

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
        plan, worker = self._plan, self._worker
        if plan.is_local(reach) and reach.first < 0:
            return _NEVER_REACHED
        if not plan.runs_warm(mutant):
            self._driver.go_to(plan.stops.of(mutant))
        if not plan.is_local(reach):
            return self._opening(mutant, reach) or self._whole(mutant)
        warm = plan.runs_warm(mutant) and self._driver.warm_at(reach.first, waiting)
        if not reach.tests and not self._coverage.is_read(mutant):
            result = self._driver.run(mutant, warm, Order(tests=reach.onlookers))
            return result if result.outcome == PASSED else self._whole(mutant)
        tried: set[int] = set()
        watchable = plan.baseline.watches_state
        if warm and watchable and not reach.flaky and (caught := self._scout(mutant, reach, tried)):
            return caught
        warm = warm and worker.is_warm
        needed = plan.chooser.needed(reach, worker.position if warm else None)
        for tests, credit in (
            () if plan.baseline.doubtful else plan.chooser.guesses(mutant, reach, needed, tried)
        ):
            caught = self._guess(mutant, reach, tests, warm)
            credit.settle(caught is not None)
            if caught:
                return caught
            if warm and not worker.is_warm:
                return self._whole(mutant)
        if warm and watchable and (followed := self._follow(mutant, needed)):
            return followed
        if warm and worker.is_warm:
            result = self._driver.run(mutant, True, Order())
            if result.outcome in _STATUSES and (result.outcome == PASSED or self._passes_unmutated(result)):
                return result
        return self._whole(mutant)

    def _follow(self, mutant: PythonMutant, needed: Needed) -> Result | None:
        """Run the tests that can see the mutant, or what it has left. None if that settles nothing."""
        rest = range(self._worker.position, len(self._coverage.names))
        order = Order(tests=needed.tests, reaching=needed.reaching, leavings=needed.leavings)
        result = self._driver.run(
            mutant, True, order._replace(watch_state=needed.watch, unwatched=needed.unwatched)
        )
        if result.outcome != PASSED and not self._holds(result, rest, True):
            return None
        follows_unwatched = result.failed_at is not None and result.failed_at - 1 in needed.unwatched
        return result._replace(left_state=result.left_state or follows_unwatched)

    def _scout(self, mutant: PythonMutant, reach: Reach, tried: set[int]) -> Result | None:
        """A kill that needs no fork of its own, if there is one. Tests that pass are added to `tried`."""
        plan, worker = self._plan, self._worker
        tests, (killing, tidiness) = plan.chooser.for_a_scout(mutant, reach, worker.position)
        if not tests:
            return None
        result = self._driver.scout(mutant, tests)
        tidiness.settle(not result.left_state)
        killing.settle((killer := result.failed_at) is not None)
        if killer is None:
            tried.update(tests if result.outcome == PASSED else ())
            return None
        if result.left_state:
            tried.add(killer)
            return self._guess(mutant, reach, [killer], True) if worker.is_warm else None
        return result

    def _guess(self, mutant: PythonMutant, reach: Reach, tests: Sequence[int], warm: bool) -> Result | None:
        """A kill by one of these tests. If it came without a slow one that leaves state, it must come after
        that one too. Neither will do alone: the mutant may need what that one sets up, or clash with what it
        left when it ran with no mutant."""
        caught, worker = self._catch(mutant, reach, tests, warm), self._worker
        if caught is None or (killer := caught.failed_at) is None or not self._plan.baseline.watches_state:
            return caught
        if {*self._coverage.leavers(worker.position if warm else 0, killer)} <= {*tests}:
            return caught
        with self._driver.close_to(killer) if warm else nullcontext():
            if warm and not worker.is_warm:
                return None
            leavers = self._coverage.leavers(worker.position if warm else 0, killer)
            again = self._catch(mutant, reach, [*leavers, killer], warm)
        return again if again and again.failed_at == killer else None

    def _catch(self, mutant: PythonMutant, reach: Reach, tests: Sequence[int], warm: bool) -> Result | None:
        """A kill by one of these tests. It must not need what another left with the mutant in place, since a
        test that was skipped might have cleared that up."""
        leavers = self._coverage.leavers(0, tests[-1])
        watched = sorted({*leavers} & {*tests} & {*reach.tests}) if self._plan.baseline.watches_state else []
        leavings = self._coverage.leavings(watched)
        if watched and not (warm and all(digest for _, digest in leavings)):
            return None
        order = Order(tests=tests, reaching=watched, leavings=leavings, watch_state=bool(watched))
        result = self._driver.run(mutant, warm, order)
        if result.outcome not in _DETECTIONS or (killer := result.failed_at) not in tests:
            return None
        assert killer is not None
        alone = [place for place in tests if place == killer or place in leavers]
        if alone.index(killer) < tests.index(killer) and not result.was_slow:
            result = self._driver.run(mutant, warm, order._replace(tests=alone))
        if (watched and result.left_state) or not self._holds(result, alone, warm):
            return None
        return result._replace(left_state=result.was_slow)

    def _whole(self, mutant: PythonMutant) -> Result:
        self._driver.go_to(self._plan.stops.of(mutant))
        result = self._driver.run(mutant, False, Order())
        if result.outcome == UNSURE:
            self._plan.stops.doubt(self._worker.stop_reached)
            self._driver.go_to(0)
            result = self._driver.run(mutant, False, Order(), quick=False)
        return result

    def _opening(self, mutant: PythonMutant, reach: Reach) -> Result | None:
        """A kill by one of the suite's first tests, if the rest need not be collected to get it."""
        plan, coverage = self._plan, self._coverage
        count = plan.chooser.opening(mutant, reach) if plan.baseline.quick and coverage.in_order else None
        if count is None or "::" not in coverage.selectors[0]:
            return None
        order = Order(only=list(dict.fromkeys(map(without_parameters, coverage.selectors[:count]))))
        if (key := (self._worker.stop_reached, count)) not in plan.openings:
            control = self._driver.send(order._replace(quick=True, observe=True), False)
            pairs = zip(names(control), coverage.names, strict=False)
            alike = len(
                list(
                    takewhile(lambda pair: without_parameters(pair[0]) == without_parameters(pair[1]), pairs)
                )
            )
            plan.openings[key] = control.total, alike if control.outcome == PASSED else 0
        total, alike = plan.openings[key]
        if not alike:
            return None
        result = self._driver.run(mutant, False, order)
        # The last test also tears down what the whole suite would have kept.
        in_place = result.failed_at is not None and result.total == total and result.failed_at < alike - 1
        unloadable = result.failed_at is None and bool(result.failed)
        plan.chooser.opening_credit.settle(
            is_right := result.outcome in _DETECTIONS and (in_place or unloadable)
        )
        return result._replace(total=len(coverage.names)) if is_right else None

    def _holds(self, result: Result, tests: Sequence[int], warm: bool) -> bool:
        """Whether a trial that may have skipped some tests has caught the mutant. With no mutant, the test
        must pass after just those that leave state. Where state cannot be watched and one of those was
        skipped too, each must also take the path that it took in the whole run."""
        coverage, last = self._coverage, result.failed_at
        if result.outcome not in _DETECTIONS or last is None or result.total != len(coverage.names):
            return False
        position = self._worker.position if warm else 0
        leavers = coverage.leavers(position, last)
        chosen = (*(place for place in leavers if place in tests), last)
        known = self._plan.controls
        is_strict = len(chosen) <= len(leavers) and not self._plan.baseline.watches_state
        if (position, chosen) not in known:
            control = self._driver.send(
                Order(tests=chosen, quick=True, observe=is_strict, probed=is_strict), warm
            )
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
            if (
                self._driver.send(Order(tests=list(range(position, stop)), quick=True), True).outcome
                != PASSED
            ):
                self._plan.stations.last, self._plan.preparation = 0, None
                self._worker.cool()
                return False
            known[position] = stop
        return True
