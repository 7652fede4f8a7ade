"""The list of agents as a human reads it, those that need one first."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from typing import get_args

from oxkit import OxError
from oxwatch import limits
from oxwatch.agents import NAMES
from oxwatch.checkpoints.records import SessionSummary
from oxwatch.checkpoints.refs import RefStamps
from oxwatch.checkpoints.work import Tally
from oxwatch.checkpoints.worktree import Worktree
from oxwatch.client.environment import TERMINAL
from oxwatch.client.repository import Repository
from oxwatch.supervisor.clock import Clock
from oxwatch.supervisor.feed import Event, Feed
from oxwatch.supervisor.records import (
    AgentRow,
    AgentStatus,
    Call,
    Caller,
    Changed,
    Grant,
    Need,
    Outcome,
    Request,
    Session,
    SharedFile,
)
from oxwatch.supervisor.sessions.forecast import Forecast, Prospect
from oxwatch.supervisor.sessions.outcomes import Outcomes
from oxwatch.supervisor.sessions.session import (
    QUIET_SECONDS,
    STALLED_SECONDS,
    LiveSession,
    StatusSince,
    shown_status,
)
from oxwatch.supervisor.sessions.succession import earlier_sessions
from oxwatch.supervisor.sessions.tracker import Sessions
from oxwatch.supervisor.sessions.waking import Waker
from oxwatch.supervisor.sessions.worktrees import GitState, git_stamp, read_git_state

_OVERLAPS_SHOWN = 20
_FOUND_BY_CHECK = ("broken", "weakened", "untested")


class Roster:
    """Builds the rows of the list of agents. Git and the store are read in the background, by `refresh`."""

    def __init__(
        self,
        repository: Repository,
        sessions: Sessions,
        waker: Waker,
        feed: Feed,
        clock: Clock,
    ) -> None:
        self._repository = repository
        self._sessions = sessions
        self._waker = waker
        self._tally = Tally(repository)
        self._feed = feed
        self._clock = clock
        self._git: dict[str, GitState] = {}
        self._stamp: list[int] = []
        self._changed: dict[str, SessionSummary] = {}
        self._overlaps: dict[str, list[SharedFile]] = {}
        self._pieces: dict[str, tuple[list[str], Changed]] = {}
        self._outdated: set[str] = set()
        self._summed: list[tuple[str, bool]] = []
        self._shown: list[AgentRow] = []
        self._reading = asyncio.Lock()
        self.outcomes = Outcomes(repository)
        self._forecast = Forecast(repository.common_dir)
        self._ref_stamps = RefStamps()
        self._outcomes: dict[str, Outcome] = {}
        self._prospects: dict[str, Prospect] = {}
        self._foreseen: dict[str, str] | None = None
        feed.add(self._note_call)

    async def refresh(self) -> None:
        """Read git and the store again, and tell the consoles if any row has changed."""
        async with self._reading:
            with suppress(OSError, OxError):
                await self._read()
            # A status can also change with time alone.
            shown, self._shown = self._shown, self.rows((), ())
            if shown != self._shown:
                self._feed.publish_status_change()

    def rows(self, requests: Sequence[Request], grants: Sequence[Grant]) -> list[AgentRow]:
        """Return a row for each session and each agent without a hook, those that need a person first."""
        pending = [request for request in requests if request.state == "pending"]
        rows = [self._row_of_session(session, pending, grants) for session in self._sessions.all.values()]
        rows += [self._row_of_connection(caller, pending) for caller in self._sessions.without_hooks()]
        return sorted(rows, key=lambda row: row.rank)

    async def _read(self) -> None:
        """Update the cached git states, counts of changes and conflict forecasts that may be out of date."""
        sessions, outdated, self._outdated = self._sessions, self._outdated, set()
        stamp, self._stamp = self._stamp, git_stamp(self._repository.common_dir)
        callers = [*(session.caller for session in sessions.all.values()), *sessions.without_hooks()]
        self._git = {
            worktree: self._git[worktree]
            if worktree in self._git and stamp == self._stamp and worktree not in outdated
            else await asyncio.to_thread(read_git_state, worktree)
            for worktree in {caller.worktree for caller in callers}
        }
        common = self._repository.common_dir
        refs_moved = self._ref_stamps.have_changed(Worktree(common, common, common))
        listed = [(id, not each.stored.ended) for id, each in sessions.all.items()]
        if self._summed != listed or (refs_moved and self.outcomes.any_noted):
            self._summed = listed
            await self._sum({id: session.stored for id, session in sessions.all.items()})
        branches = {state.branch: worktree for worktree, state in sorted(self._git.items()) if state.branch}
        if refs_moved or branches != self._foreseen:
            self._foreseen = branches
            self._prospects = await asyncio.to_thread(self._forecast.of, branches)

    async def _sum(self, stored: dict[str, Session]) -> None:
        """Update each session's outcome, its counts of changes, and the files that it shares with others."""
        last_calls = {id: each.last_call.id for id, each in self._sessions.all.items() if each.last_call}
        asked = {id: (each.worktree, last_calls.get(id, 0)) for id, each in stored.items()}
        self._outcomes = await asyncio.to_thread(self.outcomes.read, asked)
        still_open = [id for id in stored if id not in self._outcomes]
        landed = await asyncio.to_thread(self.outcomes.landing_times, still_open)
        found = await asyncio.to_thread(self._tally.of, still_open, landed)
        self._changed = {summary.session: summary for summary in found.sessions}
        overlaps: defaultdict[str, list[SharedFile]] = defaultdict(list)
        for overlap in found.overlaps:
            for one, other in permutations((id for id in overlap.sessions if not stored[id].ended), 2):
                if len(overlaps[one]) < _OVERLAPS_SHOWN:
                    overlaps[one].append(SharedFile(overlap.path, stored[other].agent, other))
        self._overlaps = dict(overlaps)
        self._pieces = await asyncio.to_thread(self._sum_pieces, stored, landed)

    def _sum_pieces(
        self, stored: dict[str, Session], landed: dict[str, float]
    ) -> dict[str, tuple[list[str], Changed]]:
        """Return the earlier sessions that each session continues, with their joint counts of changes."""
        pieces = {}
        for id, session in stored.items():
            if earlier := earlier_sessions(self._repository, session):
                still_open = [each for each in (*earlier, id) if each not in self._outcomes]
                total = self._tally.together(still_open, landed)
                pieces[id] = earlier, Changed(total.files, total.insertions, total.deletions)
        return pieces

    def _note_call(self, call: Event) -> None:
        """Mark cached readings as out of date when a call that may write has ended."""
        if isinstance(call, Call) and not (call.state.is_open or call.read_only):
            self._outdated.add(call.worktree)
            if call.files or call.agent == limits.PERSON:
                self._summed = []

    def _row_of_session(
        self, session: LiveSession, pending: list[Request], grants: Sequence[Grant]
    ) -> AgentRow:
        """Build the row of a session that a hook reports."""
        own, turn = session.stored, session.turn
        state = session.own_status(self._clock.now(), self._sessions.has_open_call(session))
        failing, times = next(iter(session.failures.most_common(1)), (None, 0))
        changed = self._changed.get(own.id)
        earlier, with_earlier = self._pieces.get(own.id, ([], None))
        row = replace(
            self._row(session.caller, state, session.last_call, pending),
            task=turn.task if turn else None,
            said=turn.said if turn else None,
            unread=bool(turn and turn.unread),
            subagents=len(session.subagents),
            background=len(session.background),
            stopped=session.has_stopped or state[0] == "idle",
            wakes=session.has_stopped and self._waker.can_wake(session),
            terminal={name: own.variables[name] for name in TERMINAL if name in own.variables} or None,
            failing=failing if times >= limits.REPEATED_FAILURES else None,
            failures=times,
            files=changed.files if changed else None,
            insertions=changed.insertions if changed else None,
            deletions=changed.deletions if changed else None,
            earlier=earlier,
            with_earlier=with_earlier,
            overlaps=self._overlaps.get(own.id, []),
            grants=[grant for grant in grants if grant.session == own.id],
        )
        if outcome := self._outcomes.get(own.id):
            row = replace(row, outcome=outcome)
        if not (outcome and outcome.discarded_by) and (prospect := self._prospects.get(row.branch or "")):
            row = replace(
                row, base=prospect.base, ahead_of_base=prospect.ahead, would_conflict=prospect.clashes
            )
        check = turn.check if turn else None
        if check is None or check.state == "nothing":
            check = session.earlier_check or check
        return _with_needs(row.with_check(check) if check else row)

    def _row_of_connection(self, caller: Caller, pending: list[Request]) -> AgentRow:
        """Build the row of an agent that is known only by its MCP connection."""
        call, now = self._sessions.last_call.get(caller), self._clock.now()
        seen = self._sessions.last_seen.get(caller, 0)
        # Over HTTP an agent is connected only during each request.
        gone = caller not in self._sessions.connections and now - seen > STALLED_SECONDS
        busy = call is not None and now - call.started < QUIET_SECONDS
        status: AgentStatus = "ended" if gone else "working" if busy else "idle"
        row = self._row(caller, (status, call.started if call else seen), call, pending)
        if caller.agent not in NAMES:
            return _with_needs(row)
        # A working hook announces each MCP call first, so a call proves that there is none. Silence proves
        # nothing, since Codex runs no hook before its first prompt.
        never_heard = caller.agent not in self._sessions.clients_heard
        return _with_needs(row, lacks_hook=call is not None, hook_unknown=call is None and never_heard)

    def _row(self, caller: Caller, state: StatusSince, call: Call | None, pending: list[Request]) -> AgentRow:
        """Build the fields that every row has: status, branch, last call and pending request."""
        steering, git = self._sessions.steering, self._git.get(caller.worktree, GitState())
        requests = [r for r in pending if r.caller_name == caller.name]
        requests.sort(key=lambda request: request.source == "client")
        paused_as = None if state[0] == "ended" else steering.paused_as(caller)
        state = shown_status(state, requests, steering.paused[paused_as] if paused_as else None)
        return AgentRow(
            agent=caller.agent,
            client=caller.client,
            session=caller.session,
            worktree=caller.worktree,
            branch=git.branch,
            status=state[0],
            task=None,
            name=caller.name,
            repository=self._repository.main,
            since=state[1],
            turn=caller.turn,
            request=requests[0].id if requests else None,
            asking=next((request.summary for request in requests if request.source == "client"), None),
            last_call=call.id if call else None,
            last=call.brief[:200] if call else None,
            upstream=git.upstream,
            ahead=git.ahead,
            operation=git.operation,
            conflicts=list(git.conflicts),
            paused_as=paused_as,
            unheard=len(steering.messages.get(caller.name, ())),
        )


def _with_needs(row: AgentRow, *, lacks_hook: bool = False, hook_unknown: bool = False) -> AgentRow:
    """Return the row with `needs` filled in: the reasons why it needs a person, the most urgent first."""
    if row.status == "ended":
        return row
    signs = (
        row.status == "held",
        row.asking is not None,
        lacks_hook,
        hook_unknown,
        row.conflicts,
        row.broken or row.broken_by_others,
        row.weakened,
        row.failing,
        row.overlaps,
        row.untested,
    )
    needs = [need for need, sign in zip(get_args(Need), signs, strict=True) if sign]
    # What the check found of work that is no longer open needs nobody.
    return replace(row, needs=[need for need in needs if not (row.outcome and need in _FOUND_BY_CHECK)])
