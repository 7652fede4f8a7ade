"""Run a few tests first: those that killed this mutant's neighbours, then the cheapest that cover it."""

from bisect import bisect_right

from oxmutate.runners.python.controls import verified_kill, watched_order, with_stateful_tests
from oxmutate.runners.python.coverage import FORK_SECONDS
from oxmutate.runners.python.survivor_tests import SurvivorTests, survivor_tests
from oxmutate.runners.python.trials import Trials
from oxmutate.runners.python.worker.messages import FAILED, PASSED, TIMED_OUT, Order, Result

_MAX_LIKELY = 3
_BUDGET_SHARE = 0.12
"""The share of a survivor's time that may go on tests which it has to run again."""
_QUICK_SECONDS = 2 * FORK_SECONDS
_SPARE_CPU_SECONDS = 0.25


def decide(trials: Trials) -> Result | None:
    """Run a few tests that are likely to kill the mutant. Returns the kill, or None if there was none."""
    killers, untried = trials.plan.killers, set(trials.reach.tests) - trials.passed
    if not untried or not trials.plan.is_local(trials.reach):
        return None
    survivor = survivor_tests(trials)
    budget = max(_BUDGET_SHARE * trials.coverage.cost(survivor.expected), FORK_SECONDS)
    likely = [place for place in killers.likely(trials.mutant) if place in untried][:_MAX_LIKELY]
    rounds = [
        ("likely", likely, min(budget, _QUICK_SECONDS), 0),
        # A slow one runs alone, since a kill after another test would have to be repeated without it.
        *(("likely", [place], budget, 0) for place in likely),
        ("cheap", killers.cheapest_first(sorted(untried)), budget, _QUICK_SECONDS),
    ]
    for kind, candidates, seconds, least_saving in rounds:
        chosen = killers.fitting(filter(untried.__contains__, candidates), seconds)
        if not chosen or killers.credits[kind].left <= 0:
            continue
        order = watched_order(trials, with_stateful_tests(trials, chosen))
        if not order or _saving(trials, order, survivor) <= max(least_saving, trials.coverage.cost(chosen)):
            continue
        untried.difference_update(chosen)
        result = trials.run(order._replace(cpu_seconds=_limit(trials, order)))
        if result.outcome == TIMED_OUT:
            # In the suite's own order, an earlier test may fail before this one can hang.
            return None
        trials.passed.update(chosen if result.outcome == PASSED else ())
        kill = verified_kill(trials, order, result)
        killers.credits[kind].settle(kill is not None)
        # After a crash that proved nothing, each further guess would only crash again.
        if kill or result.outcome not in (PASSED, FAILED):
            return kill
    return None


def _limit(trials: Trials, guess: Order) -> float:
    """Return the CPU time after which a guess is given up."""
    coverage = trials.coverage
    return _SPARE_CPU_SECONDS + 4 * (coverage.cost(guess.tests or ()) + coverage.slowest_start)


def _saving(trials: Trials, guess: Order, survivor: SurvivorTests) -> float:
    """The seconds that a kill by the guess would save, against coming to its last test in the usual way."""
    assert guess.tests
    coverage, usual = trials.coverage, survivor.expected[: bisect_right(survivor.expected, guess.tests[-1])]
    watched = {*trials.reach.tests}.intersection(usual[:-1]) if survivor.order.watch_state else ()
    usual_seconds = coverage.cost(usual) + coverage.cost_of_watching(watched)
    return usual_seconds - coverage.cost(guess.tests) - coverage.cost_of_watching(guess.covering)
