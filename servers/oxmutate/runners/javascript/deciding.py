"""The order of work for a suite whose test files can be run one by one.

1. The test files that the kept map names get a dry run, and then the other files.
2. As soon as its files have had theirs, each mutant meets the tests that run its line.
3. Each survivor is confirmed against the whole of every file that could detect it. So is a mutant that
   seemed to hang, now with the whole time limit.

A mutant is offered to the shortcuts, quickest first. One that none of them decides takes the reference path.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import groupby
from pathlib import PurePosixPath

from oxmutate.language import Job, Suite, Survey, no_tests, pending_on_failing_test
from oxmutate.mutants import Case, Mutant
from oxmutate.runners.javascript import reference
from oxmutate.runners.javascript.command import SuiteCommand
from oxmutate.runners.javascript.dry_run import Baseline, DryRun
from oxmutate.runners.javascript.observation import Observer
from oxmutate.runners.javascript.open_mutant import Detection, OpenMutant
from oxmutate.runners.javascript.pool import Pool
from oxmutate.runners.javascript.probes import Probes
from oxmutate.runners.javascript.runs import Failing, TestFile, Unsupported
from oxmutate.runners.javascript.shortcuts import COVERING_TESTS, WARM_WORKERS, covering_tests, single_files
from oxmutate.runners.javascript.shortcuts.kept_map import KeptMap
from oxmutate.runners.javascript.shortcuts.loop_guards import with_loop_guards
from oxmutate.runners.javascript.shortcuts.warm_workers import WarmWorkers
from oxmutate.runners.javascript.worker import Worker

Shortcut = Callable[[Worker, OpenMutant, Baseline], Detection | None]
FilesLeft = Callable[[OpenMutant, DryRun], list[Baseline]]


class Decider:
    """Decides all of a job's mutants on a pool of workers, file by file.

    Making one starts the workers, and `decide` does the job. Both may raise Unsupported.
    """

    def __init__(self, job: Job, command: SuiteCommand, pool: Pool, allows_failing: bool) -> None:
        self._job, self._command, self._pool, self._allows_failing = job, command, pool, allows_failing
        job.announce("dry run")
        probes, self._mutants = _probe(job.mutants)
        files = pool.open({path: it.text(early=True) for path, it in probes.items()})
        if not files and not job.set_aside_failures:
            raise Unsupported("has no test file that its runner finds")
        files = [file for file in files if file.path not in job.unwanted]
        self._map = KeptMap(job, files)
        marks = self._map.marked_sources(but_for=probes)
        probed = {
            path: self._map.mark(path, with_loop_guards(job, path, it.text())) for path, it in probes.items()
        }
        for worker in pool.workers:
            worker.marks = marks
        self._dry_run = DryRun(pool, files, probed, self._map.suite_seconds)
        self._warm = WarmWorkers(self._dry_run)
        self._failing: list[Case] = []
        self._held: set[str] = set()
        """The ids of the mutants that a failing test runs."""
        self._changed = job.earlier_map.changed if job.earlier_map else frozenset()
        self._killed_at: dict[tuple[str, Baseline], float] = {}
        """When each test file last detected a mutant of each source."""

    def decide(self) -> Suite:
        """Do the dry run, reuse the stored verdicts that hold, and decide and report the other mutants."""
        job, dry_run = self._job, self._dry_run
        # A stored verdict is cheaper still, but to know that it holds takes the whole dry run.
        stored = {it.source.path for it in job.mutants if it.id in job.last_killers} - self._changed
        new = [
            it for it in self._mutants if it.source.path not in stored and it.mutant.id not in job.unconfirmed
        ]
        self._add_to_dry_run(self._map.likely_files(new))
        early = []
        if not dry_run.is_complete:
            early = [it for it in new if dry_run.reaching[it.probe] or self._map.users_of(it)]
            self._meet_covering_tests(early)
            self._add_to_dry_run(dry_run.waiting)
        if not dry_run.cases and not job.set_aside_failures:
            raise no_tests("JavaScript", "test/index.test.js")
        self._map.keep(dry_run.baselines, self._failing, dry_run.suite_seconds)

        left = {mutant.id for mutant in job.recall(self._observer.observation())}
        for held in (it for it in job.mutants if it.id in left and it.id in self._held):
            job.report(pending_on_failing_test(held))
        left -= self._held
        for mutant in early:
            if mutant.detection and not mutant.detection.run.was_cut_short:
                # Only now are all the tests that cover it known.
                self._report(mutant)
        if job.rounds:
            by_id = {it.mutant.id: it for it in self._mutants}
            for chosen in job.rounds(self._survey()):
                self._decide_to_the_end([by_id[mutant.id].untried() for mutant in chosen])
        else:
            self._decide_to_the_end([it for it in self._mutants if it.mutant.id in left])
        set_aside = [*self._failing, *(file.case("") for file in dry_run.broken)]
        return Suite(dry_run.cases, set_aside if job.set_aside_failures else ())

    def _decide_to_the_end(self, undecided: list[OpenMutant]) -> None:
        """Try each mutant on its covering tests, then confirm the survivors against whole files."""
        job, dry_run = self._job, self._dry_run
        self._meet_covering_tests([it for it in undecided if it.mutant.id not in job.unconfirmed])
        for mutant in undecided:
            mutant.reopen_if_cut_short()
        undecided = self._take_reference_path(undecided)
        job.announce("confirming survivors")
        warm = [partial(self._warm.detect, confirming=True)] if job.uses(WARM_WORKERS) else []
        survivors = [it for it in undecided if not it.detection]
        unconfirmed = [it for it in survivors if it.files_to_pass(dry_run) or it.mutant.id in job.unconfirmed]
        self._offer(unconfirmed, OpenMutant.files_to_pass, warm)
        self._take_reference_path(undecided)

    def _survey(self) -> Survey:
        """Summarise the dry run: the passing and failing tests, and the tests that run each mutant."""
        dry_run = self._dry_run
        tests: dict[int, list[Case]] = defaultdict(list)
        for baseline in dry_run.baselines:
            hits = {name: test.probes for name, test in baseline.run.tests.items()}
            if baseline.fails_with_probes or baseline.names == [""]:
                hits = dict.fromkeys(baseline.names, baseline.run.probes)
            for name, probes in (*hits.items(), *baseline.failing.items()):
                case = baseline.file.case(name)
                for probe in probes:
                    tests[probe].append(case)
        outside = frozenset[int]().union(*(it.run.outside for it in dry_run.baselines))
        return Survey(
            dry_run.cases,
            self._failing,
            [file.path for file in dry_run.broken],
            {it.mutant.id: tests[it.probe] for it in self._mutants},
            {it.mutant.id for it in self._mutants if it.probe in outside},
        )

    def _add_to_dry_run(self, files: Sequence[TestFile]) -> None:
        """Dry-run more test files, and deal with their failing tests and with sources that global setup
        loads."""
        self._job.announce("dry run")
        dry_run = self._dry_run
        dry_run.add(files)
        self._observer = Observer(self._job, self._command, list(dry_run.baselines))
        self._failing = [it.file.case(name) for it in dry_run.baselines for name in sorted(it.failing)]
        if not self._job.set_aside_failures and (self._failing or dry_run.broken):
            self._set_failing_tests_aside()
        hit_early = self._pool.hit_at_start | {probe for probe in dry_run.reaching if probe < 0}
        for mutant in self._mutants:
            # Global setup has loaded or built its source, so an edit made later would go unseen.
            mutant.needs_whole_command |= -mutant.source_probes.start in hit_early

    def _set_failing_tests_aside(self) -> None:
        """Report the tests that fail with no mutant, or raise Failing if the run cannot go on without them.

        Each must fail in the whole suite too, and run no mutated code unless the job allows that.
        """
        baselines, broken = self._dry_run.baselines, self._dry_run.broken
        hit = frozenset[int]().union(*(probes for it in baselines for probes in it.failing.values()))
        self._held = {it.mutant.id for it in self._mutants if it.is_run_by(hit)}
        unknown = set(self._failing) - self._map.failing
        if (
            broken
            or (self._held and not self._job.despite_failing)
            or not self._allows_failing
            or (unknown and self._pass_in_the_whole_suite())
        ):
            raise Failing(sorted({file.path for file in broken}), self._failing_by_file())
        self._map.failing |= unknown
        for case in self._failing:
            self._job.report_failing(case)

    def _pass_in_the_whole_suite(self) -> bool:
        """Whether the whole test command passes. A test that fails alone may only need another file first."""
        self._pool.close()
        return reference.suite_passes(self._job, self._command)

    def _failing_by_file(self) -> list[Case]:
        """The failing tests as a command line names them, which is without their projects."""
        return [TestFile(it.file.path).case(name) for it in self._dry_run.baselines for name in it.failing]

    def _meet_covering_tests(self, mutants: Sequence[OpenMutant]) -> None:
        """Run each mutant against the tests that cover its line, which is the first stage."""
        self._job.announce("mutants")
        warm: list[Shortcut] = [self._warm.detect] if self._job.uses(WARM_WORKERS) else []
        if warm and self._job.uses(COVERING_TESTS):
            warm.insert(0, partial(covering_tests.detect, self._warm))
        self._offer(mutants, OpenMutant.files_to_meet, warm)

    def _offer(self, mutants: Sequence[OpenMutant], files_left: FilesLeft, warm: Sequence[Shortcut]) -> None:
        """Run each mutant in the files that are left for it, and report it. Fresh processes come last,
        since to start one ends the worker's warm one."""

        def work(shortcuts: Sequence[Shortcut], worker: Worker, mutant: OpenMutant) -> None:
            """Try one mutant with each shortcut on its remaining files, and report it if that settles it."""
            try:
                for shortcut in shortcuts:
                    for baseline in self._likeliest_first(mutant, files_left(mutant, self._dry_run)):
                        mutant.detection = mutant.detection or shortcut(worker, mutant, baseline)
            except Unsupported:
                mutant.needs_whole_command = True
                return
            if mutant.detection and not mutant.detection.run.was_cut_short:
                self._killed_at[mutant.source.path, mutant.detection.baseline] = time.monotonic()
            if mutant.detection or not files_left(mutant, self._dry_run):
                self._report(mutant)
                done.add(mutant)

        done: set[OpenMutant] = set()
        for urgent in (True, False):
            for shortcuts in (warm, [partial(single_files.detect, self._dry_run)]):
                waiting = (it for it in mutants if it not in done and not it.needs_whole_command)
                now = [it for it in waiting if (it.mutant.id in self._job.urgent) is urgent]
                self._pool.each(now, partial(work, shortcuts))

    def _likeliest_first(self, mutant: OpenMutant, files: Collection[Baseline]) -> list[Baseline]:
        """Sort test files so that those most likely to kill the mutant come first."""
        path, name = mutant.source.path, PurePosixPath(mutant.source.path).stem
        killed_last_run = self._job.last_killers.get(mutant.mutant.id, Case("", "")).file

        def rank(baseline: Baseline) -> tuple[float, ...]:
            file = baseline.file.path
            recent = self._killed_at.get((path, baseline), 0)
            return (
                # Another file may fail at once, which spares the wait.
                baseline is mutant.hung_in,
                file != killed_last_run,
                -recent,
                file not in self._changed,
                name not in file,
                baseline.run.seconds,
            )

        return sorted(files, key=rank)

    def _report(self, mutant: OpenMutant) -> None:
        self._job.report(mutant.verdict(self._dry_run, self._observer.footprint(mutant.runs())))

    def _take_reference_path(self, mutants: Sequence[OpenMutant]) -> list[OpenMutant]:
        """Decide the mutants that need the whole test command, and return the others."""
        if needy := [it.mutant for it in mutants if it.needs_whole_command and not it.detection]:
            self._pool.close()
            self._job.slow_because(f"the mutants of {needy[0].source.path} each run the whole suite")
            reference.decide_some(
                self._job, self._command, needy, self._dry_run.cases, self._failing_by_file()
            )
        return [it for it in mutants if not it.needs_whole_command]


def _probe(mutants: Sequence[Mutant]) -> tuple[dict[str, Probes], list[OpenMutant]]:
    """Make each mutated source's probes, by path, and pair each mutant with the probe that stands before
    it."""
    by_path, located, first = {}, [], 1
    for source, own in groupby(sorted(mutants, key=lambda it: it.source.path), lambda it: it.source):
        by_path[source.path] = probes = Probes(source, first)
        located += [OpenMutant(mutant, probe, probes.numbers) for mutant, probe in probes.locate(list(own))]
        first = probes.numbers.stop
    return by_path, located
