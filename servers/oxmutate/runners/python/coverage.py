"""Which tests can see a mutant, from the dry runs."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from oxmutate.languages.python.finder import PythonMutant
from oxmutate.mutants import Case
from oxmutate.runners.python.dry_runs import Baseline, names
from oxmutate.runners.python.worker.messages import (
    RAN_ELSEWHERE,
    SKIPPED,
    Result,
    Step,
    lineup,
    without_parameters,
)

FORK_SECONDS = 0.01
_OUTSIDE = -1


@dataclass(frozen=True)
class Reach:
    """Tests are given by their place in the suite."""

    tests: Sequence[int]
    """Those that may go another way with the mutant in place."""
    static: bool
    """It runs outside any test, as at import."""
    exposed: bool
    """Something looks at the file or its code in a way that only a whole run can follow."""
    flaky: bool
    onlookers: Sequence[int]
    """Those that may see it without running it: they read its file, or start a process that could."""
    within_tests: Sequence[int]
    """Those that run it themselves, even if it is static."""

    @property
    def first(self) -> int:
        """The first test that can see it, or -1."""
        return min([*self.tests[:1], *self.onlookers[:1]], default=-1)


def case_named(name: str) -> Case:
    file, _, rest = name.partition("::")
    return Case(file, rest or file)


def cases_of(run: Result) -> tuple[Case, ...]:
    return tuple(_unique([case_named(name) for name in names(run)]))


class Coverage:
    """What the dry runs showed of each test."""

    def __init__(self, baseline: Baseline, bases: Mapping[str, int]) -> None:
        whole = baseline.runs[0]
        self.names = names(whole)
        self.cases = cases_of(whole)
        pairs = zip(whole.steps[1:], baseline.runs[-1].steps[1:], strict=False)
        self.renamed = [
            place
            for place, (one, other) in enumerate(pairs)
            if one.name != other.name and one.hits == other.hits
        ]
        """Tests that ran the same code under another name, as when the time is among their parameters."""
        self.lineup = lineup(self.names, self.renamed)
        self.in_order = all(map(self._is_in_order, baseline.runs))
        """False if the suite shuffles its tests each time. A place then means nothing."""
        self._baseline, self._bases = baseline, bases
        runs = baseline.runs if self.in_order else [whole]
        self._steps = [step for step in whole.steps if step.name]
        self._hits = [_tests_by_probe(run.steps) for run in runs]
        self._readers: dict[str, set[int]] = defaultdict(set)
        for run in baseline.runs:
            for place, step in enumerate(run.steps, _OUTSIDE):
                for path in step.read:
                    self._readers[path].add(place if step.name else _OUTSIDE)
        self._seconds = [step.seconds for step in runs[-1].steps if step.name]
        self._leavers = [place for place, step in enumerate(self._steps) if step.leaves_state]
        self.selectors = [step.selector for step in self._steps]
        self._flaky = {place for place, name in enumerate(self.names) if name in baseline.flaky}
        # A busy disk can make any test wait once.
        waiting = [{step.name for step in run.steps if step.waited or step.spawned} for run in runs]
        self._timed = set.intersection(*waiting)
        self._reaches: dict[tuple[int, bool], Reach] = {}
        self._narrowed: dict[str, Reach] = {}
        self._blind = [
            place for place, step in enumerate(self._steps) if step.spawned and RAN_ELSEWHERE not in step.hits
        ]
        """Tests that start a process which loads no source. It could be a linter or a type checker."""

    def covering(self, mutant: PythonMutant) -> Reach:
        """Of its statement."""
        probe = self._bases[mutant.source.path] + mutant.statement_line
        # Swapping one function leaves the others on their lines, which a reader of the file could tell.
        moves_lines = mutant.original.count("\n") != mutant.replacement.count("\n")
        if (key := (probe, moves_lines)) not in self._reaches:
            by_run = [set(hits.get(probe, ())) for hits in self._hits]
            places = set().union(*by_run)
            # The second run's probes are set only once it has collected.
            varies = _OUTSIDE not in places and any(each != places for each in by_run)
            readers = self._readers.get(mutant.source.path, set())
            exposed = _OUTSIDE in readers or bool((readers and moves_lines) or self._baseline.probe_shy)
            reach = Reach((), False, exposed, varies, sorted({*self._blind, *readers} - {_OUTSIDE}), ())
            self._reaches[key] = self._within(reach, places)
        return self._reaches[key]

    def reach(self, mutant: PythonMutant) -> Reach:
        """Without the tests in which a witness saw it make no difference."""
        return self._narrowed.get(mutant.id) or self.covering(mutant)

    def narrow(self, mutants: Sequence[PythonMutant], probes: Mapping[str, int], run: Result) -> None:
        """`run` had witnesses, with these probes."""
        if not self._is_in_order(run) or run.unloadable:
            return
        hits = _tests_by_probe(run.steps)
        # Another process has no witness, and a thread can change a value just after one has looked.
        steps = zip(self._baseline.runs[0].steps, run.steps, strict=True)
        unsure = {
            place if step.name else _OUTSIDE
            for place, (step, again) in enumerate(steps, _OUTSIDE)
            if step.spawned or RAN_ELSEWHERE in again.hits or again.is_doubted or step.name in self._timed
        }
        unsure.update(self.renamed)
        # Witnesses can make a test that is timed fail, and nobody knows what that left.
        if run.failed_at is not None:
            unsure.update([_OUTSIDE, *range(run.failed_at, len(self.names))])
        for mutant in mutants:
            whole = self.covering(mutant)
            if mutant.id in probes and not whole.exposed and not whole.flaky:
                places = {*whole.within_tests, *[_OUTSIDE] * whole.static}
                differing = {*hits.get(probes[mutant.id], ())}
                statement = self._bases[mutant.source.path] + mutant.statement_line
                if differing <= places and places - unsure == {*hits.get(statement, ())} - unsure:
                    self._narrowed[mutant.id] = self._within(whole, differing | (places & unsure))

    def _is_in_order(self, run: Result) -> bool:
        return lineup(names(run), self.renamed) == self.lineup

    def _within(self, reach: Reach, places: set[int]) -> Reach:
        static, within = _OUTSIDE in places, sorted(places - {_OUTSIDE})
        tests = range(len(self.names)) if static else within
        flaky = reach.flaky or any(place in tests for place in self._flaky)
        return replace(reach, tests=tests, static=static, flaky=flaky, within_tests=within)

    def is_read(self, mutant: PythonMutant) -> bool:
        return mutant.source.path in self._readers

    def spawns(self, place: int) -> bool:
        return self._steps[place].spawned

    def reaches_out(self, place: int) -> bool:
        return self._steps[place].reached_out

    def is_quiet(self, place: int) -> bool:
        """It can run again and again in one process."""
        step = self._steps[place]
        return not (step.reached_out or step.read or step.name in self._timed or step.outcome == SKIPPED)

    def are_alike(self, place: int, other: int) -> bool:
        """They differ only in their parameters."""
        return without_parameters(self.names[place]) == without_parameters(self.names[other])

    def may_fail_by_chance(self, place: int, reach: Reach) -> bool:
        return place not in reach.tests or self.names[place] in self._timed

    def leavings(self, places: Iterable[int]) -> list[tuple[int, str]]:
        """Those of these tests that leave state, each with its digest."""
        return [(place, self._steps[place].digest) for place in places if self._steps[place].leaves_state]

    def leavers(self, start: int, stop: int) -> list[int]:
        """The tests in this range that leave something for later ones."""
        return self._leavers[bisect_left(self._leavers, start) : bisect_left(self._leavers, stop)]

    def cost(self, places: Iterable[int]) -> float:
        """In seconds."""
        return sum(map(self._seconds.__getitem__, places))

    def cost_of_watching(self, places: Iterable[int]) -> float:
        return sum(self._steps[place].watching for place in places)

    def cost_watched(self, places: Sequence[int]) -> float:
        return self.cost(places) + self.cost_of_watching(places)

    def took_the_same_path(self, place: int, step: Step) -> bool:
        return step.hits == self._steps[place].hits


def _tests_by_probe(steps: Sequence[Step]) -> dict[int, list[int]]:
    found = defaultdict(list)
    # The first step is collection, which puts it at _OUTSIDE.
    for place, step in enumerate(steps, _OUTSIDE):
        for probe in step.hits:
            found[probe].append(place if step.name else _OUTSIDE)
    return found


def _unique(cases: Sequence[Case]) -> list[Case]:
    seen: dict[Case, int] = defaultdict(int)
    result = []
    for case in cases:
        seen[case] += 1
        result.append(case if seen[case] == 1 else Case(case.file, f"{case.name} ({seen[case]})"))
    return result
