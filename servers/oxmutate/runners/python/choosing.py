"""Which tests a mutant needs, and which of them to try first."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from oxmutate.languages.python.finder import PythonMutant
from oxmutate.mutants import Case
from oxmutate.runners.python.coverage import FORK_SECONDS, Coverage, Reach
from oxmutate.runners.python.stations import Stations
from oxmutate.runners.python.worker.messages import without_parameters

_MAX_GUESSES = 3
_GUESS_SHARE = 0.12
"""Of a survivor's time, how much may go on tests that it has to run again."""
_MIN_SAVING_SECONDS = 2 * FORK_SECONDS
_SCOUTING_SECONDS = 2 * FORK_SECONDS
_QUICK_GUESS_SECONDS = 2 * FORK_SECONDS
_LEAST_SECONDS = 0.001
"""Tests that are quicker than this count as equal."""
_WATCH_BIAS = 1.5
_SHORTEST_OPENING = 16


@dataclass(frozen=True)
class Needed:
    """Any other test finds what it found in the dry run, and so passes without reaching the mutant."""

    tests: Sequence[int]
    reaching: Sequence[int]
    leavings: Sequence[tuple[int, str]]
    unwatched: Sequence[int]
    """Each is followed at once by another case of the same test, so one look serves for both."""
    watch: bool
    """It pays to find out what they leave. Otherwise every test after the first of them is needed."""
    in_all: Sequence[int]
    """What a survivor runs, if it leaves nothing new."""


@dataclass
class Credit:
    """For a kind of guess. It runs out where nearly all mutants survive, and guesses only add to the work."""

    left: float = 20
    gain: float = 3

    def settle(self, was_right: bool) -> None:
        self.left += self.gain if was_right else -1


class Chooser:
    """All workers share it, and it learns from their kills."""

    def __init__(
        self, coverage: Coverage, stations: Stations, last_killers: Mapping[str, Case], watches_state: bool
    ) -> None:
        self.opening_credit = Credit()
        self._coverage, self._stations, self._watches_state = coverage, stations, watches_state
        places = {case: place for place, case in enumerate(coverage.cases)}
        self._last = {id: places[case] for id, case in last_killers.items() if case in places}
        self._killers: dict[tuple[str, int | str], list[int]] = defaultdict(list)
        self._scout_credit, self._likely_credit, self._blind_credit = Credit(), Credit(), Credit()
        self._tidiness: dict[tuple[str, str], Credit] = defaultdict(lambda: Credit(3, gain=0.5))
        seen: Counter[str] = Counter()
        self._prices = []
        """What trying each test costs for what it may find: one more case of a function adds little."""
        for place, function in enumerate(map(without_parameters, coverage.names)):
            seen[function] += 1
            self._prices.append(max(coverage.cost([place]), _LEAST_SECONDS) * seen[function])

    def remember(self, mutant: PythonMutant, killer: int) -> None:
        for key in _neighbourhoods(mutant):
            self._killers[key] = [killer, *(each for each in self._killers[key] if each != killer)]

    def needed(self, reach: Reach, start: int | None) -> Needed:
        """`start` is the position of the warm server, if there is one."""
        reaching = sorted({*reach.tests, *reach.onlookers})
        leavings = [(reaching[0], "")] if reach.flaky else self._coverage.leavings(reaching)
        unknown = [place for place, digest in leavings if not digest]
        if unknown:
            reaching = reaching[: reaching.index(unknown[0]) + 1]
        tests = sorted({*self._coverage.leavers(start or 0, reaching[-1]), *reaching})
        leavers = dict(leavings)
        unwatched = [
            place
            for place, following in pairwise(reaching)
            if following == place + 1
            and self._coverage.are_alike(place, following)
            and leavers.keys().isdisjoint((place, following))
        ]
        coverage, count = self._coverage, len(self._coverage.names)
        spared = coverage.cost(range(reaching[0], reaching[-1] + 1 if unknown else count)) - coverage.cost(
            reaching
        )
        # Watching has the benefit of the doubt, since a verdict that depends on fewer tests lasts longer.
        pays = coverage.cost_of_watching({*reaching} - {*unwatched}) < _WATCH_BIAS * spared
        watch = pays and start is not None and self._watches_state
        # After a test whose leavings cannot be compared with the dry run's, every later one runs.
        rest = reaching[0] if not watch else reaching[-1] + 1 if unknown else count
        opening = range(rest) if start is None else tests[: bisect_left(tests, rest)]
        return Needed(tests, reaching, leavings, unwatched, watch, [*opening, *range(rest, count)])

    def for_a_scout(
        self, mutant: PythonMutant, reach: Reach, start: int
    ) -> tuple[list[int], Sequence[Credit]]:
        """Quick tests that find the state of a server at `start`, the likeliest killers first.

        The credits are for killing, and for leaving no state.
        """
        credits = self._scout_credit, self._tidiness[mutant.source.path, mutant.scope]
        if any(credit.left <= 0 for credit in credits):
            return [], credits
        coverage, count = self._coverage, len(self._coverage.names)
        covering = reach.tests[: bisect_left(reach.tests, min(coverage.leavers(start, count), default=count))]
        likely = filter({*covering}.__contains__, self._likely(mutant))
        quiet = filter(
            coverage.is_quiet, dict.fromkeys([*likely, *sorted(covering, key=self._prices.__getitem__)])
        )
        quick = (place for place in quiet if coverage.cost([place]) <= FORK_SECONDS / 2)
        return self._fitting(quick, _SCOUTING_SECONDS), credits

    def guesses(
        self, mutant: PythonMutant, reach: Reach, needed: Needed, tried: set[int]
    ) -> Iterator[tuple[list[int], Credit]]:
        """A few tests that may well kill it, if they cost far less than `needed` does up to there."""
        coverage, covering = self._coverage, set(reach.tests) - tried
        budget = max(_GUESS_SHARE * coverage.cost(needed.in_all), FORK_SECONDS)
        likely = [place for place in self._likely(mutant) if place in covering][:_MAX_GUESSES]
        rounds = [
            (likely, min(budget, _QUICK_GUESS_SECONDS), self._likely_credit, 0),
            (likely, budget, self._likely_credit, 0),
            (
                sorted(reach.tests, key=self._prices.__getitem__),
                budget,
                self._blind_credit,
                _MIN_SAVING_SECONDS,
            ),
        ]
        for candidates, allowed, credit, least in rounds:
            chosen = self._fitting((place for place in candidates if place not in tried), allowed)
            if credit.left <= 0 or not chosen:
                continue
            tests, seconds = self._trial_of(chosen, reach, needed.in_all[0])
            passed_by = needed.in_all[: bisect_left(needed.in_all, tests[-1]) + 1]
            saving = coverage.cost(passed_by) - seconds
            if needed.watch:
                saving += coverage.cost_of_watching(covering.intersection(passed_by[:-1]))
            if saving > max(least, coverage.cost(chosen)):
                tried.update(chosen)
                yield tests, credit

    def _fitting(self, tests: Iterable[int], seconds: float) -> list[int]:
        chosen = []
        for place in tests:
            if (cost := self._coverage.cost([place])) <= seconds:
                chosen.append(place)
                seconds -= cost
        return chosen

    def _trial_of(self, chosen: Sequence[int], reach: Reach, start: int) -> tuple[list[int], float]:
        """The tests to run for these, and what a kill then costs. Slow ones that leave state are left out."""
        coverage, last = self._coverage, max(chosen)

        def cost_of_leavers(first: int) -> float:
            leavers = coverage.leavers(first, last)
            watched = {*leavers} & {*reach.tests} if self._watches_state else ()
            return coverage.cost({*leavers} - {*chosen}) + coverage.cost_of_watching(watched)

        usual, beyond = cost_of_leavers(start), 0.0
        if self._watches_state:
            beyond = FORK_SECONDS + cost_of_leavers(max(start, self._stations.before(last)))
        if usual <= beyond + FORK_SECONDS:
            return sorted({*chosen, *coverage.leavers(start, last)}), coverage.cost(chosen) + usual
        return sorted(chosen), coverage.cost(chosen) + beyond

    def opening(self, mutant: PythonMutant, reach: Reach) -> int | None:
        """How many of the suite's first tests are likely to hold a killer, if that spares collecting most."""
        likely = self._likely(mutant)[:_MAX_GUESSES] or reach.within_tests[:1]
        if not likely or self.opening_credit.left <= 0:
            return None
        count = max(_SHORTEST_OPENING, 1 << (max(likely) + 1).bit_length())
        return count if count <= len(self._coverage.names) // 3 else None

    def _likely(self, mutant: PythonMutant) -> list[int]:
        last = [self._last[mutant.id]] if mutant.id in self._last else []
        near = (place for key in _neighbourhoods(mutant) for place in self._killers.get(key, ()))
        return list(dict.fromkeys([*last, *near]))


def _neighbourhoods(mutant: PythonMutant) -> list[tuple[str, int | str]]:
    return [(mutant.source.path, mutant.statement_line), (mutant.source.path, mutant.scope)]
