"""A call's way through the supervisor: judge, hold, journal, forward."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from oxkit import OxError
from oxkit.errors import explain
from oxwatch import limits
from oxwatch.supervisor import refusals
from oxwatch.supervisor.children.child import Child, OnProgress, OutcomeLost
from oxwatch.supervisor.children.pool import Children
from oxwatch.supervisor.children.tools import Tool
from oxwatch.supervisor.clock import Clock, Deadline
from oxwatch.supervisor.config import LiveConfig
from oxwatch.supervisor.gate.approvals import Approvals, Question, key_of
from oxwatch.supervisor.journal.database import encode
from oxwatch.supervisor.journal.writer import Journal
from oxwatch.supervisor.masking import Excerpt, mask, summarise, texts_of
from oxwatch.supervisor.policy import PREVIEWED, Action, Verdict, judge
from oxwatch.supervisor.records import SHELL_TOOL, Call, Caller, Json, Progress, Result
from oxwatch.supervisor.refusals import Refusal
from oxwatch.supervisor.states import CallState

_WRITES_A_CHANGE = ("oxy_commit", "oxy_amend", "oxy_describe")
_LEFT = "its caller left"
_RELEASED = Result(None, "Released to the agent's shell, where oxwatch does not see its outcome.", cut=False)


async def unheard(progress: float, total: float | None, message: str | None) -> None:
    """Progress that nobody asked for."""


class Gate:
    def __init__(
        self,
        journal: Journal,
        approvals: Approvals,
        children: Children,
        config: LiveConfig,
        clock: Clock,
        hold: float,
    ) -> None:
        self.hold = hold
        self.draining = False
        self._journal = journal
        self._approvals = approvals
        self._children = children
        self._config = config
        self._clock = clock
        self._writes: set[asyncio.Task[Json]] = set()

    async def call(
        self, caller: Caller, name: str, arguments: Json, on_progress: OnProgress = unheard
    ) -> Json:
        """The server's result, as it came. An OxError says why there is none."""
        until = self._clock.after(self.hold)
        self._config.refresh()
        try:
            child, tool = await self._children.route(caller, name)
            tool.check(arguments)
        except OxError as error:
            raise self.refuse(caller, name, arguments, error) from None
        verdict = self._judge(caller, name, {**tool.defaults, **arguments})
        read_only = tool.read_only or (name in PREVIEWED and arguments.get("dry_run") is True)
        call = self._admit(caller, name, arguments, verdict, read_only)
        if verdict.action is Action.ASK:
            with self._ending(call):
                arguments = await self._ask(call, caller, tool, arguments, until)
        forwarding = self._forward(
            call, caller, None if verdict.action is Action.ASK else child, tool, arguments, on_progress
        )
        if read_only:
            return await forwarding
        # A write that has started runs to its end, even if its caller leaves.
        write = asyncio.create_task(forwarding)
        self._writes.add(write)
        write.add_done_callback(self._forget)
        return await asyncio.shield(write)

    async def shell(
        self,
        caller: Caller,
        arguments: Json,
        preview: Json,
        recheck: Callable[[], Awaitable[str]],
        wait: float,
    ) -> Action:
        """Returns only if the command may run: ASK if a human approved it, ALLOW if a rule did."""
        until = self._clock.after(min(self.hold, wait))
        self._config.refresh()
        verdict = self._judge(caller, SHELL_TOOL, arguments)
        call = self._admit(caller, SHELL_TOOL, arguments, verdict, read_only=False)

        async def check_again() -> str:
            self._still_allowed(caller, SHELL_TOOL, arguments)
            return await recheck()

        if verdict.action is Action.ASK:
            identity = self._children.identity(caller)
            question = Question(call, arguments, preview, mask(preview["summary"]), identity, check_again)
            with self._ending(call):
                await self._approvals.hold(question, until)
        self._journal.move(call.id, CallState.SUCCEEDED, result=_RELEASED)
        return verdict.action

    def refuse(
        self, caller: Caller, name: str, arguments: Json, error: OxError, rule: str | None = None
    ) -> Refusal:
        """Journal a call that goes no further."""
        refusal = refusals.because_of(error)
        # With no room to record it, it is refused all the same.
        with suppress(OxError):
            self._journal.begin(caller, name, arguments, CallState.REFUSED, rule=rule, reason=refusal.reason)
        return refusal

    async def finish(self) -> None:
        """Once the children have gone, so that what was still running is journalled as unknown."""
        await asyncio.gather(*self._writes, return_exceptions=True)

    def _judge(self, caller: Caller, name: str, arguments: Json) -> Verdict:
        return judge(self._config.current.rules, caller.agent, name, arguments)

    def _still_allowed(self, caller: Caller, name: str, arguments: Json) -> None:
        self._config.refresh()
        if (verdict := self._judge(caller, name, arguments)).action is Action.DENY:
            raise refusals.forbidden(verdict.reason)

    def _admit(self, caller: Caller, name: str, arguments: Json, verdict: Verdict, read_only: bool) -> Call:
        if verdict.action is Action.DENY:
            raise self.refuse(caller, name, arguments, refusals.forbidden(verdict.reason), verdict.rule)
        if self.draining:
            raise self.refuse(caller, name, arguments, refusals.stopping())
        if self._journal.open_per_agent[caller.agent] >= limits.OPEN_CALLS_PER_AGENT:
            raise self.refuse(caller, name, arguments, refusals.too_many_calls())
        state = CallState.RUNNING if verdict.action is Action.ALLOW else CallState.RECEIVED
        try:
            return self._journal.begin(caller, name, arguments, state, read_only=read_only, rule=verdict.rule)
        except OxError as error:
            raise refusals.because_of(error) from None

    @contextmanager
    def _ending(self, call: Call) -> Iterator[None]:
        """Journal why a call that needed a human did not start."""
        try:
            yield
        except asyncio.CancelledError:
            held = self._journal.open_calls[call.id].state is CallState.HELD
            self._journal.move(call.id, CallState.CANCELLED if held else CallState.REFUSED, reason=_LEFT)
            raise
        except Exception as failure:
            refusal = refusals.because_of(explain(failure))
            self._journal.move(call.id, refusal.state, reason=refusal.reason)
            raise refusal from None

    async def _ask(self, call: Call, caller: Caller, tool: Tool, arguments: Json, until: Deadline) -> Json:
        """The arguments to forward, once they are approved."""
        previewed = tool.name in PREVIEWED
        if previewed:
            arguments = {name: value for name, value in arguments.items() if name != "expect"}

        async def look() -> Json | None:
            return await self._preview(caller, tool, arguments) if previewed else None

        async def look_again() -> str | None:
            self._still_allowed(caller, tool.name, {**tool.defaults, **arguments})
            return (await look() or {}).get("expect")

        try:
            preview = await look()
        except Refusal as refusal:
            if repeat := self._approvals.warning_of_repeat(key_of(call, arguments)):
                refusal.fix = f"{refusal.fix}. {repeat}"
            raise
        # A waiting approval would be used at once, and by now the caller may have given up unannounced.
        if self._clock.left(until) < min(0, self.hold - limits.HOLD_SECONDS):
            raise Refusal(
                "slow", "its server took too long to get ready", "call again with the same arguments"
            )
        summary = mask(preview["summary"]) if preview else _plain_summary(tool.name, arguments)
        question = Question(call, arguments, preview, summary, self._children.identity(caller), look_again)
        await self._approvals.hold(question, until)
        # Pinned to its preview, so an approval cannot outlive the state that it was given for.
        return {**arguments, "expect": question.expect} if previewed else arguments

    async def _preview(self, caller: Caller, tool: Tool, arguments: Json) -> Json:
        fix = "check that the remote answers, and call again"
        try:
            async with asyncio.timeout(limits.PREVIEW_SECONDS):
                child, _ = await self._children.route(caller, tool.name)
                result = await child.call(tool.own_name, {**arguments, "dry_run": True}, unheard)
        except TimeoutError:
            raise Refusal(
                "preview", f"its preview took over {limits.PREVIEW_SECONDS:.0f} seconds", fix
            ) from None
        except OutcomeLost:
            raise Refusal("preview", "oxy ended during its preview", "call again") from None
        match result:
            case {
                "isError": True,
                "_meta": {"oxwatch/error": {"kind": kind, "message": message, "fix": fix}},
            }:
                raise Refusal(kind, f"its preview failed: {message.rstrip('.')}", fix)
            case {"structuredContent": {"summary": str(), "expect": str(expect)} as preview} if expect:
                return dict(preview)
        raise Refusal("preview", f"its preview failed: {' '.join(texts_of(result)):.500}", fix)

    async def _forward(
        self,
        call: Call,
        caller: Caller,
        child: Child | None,
        tool: Tool,
        arguments: Json,
        on_progress: OnProgress,
    ) -> Json:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            self._journal.report(call.id, Progress(progress, total, mask((message or "")[:500])))
            await on_progress(progress, total, message)

        try:
            # While a call was held, its server may have been replaced.
            child = child or (await self._children.route(caller, tool.name))[0]
            result = await child.call(tool.own_name, arguments, report)
            summary = summarise(result)
        except asyncio.CancelledError:
            self._journal.move(
                call.id, CallState.CANCELLED if call.read_only else CallState.UNKNOWN, reason=_LEFT
            )
            raise
        except Exception as failure:
            error = explain(failure)
            lost = isinstance(error, OutcomeLost) and not call.read_only
            self._journal.move(call.id, CallState.UNKNOWN if lost else CallState.FAILED, reason=error.message)
            raise error from None
        if result.get("isError"):
            # Some clients check structured content against the output schema even on an error.
            result.pop("structuredContent", None)
            self._journal.move(call.id, CallState.FAILED, reason=_reason(result, summary), result=summary)
        else:
            change = summary.structured.get("change_id") if tool.name in _WRITES_A_CHANGE else None
            self._journal.move(call.id, CallState.SUCCEEDED, change=change, result=summary)
        return result

    def _forget(self, write: asyncio.Task[Json]) -> None:
        self._writes.discard(write)
        if not write.cancelled():
            # Its caller may have left, and the journal has the error.
            write.exception()


def _reason(result: Json, summary: Result) -> str:
    match result:
        case {"_meta": {"oxwatch/error": {"message": str(message)}}}:
            return message
    return summary.text[:300]


def _plain_summary(tool: str, arguments: Json) -> str:
    shown = encode(Excerpt(100).of(arguments)) if arguments else ""
    return f"{tool} {shown if len(shown) <= 120 else shown[:120] + '…'}".strip()
