"""Has oxmutate run tests on a copy of one state of a worktree."""

import asyncio
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from oxkit import OxError
from oxwatch.programs import ask_program
from oxwatch.supervisor.checking.history import History
from oxwatch.supervisor.records import Json

SUITE = "the test suite"
"""Stands in for a test's id where no test could run, since the suite does not load."""
_GRACE_SECONDS = 20
"""For oxmutate to start and to write its report, on top of its own time limit."""
_MOST_NAMED = 100

Status = Literal["passed", "failed", "unknown"]


class OutOfTime(Exception):
    """The check's time has run out."""


@dataclass(frozen=True)
class StateVerdict:
    """What one state says of one test. A test that is skipped or does not exist there counts as passed."""

    status: Status
    message: str = ""


@dataclass(frozen=True)
class Trial:
    """One run of some tests."""

    outcome: Literal["ran", "not-loaded", "timed-out", "not-saved"]
    output: str = ""
    failures: dict[str, str] = field(default_factory=dict)
    """The message of each test that failed, and of each test file that did not load."""
    files: dict[str, str] = field(default_factory=dict)
    """The file of each test that it met."""
    unfinished: str | None = None
    """The test that was running when time ran out."""
    whole: bool = False
    """It ran a command that only passes or fails, and so counts as one test."""
    passed: int = 0

    def result_of(self, test: str, file: str | None) -> StateVerdict:
        """Return whether this run shows that a test passed or failed, or says nothing of it."""
        if test == SUITE and self.outcome == "not-loaded":
            return StateVerdict("failed", self.output)
        if test in self.failures:
            return StateVerdict("failed", self.failures[test])
        # oxmutate puts brackets round a failure of no test, after which some tests may not have run.
        was_cut_short = file in self.failures or any(each.startswith("(") for each in self.failures)
        is_known = self.outcome == "ran" and (test in self.files or not was_cut_short)
        return StateVerdict("passed" if is_known else "unknown")


class Oxmutate:
    """Runs oxmutate's commands in one worktree, all before one deadline."""

    def __init__(
        self,
        worktree: str,
        environment: Mapping[str, str],
        seconds: float,
        test_options: Sequence[str] = (),
        workers: Callable[[], int] | None = None,
        mutating: asyncio.Lock | None = None,
    ) -> None:
        """`workers` gives its share of the cores. `mutating` lets one run at a time mutate the worktree."""
        self._workers, self._mutating = workers, mutating or asyncio.Lock()
        self._worktree, self._environment, self._test_options = worktree, environment, test_options
        self.deadline = time.monotonic() + seconds
        self.test_runs = 0

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    async def ask(self, *arguments: str, share: float = 1) -> Json:
        """Run a command that takes `--max-time`, for that share of the time that is left."""
        if (seconds := self.seconds_left * share) < 1:
            raise OutOfTime
        try:
            async with asyncio.timeout(seconds + _GRACE_SECONDS):
                return await self.ask_without_limit(*arguments, f"--max-time={int(seconds)}s")
        except TimeoutError:
            raise OutOfTime from None

    async def ask_without_limit(self, *arguments: str) -> Json:
        """Run an oxmutate command with no time limit, and return its data."""
        share = {"OXMUTATE_CONCURRENCY": str(self._workers())} if self._workers else {}
        answer = await ask_program("oxmutate", self._worktree, *arguments, env={**self._environment, **share})
        return dict(answer["data"])

    async def mutate(self, report: Path, *arguments: str, share: float = 1) -> Json:
        """Run mutants of every kind. Weakened tests and a low score are answers here, and no error."""
        async with self._mutating:
            settings = ("--mutators=all", "--break=0", f"--report-dir={report}")
            try:
                return await self.ask("run", *arguments, *settings, share=share)
            except OxError as error:
                if isinstance(error.data, dict):
                    return error.data
                raise

    async def run_tests(
        self,
        history: History,
        state: int,
        only: Sequence[str] = (),
        *,
        share: float = 1,
        edit: Callable[[Path], None] | None = None,
    ) -> Trial:
        """Run the tests in `only`, or else all of them. `edit` may change the overlay's files first."""
        named = [f"--only={test}" for test in only] if len(only) <= _MOST_NAMED and SUITE not in only else []
        with scratch_folder() as overlay:
            if not await asyncio.to_thread(history.write_overlay, state, overlay):
                return Trial("not-saved")
            if edit:
                edit(overlay / "files")
            return await self.run_overlay(overlay, *named, share=share)

    async def run_overlay(self, overlay: Path, *options: str, share: float = 1) -> Trial:
        """Run tests on the worktree's files with those of the overlay in their place."""
        found = await self.ask("tests", f"--overlay={overlay}", *self._test_options, *options, share=share)
        self.test_runs += 1
        tests = found["tests"]
        return Trial(
            found["outcome"],
            found["output"],
            {test["id"]: test.get("message") or "" for test in tests if test["status"] == "failed"},
            {test["id"]: test.get("file") or "" for test in tests},
            next((test["id"] for test in tests if test["status"] == "running"), None),
            found["whole"],
            sum(test["status"] == "passed" for test in tests),
        )


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="oxwatch-check-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)
