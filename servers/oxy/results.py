"""What the commands return. Each field is a JSON key; one whose default is None is left out while None.

Times are ISO 8601 with an offset. Paths are relative to the repository's root.
"""

from dataclasses import dataclass
from typing import Literal

SealStatus = Literal["good", "unsealed", "untrusted", "bad", "expired", "revoked", "out-of-scope"]
FileStatus = Literal["added", "modified", "deleted", "renamed", "copied", "type-changed", "conflicted"]


@dataclass(frozen=True)
class Person:
    name: str
    email: str


@dataclass(frozen=True)
class Seal:
    status: SealStatus
    signer: str | None
    via: str | None
    reason: str | None = None
    fix: str | None = None


@dataclass(frozen=True)
class Change:
    change_id: str
    commit_id: str
    description: str
    author: Person
    time: str
    parents: list[str]
    bookmarks: list[str]
    seal: Seal


@dataclass(frozen=True)
class FileChange:
    path: str
    status: FileStatus
    old_path: str | None = None


@dataclass(frozen=True)
class FileStat:
    path: str
    status: FileStatus
    insertions: int
    deletions: int
    binary: bool
    old_path: str | None = None


@dataclass(frozen=True)
class Upstream:
    name: str
    ahead: int
    behind: int


@dataclass(frozen=True)
class Status:
    bookmark: str | None
    change: Change | None
    upstream: Upstream | None
    in_progress: str | None
    clean: bool
    staged: list[FileChange]
    unstaged: list[FileChange]
    untracked: list[str]
    conflicts: list[str]
    truncated: bool | None = None


@dataclass(frozen=True)
class Diff:
    files: list[FileStat]
    insertions: int
    deletions: int
    patch: str | None = None
    truncated: bool | None = None


@dataclass(frozen=True)
class Shown(Change):
    files: list[FileStat]
    insertions: int
    deletions: int
    patch: str | None = None
    truncated: bool | None = None


@dataclass(frozen=True)
class Written(Change):
    operation: int
    files: list[FileStat]
    insertions: int
    deletions: int
    replaces: str | None = None
    resealed: int | None = None
    truncated: bool | None = None


@dataclass(frozen=True)
class Resealed:
    operation: int | None
    changes: list[Change]


@dataclass(frozen=True)
class Content:
    path: str
    commit_id: str
    size: int
    encoding: Literal["utf-8", "base64"]
    content: str
    next_offset: int | None = None
    truncated: bool | None = None


@dataclass(frozen=True)
class BlameLine:
    line: int
    text: str
    change_id: str
    commit_id: str
    author: Person
    time: str
    seal: Seal


@dataclass(frozen=True)
class Bookmark:
    name: str
    remote: str | None
    current: bool
    change_id: str
    commit_id: str
    description: str
    upstream: Upstream | None = None


@dataclass(frozen=True)
class Tag:
    name: str
    change_id: str | None
    commit_id: str | None
    description: str
    annotated: bool


@dataclass(frozen=True)
class Conflict:
    path: str
    kind: str
    base: str | None
    ours: str | None
    theirs: str | None


@dataclass(frozen=True)
class RefMove:
    ref: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Operation:
    id: int
    kind: str
    description: str
    time: str
    signer: str | None
    via: str | None
    worktree: str
    state: Literal["started", "done", "failed", "undone"]
    refs: list[RefMove]
    change_id: str | None = None
    undoes: int | None = None


@dataclass(frozen=True)
class Undo:
    summary: str
    expect: str
    dry_run: bool
    operation: Operation
    refs: list[RefMove]


@dataclass(frozen=True)
class PushedChange(Change):
    insertions: int
    deletions: int
    replaces: str | None = None
    same_patch: bool | None = None


@dataclass(frozen=True)
class PushTotals:
    sent: int
    rewritten: int
    lost: int


@dataclass(frozen=True)
class Push:
    summary: str
    expect: str
    dry_run: bool
    remote: str
    bookmark: str
    force: bool
    before: str | None
    after: str
    kept: str | None
    totals: PushTotals
    lost: list[PushedChange]
    rewritten: list[PushedChange]
    sent: list[PushedChange]
    truncated: bool | None = None


@dataclass(frozen=True)
class Fetch:
    summary: str
    remote: str
    refs: list[RefMove]
    truncated: bool | None = None


@dataclass(frozen=True)
class Pull:
    summary: str
    remote: str
    bookmark: str
    before: str | None
    after: str
    total: int
    changes: list[Change]
    truncated: bool | None = None
