"""Run test files again and again in one process, with the project's modules loaded anew each time.

A process that has run other tests could end a run otherwise than a fresh one would. So a result counts only
if the same tests, run warm with no mutant, pass and reach just the code that they did in the dry run.
"""

from collections import Counter
from dataclasses import replace

from oxmutate.runners.javascript.deadline import Limit
from oxmutate.runners.javascript.dry_run import Baseline, DryRun, differing_tests
from oxmutate.runners.javascript.open_mutant import Detection, OpenMutant
from oxmutate.runners.javascript.runs import Result, Run, Trial
from oxmutate.runners.javascript.shortcuts.loop_guards import with_loop_guards
from oxmutate.runners.javascript.shortcuts.switches import Switches
from oxmutate.runners.javascript.worker import Worker

_MOST_SETBACKS = 3
_SECONDS_TO_WARM_UP = 10


class WarmWorkers:
    """Tries mutants in warm processes, and checks that their results can be trusted. All workers share it."""

    def __init__(self, dry_run: DryRun) -> None:
        self._dry_run, self._pool = dry_run, dry_run.pool
        self._switches = Switches(self._pool)
        self._reloads = True
        """Packages are loaded anew too, until that turns out to break them or to be slow."""
        self._clean_runs: dict[tuple[Baseline, frozenset[str], bool], Run | None] = {}
        """By file, tests left out and `_reloads`: the warm run with no mutant, or None if it differed."""
        self._unchecked_passes: dict[tuple[OpenMutant, Baseline, bool], Run] = {}
        self._setbacks: Counter[Baseline] = Counter()
        """How often each file has gone wrong with no mutant, so that the process had to be restarted."""

    def clean_run(self, baseline: Baseline) -> Run:
        """Return the file's warm run with no mutant, or else its dry run, as a measure of its tests'
        times."""
        return self._clean_runs.get((baseline, frozenset(), self._reloads)) or baseline.run

    def detect(
        self,
        worker: Worker,
        mutant: OpenMutant,
        baseline: Baseline,
        leaving_out: frozenset[str] = frozenset(),
        confirming: bool = False,
    ) -> Detection | None:
        """Run a test file with the mutant in a warm process, and return the detection if it can be trusted.

        A pass adds the file to the mutant's `met`, and to its `passes` if a fresh run would pass too. To know
        the second can take further runs, which are made only when `confirming`. Only then is a hang given the
        whole time limit.
        """
        if not self._can_run(worker, baseline, leaving_out):
            return None
        reloads = self._reloads
        trial = self._dry_run.trial(baseline, {}, fresh=False)
        trial = replace(trial, skip=trial.skip | leaving_out, reloads=reloads)
        hurried = replace(trial, short_limit=self._dry_run.short_limit(baseline, leaving_out))
        switched = None if confirming else self._switches.run(worker, mutant, baseline, hurried)
        earlier = self._unchecked_passes.pop((mutant, baseline, reloads), None)
        run = switched or earlier or self._run(worker, mutant, trial if confirming else hurried)
        if run.result in (Result.FAILED, Result.TIMED_OUT):
            is_to_blame = (
                run.loaded <= {mutant.mutant.id}
                and not baseline.may_be_chance(run)
                and self._matches_dry_run(worker, baseline, leaving_out, reloads)
                and ("packages" not in run.uses or self._still_passes(worker, baseline, trial))
            )
            return Detection(baseline, run) if is_to_blame else None
        # A package may have kept the source as an earlier run loaded it.
        if not run.passed or run.loaded != {mutant.mutant.id}:
            return None
        mutant.met.add(baseline)
        # A package that stays loaded, or a late timer, may hold what an earlier run did, and hide the mutant.
        # No timer reaches another of jest's contexts, but the mutant's own may yet fail or hold up a process.
        left_timers = run.awaited > baseline.run.awaited if worker.isolates else "timers" in run.uses
        if switched or leaving_out or left_timers or "packages" in run.uses:
            return None
        if not confirming and (baseline, leaving_out, reloads) not in self._clean_runs:
            self._unchecked_passes[mutant, baseline, reloads] = run
        elif self._matches_dry_run(worker, baseline, leaving_out, reloads):
            mutant.passes[baseline] = run
        return None

    def _can_run(self, worker: Worker, baseline: Baseline, leaving_out: frozenset[str]) -> bool:
        """Whether this test file may be run in a warm process, going by how it has behaved so far."""
        uses = baseline.run.uses
        if baseline.fails_with_probes or "context" in uses or self._setbacks[baseline] >= _MOST_SETBACKS:
            return False
        if "document" in uses and "jsdom" not in uses:
            # Only jsdom's document can be made anew, so with any other there is no gain in reloading
            # packages.
            self._reloads = False
        if not self._clean_runs and not leaving_out:
            # The first file shows how this project's packages take to being loaded anew.
            self._matches_dry_run(worker, baseline, leaving_out, self._reloads)
        return self._clean_runs.get((baseline, leaving_out, self._reloads), True) is not None

    def _run(self, worker: Worker, mutant: OpenMutant, trial: Trial) -> Run:
        """Run a trial with the mutant written into its source, which also reports that it was loaded."""
        path = mutant.source.path
        says_loaded = f"\n;globalThis.__oxmutate__?.onLoad({mutant.mutant.id!r});\n"
        text = with_loop_guards(worker.job, path, mutant.mutant.mutated()) + says_loaded
        return self._pool.run(worker, replace(trial, edits={path: text}))

    def _still_passes(self, worker: Worker, baseline: Baseline, trial: Trial) -> bool:
        """Whether the tests pass now with no mutant, in spite of what the process's packages hold."""
        if self._pool.run(worker, trial).passed:
            return True
        self._setbacks[baseline] += 1
        worker.restart()
        return False

    def _matches_dry_run(
        self, worker: Worker, baseline: Baseline, leaving_out: frozenset[str], reloads: bool
    ) -> bool:
        """Whether the file, run warm with no mutant, passes and reaches the same code as in its dry run."""
        key, fresh = (baseline, leaving_out, reloads), baseline.run
        if key in self._clean_runs:
            return self._clean_runs[key] is not None
        trial = replace(
            self._dry_run.recording(worker, baseline.file, baseline.skip | leaving_out, baseline.marked),
            fresh=False,
            limit=Limit.of(_SECONDS_TO_WARM_UP + 4 * fresh.seconds),
            environment=fresh.environment,
            reloads=reloads,
        )
        expected = replace(
            fresh, tests={name: it for name, it in fresh.tests.items() if name not in leaving_out}
        )
        # State that piles up in a process shows only the second time.
        for _ in range(1 if worker.isolates or leaving_out else 2):
            run = self._pool.run(worker, trial)
            # The hooks of a suite whose tests are all left out do not run.
            differs = differing_tests(
                replace(expected, outside=run.outside) if leaving_out else expected, run
            )
            if differs:
                break
        if leaving_out:
            self._clean_runs[key] = None if differs else run
            return not differs
        if "reloaded" in run.uses and (differs or _seconds_loading(run) > _seconds_loading(fresh) / 3):
            self._reloads = False
        elif differs:
            # An earlier mutant may be the cause, so the file gets another chance in a new process.
            self._setbacks[baseline] += 1
            worker.restart()
        if not differs:
            self._clean_runs[key] = run
            baseline.is_steady = True
        return not differs


def _seconds_loading(run: Run) -> float:
    """Return the part of a run's time that was spent outside its tests."""
    return run.seconds - run.seconds_in(run.tests)
