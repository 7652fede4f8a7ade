"""Start the workers, take the dry runs, and share out the mutants."""

import shlex
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace

from oxkit import Exit, OxError
from oxmutate.language import Job, Suite, no_tests, suite_fails
from oxmutate.languages.python.finder import PythonMutant
from oxmutate.mutants import Mutant, Status
from oxmutate.runners.plain import PlainRunner
from oxmutate.runners.python.choosing import Chooser
from oxmutate.runners.python.command import SuiteCommand, as_unittest, suite_command
from oxmutate.runners.python.coverage import FORK_SECONDS, Coverage, case_named, cases_of
from oxmutate.runners.python.dry_runs import Baseline, NoTests, NothingLeft, Unfit, take_baseline
from oxmutate.runners.python.failing import command_without_failures
from oxmutate.runners.python.observation import Observer
from oxmutate.runners.python.plan import Plan
from oxmutate.runners.python.stations import Stations
from oxmutate.runners.python.stops import Stops
from oxmutate.runners.python.trials import Trials
from oxmutate.runners.python.witnesses import place_witnesses
from oxmutate.runners.python.worker.messages import (
    CLEAN,
    CLEAN_UP,
    NO_PYTEST,
    PASSED,
    SKIPPED,
    Order,
    Result,
    without_parameters,
)
from oxmutate.runners.python.workers import Worker, WorkerLost, no_limit, probe_bases

_WORTH_PREPARING = 10
"""Mutants."""
_QUICK_SUITE_SECONDS = 3
_WITNESS_SECONDS = 0.03
"""The most that one adds to a run."""
_SPARED_SHARE = 0.1
"""Of the time that every mutant's tests would take, what witnesses are expected to spare."""


def decide(job: Job) -> Suite:
    command = suite_command(job)
    if command.framework is None:
        return PlainRunner(job, command.plain, command.environment).decide()
    job.announce("dry run")
    try:
        return _decide(job, command)
    except NoTests:
        if (
            command.given is None
            and command.framework == "pytest"
            and (unittest := as_unittest(command, job))
        ):
            try:
                return _decide(job, unittest)
            except NoTests:
                pass
        raise no_tests("Python", "tests/test_example.py") from None


class _Recall:
    """Asks the engine, once, which mutants have no stored verdict that still holds."""

    def __init__(self, job: Job, command: SuiteCommand, worker: Worker) -> None:
        self.left: Sequence[Mutant] = job.mutants
        self.has_leftovers = False
        self._job, self._command, self._worker = job, command, worker
        self._observer: Observer | None = None

    def is_more_needed(self, whole: Result) -> bool:
        self.has_leftovers = whole.has_leftovers
        judges = any(step.outcome != SKIPPED for step in whole.steps if step.name)
        if self._observer is None and judges and not self._job.set_aside_failures:
            self.left = self._job.recall(self.observer(whole).observation(cases_of(whole)))
        return bool(self.left)

    def observer(self, whole: Result) -> Observer:
        self._observer = self._observer or Observer(self._job, self._command, whole, self._worker.root)
        return self._observer


def _decide(job: Job, command: SuiteCommand) -> Suite:
    # The two dry runs can go side by side even for one mutant.
    workers = [Worker(job, command, number) for number in range(min(job.workers, max(2, len(job.mutants))))]
    recall = _Recall(job, command, workers[0])
    try:
        with ThreadPoolExecutor(len(workers)) as pool:
            states = set(pool.map(Worker.start, workers[:2]))
            if NO_PYTEST in states:
                _explain_no_pytest(job, command)
            try:
                if states != {CLEAN}:
                    raise Unfit
                baseline = take_baseline(job, workers, recall.is_more_needed)
            except NothingLeft as only:
                return Suite(cases_of(only.run))
            except (Unfit, WorkerLost):
                return _in_fresh_processes(replace(job, mutants=recall.left), command, workers[0])
            return _on_workers(job, command, baseline, recall, workers, pool)
    finally:
        for number, worker in enumerate(workers):
            if recall.has_leftovers and not job.cancelled.is_set():
                _clean_up(Worker(job, command, number), worker)
            worker.stop()


def _clean_up(cleaner: Worker, worker: Worker) -> None:
    worker.stop()
    with suppress(WorkerLost):
        if cleaner.start() == CLEAN:
            cleaner.run(Order(CLEAN_UP), no_limit)
    cleaner.stop()


def _explain_no_pytest(job: Job, command: SuiteCommand) -> None:
    has_tests = any(path.endswith(".py") for path in job.layout.tests)
    if command.given is None and (not has_tests or as_unittest(command, job)):
        raise NoTests
    install = shlex.join([command.interpreter, "-m", "pip", "install", "pytest"])
    fix = f"name the project's own interpreter with --python, or run `{install}`"
    raise OxError("python", f"pytest is not installed for {command.interpreter}", fix=fix, code=Exit.PROJECT)


def _in_fresh_processes(job: Job, command: SuiteCommand, worker: Worker) -> Suite:
    copy = job.workspace.copy()
    env = command.environment(copy.root)
    ended = job.workspace.run(command.plain, cwd=copy.root, env=env, memory_mb=job.memory_mb)
    if ended.code == 5:
        raise NoTests
    if ended.code != 0:
        output = ended.output.replace(f"{copy.root}/", "")
        raise suite_fails(command.plain, output, command_without_failures(command, worker))
    job.warn("the suite does not pass in a warm worker, so each mutant got a fresh process: that is slower")
    if command.framework == "django":
        # Fresh processes all use the one test database that the settings name.
        job = replace(job, workers=1)
    return PlainRunner(job, command.plain, command.environment).decide()


def _on_workers(
    job: Job,
    command: SuiteCommand,
    baseline: Baseline,
    recall: _Recall,
    workers: Sequence[Worker],
    pool: ThreadPoolExecutor,
) -> Suite:
    whole = baseline.runs[0]
    if not job.set_aside_failures and all(step.outcome == SKIPPED for step in whole.steps if step.name):
        raise NoTests
    coverage = Coverage(baseline, probe_bases(job)[0])
    plain = PlainRunner(job, command.plain, command.environment, baseline.time.measured)
    # Fresh processes would all use the one test database that the settings name.
    turn_taking = threading.Lock() if command.framework == "django" else nullcontext()

    def judge_afresh(mutant: Mutant) -> Status:
        with turn_taking:
            return plain.judge(mutant)

    stations = Stations(baseline, coverage)
    chooser = Chooser(coverage, stations, job.last_killers, baseline.watches_state)
    plan = Plan(baseline, coverage, chooser, recall.observer(whole), judge_afresh, stations)
    mutants = [mutant for mutant in recall.left if isinstance(mutant, PythonMutant)]
    _warn(job, baseline)
    if whole.shared or baseline.flaky:
        workers = workers[:1]
    witnessing = pool.submit(_narrow, plan, mutants, workers[-1], probe_bases(job)[1])
    if len(workers) == 1:
        witnessing.result()
    _prepare(plan, mutants, workers[0])
    witnessing.result()
    if baseline.warm and coverage.in_order and not whole.steps[0].spawned:
        cold = [it for it in mutants if not plan.runs_warm(it) and not coverage.reach(it).exposed]
        plan.stops = Stops(whole.loads, probe_bases(job)[0], [it for it in cold if coverage.reach(it).tests])

    def turn(mutant: PythonMutant) -> tuple[bool, bool, int, int]:
        """Quick ones come first, and teach where to look for kills. A server only moves forward."""
        first = coverage.reach(mutant).first
        return mutant.id not in job.urgent, not plan.runs_warm(mutant), plan.stops.of(mutant), first

    queue = deque(sorted(mutants, key=turn))

    def work(worker: Worker) -> None:
        trials = Trials(plan, worker)
        try:
            while not job.cancelled.is_set():
                try:
                    mutant = queue.popleft()
                except IndexError:
                    return
                job.report(trials.decide(mutant, len(queue) // len(workers)))
        finally:
            queue.clear()

    job.announce("mutants")
    # The last of the two has the warm server, and may be the only one that gets a mutant.
    list(pool.map(work, sorted(workers, key=lambda worker: not worker.is_warm)))
    return Suite(coverage.cases, [case_named(name) for name in baseline.left_out])


def _warn(job: Job, baseline: Baseline) -> None:
    whole = baseline.runs[0]
    if baseline.flaky:
        first = min(baseline.flaky)
        job.warn(f"{len(baseline.flaky)} test(s) failed in only some dry runs, so one worker ran: {first}")
    elif whole.shared and job.workers > 1:
        job.warn(f"the suite uses {whole.shared}, outside the project, so mutants ran one at a time")
    every_file = set(job.layout.sources) <= {mutant.source.path for mutant in job.mutants}
    if every_file and not any(step.hits or step.read for step in whole.steps):
        job.warn("no test loads a source file: if they test an installed or built version, set PYTHONPATH")


def _narrow(plan: Plan, mutants: Sequence[PythonMutant], worker: Worker, first_probe: int) -> None:
    """One more run with no mutant, if it is likely to spare more than it costs."""
    coverage, baseline = plan.coverage, plan.baseline
    covered = [mutant for mutant in mutants if coverage.reach(mutant).tests]
    costs = (coverage.cost(coverage.reach(mutant).tests) + FORK_SECONDS for mutant in covered)
    if not baseline.quick or not coverage.in_order or _SPARED_SHARE * sum(costs) < baseline.time.idle:
        return
    witnesses = place_witnesses(covered, first_probe)
    texts = list(witnesses.texts.items())
    order = Order(quick=True, observe=True, probed=True, witnessed=texts, left_out=baseline.left_out)
    try:
        run = worker.run(order, lambda waited: plan.limit(waited - _WITNESS_SECONDS * len(witnesses.probes)))
    except WorkerLost:
        worker.stop()
    else:
        coverage.narrow(covered, witnesses.probes, run)


def _prepare(plan: Plan, mutants: Sequence[PythonMutant], worker: Worker) -> None:
    """Servers do ahead of time what each fork would repeat, if a run with no mutant shows no harm in it."""
    preparation = plan.baseline.runs[0].preparation
    if not preparation or len(mutants) < _WORTH_PREPARING or not plan.baseline.quick:
        return
    plan.preparation = preparation = preparation._replace(
        traced=True, watch_state=plan.baseline.watches_state
    )
    cold = sum(bool(plan.coverage.reach(mutant).tests) and not plan.runs_warm(mutant) for mutant in mutants)
    if cold < _WORTH_PREPARING or plan.baseline.left_out:
        return
    if plan.coverage.cost(range(len(plan.coverage.names))) > _QUICK_SUITE_SECONDS:
        return
    try:
        worker.prepare(preparation, warm=False)
        run = worker.run(
            Order(quick=True, observe=True, traced=True, bundled=preparation.bundled), plan.limit
        )
        functions = [without_parameters(step.name) for step in run.steps if step.name]
        same = functions == [without_parameters(name) for name in plan.coverage.names]
        plan.prepare_cold = run.outcome == PASSED and same
    except WorkerLost:
        pass
    if not plan.prepare_cold:
        worker.stop()
