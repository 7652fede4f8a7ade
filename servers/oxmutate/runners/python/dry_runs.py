"""Run the suite with no mutant, to learn what each test covers and which fast ways this suite allows."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from math import inf

from oxmutate.language import Job
from oxmutate.runners.python.timing import SuiteTime
from oxmutate.runners.python.worker.messages import CLEAN, COLLECT, NO_TESTS, PASSED, SKIPPED, Order, Result
from oxmutate.runners.python.workers import Limit, Worker, WorkerLost, no_limit

_OBSERVE = Order(observe=True, probed=True, traced=True)
_NEVER_SECONDS = 1e9
_MAX_ROUNDS = 5


class Unfit(Exception):
    """The suite does not pass in a worker. It may be broken, or it may need a fresh process each time."""


class NoTests(Exception):
    """The test framework found none."""


class NothingLeft(Exception):
    """The first run showed that every stored verdict holds."""

    def __init__(self, run: Result) -> None:
        self.run = run


@dataclass(frozen=True)
class Baseline:
    """What the dry runs allow."""

    runs: Sequence[Result]
    """With probes. The first went through all of the test framework's steps, and from the start."""
    time: SuiteTime
    warm: bool
    """A fork of a server that has collected behaves as a fresh run does."""
    quick: bool
    flaky: frozenset[str] = frozenset()
    doubtful: frozenset[str] = frozenset()
    """Tests that failed in some dry run. One kills a mutant only by failing again and again."""
    probe_shy: frozenset[str] = frozenset()
    """Tests that fail only with probes. They look at the code itself, so any mutant may matter to them."""
    left_out: Sequence[str] = ()

    @property
    def traced(self) -> bool:
        """Trials may note the functions that they enter."""
        return not self.probe_shy

    @cached_property
    def watches_state(self) -> bool:
        """It is of no use where what most tests leave cannot be told."""
        tests = [step for step in self.runs[0].steps if step.name]
        return self.warm and 2 * sum(step.leaves_state and not step.digest for step in tests) <= len(tests)


def failures(run: Result) -> set[str]:
    return {step.name for step in run.steps if step.outcome not in (PASSED, SKIPPED)} | set(run.unloadable)


def names(run: Result) -> list[str]:
    return [step.name for step in run.steps if step.name]


def take_baseline(job: Job, workers: Sequence[Worker], is_more_needed: Callable[[Result], bool]) -> Baseline:
    """The first worker has started, and so has the second if there is one.

    `is_more_needed` is given the first worker's whole run as soon as that has passed.
    """
    left_out = failing_tests(workers[0])[0] if job.set_aside_failures else []
    return _DryRuns(workers[0], workers[:2][-1], left_out, is_more_needed).take()


def failing_tests(worker: Worker) -> tuple[list[str], list[Result]]:
    """Leaving one test out can make another fail, so this takes rounds. Also returns each round's run."""
    left_out: set[str] = set()
    runs = []
    for _ in range(_MAX_ROUNDS):
        runs.append(worker.run(Order(observe=True, left_out=sorted(left_out)), no_limit))
        if not (failed := failures(runs[-1])):
            break
        left_out |= failed
    return sorted(left_out), runs


class _DryRuns:
    def __init__(
        self, first: Worker, second: Worker, left_out: Sequence[str], is_more_needed: Callable[[Result], bool]
    ) -> None:
        self._first, self._second, self._left_out = first, second, left_out
        self._is_more_needed = is_more_needed
        self._time = SuiteTime(inf, inf)
        self._warm = self._is_over = False
        self._watch_state = True

    def take(self) -> Baseline:
        if self._first is self._second:
            whole, fast = self._opening(), self._fast()
        else:
            with ThreadPoolExecutor(1) as pool:
                pending = pool.submit(self._fast)
                try:
                    whole = self._opening()
                except WorkerLost:
                    self._time = SuiteTime(0, 0)
                    raise
                except NothingLeft:
                    self._is_over = True
                    self._second.interrupt()
                    raise
                fast = pending.result()
        if whole.outcome == NO_TESTS and not whole.unloadable:
            raise NoTests
        if _passed(whole) and _passed(fast):
            return Baseline([whole, fast], self._time, self._warm, True, left_out=self._left_out)
        return self._explain(whole, fast)

    def _explain(self, whole: Result, fast: Result) -> Baseline:
        """Repeat each run alone, to tell a flaky test from one that objects to probes or to speed."""
        if whole.unloadable or (failures(whole) & failures(fast) and self._fails_unprobed(failures(whole))):
            raise Unfit
        only_fast = failures(fast) - failures(whole)
        flaky = only_fast ^ failures(self._fast()) if only_fast else set()
        again = self._whole()
        if again.unloadable or not (_passed(again) or failures(again)):
            raise Unfit
        probe_shy = failures(whole) & failures(again)
        if probe_shy - failures(fast) and self._fails_unprobed(probe_shy):
            raise Unfit
        if probe_shy - failures(fast) and self._watch_state:
            # Watching keeps objects alive, which a test of their lifetime can tell.
            self._watch_state = False
            return self.take()
        flaky = (flaky | failures(whole) | failures(again)) - probe_shy
        return Baseline(
            [again, whole],
            self._time,
            warm=False,
            quick=False,
            flaky=frozenset(flaky),
            doubtful=frozenset(flaky | only_fast),
            probe_shy=frozenset(probe_shy),
            left_out=self._left_out,
        )

    def _fails_unprobed(self, tests: set[str]) -> bool:
        run = self._run(self._first, Order(), no_limit)
        return run.outcome != PASSED and (run.failed in tests or run.failed_at is None)

    def _opening(self) -> Result:
        whole = self._whole()
        if _passed(whole) and not self._is_more_needed(whole):
            raise NothingLeft(whole)
        return whole

    def _whole(self) -> Result:
        started = time.monotonic()
        result = self._run(self._first, _OBSERVE._replace(watch_state=self._watch_state), no_limit)
        seconds = self._first.startup_seconds + time.monotonic() - started
        watching = sum(step.watching for step in result.steps)
        self._time = SuiteTime.just_measured(seconds - watching, result.cpu_seconds - watching)
        return result

    def _fast(self) -> Result:
        def limit(waited: float) -> bool:
            # The whole run may still be under way, and it gives the limit when it ends.
            return self._is_over or self._time.is_overdue(waited)

        collect = Order(
            COLLECT, quick=True, traced=True, watch_state=self._watch_state, left_out=self._left_out
        )
        self._warm = self._second.warm_up(collect, limit)
        quick = _OBSERVE._replace(quick=True, longest_wait=_NEVER_SECONDS)
        return self._run(self._second, quick, limit, self._warm)

    def _run(self, worker: Worker, order: Order, limit: Limit, warm: bool = False) -> Result:
        if not worker.is_started and worker.start() != CLEAN:
            raise WorkerLost
        return worker.run(order._replace(left_out=self._left_out), limit, warm)


def _passed(run: Result) -> bool:
    return run.outcome == PASSED and bool(run.steps) and not run.unloadable
