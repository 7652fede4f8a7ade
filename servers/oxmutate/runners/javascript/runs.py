"""A request to run one test file, and what came of it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from oxmutate.runners.javascript.deadline import Limit


class Unsupported(Exception):
    """This project needs its plain test command. The message completes `the suite …`."""


@dataclass(frozen=True, order=True)
class Unit:
    """A test file, which is what both runners isolate."""

    path: str
    project: str = ""
    """Vitest can run one file under several projects."""


@dataclass(frozen=True)
class Request:
    unit: Unit
    edits: Mapping[str, str]
    """Each source that differs from the project's, by path."""
    fresh: bool
    """In a process that has run nothing before."""
    skip: frozenset[str] = frozenset()
    record: bool = False
    bail: bool = True
    """Stop at the first failure."""
    limit: Limit | None = None
    environment: str = ""
    """A warm worker serves only files that have the same."""
    reloads: bool = True
    """A warm worker loads packages anew for each run, like the project's own modules."""


class Result(Enum):
    PASSED = auto()
    FAILED = auto()
    TIMED_OUT = auto()
    IN_DOUBT = auto()
    """A warm run that says nothing of a fresh one."""


@dataclass(frozen=True)
class Failure:
    test: str | None
    reason: str


@dataclass(frozen=True)
class Reach:
    seconds: float
    probes: frozenset[int]


@dataclass(frozen=True)
class Run:
    result: Result
    seconds: float = 0
    failures: tuple[Failure, ...] = ()
    tests: Mapping[str, Reach] = field(default_factory=dict)
    """Only if recorded."""
    outside: frozenset[int] = frozenset()
    """Probes hit while no test ran."""
    uses: frozenset[str] = frozenset()
    """What it used: `files`, a `port`, a `document`, a VM `context`, `packages` that stay loaded or that
    were `reloaded`; and `timers` if it left any running."""
    environment: str = ""
    loaded: frozenset[int] = frozenset()
    """The stamps of the edited sources that it loaded."""

    @property
    def passed(self) -> bool:
        return self.result is Result.PASSED

    @property
    def probes(self) -> frozenset[int]:
        return self.outside.union(*(test.probes for test in self.tests.values()))

    def seconds_in(self, tests: Collection[str]) -> float:
        """A subtest's time is part of its parent's."""
        return sum(self.tests[name].seconds for name in tests if name.rpartition(" > ")[0] not in tests)
