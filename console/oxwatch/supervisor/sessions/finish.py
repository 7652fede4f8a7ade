"""Starts the check when an agent stops or you ask for it, keeps its result, and tells the agent."""

import asyncio
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from oxkit import OxError
from oxkit.errors import explain
from oxwatch import limits
from oxwatch.client.repository import Repository
from oxwatch.supervisor.checking.check import Check, Subject, concluded
from oxwatch.supervisor.checking.trials import Oxmutate
from oxwatch.supervisor.checking.wording import words_for_agent
from oxwatch.supervisor.config import LiveConfig
from oxwatch.supervisor.feed import Event, Feed
from oxwatch.supervisor.masking import mask
from oxwatch.supervisor.records import Call, Caller, Turn, TurnCheck
from oxwatch.supervisor.sessions.session import LiveSession
from oxwatch.supervisor.sessions.succession import earlier_sessions
from oxwatch.supervisor.sessions.tracker import Sessions

_OVERHEAD_SECONDS = 25
"""What a stop's hook must have to spare, on top of the check's time limit."""


@dataclass(frozen=True)
class _Running:
    """A check in progress, and the turn that it belongs to."""

    turn: int
    task: asyncio.Task[TurnCheck]


class FinishCheck:
    """Starts the check for a session, and stores its result. Each session has at most one running."""

    def __init__(
        self,
        repository: Repository,
        sessions: Sessions,
        config: LiveConfig,
        feed: Feed,
        environment_of: Callable[[Caller], Mapping[str, str]],
    ) -> None:
        self._repository = repository
        self._sessions = sessions
        self._config = config
        self._environment_of = environment_of
        self._running: dict[str, _Running] = {}
        self._worktrees: dict[str, asyncio.Lock] = {}
        self._unmended: dict[str, TurnCheck] = {}
        """Each session's last check, if it found a broken or weakened test.

        The agent is told of it again after a turn that changed no code, and a revert starts it again.
        """
        self._changed_since: set[str] = set()
        """The sessions that have changed something since their last check began."""
        feed.add(self._note_call)

    @property
    def busy(self) -> bool:
        return bool(self._running)

    async def at_stop(self, session: LiveSession, seconds: float) -> str:
        """Start the check of a turn that has just stopped, and return the findings to send to the agent.

        Findings are sent at most once a turn. `seconds` is how long the hook can wait.
        """
        turn, settings = session.turn, self._config.refresh().finish
        if not (turn and (settings.mutate or settings.command)):
            return ""
        if turn.check and turn.check.sent and session.stored.id not in self._changed_since:
            return ""
        # The result of a later stop is for the console alone, so the agent does not wait for it.
        waits = seconds > _OVERHEAD_SECONDS and not (turn.check and turn.check.sent)
        limit = min(settings.max_time, seconds - _OVERHEAD_SECONDS) if waits else settings.max_time
        task = self._start(session, turn, turn.id, limit)
        if not (waits and (await asyncio.wait([task], timeout=seconds))[0]) or task.cancelled():
            return ""
        if words := words_for_agent(task.result()):
            self._save(session, turn, replace(task.result(), sent=True))
        return words

    def of_session(self, session: LiveSession, seconds: float | None = None) -> None:
        """Start a check of all that the session has changed. The result becomes its last turn's check."""
        config = self._config.refresh()
        if session.turn is None:
            message = f"no turn of {session.stored.agent}'s session has been seen"
            raise OxError("no-turn", message, fix=f"run `oxwatch init {session.stored.client}` again")
        if not os.path.isdir(worktree := session.stored.worktree):
            fix = "if you discarded it, `oxwatch rewind` of that call brings it back"
            raise OxError("no-worktree", f"its worktree {worktree} is gone", fix=fix)
        if not config.checkpoints.enabled:
            fix = "set enabled = true in [checkpoints]"
            raise OxError("no-checkpoint", "the check needs checkpoints, which are off", fix=fix)
        self._start(session, session.turn, None, seconds or config.finish.max_time)

    async def result(self, session: LiveSession, patience: float) -> TurnCheck:
        """Wait for the session's running check, and return what it has found by then."""
        if running := self._running.get(session.stored.id):
            await asyncio.wait([running.task], timeout=patience)
        stopped = TurnCheck("failed", complete=False, problem="the agent was given a new prompt")
        return (session.turn and session.turn.check) or stopped

    async def close(self) -> None:
        tasks = [running.task for running in self._running.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _start(
        self, session: LiveSession, turn: Turn, only_turn: int | None, seconds: float
    ) -> asyncio.Task[TurnCheck]:
        """Start a check in the background, replacing the session's running one.

        It covers `only_turn`, or with None the whole session.
        """
        id, caller, config = session.stored.id, session.caller, self._config.current
        self._changed_since.discard(id)
        options = [f"--test-command={config.finish.command}"] if config.finish.command else []
        mutating = self._worktrees.setdefault(caller.worktree, asyncio.Lock())
        oxmutate = Oxmutate(
            caller.worktree, self._environment_of(caller), seconds, options, self._share_of_cores, mutating
        )

        show = partial(self._save, session, turn)
        subject = Subject(id, caller.worktree, only_turn, earlier_sessions(self._repository, session.stored))
        check = Check(self._repository, config, subject, oxmutate, show)

        async def run(replaced: _Running | None) -> TurnCheck:
            """Cancel the check that this one replaces, then run this one.

            A failure becomes an incomplete result.
            """
            if replaced:
                replaced.task.cancel()
                await asyncio.wait([replaced.task])
            try:
                return await check.run()
            except Exception as failure:
                return concluded(replace(check.found, complete=False, problem=mask(str(explain(failure)))))

        def end(task: asyncio.Task[TurnCheck]) -> None:
            """Store the finished check's result, unless a newer check of the same turn has replaced it."""
            result = concluded(check.found.partial("it was stopped")) if task.cancelled() else task.result()
            if (newest := self._running.get(id)) and newest.task is task:
                del self._running[id]
                # A turn that changed nothing has mended nothing.
                unmended = self._unmended.pop(id, None)
                if unmended and only_turn and result.state == "nothing":
                    result = replace(unmended, sent=False)
                if result.broken or result.weakened:
                    self._unmended[id] = result
            elif newest and newest.turn == turn.id:
                return
            show(result)

        task = asyncio.create_task(run(self._running.get(id)))
        task.add_done_callback(end)
        self._running[id] = _Running(turn.id, task)
        show(TurnCheck("running"))
        return task

    def _share_of_cores(self) -> int:
        """Return how many cores each of the running checks may use."""
        return max(1, (os.cpu_count() or 1) // max(1, len(self._running)))

    def _note_call(self, call: Event) -> None:
        """Cancel, outdate or rerun checks, as a call on the feed shows that the files have changed."""
        if not isinstance(call, Call):
            return
        if (running := self._running.get(call.session or "")) and (call.turn or 0) > running.turn:
            # The agent has a new prompt, and the files will not stay as they are.
            running.task.cancel()
        if (call.files or call.unsure or call.commits) and call.session in self._sessions.all:
            self._changed_since.add(call.session)
            turn = (session := self._sessions.all[call.session]).turn
            if call.files and turn and turn.check and turn.check.state == "done":
                self._save(session, turn, turn.check.partial("the agent has changed files since"))
        if call.agent == limits.PERSON and call.tool in ("revert", "rewind") and call.state == "succeeded":
            # That may have mended what was found.
            for id in self._unmended.keys() & self._sessions.all.keys():
                session = self._sessions.all[id]
                if session.turn and session.turn.ended and session.stored.worktree == call.worktree:
                    self._start(session, session.turn, None, self._config.current.finish.max_time)

    def _save(self, session: LiveSession, turn: Turn, check: TurnCheck) -> None:
        """Store a check on its turn, keeping the mark that the agent has been told."""
        # Another turn may have begun meanwhile.
        last = (session.turn if session.turn and session.turn.id == turn.id else turn).check
        self._sessions.save_check(turn, replace(check, sent=check.sent or bool(last and last.sent)))
