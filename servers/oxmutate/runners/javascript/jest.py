"""Jest: the project's own command starts it, and it then runs test files as we ask, each in a new context."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from oxmutate.language import Job
from oxmutate.runners.javascript.channel import Channel, Message
from oxmutate.runners.javascript.command import SuiteCommand
from oxmutate.runners.javascript.deadline import Deadline, Limit
from oxmutate.runners.javascript.runs import Result, Run, Trial, Unit, Unsupported
from oxmutate.runners.javascript.slot import SECONDS_TO_TEAR_DOWN, Cancelled, Slot, Transcript


class JestSlot(Slot):
    isolates = True

    def __init__(self, job: Job, command: SuiteCommand) -> None:
        super().__init__(job, command)
        self._worker: Channel | None = None
        self._early: Mapping[str, str] = {}
        self._has_run: set[Unit] = set()
        """In this worker."""
        self._first_seconds = 0.0
        """What a worker's first file took, which includes loading the compiler."""
        self._fail_alone: set[tuple[Unit, str | None]] = set()
        """The tests that a dry run has seen fail in a new worker."""
        self._endings: dict[Unit, bool] = {}
        self._is_idle = self._was_swept = self._sets_up = self._passed_its_tests = False

    def open(self, edits: Mapping[str, str]) -> Sequence[Unit]:
        self._early = edits
        return sorted(Unit(os.path.relpath(file, self._root), name) for file, name in self._boot()["files"])

    def renew(self) -> None:
        if self._worker and self._sets_up and self._is_idle:
            # Global setup may have started what is not ours to kill, such as a container.
            self._worker.send("jobs", None)
            self._await_exit(self._worker)
        self._stop(self._worker)
        self._worker = None

    close = renew

    def _await_exit(self, worker: Channel) -> None:
        deadline = Deadline(Limit.of(SECONDS_TO_TEAR_DOWN))
        while worker.receive(deadline)["event"] not in ("exited", "expired"):
            continue

    def _boot(self) -> Message:
        self.stage.apply(self._early)
        deadline, self._root = Deadline(None), self.stage.root
        env = {"TMPDIR": str(self.job.workspace.scratch())}
        self._worker = self._start(f"exec {self.command.line}", env, preload="jest_start.cjs")
        self._has_run, self._is_idle = set(), False
        ready = self._worker.receive(deadline)
        if self.job.cancelled.is_set():
            raise Cancelled
        if ready["event"] != "ready" or "refusal" in ready:
            self.renew()
            raise Unsupported(ready.get("refusal", "does not start in one process"))
        self.startup, self._sets_up, self._is_idle = deadline.elapsed, ready["setsUp"], True
        self.keeps_state = self.stage.settle() or self._sets_up
        if not self.keeps_state:
            self._early = {}
        return ready

    def _swept(self) -> None:
        self._was_swept = True
        if self.keeps_state or self._root != self.stage.root:
            # What global setup wrote has gone too.
            self.renew()

    def _run(self, trial: Trial) -> Run:
        if trial.fresh and trial.record:
            # Jest's own workers run one file after another too.
            is_first = not (self._worker and self._has_run)
            run = self._run_in_worker(replace(trial, fresh=False))
            failed = {(trial.unit, failure.test) for failure in run.failures}
            if run.passed or (run.result is Result.FAILED and (is_first or failed <= self._fail_alone)):
                self._fail_alone |= failed
                return run
        if not trial.fresh:
            return self._run_in_worker(trial)
        run = self._run_in_new_worker(trial)
        if trial.record:
            self._fail_alone.update((trial.unit, failure.test) for failure in run.failures)
        if not run.passed and self._passed_its_tests and not self._ends_well(trial):
            return replace(run, result=Result.PASSED, failures=())
        return run

    def _ends_well(self, trial: Trial) -> bool:
        """With no mutant. Among jest's workers, a file gets away with an error after its last test."""
        if trial.unit not in self._endings:
            self._endings[trial.unit] = self._run_in_new_worker(replace(trial, edits={})).passed
        return self._endings[trial.unit]

    def _run_in_new_worker(self, trial: Trial) -> Run:
        if self._has_run or not self._worker:
            self.renew()
            self.stage.sweep()
        return self._run_in_worker(trial)

    def _run_in_worker(self, trial: Trial) -> Run:
        if not self._worker:
            self._boot()
        assert self._worker
        if trial.limit and trial.unit not in self._has_run:
            trial = replace(trial, limit=trial.limit.longer(4 * self._first_seconds))
        self._has_run.add(trial.unit)
        self.stage.apply(trial.edits)
        worker, transcript = self._worker, Transcript(trial)
        worker.send("jobs", self._job_for(trial) | {"project": trial.unit.project, "swept": self._was_swept})
        self._was_swept = False
        last = transcript.follow(worker, "done")
        self._first_seconds = self._first_seconds or transcript.deadline.elapsed
        self._is_idle = last["event"] == "done" and not trial.fresh
        run = self._end_fresh(trial, worker, transcript, last) if trial.fresh else transcript.warm()
        if last.get("retires", True):
            self.renew()
        return run

    def _end_fresh(self, trial: Trial, worker: Channel, transcript: Transcript, last: Message) -> Run:
        self._passed_its_tests = last["event"] == "done" and not (transcript.failures or transcript.runaway)
        if self._passed_its_tests and not (trial.record or trial.lingers):
            last = transcript.follow(worker)
        elif last["event"] == "done" and self._sets_up:
            self._await_exit(worker)
        code = last.get("code")
        return transcript.fresh(f"jest exited with {code}" if code else None)
