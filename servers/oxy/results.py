"""What the commands return. Each field is a JSON key; one whose default is None is left out while None.

Times are ISO 8601 with an offset. Paths are relative to the repository's root.
"""

from dataclasses import dataclass
from typing import Literal

from oxkit.changes import Change as Change
from oxkit.changes import Operation as Operation
from oxkit.changes import Person as Person
from oxkit.changes import RefMove as RefMove
from oxkit.changes import Seal as Seal
from oxkit.changes import SealStatus as SealStatus
from oxkit.preview import Push as Push
from oxkit.preview import Undo as Undo

FileStatus = Literal["added", "modified", "deleted", "renamed", "copied", "type-changed", "conflicted"]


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
