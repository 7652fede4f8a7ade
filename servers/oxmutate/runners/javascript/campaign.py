"""A whole job on warm workers: the dry runs, then every mutant."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from itertools import chain
from typing import TypeVar

from oxmutate.language import Job, Suite, no_tests
from oxmutate.mutants import Case, Mutant, Status, Verdict
from oxmutate.runners.javascript.dry_run import Baseline, DryRun
from oxmutate.runners.javascript.judge import Detection, Judge, Target
from oxmutate.runners.javascript.loop_guards import guard_loops
from oxmutate.runners.javascript.observation import Observer
from oxmutate.runners.javascript.probes import Probes
from oxmutate.runners.javascript.runs import Failing, Result, Run, Trial, Unit, Unsupported
from oxmutate.runners.javascript.slot import Slot
from oxmutate.runners.plain import PlainRunner

Item = TypeVar("Item")

# A hang in one file of a long suite should not cost four times the whole suite.
_LONGEST_SUITE = 5.0


class Campaign:
    def __init__(self, job: Job, new_slot: Callable[[], Slot], plain: PlainRunner) -> None:
        self._job, self._new_slot, self._plain = job, new_slot, plain
        self._slots: list[Slot] = []
        self._dry_runs: dict[Slot, DryRun] = {}
        self._wants_port: set[Unit] = set()
        self._port = threading.Lock()
        self._mutants = _by_path(job.mutants)
        self._probes: list[Probes] = []
        for mutants in self._mutants.values():
            self._probes.append(
                Probes(mutants[0].source, self._probes[-1].numbers.stop if self._probes else 1)
            )
        self._early: set[int] = set()
        """The first probe, negated, of each source that ran or was built before the tests began."""

    def __enter__(self) -> "Campaign":
        return self

    def __exit__(self, *_: object) -> None:
        for slot in self._slots:
            slot.close()

    def dry_run(self) -> Suite:
        """Raises Unsupported where the plain command must do the job."""
        job = self._job
        job.announce("dry run")
        with ThreadPoolExecutor(job.workers) as pool:
            units, *_ = pool.map(lambda _: self._open(), range(min(job.workers, len(job.mutants))))
        firsts: dict[Unit, Run] = {}
        self._each(units, lambda slot, unit: firsts.update({unit: self._dry_runs[slot].first(unit)}))
        baselines: dict[Unit, Baseline] = {}
        set_aside: list[Case] = []
        failing: dict[Unit, Baseline | None] = {}
        for unit in units:
            run = firsts[unit]
            baseline = (
                Baseline(unit, run) if run.passed else self._dry_runs[self._slots[0]].recover(unit, run)
            )
            if not baseline or baseline.skip:
                failing[unit] = baseline
            set_aside += [unit.case(name) for name in (sorted(baseline.skip) if baseline else [""])]
            if baseline:
                baselines[unit] = baseline
        if failing and not job.set_aside_failures:
            files = sorted({unit.path for unit, baseline in failing.items() if not baseline})
            tests = [Unit(it.unit.path).case(name) for it in failing.values() if it for name in it.skip]
            raise Failing(next(iter(failing)), files, tests)
        self._wants_port = {unit for unit, baseline in baselines.items() if "port" in baseline.run.uses}
        self._cases = tuple(case for baseline in baselines.values() for case in baseline.cases)
        if not self._cases and not job.set_aside_failures:
            raise no_tests("JavaScript", "test/index.test.js")
        self._observer = Observer(job, self._slots[0].command, list(baselines.values()))
        self._mutants = _by_path(job.recall(self._observer.observation()))
        self._probes = [probes for probes in self._probes if probes.source.path in self._mutants]
        self._baselines = self._repeat(baselines)
        self._early.update(probe for it in self._baselines for probe in it.run.probes if probe < 0)
        return Suite(self._cases, set_aside)

    def decide(self) -> None:
        if not self._mutants:
            return
        self._job.announce("mutants")
        files_seconds = sum(baseline.run.seconds for baseline in self._baselines) / len(self._slots)
        suite_seconds = min(self._slots[0].startup + files_seconds, _LONGEST_SUITE)
        lingers = any("lingers" in baseline.run.uses for baseline in self._baselines)
        self._judge = Judge(
            self._run,
            suite_seconds,
            self._reloads,
            lingers,
            self._job.last_killers,
            chain(*self._mutants.values()),
        )
        self._reaching: dict[int, list[Baseline]] = defaultdict(list)
        for baseline in self._baselines:
            for probe in baseline.run.probes:
                self._reaching[probe].append(baseline)
        blind = [baseline for baseline in self._baselines if baseline.blind]
        targets = [
            Target(mutant, probes, probe, [*(it for it in self._reaching[probe] if not it.blind), *blind])
            for probes in self._probes
            for mutant, probe in probes.locate(self._mutants[probes.source.path])
        ]
        for urgent in (True, False):
            # A fresh run ends a slot's warm worker, so those come last.
            self._unsettled: list[Target] = []
            self._each([it for it in targets if (it.mutant.id in self._job.urgent) is urgent], self._try_warm)
            self._each(self._unsettled, self._try_fresh)

    def _repeat(self, baselines: dict[Unit, Baseline]) -> list[Baseline]:
        def redo(units: Iterable[Unit], step: Callable[[DryRun, Baseline], Baseline]) -> None:
            self._each(
                units, lambda slot, it: baselines.update({it: step(self._dry_runs[slot], baselines[it])})
            )

        wanted = {number for probes in self._probes for number in probes.numbers}
        reaching = [unit for unit, it in baselines.items() if it.run.probes & wanted and not it.blind]
        reaching.sort(key=lambda unit: (unit.project, baselines[unit].run.environment))
        repeatable = [unit for unit in reaching if "context" not in baselines[unit].run.uses]
        # One choice for all files, since a worker cannot change its mind. It gains nothing with a document
        # that cannot be made anew.
        uses = [baselines[unit].run.uses for unit in repeatable]
        self._reloads = not any("document" in it and "jsdom" not in it for it in uses)
        redo(repeatable, partial(DryRun.repeat, reloads=self._reloads))
        if any(baseline.reloads_badly for baseline in baselines.values()):
            self._reloads = False
            for slot in self._slots:
                slot.renew()
            with_packages = [unit for unit in repeatable if baselines[unit].reloads]
            redo(with_packages, partial(DryRun.repeat, reloads=False))
        redo([unit for unit in reaching if not baselines[unit].warm], DryRun.find_flaky)
        return list(baselines.values())

    def _open(self) -> Sequence[Unit]:
        slot = self._new_slot()
        self._slots.append(slot)
        units = slot.open({it.source.path: it.text(slot.runtime, early=True) for it in self._probes})
        if (log := slot.home / "hits").exists():
            self._early.update(map(int, log.read_text().split()))
        probed = {it.source.path: guard_loops(it.source.path, it.text(slot.runtime)) for it in self._probes}
        self._dry_runs[slot] = DryRun(slot, probed, self._run)
        if not units and not self._job.set_aside_failures:
            raise Unsupported("has no test file that its runner finds")
        return units

    def _each(self, items: Iterable[Item], work: Callable[[Slot, Item], None]) -> None:
        """Neighbours go to one worker, which has compiled what they need. An idle one helps the busiest."""
        every, count = list(items), len(self._slots)
        size = -(-len(every) // count)
        shares = [deque(every[size * index : size * (index + 1)]) for index in range(count)]

        def drain(slot: Slot, own: deque[Item]) -> None:
            while any(shares) and not self._job.cancelled.is_set():
                try:
                    item = own.popleft() if own else max(shares, key=len).pop()
                except IndexError:
                    continue
                try:
                    work(slot, item)
                except BaseException:
                    for share in shares:
                        share.clear()
                    raise

        with ThreadPoolExecutor(count) as pool:
            list(pool.map(drain, self._slots, shares))

    def _run(self, slot: Slot, trial: Trial) -> Run:
        with self._port if trial.unit in self._wants_port else nullcontext():
            run = slot.run(trial)
            if trial.unit in self._wants_port and not run.passed:
                slot.renew()
        return run

    def _try_warm(self, slot: Slot, target: Target) -> None:
        try:
            outcome = target if -target.probes.first in self._early else self._judge.warm(slot, target)
        except Unsupported:
            outcome = target
        if isinstance(outcome, Detection):
            self._report(target, outcome)
        elif outcome is target or outcome.files:
            self._unsettled.append(outcome)
        else:
            self._report(target, None)

    def _try_fresh(self, slot: Slot, target: Target) -> None:
        if -target.probes.first not in self._early:
            # A runner that started once may not start again.
            with suppress(Unsupported):
                return self._report(target, self._judge.fresh(slot, target))
        slot.close()
        status = self._plain.judge(target.mutant)
        return self._job.report(Verdict(target.mutant, status, self._cases, coverage_unknown=True))

    def _report(self, target: Target, detection: Detection | None) -> None:
        probe = target.probe
        files = self._reaching[probe] or ([detection.baseline] if detection else [])
        static = any(probe in baseline.run.outside and not baseline.blind for baseline in files)
        covering = [
            (baseline, name)
            for baseline in files
            for name in baseline.names
            if baseline.blind or static or probe in baseline.run.tests[name].probes
        ]
        covered_by = self._cases if static else tuple(it.unit.case(name) for it, name in covering)
        flaky = any(name in baseline.flaky or "" in baseline.flaky for baseline, name in covering)
        status, killer, reason = Status.SURVIVED if covered_by else Status.NO_COVERAGE, None, None
        if detection and detection.run.result is Result.TIMED_OUT:
            status = Status.TIMEOUT
        elif detection:
            failure, baseline = detection.run.failures[0], detection.baseline
            status, reason = Status.KILLED, failure.reason
            # A file that does not load fails each of its tests.
            killer = baseline.unit.case(failure.test or next(iter(baseline.names), ""))
            flaky = flaky or failure.test in baseline.flaky
        footprint = self._observer.footprint(
            [(detection.baseline, detection.run)] if detection else target.passes
        )
        self._job.report(
            Verdict(target.mutant, status, covered_by, killer, flaky, static, reason, footprint=footprint)
        )


def _by_path(mutants: Iterable[Mutant]) -> dict[str, list[Mutant]]:
    by_path = defaultdict(list)
    for mutant in mutants:
        by_path[mutant.source.path].append(mutant)
    return by_path
