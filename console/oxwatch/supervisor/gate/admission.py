"""The one way in for every call: judged, held for a human if need be, and journalled as running."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from oxkit import OxError
from oxkit.errors import explain
from oxkit.preview import Preview
from oxwatch import limits
from oxwatch.supervisor import refusals
from oxwatch.supervisor.clock import Clock, Deadline
from oxwatch.supervisor.config import LiveConfig
from oxwatch.supervisor.gate.approvals import Approvals, HeldCall, key_of
from oxwatch.supervisor.journal.database import encode
from oxwatch.supervisor.journal.writer import Journal
from oxwatch.supervisor.masking import Excerpt, mask
from oxwatch.supervisor.policy import Action, Ruling, judge
from oxwatch.supervisor.records import Call, Caller, Json
from oxwatch.supervisor.refusals import Refusal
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
    defaults: Json = field(default_factory=dict)
    """The values of arguments that it leaves out."""
    preview: Callable[[], Awaitable[Preview | None]] = no_preview
    """What it would do as things are now. Asked when it is held, and again when it is approved."""


@dataclass(frozen=True)
class Admitted:
    """A call that is journalled as running."""

    call: Call
    approved: bool = False
    preview: Preview | None = None
    """What the human saw."""


class Gate:
    """Lets a call start, or raises the Refusal that its agent is to hear."""

    def __init__(
        self,
        journal: Journal,
        approvals: Approvals,
        config: LiveConfig,
        clock: Clock,
        hold: float,
        identity_of: Callable[[Caller], str | None],
    ) -> None:
        self.hold = hold
        self.draining = False
        self._journal = journal
        self._approvals = approvals
        self._config = config
        self._clock = clock
        self._identity_of = identity_of

    def deadline(self, seconds: float = float("inf")) -> Deadline:
        """Until when a call that arrives now may be held."""
        return self._clock.after(min(self.hold, seconds))

    async def admit(self, proposal: Proposal, until: Deadline) -> Admitted:
        ruling = self._judge(proposal)
        call = self._begin(proposal, ruling)
        if ruling.action is Action.ALLOW:
            return Admitted(call)
        with self._ending(call):
            return Admitted(call, True, await self._ask(call, proposal, until))

    def refuse(
        self, caller: Caller, tool: str, arguments: Json, error: OxError, rule: str | None = None
    ) -> Refusal:
        """Journal a call that goes no further."""
        refusal = refusals.because_of(error)
        # With no room to record it, it is refused all the same.
        with suppress(OxError):
            self._journal.begin(caller, tool, arguments, CallState.REFUSED, rule=rule, reason=refusal.reason)
        return refusal

    def _judge(self, proposal: Proposal) -> Ruling:
        arguments = {**proposal.defaults, **proposal.arguments}
        rules = self._config.refresh().rules
        return judge(rules, proposal.caller.agent, proposal.tool, arguments) or proposal.default

    def _begin(self, proposal: Proposal, ruling: Ruling) -> Call:
        caller, tool, arguments = proposal.caller, proposal.tool, proposal.arguments
        if ruling.action is Action.DENY:
            raise self.refuse(caller, tool, arguments, refusals.forbidden(ruling.reason), ruling.rule)
        if self.draining:
            raise self.refuse(caller, tool, arguments, refusals.stopping())
        if self._journal.open_per_agent[caller.agent] >= limits.OPEN_CALLS_PER_AGENT:
            raise self.refuse(caller, tool, arguments, refusals.too_many_calls())
        state = CallState.RUNNING if ruling.action is Action.ALLOW else CallState.RECEIVED
        try:
            return self._journal.begin(
                caller, tool, arguments, state, read_only=proposal.read_only, rule=ruling.rule
            )
        except OxError as error:
            raise refusals.because_of(error) from None

    @contextmanager
    def _ending(self, call: Call) -> Iterator[None]:
        """Journal why a call that needed a human did not start."""
        try:
            yield
        except asyncio.CancelledError:
            held = self._journal.open_calls[call.id].state is CallState.HELD
            self._journal.move(
                call.id, CallState.CANCELLED if held else CallState.REFUSED, reason=CALLER_LEFT
            )
            raise
        except Exception as failure:
            refusal = refusals.because_of(explain(failure))
            self._journal.move(call.id, refusal.state, reason=refusal.reason)
            raise refusal from None

    async def _ask(self, call: Call, proposal: Proposal, until: Deadline) -> Preview | None:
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
            raise Refusal(
                "slow", "its server took too long to get ready", "call again with the same arguments"
            )
        summary = mask(preview.summary) if preview else _plain_summary(proposal.tool, arguments)
        identity = self._identity_of(proposal.caller)
        await self._approvals.hold(HeldCall(call, arguments, preview, summary, identity, look_again), until)
        return preview


def _plain_summary(tool: str, arguments: Json) -> str:
    shown = encode(Excerpt(100).of(arguments)) if arguments else ""
    return f"{tool} {shown if len(shown) <= 120 else shown[:120] + '…'}".strip()
