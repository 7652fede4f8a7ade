"""Put a mutant in place for a warm run. A switch spares the compiler, so it is tried before the edit."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from oxmutate.mutants import Mutant
from oxmutate.runners.javascript.dry_run import Baseline
from oxmutate.runners.javascript.loop_guards import guard_loops
from oxmutate.runners.javascript.runs import Result, Run, Trial, Unit
from oxmutate.runners.javascript.slot import Slot
from oxmutate.runners.javascript.switches import Switches

_WORTH_SWITCHING = 8
# A slower test file loses more by running twice than a kill gains.
_SLOWEST_RUN = 0.25


class Editor:
    """Shared by every slot's thread."""

    def __init__(self, run: Callable[[Slot, Trial], Run], mutants: Iterable[Mutant]) -> None:
        self._run = run
        self.stamps: dict[str, int] = {}
        """By a mutant's id, what a run that has loaded it says in `loaded`."""
        self._by_path: dict[str, dict[int, Mutant]] = defaultdict(dict)
        for stamp, mutant in enumerate(mutants, 1):
            self.stamps[mutant.id] = stamp
            self._by_path[mutant.source.path][stamp] = mutant
        self._switches: dict[str, Switches] = {}
        self._bears_switches: dict[tuple[str, Unit], bool] = {}
        """Whether a test file passes with a source's switches all off."""
        self._compiled: set[int] = set()

    def run(self, slot: Slot, mutant: Mutant, baseline: Baseline, trial: Trial) -> Run:
        path, stamp = mutant.source.path, self.stamps[mutant.id]
        may_switch = stamp not in self._compiled and self._may_switch(slot, path, baseline)
        if may_switch and (failed := self._fail_by_switch(slot, mutant, baseline, trial)):
            return failed
        self._compiled.add(stamp)
        text = f"{guard_loops(path, mutant.mutated())}\n;globalThis.__oxmutate__?.onLoad({stamp});\n"
        return self._run(slot, replace(trial, edits={path: text}))

    def _may_switch(self, slot: Slot, path: str, baseline: Baseline) -> bool:
        return (
            slot.isolates
            and len(self._by_path[path]) >= _WORTH_SWITCHING
            and self._bears_switches.get((path, baseline.unit), True)
            and (baseline.warm or baseline.run).seconds < _SLOWEST_RUN
            # Another process would not know which switch is on.
            and not baseline.run.reads.hidden
        )

    def _fail_by_switch(self, slot: Slot, mutant: Mutant, baseline: Baseline, trial: Trial) -> Run | None:
        """A pass says too little, since a compiler or a test may look at the text of the edit."""
        path, stamp = mutant.source.path, self.stamps[mutant.id]
        if path not in self._switches:
            self._switches[path] = Switches(mutant.source, self._by_path[path])
        if stamp not in self._switches[path].numbers:
            return None
        trial, key = replace(trial, edits={path: self._switches[path].text}), (path, baseline.unit)
        run = self._run(slot, replace(trial, switched_on=stamp))
        is_runaway = run.result is Result.TIMED_OUT and trial.limit and run.seconds < trial.limit.seconds
        # Switches slow the code down, so only the edit can be said to have run out of time.
        if not (is_runaway or (run.result is Result.FAILED and not run.was_too_slow)):
            return None
        if key not in self._bears_switches:
            self._bears_switches[key] = self._run(slot, replace(trial, skip=baseline.skip)).passed
        return run if self._bears_switches[key] else None
