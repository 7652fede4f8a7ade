"""Mutants, the tests that judge them, and verdicts."""

from dataclasses import dataclass
from enum import StrEnum

from oxmutate.source import Source


class Status(StrEnum):
    """The report schema's statuses. Only the first four count toward the score."""

    KILLED = "Killed"
    TIMEOUT = "Timeout"
    SURVIVED = "Survived"
    NO_COVERAGE = "NoCoverage"
    IGNORED = "Ignored"
    COMPILE_ERROR = "CompileError"
    RUNTIME_ERROR = "RuntimeError"
    PENDING = "Pending"


DETECTED = frozenset({Status.KILLED, Status.TIMEOUT})
UNDETECTED = frozenset({Status.SURVIVED, Status.NO_COVERAGE})


@dataclass(frozen=True, kw_only=True)
class Mutant:
    """`replacement` in place of `source.text[start:end]`. A language may subclass it to carry more."""

    source: Source
    start: int
    end: int
    mutator: str
    """Stryker's name for it, such as `EqualityOperator`."""
    replacement: str
    hint: str = ""
    """The missing test, such as `test attempt == limit`. Left empty, one is derived from the texts."""
    scope: str = ""
    """The enclosing definitions, such as `Cart.total`. It keeps the id stable when other code changes."""
    ignored: str | None = None
    """The reason in the comment that ignores it. No runner sees an ignored mutant."""
    id: str = ""
    """The engine fills it in."""

    @property
    def original(self) -> str:
        return self.source.text[self.start : self.end]

    def mutated(self) -> str:
        """The whole file's text with this mutant in it."""
        return self.source.text[: self.start] + self.replacement + self.source.text[self.end :]


@dataclass(frozen=True)
class Case:
    """One test."""

    file: str
    """From the project's root; empty where that is not known."""
    name: str
    """Unique in its file, such as `TestCart::test_total[empty]`."""


@dataclass(frozen=True)
class Verdict:
    mutant: Mutant
    status: Status
    covered_by: tuple[Case, ...] = ()
    """Every test when the code runs at import. Never empty for a survivor: that is NoCoverage."""
    killed_by: Case | None = None
    flaky: bool = False
    """A covering test behaved differently across two dry runs."""
    static: bool = False
    """The code runs at import."""
    reason: str | None = None
