"""Who is at work here: the sessions that hooks tell of, and the agents that are connected over MCP."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from oxwatch import limits
from oxwatch.client.events import Resumption
from oxwatch.client.messages import Report
from oxwatch.supervisor.clock import Clock
from oxwatch.supervisor.feed import Event, Feed
from oxwatch.supervisor.journal import history
from oxwatch.supervisor.journal.writer import Journal
from oxwatch.supervisor.masking import Excerpt, mask
from oxwatch.supervisor.records import Call, Caller, Notice, Session, Turn, TurnCheck
from oxwatch.supervisor.sessions.session import LiveSession, Phase, Signal
from oxwatch.supervisor.sessions.steering import Steering

_CONNECTION_SHOWN_SECONDS = 3600
_SAVED_EVERY_SECONDS = 60
_UNKNOWN_PROCESS_SECONDS = 600


class Sessions:
    """Keeps each session's state, and writes what must outlive the supervisor to the journal."""

    def __init__(self, journal: Journal, steering: Steering, feed: Feed, clock: Clock) -> None:
        self.steering = steering
        self.connections: Counter[Caller] = Counter()
        self.last_seen: dict[Caller, float] = {}
        self.last_call: dict[Caller, Call] = {}
        self._journal = journal
        self._feed = feed
        self._clock = clock
        self.all: dict[str, LiveSession] = {
            stored.id: LiveSession(stored, stored.seen, turn, last_call=call)
            for stored, turn, call in history.sessions(journal.path, clock.now() - limits.SESSION_SECONDS)
        }
        self.clients_heard = {client for client, _ in history.last_heard(journal.path)}
        feed.add(self._note_call)

    @property
    def live(self) -> list[LiveSession]:
        """The sessions that have not ended."""
        return [session for session in self.all.values() if session.stored.ended is None]

    @property
    def any_at_work(self) -> bool:
        """Whether any session seems to be alive: its process is known, or it was heard from lately."""
        recent = self._clock.now() - _UNKNOWN_PROCESS_SECONDS
        return any(session.stored.pid or session.seen > recent for session in self.live)

    def has_open_call(self, session: LiveSession) -> bool:
        return any(call.session == session.stored.id for call in self._journal.open_calls.values())

    @contextmanager
    def while_connected(self, caller: Caller, *, quietly: bool = False) -> Iterator[None]:
        """Count an agent as connected over MCP during the block.

        With `quietly`, the log does not mention it.
        """
        self.connections[caller] += 1
        self.last_seen[caller] = self._clock.now()
        if self.connections[caller] == 1 and not quietly:
            self._feed.publish(Notice("agent", f"{caller.agent} connected in {caller.worktree}"))
        try:
            yield
        finally:
            self.connections[caller] -= 1
            self.last_seen[caller] = self._clock.now()
            if not self.connections[caller]:
                del self.connections[caller]
                if not quietly:
                    self._feed.publish(Notice("agent", f"{caller.agent} left {caller.worktree}"))

    def session_for_report(self, report: Report) -> LiveSession:
        """Return the session that a hook's report belongs to, creating it or updating its details."""
        event, now = report.event, report.time
        if (session := self.all.get(event.session)) is None:
            stored = Session(event.session, event.client, report.agent, report.worktree, now, now)
            session = self.all[stored.id] = LiveSession(stored, now)
            self._journal.save(stored)
            self.clients_heard.add(event.client)
        own, session.seen = session.stored, max(now, session.seen)
        if event.kind == "start" or (own.ended and event.kind in ("prompt", "before")):
            own = replace(own, pid=None, pid_started=None)
        traces = event.traces if event.traces and not event.subagent else own.traces
        variables = report.variables or own.variables
        if (traces, variables) != (own.traces, own.variables):
            own = replace(own, traces=traces, variables=variables)
        if own.pid is None and report.parent and (client := session.client_behind(report.parent)):
            own = replace(own, pid=client[0], pid_started=client[1])
        if (own.worktree, own.agent) != (
            report.worktree,
            report.agent,
        ) or now - own.seen > _SAVED_EVERY_SECONDS:
            own = replace(own, worktree=report.worktree, agent=report.agent, seen=now)
        if own is not session.stored:
            self._store(session, own)
        return session

    def signal(
        self, session: LiveSession, signal: Signal, now: float, prompt: str = "", *, is_review: bool = False
    ) -> None:
        """Apply a signal to the session, and store the start or end of a turn or session that follows."""
        before, turn = session.phase, session.turn
        session.move(signal)
        is_working = session.phase is Phase.WORKING
        if signal is Signal.PROMPTED:
            if turn:
                self._save_turn(session, replace(turn, ended=turn.ended or now, unread=False))
            if turn and turn.check and turn.check.state == "done":
                session.earlier_check = turn.check
            session.failures.clear()
            task = Excerpt(limits.TASK_CHARACTERS).of(prompt.strip())
            self._journal.newest_turn += 1
            begun = Turn(self._journal.newest_turn, session.stored.id, task, now, is_review=is_review)
            self._save_turn(session, begun)
        elif turn and is_working != (turn.ended is None):
            self._save_turn(session, replace(turn, ended=None if is_working else now))
        if signal in (Signal.PROMPTED, Signal.STOPPED):
            session.expected.clear()
        if session.phase is Phase.ENDED:
            self._store(session, replace(session.stored, ended=now, seen=session.seen))
            self.steering.forget(session.stored.id)
        elif before is Phase.ENDED:
            self._store(session, replace(session.stored, ended=None))
        self._feed.publish_status_change()

    def save_said(self, session: LiveSession, message: str) -> None:
        """Keep the agent's last message, as unread. Of a long one keep both ends: a question comes last."""
        said, half = mask(message.strip()), limits.SAID_CHARACTERS // 2
        if session.turn and said:
            said = said if len(said) <= 2 * half else f"{said[: half - 3]} … {said[-half:]}"
            self._save_turn(session, replace(session.turn, said=said, unread=True))

    def mark_read(self, id: str) -> None:
        """Record that the user has seen the last message of this session's agent."""
        if (session := self.all.get(id)) and session.turn and session.turn.unread:
            self._save_turn(session, replace(session.turn, unread=False))

    def replaced_by(self, cleared: LiveSession) -> LiveSession | None:
        """Return the session that `/clear` has left behind, for a client that does not end it."""
        own = cleared.stored
        others = [
            each
            for each in self.live
            if each is not cleared
            and (each.stored.client, each.stored.worktree) == (own.client, own.worktree)
        ]
        return others[0] if len(others) == 1 and others[0].phase is Phase.IDLE else None

    def resume(self, found: Resumption, beside: LiveSession) -> None:
        """Reopen a session with no event from its client. `beside` is the one whose traces told of it."""
        own, now = beside.stored, found.time
        if (session := self.all.get(found.session)) is None:
            stored = Session(found.session, own.client, own.agent, own.worktree, now, now)
            session = self.all[stored.id] = LiveSession(stored, now)
        # If the client has been restarted, the next hooks will tell its process.
        pid, started = (None, None) if beside.client_has_exited() else (own.pid, own.pid_started)
        session.seen, session.likely_process = max(now, session.seen), beside.likely_process
        moved = replace(session.stored, pid=pid, pid_started=started, variables=own.variables)
        self._store(session, replace(moved, traces=found.traces, seen=session.seen))
        if session.phase in (Phase.ENDED, Phase.IDLE):
            self.signal(session, Signal.REOPENED, now)

    def save_check(self, turn: Turn, check: TurnCheck) -> None:
        self._journal.save_check(turn.id, check)
        if (session := self.all.get(turn.session)) and session.turn and session.turn.id == turn.id:
            session.turn = replace(session.turn, check=check)
        self._feed.publish_status_change()

    def calling_session(self, connected: Caller, tool: str) -> Caller:
        """Return the session, as a caller, that an MCP call of this tool comes from. If unknown, `connected`.

        A client that borrows another's config connects under that one's name, so the name alone does not
        tell.
        """
        here = [session for session in self.live if session.stored.worktree == connected.worktree]
        own = [session for session in self.live if session.stored.agent == connected.agent]
        unconnected = [s for s in here if Caller(s.stored.agent, s.stored.worktree) not in self.connections]
        for session in (*(s for s in own if s in here), *own, *unconnected):
            if key := next((key for key, name in session.expected.items() if name == tool), None):
                del session.expected[key]
                return replace(session.caller, worktree=connected.worktree)
        match [session for session in own if session in here]:
            case [only]:
                return only.caller
        return connected

    def tell_worktree(self, worktree: str, text: str) -> None:
        """Queue a message for every agent in this worktree. It comes with their next prompt or call."""
        names = [session.stored.id for session in self.live if session.stored.worktree == worktree]
        self.steering.tell([*names, *(c.name for c in self.without_hooks() if c.worktree == worktree)], text)

    def without_hooks(self) -> list[Caller]:
        """Return the agents that are known only by their MCP connections or calls."""
        hooked = {(session.stored.agent, session.stored.worktree) for session in self.live}
        # A client that borrows another's config connects under that one's name.
        lent = {worktree for agent, worktree in hooked if Caller(agent, worktree) not in self.connections}
        return [
            caller
            for caller in self.last_seen
            if (caller.agent, caller.worktree) not in hooked
            and (caller in self.last_call or (caller in self.connections and caller.worktree not in lent))
        ]

    def presumed_ended(self) -> list[LiveSession]:
        """Return the live sessions that seem to have ended: their client is gone or long silent."""
        silent = self._clock.now() - limits.SESSION_SECONDS
        return [session for session in self.live if session.seen < silent or session.client_has_exited()]

    def keep_house(self) -> None:
        """Drop old connections and old ended sessions from the list."""
        now = self._clock.now()
        for caller, seen in list(self.last_seen.items()):
            if caller not in self.connections and now - seen > _CONNECTION_SHOWN_SECONDS:
                del self.last_seen[caller]
                self.last_call.pop(caller, None)
        ended = sorted((s for s in self.all.values() if s.stored.ended), key=lambda session: -session.seen)
        for rank, session in enumerate(ended):
            if rank >= limits.ENDED_SESSIONS_SHOWN or now - session.seen > limits.SESSION_SECONDS:
                del self.all[session.stored.id]

    def close(self) -> None:
        """Save when each live session was last seen."""
        for session in self.live:
            self._store(session, replace(session.stored, seen=session.seen))

    def _save_turn(self, session: LiveSession, turn: Turn) -> None:
        session.turn = turn
        self._journal.save(turn)
        self._feed.publish_status_change()

    def _store(self, session: LiveSession, stored: Session) -> None:
        """Replace the session's stored record, write it to the journal, and tell the consoles."""
        session.stored = stored
        self._journal.save(stored)
        self._feed.publish_status_change()

    def _note_call(self, call: Event) -> None:
        """Remember each session's or connection's last call, and count repeated failures."""
        if not isinstance(call, Call) or call.agent == limits.PERSON:
            return
        if session := self.all.get(call.session or ""):
            if session.last_call is None or call.id >= session.last_call.id:
                session.last_call = call
            if call.state in ("succeeded", "failed"):
                session.count_outcome(call.brief, call.state == "failed")
            if call.files or call.unsure:
                session.earlier_check = None
        elif call.id == self._journal.newest:
            caller = Caller(call.agent, call.worktree)
            self.last_call[caller], self.last_seen[caller] = call, call.started
