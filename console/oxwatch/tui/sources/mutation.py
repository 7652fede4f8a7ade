"""One worktree's mutation report, read again whenever it or a source in it changes."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oxkit import OxError
from oxkit.oxmutate_results import Scores, Survivor
from oxkit.shapes import decode
from oxwatch.client.repository import Repository
from oxwatch.programs import ask_program
from oxwatch.supervisor.records import Progress
from oxwatch.tui.sources.coalesced_task import CoalescedTask
from oxwatch.tui.sources.disk import watch

PAGE = 200
_FILES_KEPT = 50
_SETTINGS = ("pyproject.toml", "oxmutate.config.json")


def trend_of(scores: Scores) -> list[int]:
    """Return the past scores and today's as whole percents, oldest first, without repeats in a row."""
    percents = [round(s) for s in (*(past.score for past in scores.history), scores.score) if s is not None]
    return [percent for n, percent in enumerate(percents) if n == 0 or percent != percents[n - 1]]


@dataclass(frozen=True)
class Listing:
    """A file's survivors, as far as they have been read."""

    survivors: list[Survivor]
    total: int
    reading: int
    """Which reading of the report they come from."""
    error: OxError | None = None


class MutationSource:
    """One worktree's mutation score and survivors, read from oxmutate, and the runs that the user starts."""

    def __init__(self, repository: Repository, changed: Callable[[], None]) -> None:
        self._repository, self._changed = repository, changed
        self.worktree = repository.worktree
        self.score: Scores | OxError | None = None
        self.listings: dict[str, Listing] = {}
        self.progress: Progress | None = None
        """Set while a run that the console started goes on."""
        self.run_error: OxError | None = None
        self._chosen = self._in_sight = self._behind = False
        self._reading = 0
        self._read_at = 0.0
        self._wanted: dict[str, int] = {}
        self._reports: set[Path] = set()
        self._watched: set[Path] = set()
        self._aimed = asyncio.Event()
        self._scoring = CoalescedTask(self._score, rest=0.3)
        self._listing = CoalescedTask(self._list)
        self.tasks = (self._scoring, self._listing)

    async def follow(self) -> None:
        """Read the score, and then watch the report and its sources for changes, until cancelled."""
        self._scoring.request()
        await self._aimed.wait()
        while True:
            self._aimed.clear()
            async with asyncio.TaskGroup() as tasks:
                watching = tasks.create_task(watch(self._watched, (), self._disk_changed))
                await self._aimed.wait()
                watching.cancel()

    def _disk_changed(self, paths: set[Path]) -> None:
        """Read the score again if the report changed, or if a source did while Survivors is shown."""
        paths = paths or {path for path in self._watched if self._changed_since_read(path)}
        self._behind |= bool(paths)
        reported = any(report.is_relative_to(path) for report in self._reports for path in paths)
        # The score shows in every view; that a source has gone stale can wait until someone looks.
        if self._behind and (self._in_sight or reported or not isinstance(self.score, Scores)):
            self._scoring.request()

    def _changed_since_read(self, path: Path) -> bool:
        if touched := _change_time(path):
            return touched >= self._read_at
        is_known_to_be_gone = isinstance(self.score, OxError) and self.score.kind == "no-report"
        return path in self._reports and not is_known_to_be_gone

    def set_in_sight(self, in_sight: bool) -> None:
        """Record whether the Survivors view is shown, and catch up on changes when it is."""
        self._in_sight = in_sight
        if in_sight and self._behind:
            self._scoring.request()

    def choose(self, worktree: Path) -> None:
        """Switch to another worktree's report."""
        self.worktree, self._chosen = worktree, True
        self.score, self.listings, self._wanted, self.run_error = None, {}, {}, None
        self._scoring.request()

    def note_agent_run(self, worktree: Path) -> None:
        """Look for a report again after an agent ran oxmutate in a worktree, if none is shown yet."""
        if not self._chosen and not isinstance(self.score, Scores) and worktree != self.worktree:
            self._scoring.request()

    def request_survivors(self, file: str, count: int, likely: str | None = None) -> None:
        """Ask for at least `count` of a file's survivors, and then prefetch the `likely` next file's."""
        self._wanted = {likely: 1, file: count} if likely else {file: count}
        if self._next_page():
            self._listing.request()

    def begin_run(self) -> None:
        """Show a mutation run as starting, before `run` reports any progress."""
        self.progress, self.run_error = Progress(0, None, "starting"), None
        self._changed()

    async def run(self, ids: Sequence[str]) -> dict[str, str] | None:
        """Run oxmutate on these mutants, or on all. Return each named one's status, or None on failure."""
        only = [f"--id={id}" for id in ids]
        try:
            answer = await ask_program("oxmutate", self.worktree, "run", "--progress", *only, hear=self._hear)
        except OxError as error:
            self.run_error = error
            return None
        finally:
            self.progress = None
            self._changed()
        return {verdict["id"]: verdict["status"] for verdict in answer["data"].get("verdicts", ())}

    def _hear(self, said: str) -> None:
        """Update the progress from a line that oxmutate printed."""
        with suppress(ValueError, TypeError):
            self.progress = Progress(**json.loads(said))
            self._changed()

    async def _score(self) -> None:
        """Read the score from oxmutate, and update which files are watched."""
        worktree, self._behind = self.worktree, False
        # A file's time comes from a coarser clock than ours.
        self._read_at = time.time() - 0.05
        score: Scores | OxError
        try:
            score = decode(Scores, (await ask_program("oxmutate", worktree, "score"))["data"])
            reports = [worktree / score.report]
            sources = [worktree / file.file for file in score.files if "\0" not in file.file]
        except OxError as error:
            score, sources = error, []
            reports = await self._find_reports(error)
        if worktree == self.worktree:
            self.score = score
            self._reading += 1
            if isinstance(score, Scores) and score.files and not self._wanted:
                self._wanted = {score.files[0].file: 1}
            self._set_watched(reports, [*sources, *(worktree / name for name in _SETTINGS)])
            self._listing.request()
            self._changed()

    async def _find_reports(self, error: OxError) -> list[Path]:
        """Return the paths at which a report could appear, when none could be read.

        Unless the user has chosen a worktree, this also switches to the one with the newest report.
        """
        folder, worktrees = "reports/mutation", [self.worktree]
        with suppress(OxError):
            folder = (await ask_program("oxmutate", self.worktree, "score", "--explain", "report_dir"))[
                "data"
            ]["value"]
            if error.kind == "no-report" and not self._chosen:
                worktrees += await asyncio.to_thread(self._repository.worktrees)
        reports = {worktree: worktree / folder / "mutation.json" for worktree in worktrees}
        newest = max(reports, key=lambda worktree: _change_time(reports[worktree]))
        if newest != self.worktree and not self._chosen:
            self.choose(newest)
        return list(reports.values())

    def _set_watched(self, reports: list[Path], others: list[Path]) -> None:
        """Set the reports and other files to watch, and restart the watch if they differ."""
        self._reports = {path.resolve() for path in reports}
        if (watched := {*self._reports, *others}) != self._watched:
            self._watched = watched
            self._aimed.set()

    def _next_page(self) -> tuple[str, int] | None:
        """The file and the offset of the most urgent page that is missing or out of date."""
        for file, count in reversed(self._wanted.items()) if isinstance(self.score, Scores) else ():
            known = self.listings.get(file)
            if known is None or known.reading != self._reading:
                return file, 0
            if len(known.survivors) < min(count, known.total):
                return file, len(known.survivors)
        return None

    async def _list(self) -> None:
        """Fetch the most urgent missing page of survivors."""
        if (page := self._next_page()) is None:
            return
        (file, offset), worktree, reading = page, self.worktree, self._reading
        before = self.listings[file].survivors if offset else []
        limit = min(max(PAGE, self._wanted[file] - offset), 25 * PAGE)
        try:
            flags = [f"--file={file}", "--detail", f"--offset={offset}", f"--limit={limit}"]
            answer = await ask_program("oxmutate", worktree, "survivors", *flags)
            survivors = before + await asyncio.to_thread(decode, list[Survivor], answer["data"]["survivors"])
            total = answer["meta"].get("total", 0) if len(survivors) > offset else 0
            listing = Listing(survivors, max(total, len(survivors)), reading)
        except OxError as error:
            listing = Listing([], 0, reading, error)
        if worktree == self.worktree:
            self.listings.pop(file, None)
            self.listings = dict([*self.listings.items(), (file, listing)][-_FILES_KEPT:])
            self._listing.request()
            self._changed()


def _change_time(path: Path) -> float:
    """Return when a file last changed, or 0 if it cannot be read."""
    try:
        return path.stat().st_ctime
    except OSError:
        return 0.0
