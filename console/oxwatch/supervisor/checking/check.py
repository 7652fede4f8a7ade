"""One run of the check. The cheap questions come first, so that a short time limit still answers them."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from oxkit import OxError
from oxwatch.checkpoints import coverage, diffs, work
from oxwatch.checkpoints.changes import changes_by
from oxwatch.checkpoints.entries import NAMED
from oxwatch.checkpoints.store import reading
from oxwatch.client.repository import Repository
from oxwatch.supervisor.checking.broken import BrokenTests
from oxwatch.supervisor.checking.history import History
from oxwatch.supervisor.checking.survivors import add_survivors
from oxwatch.supervisor.checking.trials import OutOfTime, Oxmutate
from oxwatch.supervisor.checking.weakened import add_weakened
from oxwatch.supervisor.config import Config
from oxwatch.supervisor.masking import mask
from oxwatch.supervisor.records import TurnCheck

# Text and pictures deeper in a project are often data that its tests read.
_PROSE = re.compile(r"(docs?/.*|[^/]*)\.(md|rst|adoc|txt|png|jpe?g|gif|svg)|LICEN[CS]E|NOTICE|AUTHORS|README")
_MAY_BE_READ = re.compile(r"requirements|constraints|CMakeLists")
_NOTHING_TO_MUTATE = ("usage", "no-sources")


@dataclass(frozen=True)
class Subject:
    """Whose work is checked."""

    session: str
    worktree: str
    turn: int | None
    """None asks about all of the session's turns."""
    earlier: Sequence[str] = ()
    """The sessions that it goes on from, whose work counts as its own."""

    @property
    def sessions(self) -> list[str]:
        return [*self.earlier, self.session]


class Check:
    """One run of the check. Await `run`; meanwhile `found` has what is known so far."""

    def __init__(
        self,
        repository: Repository,
        config: Config,
        subject: Subject,
        oxmutate: Oxmutate,
        on_progress: Callable[[TurnCheck], None],
    ) -> None:
        self._repository, self._config, self._subject = repository, config, subject
        self._oxmutate, self._on_progress = oxmutate, on_progress
        self._broken: BrokenTests | None = None
        self._of_mutants = TurnCheck("running")

    @property
    def found(self) -> TurnCheck:
        return self._broken.added_to(self._of_mutants) if self._broken else self._of_mutants

    async def run(self) -> TurnCheck:
        """Find the broken tests, then the weakened ones, then the survivors, until time runs out."""
        subject, settings = self._subject, self._config.finish
        if (starts := await asyncio.to_thread(self._first_checkpoints)) is None:
            return TurnCheck("nothing")
        history = await asyncio.to_thread(
            History.since, self._repository, self._config.checkpoints, subject.worktree, starts[0]
        )
        turn_start = history.state_at(starts[1])
        self._broken = broken = BrokenTests(self._oxmutate, history, turn_start, subject.sessions)
        try:
            await broken.find()
            self._on_progress(self.found)
            await broken.trace()
            self._on_progress(self.found)
            if broken.any_test_ran and (settings.mutate or not settings.command):
                start = turn_start if subject.turn else 0
                await self._add(
                    add_weakened(self._of_mutants, self._oxmutate, history, start, subject.sessions)
                )
                where = self._repository, subject.session, subject.turn, subject.worktree, subject.earlier
                if ranges := await asyncio.to_thread(work.changed_lines, *where):
                    await self._add(add_survivors(self._of_mutants, self._oxmutate, ranges))
        except OutOfTime:
            self._of_mutants = self._of_mutants.partial("time ran out")
        return concluded(self.found)

    async def _add(self, question: Awaitable[TurnCheck]) -> None:
        """Take the answer to a question about mutants. If there is none, the other answers stand."""
        try:
            self._of_mutants = await question
        except OxError as error:
            if error.kind not in _NOTHING_TO_MUTATE:
                self._of_mutants = self._of_mutants.partial(mask(error.message.partition("\n")[0]))
        self._on_progress(self.found)

    def _first_checkpoints(self) -> tuple[int, int] | None:
        """Return where the session and its turn began, or None if no source or test was changed."""
        subject = self._subject
        with reading(self._repository) as store:
            tree = store.tree_at(os.path.realpath(subject.worktree))
            spans = work.spans_of_session(store, subject.session, None, subject.worktree, subject.earlier)
            spans = [span for span in spans if span.tree == tree]
            chosen = [span for span in spans if subject.turn in (None, span.facts.turn)]
            changes = changes_by(store, {span.id for span in chosen})
        files = diffs.of_files(diffs.Difference(each.key, each.old, each.new) for each in changes)
        paths = {file.key for file in files if not file.key.startswith(NAMED)}
        paths = {path for path in paths if _MAY_BE_READ.search(path) or not _PROSE.fullmatch(path)}
        if not paths - coverage.ignored(subject.worktree, paths):
            return None
        turn = chosen[-1].facts.turn
        return spans[0].before, min(span.before for span in chosen if span.facts.turn == turn)


def concluded(check: TurnCheck) -> TurnCheck:
    """End a check. One that neither ran the suite nor found anything has failed, and is no pass."""
    has_answer = check.tests_ran or check.broken or check.weakened or check.survivors
    return replace(check, state="done" if has_answer else "failed")
