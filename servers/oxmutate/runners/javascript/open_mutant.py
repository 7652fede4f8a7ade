"""What is known of a mutant on its way to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from oxmutate.mutants import Case, Footprint, Mutant, Status, Verdict
from oxmutate.runners.javascript.dry_run import Baseline, DryRun
from oxmutate.runners.javascript.runs import Result, Run
from oxmutate.source import Source


@dataclass(frozen=True)
class Detection:
    """A test file's run that failed or hung because of a mutant."""

    baseline: Baseline
    run: Run


@dataclass(eq=False)
class OpenMutant:
    """A mutant that is being decided, with the test files that have passed or failed with it so far.

    Shortcuts add to `met` and `passes`, until one finds a `detection` or no test file is left.
    """

    mutant: Mutant
    probe: int
    """The probe that a test must hit for the mutant to matter."""
    source_probes: range
    met: set[Baseline] = field(default_factory=set)
    """The files in which the tests that run its line have passed with it."""
    passes: dict[Baseline, Run] = field(default_factory=dict)
    """The files that pass as a whole with it, as surely as in a fresh process."""
    detection: Detection | None = None
    hung_in: Baseline | None = None
    """The file that outlasted a short time limit with it, and is now to get the whole limit."""
    needs_whole_command: bool = False

    @property
    def source(self) -> Source:
        return self.mutant.source

    @property
    def is_top_level(self) -> bool:
        """Whether the mutant's code runs when its file is loaded."""
        return self.probe == self.source_probes.start

    def untried(self) -> "OpenMutant":
        """Return a copy with no results, so that the mutant can be decided anew."""
        return replace(self, met=set(), passes={}, detection=None, hung_in=None)

    def reopen_if_cut_short(self) -> None:
        """Drop a detection that rests on a short time limit, so that the mutant is decided again."""
        if self.detection and self.detection.run.was_cut_short:
            self.hung_in, self.detection = self.detection.baseline, None

    def is_run_by(self, probes: frozenset[int]) -> bool:
        """Whether a test with these probes ran its line or, for top-level code, anything in its source."""
        return not probes.isdisjoint(self.source_probes) if self.is_top_level else self.probe in probes

    def files_to_meet(self, dry_run: DryRun) -> list[Baseline]:
        """List the test files still to try in the first stage: those whose tests run the mutant's source."""
        reaching = dry_run.reaching[self.probe]
        calling = [it for it in reaching if not it.hit_by_tests.isdisjoint(self.source_probes)]
        return [it for it in calling or reaching if it not in self.met]

    def files_to_pass(self, dry_run: DryRun) -> list[Baseline]:
        """List the test files that could detect the mutant and have not yet passed whole with it."""
        files = dict.fromkeys([*dry_run.reaching[self.probe], *dry_run.failing_with_probes])
        return [it for it in files if it not in self.passes]

    def runs(self) -> list[tuple[Baseline, Run]]:
        """List the runs that the verdict rests on: the detecting run, or else every passing one."""
        return [(self.detection.baseline, self.detection.run)] if self.detection else [*self.passes.items()]

    def verdict(self, dry_run: DryRun, footprint: Footprint | None) -> Verdict:
        """Build the verdict from the runs so far. A survivor is unconfirmed while files are left to pass."""
        probe, detection = self.probe, self.detection
        files: Sequence[Baseline] = dry_run.reaching[probe] or ([detection.baseline] if detection else [])
        static = any(probe in it.run.outside and not it.fails_with_probes for it in files)
        covering = [
            (baseline, name)
            for baseline in files
            for name in baseline.names
            if baseline.fails_with_probes or static or probe in baseline.run.tests[name].probes
        ]
        covered_by = dry_run.cases if static else tuple(it.file.case(name) for it, name in covering)
        flaky = any(name in baseline.flaky or "" in baseline.flaky for baseline, name in covering)
        status = Status.SURVIVED if covered_by else Status.NO_COVERAGE
        killer: Case | None = None
        reason = None
        if detection and detection.run.result is Result.TIMED_OUT:
            status = Status.TIMEOUT
        elif detection:
            failure, baseline = detection.run.failures[0], detection.baseline
            status, reason = Status.KILLED, failure.reason
            # A file that does not load fails each of its tests.
            killer = baseline.file.case(failure.test or next(iter(baseline.names), ""))
            flaky = flaky or failure.test in baseline.flaky
        is_open = not dry_run.is_complete or bool(self.files_to_pass(dry_run))
        return Verdict(
            self.mutant,
            status,
            covered_by,
            killer,
            flaky,
            static,
            reason,
            footprint=footprint,
            unconfirmed=detection.run.was_cut_short if detection else is_open,
        )
