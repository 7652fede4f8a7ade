"""Which tests a mutant needs, and which of them to try first."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from oxmutate.languages.python.finder import PythonMutant
from oxmutate.mutants import Case
from oxmutate.runners.python.coverage import Coverage, Reach

FORK_SECONDS = 0.01
_MAX_GUESSES = 3
_GUESS_SHARE = 0.12
"""Of a survivor's time, how much may go on tests that it has to run again."""
_MIN_SAVING_SECONDS = 2 * FORK_SECONDS
_SCOUTING_SECONDS = 2 * FORK_SECONDS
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
    is_open: bool
    """What the last of them leaves cannot be compared with the dry run, so every later test is needed too."""


@dataclass
class Credit:
    """For a kind of guess. It runs out where nearly all mutants survive, and guesses only add to the work."""

    left: float = 20
    gain: float = 3

    def settle(self, was_right: bool) -> None:
        self.left += self.gain if was_right else -1


class Chooser:
    """All workers share it, and it learns from their kills."""

    def __init__(self, coverage: Coverage, last_killers: Mapping[str, Case], watches_state: bool) -> None:
        self.opening_credit = Credit()
        self._coverage, self._watches_state = coverage, watches_state
        places = {case: place for place, case in enumerate(coverage.cases)}
        self._last = {id: places[case] for id, case in last_killers.items() if case in places}
        self._killers: dict[tuple[str, int | str], list[int]] = defaultdict(list)
        self._credits = Credit(), Credit()
        self._scout_credit = Credit()
        self._tidiness: dict[tuple[str, str], Credit] = defaultdict(lambda: Credit(3, gain=0.5))

    def remember(self, mutant: PythonMutant, killer: int) -> None:
        for key in _neighbourhoods(mutant):
            self._killers[key] = [killer, *(each for each in self._killers[key] if each != killer)]

    def needed(self, reach: Reach, start: int) -> Needed:
        reaching = sorted({*reach.tests, *reach.onlookers})
        leavings = [(reaching[0], "")] if reach.flaky else self._coverage.leavings(reaching)
        unknown = [place for place, digest in leavings if not digest]
        if unknown:
            reaching = reaching[: reaching.index(unknown[0]) + 1]
        tests = sorted({*self._coverage.leavers(start, reaching[-1]), *reaching})
        leavers = dict(leavings)
        unwatched = [
            place
            for place, following in pairwise(reaching)
            if following == place + 1
            and self._coverage.are_alike(place, following)
            and leavers.keys().isdisjoint((place, following))
        ]
        return Needed(tests, reaching, leavings, unwatched, bool(unknown))

    def for_a_scout(
        self, mutant: PythonMutant, reach: Reach, start: int
    ) -> tuple[list[int], Sequence[Credit]]:
        """Quick tests that find the state of a server at `start`, the likeliest killers first.

        The credits are for killing, and for leaving no state.
        """
        credits = self._scout_credit, self._tidiness[mutant.source.path, mutant.scope]
        if any(credit.left <= 0 for credit in credits):
            return [], credits
        coverage, chosen, spent = self._coverage, [], 0.0
        count = len(coverage.names)
        covering = reach.tests[: bisect_left(reach.tests, min(coverage.leavers(start, count), default=count))]
        likely = filter({*covering}.__contains__, self._likely(mutant))
        for place in filter(coverage.is_quiet, dict.fromkeys([*likely, *covering])):
            if (seconds := coverage.cost([place])) <= FORK_SECONDS / 2:
                chosen.append(place)
                if (spent := spent + seconds) > _SCOUTING_SECONDS:
                    break
        return chosen, credits

    def pays_to_watch(self, needed: Needed) -> bool:
        """Watching has the benefit of the doubt, since a verdict that depends on fewer tests lasts longer."""
        coverage = self._coverage
        rest = range(needed.reaching[0], needed.reaching[-1] + 1 if needed.is_open else len(coverage.names))
        spared = coverage.cost(rest) - coverage.cost(needed.reaching)
        return coverage.cost_of_watching({*needed.reaching} - {*needed.unwatched}) < _WATCH_BIAS * spared

    def guesses(
        self, mutant: PythonMutant, reach: Reach, otherwise: Sequence[int], watch: bool, tried: set[int]
    ) -> Iterator[tuple[list[int], Credit]]:
        """A few tests that may well kill it, if they cost far less than `otherwise` does up to there."""
        cost, covering = self._coverage.cost, set(reach.tests) - tried
        budget = max(_GUESS_SHARE * cost(otherwise), FORK_SECONDS)
        likely = [place for place in self._likely(mutant) if place in covering][:_MAX_GUESSES]
        for candidates, credit, least in zip(
            (likely, reach.tests), self._credits, (0, _MIN_SAVING_SECONDS), strict=True
        ):
            if credit.left <= 0:
                continue
            chosen, spent = [], 0.0
            for place in candidates:
                if place not in tried and spent + cost([place]) <= budget:
                    chosen.append(place)
                    spent += cost([place])
            if not chosen:
                continue
            tests = self.with_leavers(chosen, otherwise[0])
            passed_by = otherwise[: bisect_left(otherwise, tests[-1]) + 1]
            saving = cost(passed_by) - cost(tests)
            if watch:
                saving += self._coverage.cost_of_watching(covering.intersection(passed_by[:-1]))
            if self._watches_state:
                leavers = self._coverage.leavers(tests[0], tests[-1])
                saving -= self._coverage.cost_of_watching({*leavers} & {*reach.tests})
            if saving > max(least, spent):
                tried.update(chosen)
                yield tests, credit

    def with_leavers(self, tests: Sequence[int], start: int) -> list[int]:
        """Where state cannot be seen, every test counts as leaving some, so they run only if quick."""
        leavers = self._coverage.leavers(start, max(tests))
        are_needed = self._watches_state or self._coverage.cost(leavers) <= FORK_SECONDS
        return sorted({*tests, *(leavers if are_needed else ())})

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
