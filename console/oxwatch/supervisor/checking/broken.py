"""The first question of the check: which tests fail now that passed before, and after which call."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from oxwatch import limits
from oxwatch.supervisor.checking.history import History
from oxwatch.supervisor.checking.tracing import Search
from oxwatch.supervisor.checking.trials import SUITE, OutOfTime, Oxmutate, StateVerdict, Trial
from oxwatch.supervisor.masking import mask, mask_code
from oxwatch.supervisor.records import BrokenTest, TurnCheck

_SUITE_SHARE = 0.85
"""The rest of the time is for telling new failures from old ones."""
_RUNS_TO_TRACE = 8
_MOST_REPEATS = 3
_LEAST_PATIENCE_SECONDS = 5


class BrokenTests:
    """Finds the broken tests of one session. Call `find`, then `trace`. `added_to` has the result.

    The history begins at the session's first call, and `turn_start` is the state in which its turn began.
    """

    def __init__(
        self, oxmutate: Oxmutate, history: History, turn_start: int, sessions: Sequence[str]
    ) -> None:
        self._oxmutate, self._history = oxmutate, history
        self._turn_start, self._sessions = turn_start, sessions
        self._now = Trial("not-saved")
        self._failures: dict[str, str] = {}
        self._searches: dict[str, Search] = {}
        self._already_failing: list[str] = []
        self._flaky: list[str] = []
        self._passed_in: dict[str, int] = {}
        self._patience = 0.0
        self._trials: dict[int, tuple[set[str], Trial]] = {}

    @property
    def any_test_ran(self) -> bool:
        return self._now.outcome != "not-loaded" and bool(self._now.files)

    async def find(self) -> None:
        """Run the suite, and sort its failures into new ones and those that were there before."""
        began, last = time.monotonic(), self._history.last
        self._now = now = await self._oxmutate.run_tests(self._history, last, share=_SUITE_SHARE)
        self._patience = _LEAST_PATIENCE_SECONDS + 3 * (time.monotonic() - began)
        self._failures = {SUITE: now.output} if now.outcome == "not-loaded" else now.failures
        failing = list(self._failures)
        # What an earlier turn of this session broke is still its to mend.
        for state in dict.fromkeys([self._turn_start, 0]):
            if not failing or (trial := await self._run(state, failing)).outcome in (
                "not-saved",
                "timed-out",
            ):
                break
            for test in failing:
                if self._result(trial, test).status == "passed":
                    self._passed_in[test] = state
                    self._searches[test] = self._search_for(test)
            self._already_failing = failing = [test for test in failing if test not in self._searches]

    async def trace(self) -> None:
        """Narrow each new failure down to its call, and set aside those that turn out to be flaky."""
        for search in self._searches.values():
            await search.narrow()
        await self._repeat_around_each_break()
        if self._flaky and not self._now.whole:
            await self._trace_within_the_suite()
        await self._trace_new_tests()

    def added_to(self, check: TurnCheck) -> TurnCheck:
        """Return the check with the broken, flaky and already failing tests found so far."""
        found = [self._describe(test, search) for test, search in self._searches.items()]
        old = [each.test for each in found if self._passed_in[each.test] < self._turn_start and not each.own]
        broken = sorted((each for each in found if each.test not in old), key=lambda each: not each.own)
        problem = self._problem()
        return replace(
            check,
            broken=[replace(each, test=mask_code(each.test)) for each in broken[: limits.LISTED_TESTS]],
            already_failing=[
                mask_code(test) for test in (self._already_failing + old)[: limits.LISTED_TESTS]
            ],
            flaky=[mask_code(test) for test in self._flaky[: limits.LISTED_TESTS]],
            tests_ran=problem is None,
            complete=check.complete and problem is None,
            problem=problem or check.problem,
        )

    def _problem(self) -> str | None:
        """Say why there may be more broken tests than were found."""
        now = self._now
        if now.outcome == "timed-out":
            return mask_code(
                "the tests did not end in time" + f", at {now.unfinished}" * bool(now.unfinished)
            )
        if SUITE in self._already_failing:
            last_line = now.output.strip().rpartition("\n")[2]
            return f"the tests do not load, and did not before: {_excerpt(last_line):.300}"
        if now.whole and self._already_failing:
            return "the test command failed before this work too, which hides any new failure"
        if self._failures.keys() - {*self._searches, *self._already_failing, *self._flaky}:
            return "tests fail, and it is not known whether they did before"
        if not (now.files or self._failures):
            return "no test ran"
        return None

    def _search_for(self, test: str, *, in_suite: bool = False) -> Search:
        result_in = partial(self._result_in, test, in_suite=in_suite)
        return Search(self._passed_in[test], self._history.last, self._failures[test], result_in)

    async def _repeat_around_each_break(self) -> None:
        """Run the states on either side of each break again. A test that now disagrees is flaky."""
        spare_runs = _RUNS_TO_TRACE - (self._oxmutate.test_runs - 1)
        for repeat in range(max(1, min(_MOST_REPEATS, spare_runs))):
            expected = "passed" if repeat % 2 else "failed"
            by_state: dict[int, list[str]] = {}
            for test, search in self._searches.items():
                by_state.setdefault(search.good if repeat % 2 else search.bad, []).append(test)
            for state, tests in by_state.items():
                trial = await self._run(state, tests, anew=True)
                for test in tests:
                    if self._result(trial, test).status not in (expected, "unknown"):
                        del self._searches[test]
                        self._flaky.append(test)

    async def _trace_within_the_suite(self) -> None:
        """Trace the tests that seem flaky only because they pass alone, and fail after some other test."""
        again = await self._run(self._history.last, [], anew=True)
        for test in [test for test in self._flaky if test in again.failures]:
            search = self._search_for(test, in_suite=True)
            if (await search.result_in(search.good)).status != "passed":
                continue
            await search.narrow()
            if test in (await self._run(search.bad, [], anew=True)).failures:
                self._flaky.remove(test)
                self._searches[test] = search

    async def _trace_new_tests(self) -> None:
        """Move the blame from the call that added a test to an earlier one, if that broke what it checks."""
        added: dict[tuple[str, int, int], list[str]] = {}
        for test, search in self._searches.items():
            file, start = self._now.files.get(test), self._passed_in[test]
            is_new = test not in self._trials[start][1].files
            if file and file != test and is_new and not self._now.whole and start < search.good:
                added.setdefault((file, start, search.good), []).append(test)
        for (file, start, before_it), tests in added.items():
            history, trials = self._history.with_todays(file), dict[int, Trial]()
            for test in tests:
                result_in = partial(self._result_with_todays_tests, history, trials, tests, test)
                if (await result_in(start)).status == "passed" and (
                    await result_in(before_it)
                ).status == "failed":
                    search = Search(start, before_it, self._failures[test], result_in)
                    self._searches[test] = search
                    await search.narrow()

    async def _result_with_todays_tests(
        self, history: History, trials: dict[int, Trial], tests: list[str], test: str, state: int
    ) -> StateVerdict:
        """Run a test as it is today on an earlier state of the code."""
        if state not in trials:
            trials[state] = await self._oxmutate.run_tests(history, state, tests, share=0.5)
        return self._result(trials[state], test) if test in trials[state].files else StateVerdict("unknown")

    async def _result_in(self, test: str, state: int, *, in_suite: bool = False) -> StateVerdict:
        """Return whether a test passes in one state, running it if that is not known yet."""
        # Tests that one call broke ask for the same states, so one trial serves them all.
        asking = [each for each, search in self._searches.items() if search.good < state < search.bad]
        known = self._trials.get(state)
        tests = [] if in_suite else [test] if known and test in known[0] else asking
        return self._result(await self._run(state, tests), test)

    async def _run(self, state: int, tests: Sequence[str], *, anew: bool = False) -> Trial:
        """Run these tests, or the whole suite if there are none, unless that has been done in this state."""
        ran, trial = self._trials.get(state, (set(), None))
        if trial is None or anew or not ran.issuperset(tests or [SUITE]):
            # A state in which the test hangs must not use up all the time.
            share = min(1, self._patience / max(1, self._oxmutate.seconds_left))
            only = () if self._now.whole else tests
            trial = await self._oxmutate.run_tests(self._history, state, only, share=share)
            if trial.outcome == "timed-out" and share == 1:
                raise OutOfTime
            self._trials[state] = set(tests or [SUITE]), trial
        return trial

    def _result(self, trial: Trial, test: str) -> StateVerdict:
        return trial.result_of(test, self._now.files.get(test))

    def _describe(self, test: str, search: Search) -> BrokenTest:
        """Build the record of a broken test, with the call that its search has narrowed down to."""
        author = self._history.author_between(search.good, search.bad)
        own = author.session in self._sessions
        return BrokenTest(test, _excerpt(search.message), author.call, author.agent, list(author.calls), own)


def _excerpt(output: str) -> str:
    """Mask a failure's output, and keep its end, where test runners sum up."""
    return mask(output)[-limits.FAILURE_CHARACTERS :]
