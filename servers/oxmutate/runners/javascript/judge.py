"""Decide one mutant: warm where that gives what a fresh process would, and fresh otherwise."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from oxmutate.mutants import Case, Mutant
from oxmutate.runners.javascript.deadline import Limit
from oxmutate.runners.javascript.dry_run import Baseline
from oxmutate.runners.javascript.editor import Editor
from oxmutate.runners.javascript.loop_guards import guard_loops
from oxmutate.runners.javascript.probes import Probes
from oxmutate.runners.javascript.runs import Result, Run, Trial, Unit
from oxmutate.runners.javascript.slot import Slot
from oxmutate.timing import slowdown, time_limit

_RETRIES = 2
_MOST_SPOILED = 5
_WORTH_SKIPPING = 0.03


@dataclass(frozen=True)
class Target:
    mutant: Mutant
    probes: Probes
    probe: int
    files: Sequence[Baseline]
    """The test files that may notice it, and have not yet been seen to pass with it."""
    passes: list[tuple[Baseline, Run]] = field(default_factory=list)
    """The runs that showed the other files to."""


@dataclass(frozen=True)
class Detection:
    baseline: Baseline
    run: Run


class Judge:
    """Shared by every slot's thread."""

    def __init__(
        self,
        run: Callable[[Slot, Trial], Run],
        suite_seconds: float,
        reloads: bool,
        lingers: bool,
        last_killers: Mapping[str, Case],
        mutants: Iterable[Mutant],
    ) -> None:
        self._run, self._suite_seconds, self._reloads, self._lingers = run, suite_seconds, reloads, lingers
        self._killed_before = last_killers
        self._slowdown = slowdown()
        """How overloaded the machine was when the clean times were taken."""
        self._editor = Editor(run, mutants)
        self._last_killer: dict[str, Baseline] = {}
        self._spoiled: Counter[Unit] = Counter()
        """How often each file has failed with no mutant, in a worker that had run others."""
        self._selections: dict[tuple[object, ...], bool] = {}

    def warm(self, slot: Slot, target: Target) -> Detection | Target:
        """What detected it, or else the target with the files that still need a fresh process."""
        stamp, path = self._editor.stamps[target.mutant.id], target.mutant.source.path
        files = self._likeliest_first(target)
        warm = {baseline.unit for baseline in files if self._runs_warm(baseline)}
        unsettled = [baseline for baseline in files if baseline.unit not in warm]
        whole = [(baseline, baseline.skip) for baseline in files if baseline.unit in warm]
        quick = [
            (it, skip) for it, _ in whole if (skip := self._irrelevant_tests(it, target.probe)) != it.skip
        ]
        for baseline, skip in (*quick, *whole):
            trial = self._request(baseline, {}, fresh=False, skip=skip)
            run = self._editor.run(slot, target.mutant, baseline, trial)
            detects = run.result in (Result.FAILED, Result.TIMED_OUT)
            if detects and run.loaded <= {stamp} and self._is_to_blame(slot, target, baseline, trial, run):
                self._last_killer[path] = baseline
                return Detection(baseline, run)
            # A package or a late timer may hold what an earlier run did, and so hide the mutant.
            # No timer reaches another context, but the mutant's own may yet fail or hold up a process.
            left_timers = run.awaited > baseline.run.awaited if slot.isolates else "timers" in run.uses
            clean = run.passed and run.loaded == {stamp} and "packages" not in run.uses and not left_timers
            if skip == baseline.skip and not clean:
                unsettled.append(baseline)
            elif skip == baseline.skip:
                target.passes.append((baseline, run))
        return replace(target, files=unsettled)

    def fresh(self, slot: Slot, target: Target) -> Detection | None:
        path, text = target.mutant.source.path, target.mutant.mutated()
        for baseline in self._likeliest_first(target):
            edits = {path: text if baseline.blind else guard_loops(path, text)}
            trial = self._request(baseline, edits, fresh=True, skip=baseline.skip)
            run = self._run(slot, trial)
            for _ in range(_RETRIES):
                if not _may_be_chance(baseline, run):
                    break
                run = self._run(slot, trial)
            if not run.passed:
                self._last_killer[path] = baseline
                return Detection(baseline, run)
            target.passes.append((baseline, run))
        return None

    def _runs_warm(self, baseline: Baseline) -> bool:
        return bool(baseline.warm) and self._spoiled[baseline.unit] < _MOST_SPOILED

    def _request(
        self, baseline: Baseline, edits: Mapping[str, str], fresh: bool, skip: frozenset[str]
    ) -> Trial:
        clean = max(baseline.run.seconds, self._suite_seconds)
        return Trial(
            baseline.unit,
            edits,
            fresh,
            skip,
            limit=Limit(time_limit(clean), time_limit(clean / self._slowdown)),
            grace=(baseline.warm or baseline.run).seconds,
            environment=baseline.run.environment,
            reloads=self._reloads,
            lingers=self._lingers,
        )

    def _likeliest_first(self, target: Target) -> list[Baseline]:
        path = target.mutant.source.path
        name = PurePosixPath(path).stem
        last = self._last_killer.get(path)
        before = self._killed_before.get(target.mutant.id, Case("", "")).file
        return sorted(
            target.files,
            key=lambda it: (it.unit.path != before, it is not last, name not in it.unit.path, it.run.seconds),
        )

    def _irrelevant_tests(self, baseline: Baseline, probe: int) -> frozenset[str]:
        """The tests that never reach the mutant, where leaving them out for a first try saves much."""
        run = baseline.warm or baseline.run
        others = {name for name, reach in run.tests.items() if probe not in reach.probes}
        saved = run.seconds_in(others)
        worthwhile = saved > max(_WORTH_SKIPPING, run.seconds * 0.7) and probe not in run.outside
        return baseline.skip.union(others) if worthwhile else baseline.skip

    def _is_to_blame(self, slot: Slot, target: Target, baseline: Baseline, trial: Trial, run: Run) -> bool:
        """Whether the mutant caused the failure, and not a test left out or what a worker had run before."""
        if _may_be_chance(baseline, run):
            return False
        if trial.skip != baseline.skip and not self._stands_alone(slot, target, baseline, trial):
            return False
        if "packages" in run.uses and not self._run(slot, trial).passed:
            self._spoiled[trial.unit] += 1
            slot.renew()
            return False
        return True

    def _stands_alone(self, slot: Slot, target: Target, baseline: Baseline, trial: Trial) -> bool:
        """Whether the chosen tests pass, and take the same way through the source, without the others."""
        probes = target.probes
        key = (trial.unit, probes.first, trial.skip)
        if key not in self._selections:
            edits = {probes.source.path: probes.text(slot.runtime)}
            run = self._run(slot, replace(trial, edits=edits, record=True))
            before = baseline.run.tests
            self._selections[key] = run.passed and all(
                name in before
                and reach.probes == {hit for hit in before[name].probes if hit in probes.numbers}
                for name, reach in run.tests.items()
            )
        return self._selections[key]


def _may_be_chance(baseline: Baseline, run: Run) -> bool:
    """It failed in a test known to be flaky, or ran out of a test's own time on a busy machine."""
    if run.result is not Result.FAILED:
        return False
    return (run.failures[0].test or "") in baseline.flaky or (run.was_too_slow and slowdown() > 2)
