"""What the supervisor tells of itself. Times are seconds since the epoch, and a worktree is its path.

Every string here may come from an agent or a server: pass it through `oxkit.text` before a terminal.
"""

from dataclasses import dataclass
from typing import Any, Literal

from oxkit.preview import Preview
from oxwatch.supervisor.states import CallState, RequestState

Json = dict[str, Any]

SHELL_TOOL = "shell"
"""The tool of a command that came through the shell hook. Its arguments are `{command, cwd}`."""


@dataclass(frozen=True)
class Caller:
    """Who makes a call, and where."""

    agent: str
    worktree: str


@dataclass(frozen=True)
class Notice:
    """Something for the supervisor's log that is neither a call nor a request."""

    event: Literal["agent", "checkpoints", "config", "journal", "notify", "server", "stopping", "dropped"]
    message: str
    fix: str | None = None


@dataclass(frozen=True)
class Problem:
    """A fault that lasts, and the way out."""

    message: str
    fix: str


@dataclass(frozen=True)
class Progress:
    """How far a running call says that it is."""

    done: float
    total: float | None
    message: str


@dataclass(frozen=True)
class Call:
    """One use of a tool by an agent."""

    id: int
    state: CallState
    agent: str
    worktree: str
    tool: str
    arguments: Json
    """Credentials are masked. A value that was cut ends by saying how much is missing."""
    started: float
    ended: float | None = None
    read_only: bool = False
    rule: str | None = None
    """What judged it: `built-in rule: oxy_push with force`."""
    request: int | None = None
    reason: str | None = None
    """Why it did not succeed: the human's words, or the start of the error."""
    change: str | None = None
    """The id of the change that it made."""
    progress: Progress | None = None


@dataclass(frozen=True)
class Request:
    """A question to the human: may this call run?"""

    id: int
    """That of the call which opened it."""
    state: RequestState
    agent: str
    worktree: str
    tool: str
    arguments: Json
    """Whole and unmasked while the request is open."""
    preview: Preview | None
    """None where a tool offers none."""
    summary: str
    digest: str
    """Names the call and its preview. An approval must quote it."""
    rule: str
    identity: str | None
    """Whom oxy signs as: `N <E> via NAME`."""
    created: float
    expires: float
    caller_waits_until: float | None = None
    """None when no caller waits: an approval then runs nothing until the agent calls again."""
    note: str | None = None
    """What became of the last identical request, such as that it ran."""
    decided: float | None = None
    decided_by: str | None = None
    reason: str | None = None
    """Why it was denied, or went stale."""


@dataclass(frozen=True)
class Result:
    """A bounded summary, with credentials masked."""

    structured: Any
    """The structured content, in its own shape even when cut; None if there was none."""
    text: str
    """The text content, less a copy of the structured content."""
    cut: bool


@dataclass(frozen=True)
class CallDetail:
    """All that the journal has on one call."""

    call: Call
    result: Result | None
    request: Request | None


@dataclass(frozen=True)
class CallFilter:
    """A call must match every field that is set, by any one of its values, and all of the words."""

    agents: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    """Parts of a name."""
    worktrees: tuple[str, ...] = ()
    """Parts of a path."""
    words: tuple[str, ...] = ()
    """Looked for in the agent, tool, arguments, reason and change id."""
    since: float | None = None
    ids: tuple[int, ...] = ()


@dataclass(frozen=True)
class CallPage:
    """Some of the calls that match a filter."""

    calls: list[Call]
    """Newest first."""
    matched: int
    """How many calls match the filter, on all pages."""
    total: int


@dataclass(frozen=True)
class Agent:
    """An agent's connection, in one worktree."""

    name: str
    worktree: str
    connected: bool
    last_call: float | None
    waiting: int
    running: int


@dataclass(frozen=True)
class ServerHealth:
    """How one child server is doing."""

    name: str
    worktree: str
    agent: str | None
    """Set for oxy, which runs once for each agent."""
    pid: int | None
    """None while it is not running."""
    starts: int
    problem: Problem | None
    stderr: str
    """Its last few thousand characters."""


@dataclass(frozen=True)
class Status:
    """A supervisor at one moment."""

    pid: int
    version: str
    automatic: bool
    """Started in the background, rather than by `serve`."""
    hold: float
    url: str | None
    total_calls: int
    agents: list[Agent]
    servers: list[ServerHealth]
    config_problem: Problem | None
    """Set while a config file is broken and the last good rules hold."""
    journal_problem: Problem | None
    """Set while the journal cannot be written, and so every call is refused."""
    notify_problem: Problem | None
    stopping: bool = False


@dataclass(frozen=True)
class Update:
    """One item of the event stream: the status, and the whole record of whatever changed, oldest first."""

    snapshot: bool
    """True for the first, and after a reader fell far behind: the newest calls and every open request."""
    status: Status
    calls: list[Call]
    requests: list[Request]
