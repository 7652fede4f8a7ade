"""What the supervisor tells of itself. Times are seconds since the epoch, and a worktree is its path.

Every string here may come from an agent or a server: pass it through `oxkit.text` before a terminal.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from oxkit.preview import Preview
from oxwatch.supervisor.states import CallState, RequestState

Json = dict[str, Any]

AgentStatus = Literal["working", "held", "asking", "idle", "paused", "ended"]
Need = Literal[
    "held",
    "asking",
    "no-hook",
    "hook-unknown",
    "conflict",
    "broken",
    "weakened",
    "failing",
    "overlap",
    "untested",
]
CheckState = Literal["running", "done", "nothing", "failed"]
"""`nothing` means that the work changed no source or test, and `failed` that the check could not run."""

_ORDER: tuple[AgentStatus, ...] = ("held", "asking", "paused", "idle", "working", "ended")


def _null() -> None:
    """Return None. As a field's default factory, this keeps the key in the JSON when its value is None."""


def brief(tool: str, arguments: Json, worktree: str = "") -> str:
    """Describe a call on one line: its command, its files, or its tool and arguments."""
    match tool, arguments:
        case "shell", {"command": str(command)}:
            return command
        case "edit" | "read", {"paths": list(paths)}:
            return " ".join(
                [tool, *(str(path).removeprefix(f"{worktree}/" * bool(worktree)) for path in paths)]
            )
        case "native", {"name": str(tool), "input": arguments}:
            pass
    return f"{tool} {json.dumps(arguments, ensure_ascii=False, separators=(',', ':'))}" if arguments else tool


@dataclass(frozen=True)
class Caller:
    """Who makes a call, and where."""

    agent: str
    worktree: str
    client: str | None = None
    session: str | None = None
    turn: int | None = None
    subagent: str | None = None

    @property
    def name(self) -> str:
        """The name of the caller's row in the list of agents: its session, or else `AGENT@WORKTREE`."""
        return self.session or f"{self.agent}@{self.worktree}"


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
    client: str | None = field(default_factory=_null)
    session: str | None = field(default_factory=_null)
    turn: int | None = None
    exit: int | None = None
    checkpoint: bool | None = None
    """False if it may have written and got none, so that it cannot be taken back."""
    files: list[str] | None = field(default_factory=_null)
    """The paths that it is known to have changed, or the first thousand; None if that is not known."""
    unsure: list[str] | None = field(default_factory=_null)
    """The paths that changed while it ran, with no evidence that it changed them."""
    files_total: int | None = None
    insertions: int | None = None
    deletions: int | None = None
    commits: list[str] | None = None
    """Those that it brought onto a branch, newest first."""
    subagent: str | None = None
    background: str | None = None
    """Set for a command that went to the background, to its client's id for that task."""
    awaited: str | None = None
    """While its client has yet to report its end, the key which that report will have."""
    duration: float | None = None
    """How many seconds it ran, where that differs from the time between its start and its end."""

    @property
    def brief(self) -> str:
        """The call on one line: its command, its files, or its tool and arguments."""
        return brief(self.tool, self.arguments, self.worktree)

    def took(self, now: float) -> float:
        """Return how many seconds the call has run, without any wait for a person."""
        if self.duration is not None:
            return self.duration
        return (self.ended or (now if self.state.is_open else self.started)) - self.started


@dataclass(frozen=True)
class Choice:
    label: str
    description: str


@dataclass(frozen=True)
class AgentQuestion:
    """What an agent wants its user to choose."""

    text: str
    choices: list[Choice]
    several: bool
    """More than one may be chosen."""


@dataclass(frozen=True)
class Request:
    """A question to the human: may this call run? Or, from a client, which of these do you choose?"""

    id: int
    """The id of the call that opened it, unless an earlier request has that id."""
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
    """None when no caller waits: an approval then runs nothing until the agent calls again.

    A client's prompt can then be answered only in its terminal.
    """
    note: str | None = None
    """What became of the last identical request, such as that it ran."""
    decided: float | None = None
    decided_by: str | None = None
    reason: str | None = None
    """Why it was denied or went stale, or what a question was answered with."""
    client: str | None = None
    session: str | None = None
    kind: str | None = None
    """What approving it for the session would let it repeat. None if it cannot be approved so."""
    granted: bool | None = None
    """It was approved for the session."""
    repository: str | None = None
    """The main worktree, while the request is open."""
    warning: str | None = None
    """Why the call would get no checkpoint, while the request is open."""
    source: Literal["oxwatch", "client"] = "oxwatch"
    """Who asks: oxwatch's gate, or the agent's client in a prompt of its own."""
    subagent: str | None = None
    diff: str | None = None
    """What a client's prompt about an edit would change, masked, while the request is open."""
    questions: list[AgentQuestion] | None = None
    """Set while it is open, if it is answered by choosing."""

    @property
    def caller_name(self) -> str:
        """The `Caller.name` of the agent that it is about."""
        return Caller(self.agent, self.worktree, session=self.session).name

    @property
    def is_for_terminal(self) -> bool:
        """Whether only the client's own terminal can answer it."""
        return self.source == "client" and self.caller_waits_until is None


@dataclass(frozen=True)
class Result:
    """What the journal keeps of a call's result: shortened, and with credentials masked."""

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
    sessions: tuple[str, ...] = ()


@dataclass(frozen=True)
class CallPage:
    """Some of the calls that match a filter."""

    calls: list[Call]
    """Newest first."""
    matched: int
    """How many calls match the filter, on all pages."""
    total: int


@dataclass(frozen=True)
class Session:
    """One conversation in a client, under the client's own id."""

    id: str
    client: str
    agent: str
    worktree: str
    """Where it last worked."""
    started: float
    seen: float
    ended: float | None = None
    pid: int | None = None
    """With `pid_started`, the client's process."""
    pid_started: float | None = None
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables that name the client's terminal, or are needed to run its program."""
    traces: dict[str, str] = field(default_factory=dict)
    """The files in which its client records what no event tells."""


@dataclass(frozen=True)
class SurvivorSummary:
    """A change to a line that no test noticed."""

    id: str
    file: str
    line: int
    replacement: str
    hint: str
    original: str | None = None
    """The start of the code that was replaced, as far as it is on `line`."""


@dataclass(frozen=True)
class BrokenTest:
    """A test that passed before the agent's work and fails now."""

    test: str
    message: str
    """The failure's output, masked and cut."""
    call: int | None = field(default_factory=_null)
    """The call after which it fails. None for a change between calls, or if no one call can be named."""
    agent: str | None = field(default_factory=_null)
    """Who broke it: `you` for a change between calls, and None if that is not known."""
    calls: list[int] = field(default_factory=list)
    """Where no one call can be named, the calls among which it broke."""
    own: bool = False
    """The session that was checked broke it."""


@dataclass(frozen=True)
class WeakenedTest:
    """A mutant that a test caught before the agent's work, and that now escapes. See `BrokenTest`."""

    file: str
    line: int | None
    """With `file`, where the mutant is."""
    replacement: str | None
    """None if there is no mutant: the test in `file` fails on today's code, and was skipped or deleted."""
    test: str | None
    """The test that caught it."""
    call: int | None = field(default_factory=_null)
    agent: str | None = field(default_factory=_null)
    calls: list[int] = field(default_factory=list)
    own: bool = False


@dataclass(frozen=True)
class TurnCheck:
    """Whether an agent's work holds. While the check runs, this has what it has found so far."""

    state: CheckState
    untested: int = 0
    """How many lines have a survivor."""
    survivors: list[SurvivorSummary] = field(default_factory=list)
    """Those most worth a test first."""
    complete: bool = True
    """False if time ran out, or a part of the check could not run."""
    problem: str | None = None
    """Why it could not run, or is not complete."""
    sent: bool = False
    """The agent has been told of a finding in this turn."""
    broken: list[BrokenTest] = field(default_factory=list)
    weakened: list[WeakenedTest] = field(default_factory=list)
    already_failing: list[str] = field(default_factory=list)
    """Tests that failed before the work too."""
    flaky: list[str] = field(default_factory=list)
    """Tests that failed, and then passed on the same files."""
    tests_ran: bool = False
    """The whole suite ran, so `broken` is all that there is. Without this, never say that the work holds."""

    def partial(self, why: str) -> "TurnCheck":
        """Return this check marked as not complete. The first reason given is the one that stays."""
        return replace(self, complete=False, problem=self.problem or why)


@dataclass(frozen=True)
class Bisection:
    """`call` is the first call after which the command fails. `agent` is `you` for a change between calls.

    Where no one call can be named, `call` is null and `calls` has the candidates.
    """

    call: int | None = field(default_factory=_null)
    agent: str | None = field(default_factory=_null)
    session: str | None = None
    calls: list[int] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """What changed between the last state that passes and the first that fails."""
    output: str = ""
    runs: int = 0


@dataclass(frozen=True)
class Turn:
    """From a prompt to the agent's stop."""

    id: int
    session: str
    task: str
    """The prompt, masked and cut."""
    started: float
    ended: float | None = None
    check: TurnCheck | None = None
    said: str | None = None
    """The agent's last message, masked and cut."""
    unread: bool = False
    is_review: bool = False
    """A review from the console woke the agent, so `task` is oxwatch's label for it and not a prompt."""


@dataclass(frozen=True)
class Grant:
    """A session's standing approval for one kind of call."""

    id: int
    """The id of the request that it was given with."""
    agent: str
    session: str
    kind: str
    granted: float


@dataclass(frozen=True)
class SharedFile:
    """A file that another live session has changed too."""

    path: str
    agent: str
    session: str


@dataclass(frozen=True)
class Changed:
    """How much several sessions have changed."""

    files: int
    insertions: int
    deletions: int


@dataclass(frozen=True)
class Clash:
    """A branch with which another would conflict in a merge."""

    branch: str
    files: list[str]


@dataclass(frozen=True)
class Outcome:
    """What a person did with a session's work, and by which call."""

    state: Literal["landed", "discarded", "reverted"]
    call: int
    at: float
    into: str | None = None
    discarded_by: int | None = None
    """The call that removed its worktree, which may have come after a landing."""


@dataclass(frozen=True)
class AgentRow:
    """A session as a human needs to see it. An agent with no hook has a row with no session."""

    agent: str
    client: str | None
    session: str | None
    worktree: str
    branch: str | None
    status: AgentStatus
    task: str | None
    name: str
    """For `pause`, `resume` and `tell`."""
    repository: str
    """The main worktree."""
    since: float
    """When it took on its status."""
    needs: list[Need] = field(default_factory=list)
    """Why it needs a human, the most urgent first."""
    turn: int | None = None
    request: int | None = None
    asking: str | None = None
    last_call: int | None = None
    last: str | None = None
    upstream: str | None = None
    ahead: int | None = None
    operation: str | None = None
    """A rebase, merge, cherry-pick or revert that its worktree is in the middle of."""
    conflicts: list[str] = field(default_factory=list)
    failing: str | None = None
    """A call that keeps failing in this turn."""
    failures: int = 0
    files: int | None = None
    insertions: int | None = None
    deletions: int | None = None
    overlaps: list[SharedFile] = field(default_factory=list)
    check: CheckState | None = None
    untested: int | None = None
    broken: int | None = None
    """How many tests its check found broken by this session."""
    broken_by_others: int | None = None
    """How many it found broken by someone else, or by nobody known."""
    broken_untraced: int | None = None
    """How many of `broken_by_others` were broken by nobody known."""
    weakened: int | None = None
    """How many mutants escape since this session weakened a test."""
    check_complete: bool | None = None
    tests_ran: bool | None = None
    """As in `TurnCheck`."""
    paused_as: str | None = None
    """The name to resume."""
    unheard: int = 0
    """Messages that wait for it."""
    grants: list[Grant] = field(default_factory=list)
    said: str | None = field(default_factory=_null)
    """Its last message in this turn, masked and cut."""
    unread: bool = False
    """You have not looked at that message yet."""
    subagents: int = 0
    background: int = 0
    """How many of its commands run in the background."""
    stopped: bool = False
    """The agent itself is doing nothing, though its subagents or background commands may be."""
    wakes: bool = False
    """A message starts it again when it has stopped."""
    terminal: dict[str, str] | None = None
    """The variables that name its pane."""
    earlier: list[str] = field(default_factory=list)
    """The sessions that this one goes on from in its worktree, as after `/clear`, oldest first."""
    with_earlier: Changed | None = None
    """What it and those sessions have changed together."""
    base: str | None = None
    """The branch on which its own would land."""
    ahead_of_base: int | None = None
    would_conflict: list[Clash] = field(default_factory=list)
    """With its base, or with another agent's branch. Only commits count."""
    outcome: Outcome | None = None
    """Set while none of its work is open. Its `files` are then not counted."""

    @property
    def shown_status(self) -> tuple[str, float]:
        """Its status and since when, or what became of its work if it is doing nothing."""
        if self.outcome and self.status in ("idle", "ended"):
            return self.outcome.state, self.outcome.at
        return self.status, self.since

    @property
    def hook_status(self) -> str:
        """What is shown in place of its status if its hook has not reported, or else an empty string."""
        if "no-hook" in self.needs:
            return "! no hook"
        return "? hook unknown" if "hook-unknown" in self.needs else ""

    @property
    def forecast(self) -> str:
        """A phrase such as `would conflict with tax in billing/rates.py`, or an empty string."""
        said = [
            f"{clash.branch} in {clash.files[0]}"
            + f" and {len(clash.files) - 1} more" * (len(clash.files) > 1)
            for clash in self.would_conflict
        ]
        return f"would conflict with {', and with '.join(said)}" if said else ""

    def with_check(self, check: TurnCheck) -> "AgentRow":
        """Return the row with this check's counts."""
        own = sum(test.own for test in check.broken)
        return replace(
            self,
            check=check.state,
            untested=check.untested if check.state == "done" else None,
            broken=own,
            broken_by_others=len(check.broken) - own,
            broken_untraced=sum(not test.own and test.agent is None for test in check.broken),
            weakened=sum(test.own for test in check.weakened),
            check_complete=check.complete,
            tests_ran=check.tests_ran,
        )

    @property
    def rank(self) -> tuple[int, int, float]:
        """The key by which rows are sorted, with those that need a person first."""
        urgency = get_args(Need).index(self.needs[0]) if self.needs else len(get_args(Need))
        return urgency, _ORDER.index(self.status), -self.since if self.status == "ended" else self.since

    @property
    def gist(self) -> str:
        """One line of the agent's last message: its closing question, or else its first line."""
        lines = (self.said or "").splitlines() if self.stopped or self.status == "ended" else []
        return "" if not lines else lines[-1].strip() if lines[-1].rstrip("*_ ").endswith("?") else lines[0]

    @property
    def hears_when(self) -> str:
        """A phrase that says when the agent would get a message that is sent now."""
        if self.session is None:
            return "has no hook, so it hears it only with the result of its next oxwatch tool"
        if self.stopped and self.wakes:
            return "is woken, and hears it now"
        if self.stopped:
            return "is idle, so it hears it with your next prompt, before its first call"
        if self.status == "paused":
            return "is paused, and hears it when its waiting call runs or is put off"
        return "hears it after its next call, or when it tries to stop"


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
    """Set for oxy and oxmutate, which run once for each agent."""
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
    """Set while the journal cannot be written, and so every gated call is refused."""
    notify_problem: Problem | None
    stopping: bool = False
    sessions: list[AgentRow] = field(default_factory=list)
    """Those that need a human first."""
    checkpoint_problem: Problem | None = None
    gap: Problem | None = None
    """Set if some of the last day's calls are not in the journal."""
    rule_warnings: list[Problem] = field(default_factory=list)
    """For each rule or setting that can have no effect."""

    @property
    def problems(self) -> list[Problem]:
        """Every lasting fault and rule warning that the user should see."""
        config = self.config_problem
        broken = config and Problem(f"{config.message}. The last good rules hold.", config.fix)
        others = (self.journal_problem, self.notify_problem, self.checkpoint_problem, self.gap)
        return [*filter(None, (broken, *others)), *self.rule_warnings]


@dataclass(frozen=True)
class Update:
    """One item of the event stream: the status, and the whole record of whatever changed, oldest first."""

    snapshot: bool
    """True for the first, and after a reader fell far behind: the newest calls and every open request."""
    status: Status
    calls: list[Call]
    requests: list[Request]
