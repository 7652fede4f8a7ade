"""Hand mutants to their language's runner, with progress and cancellation."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from oxkit import Context, OxError
from oxmutate.copies import Tree
from oxmutate.engine.options import RunOptions
from oxmutate.engine.project import Language
from oxmutate.language import Job, Layout, Suite
from oxmutate.mutants import Case, Mutant, Status, Verdict
from oxmutate.workspace import open_workspace

_PROGRESS_SECONDS = 0.1
_WIND_DOWN_SECONDS = 5


@dataclass
class Decided:
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)
    set_aside: list[Case] = field(default_factory=list)

    def add(self, other: "Decided") -> None:
        self.verdicts |= other.verdicts
        self.cases += other.cases
        self.set_aside += other.set_aside


class Meter:
    """Progress through the whole run. It only goes up, as MCP requires."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._sent: tuple[float, str] = (-1, "")
        self.done = 0
        self.total = 0

    def show(self, running: int, phase: str) -> None:
        done: float = self.done + running
        if done <= self._sent[0]:
            if phase == self._sent[1] or done >= self.total:
                return
            # A new phase with no new verdict still has to be a step forward.
            done = round(self._sent[0] + 0.001, 3)
        self._sent = (done, phase)
        self._ctx.progress(done, self.total, phase)


@dataclass(frozen=True)
class Decider:
    """Has a runner decide mutants, in a workspace of their own."""

    options: RunOptions
    ctx: Context
    meter: Meter

    def warn(self, text: str) -> None:
        if text not in self.ctx.warnings:
            self.ctx.warnings.append(text)

    def decide(
        self, language: Language, layout: Layout, tree: Tree, mutants: Sequence[Mutant], *, old: bool = False
    ) -> Decided:
        """`old` means that the tree holds another commit's tests."""
        verdicts: dict[str, Verdict] = {}
        phase, stop = ["starting"], threading.Event()
        outcome: list[Suite | BaseException] = []
        options, runner = self.options, language.runner

        def work(job: Job) -> None:
            try:
                outcome.append(runner.decide(job))
            except BaseException as failure:
                outcome.append(failure)

        with open_workspace(tree) as workspace:
            job = Job(
                root=options.root,
                layout=layout,
                workspace=workspace,
                mutants=mutants,
                workers=options.workers or _cores(),
                python=options.python,
                test_command=options.test_command,
                memory_mb=options.memory_mb,
                set_aside_failures=old,
                report=lambda verdict: verdicts.__setitem__(verdict.mutant.id, verdict),
                announce=phase.append,
                warn=self.warn,
                cancelled=stop,
                recall=lambda observation: mutants,
                last_killers={},
                urgent=(),
            )
            # On a thread of its own, so that Ctrl-C and cancellation never wait for a runner to notice.
            thread = threading.Thread(target=work, args=[job], daemon=True)
            thread.start()
            try:
                while not outcome:
                    self.check_cancelled()
                    label = f"{language.title}{', old tests' if old else ''}: {phase[-1]}"
                    self.meter.show(len(verdicts), label)
                    thread.join(_PROGRESS_SECONDS)
            finally:
                stop.set()
                workspace.halt()
                thread.join(_WIND_DOWN_SECONDS)
        if isinstance(suite := outcome[0], BaseException):
            raise suite
        if missing := [mutant.id for mutant in mutants if mutant.id not in verdicts]:
            raise RuntimeError(f"the {language.title} runner gave no verdict for mutant {missing[0]}")
        self.meter.done += len(mutants)
        self.meter.show(0, "done")
        return Decided(verdicts, list(suite.cases), list(suite.set_aside))

    def uncovered(self, mutants: Sequence[Mutant]) -> Decided:
        """The verdicts of a suite with no tests."""
        self.meter.done += len(mutants)
        return Decided({mutant.id: Verdict(mutant, Status.NO_COVERAGE) for mutant in mutants})

    def check_cancelled(self) -> None:
        if self.ctx.cancelled.is_set():
            raise OxError("cancelled", "the run was cancelled", fix="run it again; the last report is intact")


def _cores() -> int:
    """Those that this process may use: in a container, its CPU quota rather than the host's cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        with open("/sys/fs/cgroup/cpu.max") as limit:
            quota, period = map(int, limit.read().split())
    except (OSError, ValueError):
        return cores
    return min(cores, -(-quota // period))
