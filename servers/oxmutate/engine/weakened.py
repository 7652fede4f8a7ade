"""`--only-weakened`: look for what only the old tests detect, just where they have changed.

A mutant that those old tests reach goes to three suites in turn. It is weakened if the old tests that may
check less today kill it, today's new and changed tests do not, and today's whole suite does not either. So
the whole suite is never started for a change that checks as much as before.

An old test can kill a harmless mutant by accident, as with a mock that takes fewer arguments.
Such a mutant counts as weakened too.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial

from oxkit import OxError
from oxmutate.engine.deciding import Decider
from oxmutate.engine.frozen import (
    OldTests,
    Swaps,
    is_confirmed_survivor,
    set_aside_entry,
    weakened_entry,
    with_old_tests,
)
from oxmutate.engine.parts import Part
from oxmutate.engine.project import Project
from oxmutate.engine.rounds import OutOfTime, Rounds, open_rounds
from oxmutate.engine.suspects import Suspects, without_parameters
from oxmutate.language import Survey
from oxmutate.mutants import Case, Mutant, Status, Verdict
from oxmutate.reports.oracle import SetAside, Today, Weakened

_ENOUGH_FOR_A_TEST = 3
_ENOUGH_FOR_A_FILE = 12
_FIRST_ROUND, _LARGEST_ROUND = 6, 48
_DEFINED = re.compile(r"\s*(?:(?:export|default|const|let|var|async|function|def|class)\s+)*([\w$.]+)")


@dataclass
class Findings:
    """What `--only-weakened` has found so far, and whether the search came to its end."""

    weakened: list[Weakened] = field(default_factory=list)
    set_aside: list[SetAside] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    """The verdicts of today's whole suite, for the mutants that had to meet it."""
    cases: list[Case] = field(default_factory=list)
    complete: bool = True


def find_weakened(
    decider: Decider, project: Project, old: OldTests, mutants_of: Callable[[Part], Sequence[Mutant]]
) -> Findings:
    """Look for mutants that only the old tests detect, in each part whose tests have changed."""
    found, present = Findings(), set(project.tree.files)

    def today(path: str) -> bytes | None:
        return project.content(path) if path in present else None

    for part in project.layouts:
        if not (old.paths[part] and old.differ(part)):
            continue
        suspects = Suspects(part.language, old.paths[part], old.swaps[part], today)
        if (suspects or old.settings[part]) and (mutants := mutants_of(part)):
            try:
                _Search(decider, project, old, part, suspects, found).run(mutants)
            except OutOfTime:
                found.complete = False
    return found


class _Search:
    """The search for weakened tests in one part. It adds to `found` at once, since time may run out."""

    def __init__(
        self,
        decider: Decider,
        project: Project,
        old: OldTests,
        part: Part,
        suspects: Suspects,
        found: Findings,
    ) -> None:
        self._decider, self._project, self._old, self._part = decider, project, old, part
        self._suspects, self._found = suspects, found
        self._for_test: Counter[Case] = Counter()
        self._for_file: Counter[str] = Counter()

    def run(self, mutants: Sequence[Mutant]) -> None:
        """Dry-run the old tests and today's changed ones, and compare them on the mutants that they reach."""
        found = self._found
        with ExitStack() as stack:
            self._announce("the old tests")
            old = self._open_old(stack, mutants)
            before = old.survey
            failing_cases = [*before.failing, *(Case(path, path) for path in before.unloadable if path)]
            first = len(found.set_aside)
            found.set_aside += map(set_aside_entry, failing_cases)
            self._mark_incomplete_if("" in before.unloadable, "the old tests do not load on today's code")
            reached = self._reached(mutants, before, before.passing)
            if not reached and not failing_cases:
                return

            @cache
            def open_today(unwanted: frozenset[str]) -> Rounds:
                """Start a runner for today's tests without the `unwanted` ones, once for each such set."""
                self._announce("the changed tests" if unwanted else "the whole suite")
                tree, layout = self._project.tree, self._project.layouts[self._part]
                some = reached or mutants[:1]
                return stack.enter_context(
                    open_rounds(self._decider, tree, self._part, layout, some, unwanted)
                )

            is_whole = before.reach is None or self._old.settings[self._part]
            changed = open_today(frozenset(() if is_whole else self._suspects.unwanted(today=True)))
            found.set_aside[first:] = [
                set_aside_entry(case, _status_today(case, changed.survey)) for case in failing_cases
            ]
            if not self._mark_incomplete_if("" in changed.survey.unloadable, "today's tests do not load"):
                self._compare(reached, old, changed, partial(open_today, frozenset()))

    def _announce(self, phase: str) -> None:
        self._decider.meter.show(0, f"{self._part.title}: {phase}")

    def _mark_incomplete_if(self, is_so: bool, reason: str) -> bool:
        """If `is_so`, mark the search as incomplete and warn with the reason. Returns `is_so`."""
        if is_so:
            self._found.complete = False
            self._decider.warn(f"weakened tests may have been missed: {reason}")
        return is_so

    def _open_old(self, stack: ExitStack, mutants: Sequence[Mutant]) -> Rounds:
        """Start a runner for the old tests, dropping the old settings or files that today's code fails
        with."""
        swaps, settings = self._old.swaps[self._part], self._old.settings[self._part]

        def attempt(chosen: Swaps, settings: Swaps, into: ExitStack) -> Rounds:
            tree, layout = with_old_tests(self._project, self._part, chosen, settings)
            # Other settings may leave out any test.
            unwanted = () if settings else self._suspects.unwanted()
            return into.enter_context(open_rounds(self._decider, tree, self._part, layout, mutants, unwanted))

        if settings:
            try:
                return attempt(swaps, settings, stack)
            except OxError as error:
                if error.kind == "cancelled":
                    raise
                names = ", ".join(sorted(settings))
                self._mark_incomplete_if(True, f"today's code fails with the old {names}")
        try:
            return attempt(swaps, {}, stack)
        except OxError as error:
            if error.kind != "suite":
                raise
        # A test command only passes or fails, so the most that can be set aside is a file.
        usable: dict[str, bytes | None] = {path: None for path, content in swaps.items() if content is None}
        failing = []
        for path in sorted(swaps.keys() - usable.keys()):
            try:
                with ExitStack() as trial:
                    attempt({**usable, path: swaps[path]}, {}, trial)
                usable[path] = swaps[path]
            except OxError as error:
                if error.kind != "suite":
                    raise
                failing.append(path)
        rounds = attempt(usable, {}, stack)
        rounds.survey = replace(rounds.survey, unloadable=[*rounds.survey.unloadable, *failing])
        return rounds

    def _reached(self, mutants: Sequence[Mutant], survey: Survey, tests: Collection[Case]) -> list[Mutant]:
        """Select the mutants that these tests reach.

        Every test reaches code that runs at import. Of that, take the files that these tests call into, and
        the definitions that they name.
        """
        if survey.reach is None or not tests:
            return list(mutants) if tests else []
        wanted, reach = set(tests), survey.reach
        called = {it.id for it in mutants if not wanted.isdisjoint(reach.get(it.id, ()))}
        files = {it.source.path for it in mutants if it.id in called}
        words = self._suspects.words_of(wanted)
        return [
            it
            for it in mutants
            if it.id in called
            or (it.id in survey.at_load and (it.source.path in files or not words.isdisjoint(_names(it))))
        ]

    def _queue(
        self, mutants: Sequence[Mutant], before: Survey, now: Survey, whole: Survey
    ) -> list[tuple[Mutant, set[Case]]]:
        """Order the mutants to try, each with the suspect tests that reach it.

        The suspects take turns, and each begins with the code that the fewest of today's tests run.
        """
        running, failing_cases = {*now.passing, *now.failing}, set(now.failing)
        # Whether a test that is red today still checks as much cannot be told until it passes.
        suspects = {
            case
            for case in before.passing
            if (case in self._suspects or case not in running or before.reach is None)
            and case not in failing_cases
            and not self._is_hidden(case, now)
        }
        tests_of = {
            it.id: {*map(_function, suspects.intersection((before.reach or {}).get(it.id, ())))}
            for it in self._reached(mutants, before, suspects)
        }
        plain = {_function(it) for it in suspects if it not in running or self._suspects.was_edited(it)}
        lost, everyone = self._suspects.lost_words, {*map(_function, suspects)}

        def is_background(mutant: Mutant) -> bool:
            """Whether no suspect runs the mutant, and no removed statement names its definition."""
            return not tests_of[mutant.id] and lost.isdisjoint(_names(mutant))

        def rarity(mutant: Mutant) -> tuple[int, bool]:
            """Return a sort key that puts first the mutants which the fewest of today's tests run."""
            today = {*map(_function, (whole.reach or {}).get(mutant.id, ()))}
            return len(today) + (mutant.id in whole.at_load), lost.isdisjoint(_names(mutant))

        taken: Counter[Case] = Counter()
        turns = {}
        for mutant in sorted((it for it in mutants if it.id in tests_of), key=rarity):
            own = tests_of[mutant.id]
            turn = min(
                ((test not in plain, taken[test]) for test in own), default=(False, taken[Case("", "")])
            )
            taken.update(own or [Case("", "")])
            turns[mutant] = (is_background(mutant), *turn)
        return [(it, tests_of[it.id] or everyone) for it in sorted(turns, key=turns.__getitem__)]

    def _is_hidden(self, case: Case, now: Survey) -> bool:
        """Whether the test may be in a file that does not load today."""
        swapped = self._old.swaps[self._part]
        may_have_moved = case.file in swapped and any(path in swapped for path in now.unloadable)
        return case.file in now.unloadable or may_have_moved

    def _compare(
        self, mutants: Sequence[Mutant], old: Rounds, changed: Rounds, open_whole: Callable[[], Rounds]
    ) -> None:
        """Try the mutants in growing rounds, and record those that the old tests kill and today's miss."""
        now, meter = changed.survey, self._decider.meter
        # A new or changed test that is red may be the old one's successor.
        unsure = {case for case in now.failing if not self._suspects.is_unchanged(case)}
        mutants = [it for it in mutants if unsure.isdisjoint((now.reach or {}).get(it.id, ()))]
        queue, size = self._queue(mutants, old.survey, now, now), _FIRST_ROUND
        meter.total += len(queue)
        whole: Rounds | None = None
        while queue := [(mutant, tests) for mutant, tests in queue if any(map(self._wants_more, tests))]:
            self._announce("comparing the old tests with today's")
            chosen, queue = [mutant for mutant, _ in queue[:size]], queue[size:]
            kills = self._lost(chosen, old, changed)
            meter.done += len(chosen)
            size = min(2 * size, _LARGEST_ROUND)
            if kills and not whole:
                whole, size = open_whole(), _FIRST_ROUND
                if self._mark_incomplete_if("" in whole.survey.unloadable, "today's tests do not load"):
                    return
                self._found.cases += whole.survey.passing
                if whole is not changed:
                    # Only now is it known which code few tests run.
                    left = [*(kill.mutant for kill in kills), *(mutant for mutant, _ in queue)]
                    queue, kills = self._queue(left, old.survey, now, whole.survey), []
            if whole and self._confirm(kills, whole, now):
                size = _FIRST_ROUND

    def _lost(self, mutants: Sequence[Mutant], old: Rounds, changed: Rounds) -> list[Verdict]:
        """Return the old tests' kills that today's changed tests miss.

        Each is repeated, as it may be chance.
        """

        def kills_of(some: Sequence[Mutant]) -> list[Verdict]:
            return [it for it in old.decide(some) if self._is_useful_kill(it, changed.survey)]

        killed = [kill.mutant for kill in kills_of(mutants)]
        if changed.is_narrowed:
            killed = [it.mutant for it in changed.decide(killed) if is_confirmed_survivor(it)]
        return kills_of(killed)

    def _confirm(self, kills: Sequence[Verdict], whole: Rounds, now: Survey) -> bool:
        """Try these kills' mutants on today's whole suite, a few at a time, and record those that survive.

        Returns whether any did.
        """
        found, most, before = self._found, 1, len(self._found.weakened)
        while kills := [it for it in kills if self._is_useful_kill(it, now)]:
            some = {kill.mutant.id: kill for kill in _a_few_for_each_test(kills, most)}
            kills, most = [it for it in kills if it.mutant.id not in some], 2 * most
            mutants = [kill.mutant for kill in some.values()]
            try:
                whole.decide(mutants)
            finally:
                for verdict in whole.verdicts_of(mutants):
                    kill = some[verdict.mutant.id]
                    found.verdicts.append(verdict)
                    if is_confirmed_survivor(verdict) and kill.killed_by and self._wants_more(kill.killed_by):
                        found.weakened.append(weakened_entry(self._project, kill))
                        self._for_test[_function(kill.killed_by)] += 1
                        self._for_file[kill.killed_by.file] += 1
                        most = 1
        return len(found.weakened) > before

    def _is_useful_kill(self, verdict: Verdict, now: Survey) -> bool:
        """Whether a verdict is a sure kill, by an old test for which more weakened mutants are wanted."""
        killer = verdict.killed_by
        if verdict.status is not Status.KILLED or verdict.flaky or verdict.unconfirmed or not killer:
            return False
        return killer not in now.failing and not self._is_hidden(killer, now) and self._wants_more(killer)

    def _wants_more(self, test: Case) -> bool:
        """Whether this test and its file are still under their limits of weakened mutants."""
        is_enough = self._for_file[test.file] >= _ENOUGH_FOR_A_FILE
        return not is_enough and self._for_test[_function(test)] < _ENOUGH_FOR_A_TEST


def _a_few_for_each_test(kills: Sequence[Verdict], most: int) -> list[Verdict]:
    """Keep at most `most` kills for each killing test."""
    by_test: dict[Case | None, list[Verdict]] = defaultdict(list)
    for kill in kills:
        by_test[kill.killed_by and _function(kill.killed_by)].append(kill)
    return [kill for own in by_test.values() for kill in own[:most]]


def _function(case: Case) -> Case:
    """Return a test without its parameters, so that all cases of one function count as one."""
    return Case(case.file, without_parameters(case.name))


def _names(mutant: Mutant) -> set[str]:
    """Return the names of the definitions around a mutant, and of what its top-level statement defines."""
    lines = mutant.source.lines[: mutant.source.line_of(mutant.start)]
    heading = next((line for line in reversed(lines) if line[:1].isalpha() or line[:1] in ("_", "$")), "")
    defined = _DEFINED.match(heading)
    return {*mutant.scope.split("."), *(defined[1].split(".") if defined else ())}


def _status_today(case: Case, now: Survey) -> Today | None:
    """Tell whether today's suite passes, fails or does not run an old test. None if that is not known."""

    def is_among(cases: Sequence[Case]) -> bool:
        return any(it.file == case.file for it in cases) if case.name == case.file else case in cases

    if is_among(now.failing) or case.file in now.unloadable or "" in now.unloadable:
        return "failed"
    if now.reach is None:
        return None
    return "passed" if is_among(now.passing) else "not-run"
