"""Commits, seals and moved refs, as oxy reports them and the console reads them."""

from dataclasses import dataclass
from typing import Literal

SealStatus = Literal["good", "unsealed", "untrusted", "bad", "expired", "revoked", "out-of-scope"]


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

    @property
    def short(self) -> str:
        return self.change_id[:8]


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


def name_of(signer: str | None, via: str | None) -> str:
    """`Dev via claude`, from `Dev <dev@example.com>`."""
    person = (signer or "").partition(" <")[0]
    return f"{person} via {via}".strip() if via else person
