"""Run a test file with no mutant, to learn what it reaches and how it can be run again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from oxmutate.mutants import Case
from oxmutate.runners.javascript.deadline import Limit
from oxmutate.runners.javascript.runs import Run, Trial, Unit, Unsupported
from oxmutate.runners.javascript.slot import Slot

_WARM_LIMIT = 10


@dataclass(frozen=True)
class Baseline:
    unit: Unit
    run: Run
    """A passing run in a fresh process."""
    skip: frozenset[str] = frozenset()
    """Tests that are set aside."""
    flaky: frozenset[str] = frozenset()
    warm: Run | None = None
    """A run in a warm worker, if that does just what a fresh one does."""
    reloads: bool = False
    """That worker loaded packages anew for it."""
    blind: bool = False
    """It passes only without probes, so it may notice any mutant."""

    @property
    def names(self) -> Sequence[str]:
        """A script that asserts without node:test is one test, with the empty name."""
        is_script = not self.run.tests and not self.run.environment and not self.skip
        return [""] if is_script and self.run.probes else list(self.run.tests)

    @property
    def cases(self) -> list[Case]:
        return [self.unit.case(name) for name in self.names]

    @property
    def reloads_badly(self) -> bool:
        """Its packages break when loaded again, or take much of the time that a fresh process would."""
        return self.reloads and (not self.warm or _loading(self.warm) > _loading(self.run) / 3)


class DryRun:
    def __init__(self, slot: Slot, probed: Mapping[str, str], run: Callable[[Slot, Trial], Run]) -> None:
        self._slot, self._probed, self._run = slot, probed, run

    def first(self, unit: Unit) -> Run:
        return self._fresh(unit, frozenset(), self._probed)

    def recover(self, unit: Unit, failed: Run) -> Baseline | None:
        """After a first run that failed. None sets the whole file aside."""
        again = self.first(unit)
        if again.passed:
            # Two files that want one port fail only when they run at once.
            return Baseline(
                unit, again, flaky=frozenset() if "port" in again.uses else _differences(again, failed)
            )
        skip: frozenset[str] = frozenset()
        while not (clean := self._fresh(unit, skip, {})).passed:
            # A parent fails with its subtests, and may pass without them.
            names = [failure.test for failure in clean.failures if failure.test is not None]
            leaves = {name for name in names if not any(other.startswith(f"{name} > ") for other in names)}
            if leaves <= skip:
                return None
            skip |= leaves
        if skip and (probed := self._fresh(unit, skip, self._probed)).passed:
            return Baseline(unit, probed, skip)
        return Baseline(unit, replace(clean, outside=again.probes), skip, blind=True)

    def repeat(self, baseline: Baseline, reloads: bool) -> Baseline:
        """Run it again in a warm worker, where it must do just what it did in a fresh one."""
        first = baseline.run
        trial = Trial(
            baseline.unit,
            self._probed,
            fresh=False,
            skip=baseline.skip,
            record=True,
            bail=False,
            limit=Limit.of(_WARM_LIMIT + 4 * first.seconds),
            environment=first.environment,
            reloads=reloads,
        )
        for _ in range(1 if self._slot.isolates else 2):
            run = self._run(self._slot, trial)
            if _differences(first, run):
                self._slot.renew()
                return replace(baseline, warm=None, reloads="reloaded" in run.uses)
        return replace(baseline, warm=run, reloads="reloaded" in run.uses)

    def find_flaky(self, baseline: Baseline) -> Baseline:
        """For a file that a warm worker could not repeat: fresh runs tell flaky from stateful."""
        first, unit = baseline.run, baseline.unit
        fresh = [self._fresh(unit, baseline.skip, self._probed) for _ in range(2)]
        flaky = baseline.flaky.union(*(_differences(first, run) for run in fresh))
        if not any(run.passed for run in fresh) and self._slot.keeps_state:
            raise Unsupported("depends on state that its global setup makes once")
        tests = {
            name: replace(
                reach, probes=reach.probes.union(*(run.tests.get(name, reach).probes for run in fresh))
            )
            for name, reach in first.tests.items()
        }
        outside = first.outside.union(*(run.outside for run in fresh))
        return replace(baseline, run=replace(first, tests=tests, outside=outside), flaky=flaky)

    def _fresh(self, unit: Unit, skip: frozenset[str], edits: Mapping[str, str]) -> Run:
        return self._run(self._slot, Trial(unit, edits, True, skip, record=True, bail=False))


def _loading(run: Run) -> float:
    return run.seconds - run.seconds_in(run.tests)


def _differences(passing: Run, other: Run) -> frozenset[str]:
    """The tests that ended otherwise or reached other code. The file's own name is the empty one."""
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
