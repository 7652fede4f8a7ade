"""A `Trial` asks a worker to run one test file, and a `Run` says what came of it."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from oxmutate.mutants import Case
from oxmutate.runners.javascript.deadline import Limit

_RAN_OUT_OF_TIME = re.compile(r"(?:timed out (?:in|after)|[Tt]imeout of) \d+ ?ms")


class Unsupported(Exception):
    """The suite's files cannot be run one by one. The message completes `the suite …`."""


class Failing(Unsupported):
    """Tests that cannot be set aside fail with no mutant: `tests` by name, and `files` as a whole."""

    def __init__(self, files: Collection[str], tests: Collection[Case]) -> None:
        super().__init__("fails when its files run one by one")
        self.files, self.tests = files, tests


@dataclass(frozen=True, order=True)
class TestFile:
    """A test file, which a runner runs in isolation.

    Under mocha it is the whole suite, with an empty path.
    """

    path: str
    project: str = ""
    """Vitest and jest can run one file under several projects."""

    def case(self, name: str) -> Case:
        """Make the `Case` for a test of this file. The empty name stands for the file itself.

        In a whole suite, a test's name starts with its file.
        """
        path, name = (self.path, name) if self.path else name.partition(" > ")[::2]
        name = name or path or "the suite"
        return Case(path, f"{name} [{self.project}]" if self.project else name)


WHOLE_SUITE = TestFile("")


@dataclass(frozen=True)
class Trial:
    """How to run a test file once."""

    file: TestFile
    edits: Mapping[str, str]
    """Each source that differs from the project's, by path."""
    fresh: bool
    """In a process that has run nothing before."""
    skip: frozenset[str] = frozenset()
    """The names of the tests to leave out."""
    marked: bool = True
    """The other sources keep the marks that the kept map is made from."""
    switched_on: str = "none"
    """The id of the mutant to run, where an edit holds many behind switches."""
    record: bool = False
    """Report each test, with the probes that it hit."""
    bail: bool = True
    """Stop at the first failure."""
    limit: Limit | None = None
    short_limit: Limit | None = None
    """A tighter limit, from the start of the first test. A run that outlasts it has only probably hung."""
    environment: str = ""
    """A warm worker serves only files that have the same."""
    reloads: bool = True
    """A warm worker loads packages anew for each run, like the project's own modules."""
    lingers: bool = False
    """Even with no mutant the suite leaves work running, so a process that does not end says nothing."""


class Result(Enum):
    """How one run of a test file ended."""

    PASSED = auto()
    FAILED = auto()
    TIMED_OUT = auto()
    IN_DOUBT = auto()
    """A warm run that says nothing of a fresh one."""


@dataclass(frozen=True)
class Failure:
    """A failed test's name, which is None for a failure outside any test, and the error's message."""

    test: str | None
    reason: str


@dataclass(frozen=True)
class Reach:
    """How long one test took, and the probes that it hit."""

    seconds: float
    probes: frozenset[int]


@dataclass(frozen=True)
class Reads:
    """The files that were loaded, read or looked for: from the project's root, or absolute."""

    paths: frozenset[str] = frozenset()
    hidden: bool = False
    """There may be more, as when a test started a process."""

    @classmethod
    def union(cls, parts: Iterable["Reads"]) -> "Reads":
        parts = list(parts)
        return cls(frozenset[str]().union(*(it.paths for it in parts)), any(it.hidden for it in parts))


@dataclass(frozen=True)
class Run:
    """What came of running one test file: its result, failures, coverage, and the files that it read."""

    result: Result
    seconds: float = 0
    failures: tuple[Failure, ...] = ()
    tests: Mapping[str, Reach] = field(default_factory=dict)
    """Only if recorded."""
    outside: frozenset[int] = frozenset()
    """Probes hit while no test ran."""
    uses: frozenset[str] = frozenset()
    """What it used: `files`, a `port`, a `document` (and if it is from `jsdom`), a VM `context`,
    `packages` that stay loaded or that were `reloaded`; `timers` if it left any running; and `lingers` if
    those, or a handle, would keep the process alive for long."""
    environment: str = ""
    loaded: frozenset[str] = frozenset()
    """The ids of the mutants that a warm run loaded."""
    called: frozenset[int] = frozenset()
    """The marks of the functions that it called, if recorded."""
    reads: Reads = Reads(hidden=True)
    shared: Reads = Reads()
    """What the runner and its compilers read once and keep, for whichever file came first."""
    awaited: int = 0
    """How many timers and handles it left that a process would wait for."""
    seconds_testing: float = 0
    """The time from the start of the first test to the end of the run."""
    was_cut_short: bool = False
    """The run was ended at the trial's short limit, so its timeout must be confirmed."""

    @property
    def passed(self) -> bool:
        return self.result is Result.PASSED

    @property
    def was_too_slow(self) -> bool:
        """Whether the first failure is a test that outlasted its own timeout."""
        return bool(self.failures and _RAN_OUT_OF_TIME.search(self.failures[0].reason))

    @property
    def probes(self) -> frozenset[int]:
        """Every probe that the run hit, inside or outside a test."""
        return self.outside.union(*(test.probes for test in self.tests.values()))

    def seconds_in(self, tests: Collection[str]) -> float:
        """Return the total time of these tests, not counting a subtest again if its parent is among them."""
        return sum(self.tests[name].seconds for name in tests if name.rpartition(" > ")[0] not in tests)
