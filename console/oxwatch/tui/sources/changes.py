"""The parts of oxy's results, and of the shell hook's previews, that the console draws."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from oxwatch.tui.sources.programs import ask, record


def name_of(signer: str | None, via: str | None) -> str:
    """`Dev via claude`, from `Dev <dev@example.com>`."""
    person = (signer or "").partition(" <")[0]
    return f"{person} via {via}".strip() if via else person


@dataclass(frozen=True)
class Person:
    name: str
    email: str


@dataclass(frozen=True)
class Seal:
    status: str
    signer: str | None = None
    via: str | None = None
    reason: str | None = None
    fix: str | None = None


@dataclass(frozen=True)
class Change:
    commit_id: str
    description: str
    author: Person
    change_id: str = ""
    time: str | None = None
    bookmarks: list[str] = field(default_factory=list)
    seal: Seal | None = None
    insertions: int | None = None
    deletions: int | None = None
    same_patch: bool | None = None
    patch: str | None = None
    truncated: bool | None = None

    @property
    def short(self) -> str:
        return self.change_id[:8] or self.commit_id[:7]

    @property
    def moment(self) -> float | None:
        return moment_of(self.time)


@dataclass(frozen=True)
class RefMove:
    ref: str
    before: str | None = None
    after: str | None = None


@dataclass(frozen=True)
class Operation:
    kind: str
    description: str
    time: str
    signer: str | None = None
    via: str | None = None
    change_id: str | None = None


@dataclass(frozen=True)
class LostFile:
    path: str
    status: str
    insertions: int | None = None
    deletions: int | None = None


@dataclass(frozen=True)
class Preview:
    """Of a push, an undo or a shell command. A push's or an undo's result has the same shape."""

    summary: str = ""
    remote: str | None = None
    bookmark: str | None = None
    force: bool = False
    before: str | None = None
    after: str | None = None
    kept: str | None = None
    totals: dict[str, int] = field(default_factory=dict)
    lost: list[Change] = field(default_factory=list)
    rewritten: list[Change] = field(default_factory=list)
    sent: list[Change] = field(default_factory=list)
    operation: Operation | None = None
    refs: list[RefMove] = field(default_factory=list)
    command: str | None = None
    files: list[LostFile] = field(default_factory=list)
    confirm: str | None = None

    def total(self, kind: str) -> int:
        """The lists may have been cut."""
        return max(self.totals.get(kind, 0), len(getattr(self, kind)))

    @property
    def name_to_type(self) -> str | None:
        return self.confirm or (self.bookmark if self.total("lost") else None)


def moment_of(time: str | None) -> float | None:
    try:
        return datetime.fromisoformat(time or "").timestamp()
    except (ValueError, OverflowError):
        # A commit's date is whatever its author wrote.
        return None


async def show_change(worktree: Path, commit_id: str) -> Change:
    return record(Change, await ask("oxy", worktree, "show", "--", commit_id))
