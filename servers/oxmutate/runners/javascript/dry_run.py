"""Run test files with no mutant, to learn which code each test reaches and which tests already fail."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from oxmutate.language import JAVASCRIPT
from oxmutate.mutants import Case
from oxmutate.runners.javascript.deadline import Limit
from oxmutate.runners.javascript.pool import Pool
from oxmutate.runners.javascript.probes import with_runtime
from oxmutate.runners.javascript.runs import Result, Run, TestFile, Trial, Unsupported
from oxmutate.runners.javascript.worker import Worker
from oxmutate.timing import slowdown, time_limit

# A hang in one file of a long suite should not cost four times the whole suite.
_LONGEST_SUITE = 5.0
_LEAST_SHORT_LIMIT = 0.5


@dataclass(eq=False)
class Baseline:
    """What one test file does with no mutant."""

    file: TestFile
    run: Run
    """A passing run in a fresh process."""
    failing: Mapping[str, frozenset[int]] = field(default_factory=dict)
    """The tests that fail and are left out, each with the probes that it hit."""
    flaky: frozenset[str] = frozenset()
    marked: bool = True
    """The file passes with the kept map's marks in the other sources."""
    fails_with_probes: bool = False
    """The file passes only without probes, so its reach is unknown and it may notice any mutant."""
    is_steady: bool = False
    """The file has been run again, so `flaky` is known."""
    unwanted: frozenset[str] = frozenset()
    """The tests that the job has no use for, which are left out too."""

    @property
    def skip(self) -> frozenset[str]:
        """The names of the tests to leave out of every run: the failing and the unwanted ones."""
        return self.unwanted.union(self.failing)

    @property
    def names(self) -> Sequence[str]:
        """The names of the file's tests. A script that asserts without node:test is one test, named `""`."""
        is_script = not self.run.tests and not self.run.environment and not self.skip
        return [""] if is_script and self.run.probes else list(self.run.tests)

    @property
    def cases(self) -> list[Case]:
        return [self.file.case(name) for name in self.names]

    @cached_property
    def hit_by_tests(self) -> frozenset[int]:
        """The probes that were hit inside any test, and not only while the file loaded."""
        return frozenset[int]().union(*(test.probes for test in self.run.tests.values()))

    def may_be_chance(self, run: Run) -> bool:
        """Whether a run failed in a flaky test, or ran out of a test's own time on a busy machine."""
        if run.result is not Result.FAILED:
            return False
        return (run.failures[0].test or "") in self.flaky or (run.was_too_slow and slowdown() > 2)


class DryRun:
    """Runs test files with no mutant, and records which probes each one hits and which tests fail.

    It grows with each call of `add`, until it has every test file. `probed` has the text of the mutated
    sources, with probes.
    """

    def __init__(
        self, pool: Pool, files: Sequence[TestFile], probed: Mapping[str, str], seconds: float
    ) -> None:
        self.pool, self.waiting = pool, list(files)
        self._probed = {worker: with_runtime(probed, worker.runtime) for worker in pool.workers}
        self.baselines: list[Baseline] = []
        self.broken: list[TestFile] = []
        """The files that fail as a whole, as when they do not load."""
        self.cases: tuple[Case, ...] = ()
        self.reaching: dict[int, list[Baseline]] = defaultdict(list)
        """For each probe, the files that hit it."""
        self.failing_with_probes: list[Baseline] = []
        self.suite_seconds = seconds
        """The whole suite's time, which is taken from an earlier run while files are waiting."""

    @property
    def is_complete(self) -> bool:
        """Whether every test file has had its dry run."""
        return not self.waiting

    def add(self, files: Sequence[TestFile]) -> None:
        """Dry-run these test files, and record a baseline for each one that does not fail as a whole."""
        pool, workers = self.pool, self.pool.workers
        runs: dict[TestFile, Run] = {}
        pool.each(files, lambda worker, file: runs.update({file: self._record(worker, file)}))
        for file, run in sorted(runs.items()):
            # One at a time, since two files that want one port fail only when they run at once.
            baseline = Baseline(file, run) if run.passed else self._after_failure(workers[0], file, run)
            if not baseline:
                self.broken.append(file)
                continue
            baseline.unwanted = self._unwanted_in(file)
            self.baselines.append(baseline)
            for probe in baseline.run.probes:
                self.reaching[probe].append(baseline)
        self.waiting = [file for file in self.waiting if file not in runs]
        self.baselines.sort(key=lambda it: it.file)
        self.cases = tuple(case for baseline in self.baselines for case in baseline.cases)
        self.failing_with_probes = [it for it in self.baselines if it.fails_with_probes]
        pool.wants_port = {it.file for it in self.baselines if "port" in it.run.uses}
        seconds = workers[0].startup + sum(it.run.seconds for it in self.baselines) / len(workers)
        self.suite_seconds = seconds if self.is_complete else max(seconds, self.suite_seconds)
        self._lingers = any("lingers" in it.run.uses for it in self.baselines)
        self._slowdown = slowdown()

    def recording(self, worker: Worker, file: TestFile, skip: frozenset[str], marked: bool) -> Trial:
        """Make a trial that runs every test to its end, and reports the probes that each one hits."""
        skip |= self._unwanted_in(file)
        return Trial(file, self._probed[worker], True, skip, marked, record=True, bail=False)

    def trial(self, baseline: Baseline, edits: Mapping[str, str], fresh: bool) -> Trial:
        """Make a trial for a mutant, which stops at the first failure and has a time limit."""
        clean = max(baseline.run.seconds, min(self.suite_seconds, _LONGEST_SUITE))
        return Trial(
            baseline.file,
            edits,
            fresh,
            baseline.skip,
            baseline.marked,
            limit=Limit(time_limit(clean), time_limit(clean / self._slowdown)),
            environment=baseline.run.environment,
            lingers=self._lingers,
        )

    def short_limit(self, baseline: Baseline, leaving_out: frozenset[str]) -> Limit:
        """Return the time after which some of a file's tests have probably hung."""
        seconds = max(0, baseline.run.seconds_testing - baseline.run.seconds_in(leaving_out))
        return Limit.of(_LEAST_SHORT_LIMIT + 4 * seconds)

    def find_flaky_tests(self, worker: Worker, baseline: Baseline) -> None:
        """Run a file twice more, unless it is known to do the same each time. May raise Unsupported."""
        if baseline.is_steady or baseline.fails_with_probes:
            return
        runs = [self._record(worker, baseline.file, baseline.skip, baseline.marked) for _ in range(2)]
        if not any(run.passed for run in runs) and worker.keeps_state:
            raise Unsupported("depends on state that its global setup makes once")
        baseline.flaky = baseline.flaky.union(*(differing_tests(baseline.run, run) for run in runs))
        baseline.is_steady = True

    def _unwanted_in(self, file: TestFile) -> frozenset[str]:
        """Return the names of the tests in this file that the job does not need to run."""
        start = file.path and file.path + JAVASCRIPT.separator
        return frozenset(
            it.removeprefix(start) for it in self.pool.workers[0].job.unwanted if it.startswith(start)
        )

    def _record(
        self, worker: Worker, file: TestFile, skip: frozenset[str] = frozenset(), marked: bool = True
    ) -> Run:
        """Run a test file with probes and no mutant, in a fresh process."""
        return self.pool.run(worker, self.recording(worker, file, skip, marked))

    def _after_failure(self, worker: Worker, file: TestFile, failed: Run) -> Baseline | None:
        """Make the baseline of a file whose dry run failed, or return None if the whole file is broken.

        Further runs tell whether its tests really fail, are flaky, or are upset by our probes or marks.
        """
        failing: dict[str, frozenset[int]] = {}
        unedited = replace(self.recording(worker, file, frozenset(), marked=False), edits={})
        while not (
            clean := self.pool.run(worker, replace(unedited, skip=unedited.skip.union(failing)))
        ).passed:
            # A parent fails with its subtests, and may pass without them.
            names = [failure.test for failure in clean.failures if failure.test is not None]
            leaves = {name for name in names if not any(other.startswith(f"{name} > ") for other in names)}
            if leaves <= failing.keys():
                return None
            probed = self._record(worker, file, frozenset({*failing, *leaves}))
            in_their_hooks = failed.outside - probed.outside
            for name in leaves:
                failing[name] = in_their_hooks | (
                    failed.tests[name].probes if name in failed.tests else failed.probes
                )
            if probed.passed:
                return Baseline(file, probed, failing)
            failed = probed
        if not failing and (again := self._record(worker, file)).passed:
            return Baseline(
                file, again, flaky=frozenset() if "port" in again.uses else differing_tests(again, failed)
            )
        if worker.marks and (unmarked := self._record(worker, file, frozenset(failing), marked=False)).passed:
            return Baseline(file, unmarked, failing, marked=False)
        return Baseline(
            file, replace(clean, outside=failed.probes), failing, marked=False, fails_with_probes=True
        )


def differing_tests(passing: Run, other: Run) -> frozenset[str]:
    """Name the tests that ended differently or reached other code in two runs. `""` is the file itself."""
    # A name may hold the time or a random value, so those that only one run has are paired in order.
    renamed = [name for name in other.tests if name not in passing.tests]
    earlier = [name for name in passing.tests if name not in other.tests]
    names = dict(zip(renamed, earlier, strict=True)) if len(renamed) == len(earlier) else {}
    before, after = (
        {names.get(name, name): reach.probes for name, reach in run.tests.items()} for run in (passing, other)
    )
    differ = {names.get(it.test or "", it.test or "") for it in other.failures}
    differ |= {name for name in {*before, *after} if before.get(name) != after.get(name)}
    whole = passing.outside != other.outside or not (other.passed or differ)
    return frozenset(differ | {""} if whole else differ)
