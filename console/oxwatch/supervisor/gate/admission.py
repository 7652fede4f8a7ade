"""The one way in for every call: judged, held for a human if need be, checkpointed and journalled."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from oxkit import OxError
from oxkit.errors import explain
from oxkit.preview import Preview
from oxwatch import limits
from oxwatch.supervisor import refusals
from oxwatch.supervisor.clock import Clock, Deadline
from oxwatch.supervisor.config import LiveConfig
from oxwatch.supervisor.gate.approvals import Approvals, HeldCall, key_of
from oxwatch.supervisor.gate.grants import Grants
from oxwatch.supervisor.journal.writer import Journal
from oxwatch.supervisor.masking import Excerpt, mask
from oxwatch.supervisor.policy import Action, Facts, Ruling, judge
from oxwatch.supervisor.recording.recorder import Recorder
from oxwatch.supervisor.records import Call, Caller, Json, Result, brief
from oxwatch.supervisor.refusals import Refusal
from oxwatch.supervisor.sessions.steering import Steering
from oxwatch.supervisor.states import CallState

CALLER_LEFT = "its caller left"


async def no_preview() -> Preview | None:
    return None


@dataclass(frozen=True)
class Proposal:
    """A call that wants to run, whichever way it came in."""

    caller: Caller
    tool: str
    arguments: Json
    default: Ruling
    """What holds if none of the user's rules matches."""
    read_only: bool = False
    facts: Facts = field(default_factory=Facts)
    preview: Callable[[], Awaitable[Preview | None]] = no_preview
    """What it would do as things are now. Asked when it is held, and again when it is approved."""
    kind: str | None = None
    """What an approval for the session would let it repeat. None covers only the very same call."""
    named: Sequence[str] = ()
    """The files that it says it will write."""
    doubt: Refusal | None = None
    """Raised unless it gets a checkpoint."""


@dataclass(frozen=True)
class Admitted:
    """A call that is journalled as running."""

    call: Call
    preview: Preview | None = None
    """What it was let through on."""


class Gate:
    """Lets a call start, or raises the Refusal that its agent is to hear."""

    def __init__(
        self,
        journal: Journal,
        approvals: Approvals,
        recorder: Recorder,
        steering: Steering,
        grants: Grants,
        config: LiveConfig,
        clock: Clock,
        hold: float,
        identity_of: Callable[[Caller], str | None],
    ) -> None:
        self.hold = hold
        self.draining = False
        self._journal = journal
        self._approvals = approvals
        self._recorder = recorder
        self._steering = steering
        self._grants = grants
        self._config = config
        self._clock = clock
        self._identity_of = identity_of

    def deadline(self, seconds: float = float("inf")) -> Deadline:
        """Until when a call that arrives now may be held."""
        return self._clock.after(min(self.hold, seconds))

    async def wait_if_paused(self, caller: Caller, tool: str, arguments: Json, until: Deadline) -> bool:
        """True if it had to wait, so that what was known of the call may be out of date."""
        if not self._steering.paused_as(caller):
            return False
        if not await self._steering.wait(caller, until):
            raise self.refuse(caller, tool, arguments, refusals.paused(), "paused by the user")
        return True

    async def admit(self, proposal: Proposal, until: Deadline) -> Admitted:
        """Its caller goes on with `checkpoint`, runs it, and ends with `end`."""
        ruling = self._judge(proposal)
        call = self._begin(proposal, ruling)
        if call.state is CallState.RUNNING:
            return Admitted(call)
        with self._ending(call):
            if proposal.doubt and not await self.checkpoint(call, proposal.named):
                raise proposal.doubt
            if ruling.action is Action.ALLOW:
                self._journal.start(call.id, ruling.rule)
                return Admitted(call)
            return Admitted(call, await self._ask(call, proposal, ruling, until))

    async def checkpoint(self, call: Call, named: Sequence[str] = (), preview: Preview | None = None) -> bool:
        """Just before it runs. False if it has none."""
        now = self._journal.open_calls.get(call.id)
        if now and not (now.read_only or now.checkpoint):
            self._journal.note_checkpoint(call.id, await self._recorder.before(call, named, preview))
        return bool((now := self._journal.open_calls.get(call.id)) and now.checkpoint)

    async def end(
        self,
        id: int,
        state: CallState,
        *,
        reason: str | None = None,
        result: Result | None = None,
        change: str | None = None,
        exit: int | None = None,
        at: float | None = None,
        seen: bool = True,
    ) -> None:
        """Journal its outcome, with what it changed. One whose end was not `seen` may have ended long ago."""
        call, recorded = self._journal.open_calls[id], None
        try:
            if call.checkpoint is not None:
                recorded = await self._recorder.after(call, seen=seen)
        finally:
            self._journal.move(
                id, state, reason=reason, change=change, result=result, exit=exit, recorded=recorded, at=at
            )

    def refuse(
        self, caller: Caller, tool: str, arguments: Json, error: OxError, rule: str | None = None
    ) -> Refusal:
        """Journal a call that goes no further."""
        refusal = refusals.because_of(error)
        state = CallState.DEFERRED if refusal.state is CallState.DEFERRED else CallState.REFUSED
        # With no room to record it, it is refused all the same.
        with suppress(OxError):
            self._journal.begin(caller, tool, arguments, state, rule=rule, reason=refusal.reason)
        return refusal

    def _judge(self, proposal: Proposal) -> Ruling:
        rules, caller = self._config.refresh().rules, proposal.caller
        return (
            judge(rules, caller.agent, proposal.tool, proposal.arguments, proposal.facts) or proposal.default
        )

    def _begin(self, proposal: Proposal, ruling: Ruling) -> Call:
        caller, tool, arguments = proposal.caller, proposal.tool, proposal.arguments
        if ruling.action is Action.DENY:
            raise self.refuse(caller, tool, arguments, refusals.forbidden(ruling.reason), ruling.rule)
        at_once = ruling.action is Action.ALLOW and not proposal.doubt
        # The client runs such a call whether or not we keep up, so a refusal would only hide it.
        if proposal.facts.gated or not at_once:
            if self.draining:
                raise self.refuse(caller, tool, arguments, refusals.stopping())
            if self._journal.open_per_agent[caller.agent] >= limits.OPEN_CALLS_PER_AGENT:
                raise self.refuse(caller, tool, arguments, refusals.too_many_calls())
        state = CallState.RUNNING if at_once else CallState.RECEIVED
        try:
            return self._journal.begin(
                caller, tool, arguments, state, read_only=proposal.read_only, rule=ruling.rule
            )
        except OxError as error:
            raise refusals.because_of(error) from None

    @contextmanager
    def _ending(self, call: Call) -> Iterator[None]:
        """Journal why a call that was not let through at once did not start."""
        try:
            yield
        except asyncio.CancelledError:
            self._recorder.forget(call)
            held = self._journal.open_calls[call.id].state is CallState.HELD
            state = CallState.CANCELLED if held else CallState.REFUSED
            self._journal.move(call.id, state, reason=CALLER_LEFT)
            raise
        except Exception as failure:
            self._recorder.forget(call)
            refusal = refusals.because_of(explain(failure))
            self._journal.move(call.id, refusal.state, reason=refusal.reason)
            raise refusal from None

    async def _ask(self, call: Call, proposal: Proposal, ruling: Ruling, until: Deadline) -> Preview | None:
        arguments = proposal.arguments
        if proposal.preview is not no_preview:
            # The approved call carries its preview's own, whatever the agent sent.
            arguments = {name: value for name, value in arguments.items() if name != "expect"}

        async def look_again() -> Preview | None:
            if (ruling := self._judge(proposal)).action is Action.DENY:
                raise refusals.forbidden(ruling.reason)
            return await proposal.preview()

        try:
            preview = await proposal.preview()
        except Refusal as refusal:
            if repeat := self._approvals.warning_of_repeat(key_of(call, arguments)):
                refusal.fix = f"{refusal.fix}. {repeat}"
            raise
        # A waiting approval would be used at once, and by now the caller may have given up unannounced.
        if self._clock.left(until) < min(0, self.hold - limits.HOLD_SECONDS):
            fix = "call again with the same arguments"
            raise Refusal("slow", "its server took too long to get ready", fix)
        if preview and preview.recoverable and not await self.checkpoint(call, proposal.named, preview):
            preview = replace(preview, recoverable=False)
        safe = preview is None or preview.loses_nothing or preview.recoverable
        # A rule of the user's may be about any part of the call, so then no grant covers others like it.
        alike = proposal.kind if ruling is proposal.default else None
        same = f"{_plain_summary(proposal.tool, arguments)} ({key_of(call, arguments):.12})"
        kind = (mask(alike) if alike else same) if safe else None
        excuse = self._excuse(proposal, ruling, preview, kind)
        if excuse and not self._approvals.awaits(key_of(call, arguments)):
            self._journal.start(call.id, excuse)
            return preview
        # What changes while it waits is not its doing: it gets a new checkpoint when it runs.
        self._recorder.forget(call)
        self._journal.note_checkpoint(call.id, None)
        summary = mask(preview.summary) if preview else _plain_summary(proposal.tool, arguments)
        held = HeldCall(
            call, arguments, preview, summary, self._identity_of(proposal.caller), look_again, kind
        )
        await self._approvals.hold(held, until)
        return preview

    def _excuse(self, proposal: Proposal, ruling: Ruling, preview: Preview | None, kind: str | None) -> str:
        """Why it need not wait after all, if so."""
        if grant := self._grants.find(proposal.caller.session, kind):
            return f"grant {grant.id}: {grant.kind}, for this session"
        unattended = self._config.current.hold == "unrecoverable" and ruling is proposal.default
        covered = unattended and preview is not None and preview.recoverable
        return 'hold = "unrecoverable", and a checkpoint covers it' if covered else ""


def _plain_summary(tool: str, arguments: Json) -> str:
    shown = brief(tool, Excerpt(200).of(arguments))
    return shown if len(shown) <= 140 else shown[:140] + "…"
