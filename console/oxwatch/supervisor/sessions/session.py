"""One conversation of one agent, as a state machine. Its status is decided here and nowhere else.

`hook_events` turns each of a client's events into a `Signal`, and `_MOVES` says which `Phase` follows.
"""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto

import psutil

from oxwatch.client.events import NativeCall
from oxwatch.supervisor.records import AgentStatus, Call, Caller, Request, Session, Turn, TurnCheck

QUIET_SECONDS = 60
"""With no events for turns, this long without a call means idle."""
STALLED_SECONDS = 900
"""Some clients say nothing when a turn is interrupted, and leave no trace of it."""

_WRAPPERS = {"sh", "bash", "dash", "zsh", "fish", "ksh", "env", "timeout", "uv", "uvx", "oxwatch"}
_REMEMBERED = 100


class Phase(Enum):
    """Where a session is in its life: idle, working, waiting for its subagents, or ended."""

    IDLE = auto()
    WORKING = auto()
    WAITING = auto()
    """The agent has stopped, and its subagents or background commands go on."""
    ENDED = auto()


class Signal(Enum):
    """Something that happened to a session, and may move it to another `Phase`."""

    OPENED = auto()
    """The client has started the session, or started it again after compacting it."""
    REOPENED = auto()
    """The user has resumed it."""
    PROMPTED = auto()
    """A new turn begins."""
    ACTED = auto()
    """The agent itself makes a call, or goes on with something that it was told."""
    DELEGATE_ACTED = auto()
    """A subagent makes a call."""
    STOPPED = auto()
    """The agent has finished, or was interrupted."""
    TASKS_DONE = auto()
    """No subagent or background command is left."""
    CLOSED = auto()


_P, _S = Phase, Signal
_FROM_ANY = {_S.REOPENED: _P.IDLE, _S.PROMPTED: _P.WORKING, _S.ACTED: _P.WORKING, _S.CLOSED: _P.ENDED}
_MOVES = {
    _P.IDLE: {**_FROM_ANY, _S.DELEGATE_ACTED: _P.WAITING},
    _P.WORKING: {**_FROM_ANY, _S.STOPPED: _P.WAITING},
    _P.WAITING: {**_FROM_ANY, _S.TASKS_DONE: _P.IDLE},
    _P.ENDED: {**_FROM_ANY, _S.OPENED: _P.IDLE},
}
"""A signal that is not listed leaves the phase as it is."""

StatusSince = tuple[AgentStatus, float]
"""A status, and since when."""


def shown_status(own: StatusSince, requests: list[Request], paused_since: float | None) -> StatusSince:
    """Return an agent's status as shown: held, asking or paused comes before its `own` status."""
    if held := [request for request in requests if request.source == "oxwatch"]:
        return "held", held[0].created
    if requests:
        return "asking", requests[0].created
    return own if paused_since is None else ("paused", paused_since)


@dataclass
class Announced:
    """A call that its client has announced and oxwatch has let through. The client may still ask about it."""

    call: NativeCall
    """As it will run: a forced push has its lease."""
    subagent: str
    approved: bool = False
    """A person approved it when it was held, and that has not yet answered a prompt."""
    unleased: NativeCall | None = None
    """As the agent wrote it, if it was given a lease."""


@dataclass
class LiveSession:
    """A stored session, and what is known of it only while the supervisor runs."""

    stored: Session
    seen: float
    turn: Turn | None = None
    last_call: Call | None = None
    earlier_check: TurnCheck | None = None
    """The check of an earlier turn, which the row shows until the agent changes a file."""
    phase: Phase = Phase.IDLE
    subagents: set[str] = field(default_factory=set)
    subagent_traces: dict[str, tuple[float, dict[str, str]]] = field(default_factory=dict)
    """For each subagent that has files of its own which show its end: when it started, and those files."""
    background: set[str] = field(default_factory=set)
    """The ids of its background tasks, other than subagents."""
    announced: dict[str, Announced] = field(default_factory=dict)
    """The calls that were let through and have not ended, by their key, oldest first."""
    expected: dict[str, str] = field(default_factory=dict)
    """The oxwatch tools that its client is about to call over MCP, by their key."""
    failures: Counter[str] = field(default_factory=Counter)
    """How often each call has failed in this turn since it last succeeded."""
    handed_back: str = ""
    """The message that last made the agent go on. Some clients then report it as a prompt."""
    owed_message: bool = False
    """Its client could not add a waiting message to the user's prompt."""
    interrupted: bool = False
    """The user broke its last turn off."""
    likely_process: tuple[int, float] | None = None
    """The pid and start time of its client, as the last hook that was asked had them."""

    def __post_init__(self) -> None:
        if self.stored.ended:
            self.phase = Phase.ENDED
        elif self.turn and self.turn.ended is None:
            self.phase = Phase.WORKING

    @property
    def caller(self) -> Caller:
        """The session's agent, worktree and current turn, as the maker of a call."""
        own = self.stored
        return Caller(own.agent, own.worktree, own.client, own.id, self.turn.id if self.turn else None)

    @property
    def has_stopped(self) -> bool:
        """Whether the agent itself has stopped, though its subagents or background commands may go on."""
        return self.phase in (Phase.IDLE, Phase.WAITING)

    def shares_process_with(self, other: "LiveSession | None") -> bool:
        """Whether the other session runs in the same client process as this one."""
        return other is self or bool(other and self._pid and self._pid == other._pid)

    @property
    def _pid(self) -> int | None:
        return self.stored.pid or (self.likely_process[0] if self.likely_process else None)

    def move(self, signal: Signal) -> None:
        """Change the session's phase as this signal requires."""
        if signal in (Signal.REOPENED, Signal.CLOSED):
            self.subagents, self.subagent_traces, self.background = set(), {}, set()
        self.phase = _MOVES[self.phase].get(signal, self.phase)
        self.interrupted &= self.phase is not Phase.WORKING
        if not (self.subagents or self.background):
            self.phase = _MOVES[self.phase].get(Signal.TASKS_DONE, self.phase)

    def own_status(self, now: float, has_open_call: bool) -> StatusSince:
        """Return whether the session is working, idle or ended, and since when."""
        if self.phase is Phase.ENDED:
            return "ended", self.stored.ended or self.seen
        patience = STALLED_SECONDS if self.turn else QUIET_SECONDS
        if has_open_call or (self.phase is not Phase.IDLE and now - self.seen < patience):
            return "working", self.turn.started if self.turn else self.stored.started
        return "idle", (self.turn and self.turn.ended) or self.seen

    def has_acted_since(self, moment: float) -> bool:
        """Whether the agent has done anything since that moment.

        The end of an interrupted call does not count.
        """
        call, turn = self.last_call, self.turn
        if call is None or turn is None or call.background or call.subagent:
            return self.seen >= moment
        return self.seen >= moment and not max(call.started, turn.started) < moment <= (call.ended or 0)

    def count_outcome(self, what: str, failed: bool) -> None:
        """Count one more failure in a row for this command, or reset its count if it succeeded."""
        times = self.failures.pop(what, 0)
        if failed:
            self.failures[what] = times + 1
        if len(self.failures) > _REMEMBERED:
            del self.failures[next(iter(self.failures))]

    def client_behind(self, hook_parent: int) -> tuple[int, float] | None:
        """Return the pid and start time of the client process that ran a hook, skipping shells and wrappers.

        Returns None until two hooks in a row agree, since one may have run under a short-lived wrapper.
        """
        try:
            process: psutil.Process | None = psutil.Process(hook_parent)
            while process and process.name() in _WRAPPERS:
                process = process.parent()
            found = (process.pid, process.create_time()) if process and process.pid > 1 else None
        except psutil.Error:
            return None
        agreed, self.likely_process = found == self.likely_process, found
        return found if agreed else None

    def processes_running(self, line: str) -> set[int]:
        """Return the pids of its client's descendants that look like this shell line."""
        # A client may quote the line, or wrap it in a script of its own.
        part, found = max(re.split(r"['\"\\\n$`]", line), key=len).strip(), set()
        with suppress(psutil.Error):
            for child in psutil.Process(self.stored.pid).children(recursive=True) if self.stored.pid else ():
                with suppress(psutil.Error):
                    if part and part in " ".join(child.cmdline()):
                        found.add(child.pid)
        return found

    def client_has_exited(self) -> bool:
        if self.stored.pid is None or self.stored.pid_started is None:
            return False
        try:
            process = psutil.Process(self.stored.pid)
            # The start time is derived from the boot time, which moves a little when the clock is set.
            another = abs(process.create_time() - self.stored.pid_started) > 60
            return another or process.status() == psutil.STATUS_ZOMBIE
        except psutil.Error as error:
            return isinstance(error, psutil.NoSuchProcess)
