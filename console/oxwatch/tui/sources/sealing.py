"""Identities, changes and the transparency log, read again whenever the disk says so."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oxkit import OxError
from oxwatch.control.client import Control
from oxwatch.tui.sources.changes import Change, show_change
from oxwatch.tui.sources.disk import watch
from oxwatch.tui.sources.errand import Errand
from oxwatch.tui.sources.programs import ask, record

PAGE = 200
_EVERY_BRANCH = "::(bookmarks()|@)"


@dataclass(frozen=True)
class Delegation:
    name: str
    status: str
    paths: list[str]
    bookmarks: list[str]
    expires: str | None


@dataclass(frozen=True)
class Identity:
    name: str
    email: str
    fingerprint: str
    trusted_by: str | None
    require_seals: bool
    delegations: list[Delegation]


@dataclass(frozen=True)
class Fault:
    message: str
    fix: str


@dataclass(frozen=True)
class Verification:
    logs: list[object]
    entries: int
    problems: list[Fault]


class Sealing:
    """Each part is None until it has been read, and an OxError when that failed."""

    def __init__(self, control: Control, clock: Callable[[], float], changed: Callable[[], None]) -> None:
        self._control, self._clock, self._changed = control, clock, changed
        self._repository = control.repository
        self.identity: Identity | OxError | None = None
        self.changes: list[Change] | OxError | None = None
        self.log: Verification | OxError | None = None
        self.shown: tuple[str, Change | OxError] | None = None
        """A commit's id, and the commit with its patch."""
        self.made_by: dict[str, int] | None = None
        """The call behind each change; None while the journal cannot be asked."""
        self.verified_at = 0.0
        self.verifying = self.reading = False
        self.altered = False
        """Stays set until the log verifies, even if a later check cannot run."""
        self._limit = PAGE
        self._in_sight, self._behind = False, True
        self._wanted = ""
        self._verifying = Errand(self._verify, rest=0.5)
        self._reading = Errand(self._read, rest=0.3)
        self._linking = Errand(self._link, rest=0.3)
        self._showing = Errand(self._show, rest=0.1)
        self.errands = (self._verifying, self._reading, self._linking, self._showing)

    @property
    def has_more(self) -> bool:
        return isinstance(self.changes, list) and len(self.changes) >= self._limit

    async def follow(self) -> None:
        common = self._repository.common
        homes = [Path(os.environ.get("OXY_HOME") or Path.home() / ".oxy"), Path.home() / ".oxy-agents"]
        trees = [common / "refs", common / "reftable", common / "oxy", *homes]
        await watch([common / "packed-refs", common / "HEAD"], trees, self._disk_changed)

    def _disk_changed(self, paths: set[Path]) -> None:
        self._behind = True
        self._verifying.request()
        self.set_in_sight(self._in_sight)

    def set_in_sight(self, in_sight: bool) -> None:
        """Only the log's state shows in every view; the rest can wait until someone looks."""
        self._in_sight = in_sight
        if in_sight and self._behind:
            self._behind, self.reading = False, True
            self._reading.request()
        self.link()

    def link(self) -> None:
        if self._in_sight:
            self._linking.request()

    def verify(self) -> None:
        self.verifying = True
        self._disk_changed(set())

    def read_more(self) -> None:
        if self.has_more:
            self._limit *= 2
            self.reading = True
            self._reading.request()

    def look_at(self, change: Change) -> None:
        if change.commit_id != self._wanted:
            self._wanted = change.commit_id
            self._showing.request()

    async def _verify(self) -> None:
        try:
            self.log = record(Verification, await self._oxy("tlog", "verify"))
            self.altered = bool(self.log.problems)
        except OxError as error:
            self.log = error
        self.verified_at, self.verifying = self._clock(), False
        self._changed()

    async def _read(self) -> None:
        try:
            listed = await self._oxy("log", "-r", _EVERY_BRANCH, "--limit", str(self._limit))
            self.changes = record(list[Change], listed)
        except OxError as error:
            self.changes = error
        self.reading = False
        await self._link()
        try:
            self.identity = record(Identity, await self._oxy("identity", "show"))
        except OxError as error:
            self.identity = error
        self._changed()

    async def _link(self) -> None:
        if isinstance(self.changes, list):
            with suppress(OxError):
                self.made_by = await self._control.calls_for_changes([c.change_id for c in self.changes])
        self._changed()

    async def _show(self) -> None:
        commit_id = self._wanted
        try:
            self.shown = commit_id, await show_change(self._repository.worktree, commit_id)
        except OxError as error:
            self.shown = commit_id, error
        self._changed()

    async def _oxy(self, *arguments: str) -> object:
        return await ask("oxy", self._repository.worktree, *arguments)
