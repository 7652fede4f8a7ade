"""A call of a client's own tool, from its before-event to its after-event."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from oxkit import OxError
from oxkit.preview import Preview
from oxwatch import limits
from oxwatch.client.events import EDIT, READ, SHELL, NativeCall
from oxwatch.client.messages import Finding, Question, Report
from oxwatch.supervisor.clock import Clock
from oxwatch.supervisor.config import LiveConfig
from oxwatch.supervisor.gate.admission import Gate, Proposal
from oxwatch.supervisor.journal.writer import Journal
from oxwatch.supervisor.masking import Excerpt
from oxwatch.supervisor.policy import Action, Facts, built_in, needs_commands
from oxwatch.supervisor.records import Caller, Result
from oxwatch.supervisor.refusals import Refusal
from oxwatch.supervisor.sessions.session import LiveSession
from oxwatch.supervisor.states import CallState

AskHook = Callable[[Question], Awaitable[Any]]
"""Raises ConnectionError once the hook has gone."""

_UNSEEN = "its client never said how it ended"
_UNKEPT = Refusal("checkpoint", "the checkpoint that it was let through on failed", "run it again")
_HARMLESS = built_in(Action.ALLOW, "nothing in it is known to be destructive")
_COVERED = built_in(Action.ALLOW, "in doubt only about what its checkpoint holds")
_DESTRUCTIVE = built_in(Action.ASK, "a destructive shell command")


class NativeCalls:
    """Puts the calls that hooks report through the gate, and ends them as their clients say."""

    def __init__(self, gate: Gate, journal: Journal, config: LiveConfig, clock: Clock) -> None:
        self._gate = gate
        self._journal = journal
        self._config = config
        self._clock = clock

    async def before(self, session: LiveSession, report: Report, ask: AskHook) -> str:
        """Why it must not run; empty if it may. Raises if a harmless call cannot be recorded."""
        call, finding = _call_in(report), report.finding
        # Subagents share a session, and each may work in a worktree of its own.
        caller = replace(session.caller, worktree=report.worktree)
        until = self._gate.deadline(report.seconds)
        try:
            if await self._gate.wait_if_paused(caller, call.tool, call.arguments, until):
                finding = Finding(*await ask(Question("finding")))
            if finding.objection and not finding.covered:
                self._refuse(session, call, finding)
                return finding.objection
            admitted = await self._gate.admit(await self._proposal(caller, call, finding, ask), until)
        except Refusal as refusal:
            if refusal.kind == "journal" and not (finding.preview or finding.objection):
                raise
            return finding.objection if refusal.kind == "hook" else str(refusal)
        id, shown = admitted.call.id, admitted.preview
        await self._open(session, call, id)
        kept = await self._gate.checkpoint(
            admitted.call, _named(call, finding), shown or _preview_in(finding)
        )
        promised = finding.covered or (shown and shown.recoverable)
        if promised and not kept and _take(session, call.key, id):
            await self._gate.end(id, CallState.CANCELLED, reason=_UNKEPT.reason)
            return str(_UNKEPT)
        if report.visiting:
            await self.lose_sight(session)
        return ""

    async def record(self, session: LiveSession, report: Report) -> None:
        """A before-event that the hook answered alone."""
        call, finding = _call_in(report), report.finding
        if finding.objection:
            return self._refuse(session, call, finding)
        read_only = _only_reads(call, finding)
        begun = self._journal.begin(
            session.caller,
            call.tool,
            call.arguments,
            CallState.RUNNING,
            read_only=read_only,
            rule="it ran while no supervisor did",
            checkpoint=None if read_only else False,
            at=report.time,
        )
        return await self._open(session, call, begun.id)

    async def after(self, session: LiveSession, report: Report) -> None:
        call, outcome = _call_in(report), report.event.outcome
        if not (waiting := session.open_calls.get(call.key)):
            return
        # Of identical calls the newest: an older one may have been refused by the client itself.
        _take(session, call.key, id := waiting[-1])
        ok, output, exit = outcome or (None, "", None)
        excerpt = Excerpt(limits.RESULT_CHARACTERS)
        result = Result(None, excerpt.of(output), excerpt.cut)
        if ok is None:
            state, reason = CallState.UNKNOWN, "its client does not say whether it succeeded"
        elif ok:
            state, reason = CallState.SUCCEEDED, None
        else:
            last_line = result.text.strip().rpartition("\n")[2][:300]
            state, reason = CallState.FAILED, f"exit {exit}" if exit else last_line or None
        await self._gate.end(id, state, reason=reason, result=result, exit=exit, at=report.time)

    async def lose_sight(self, session: LiveSession, older_than: float = 0) -> None:
        """End its open calls as unknown."""
        for key, waiting in list(session.open_calls.items()):
            for id in list(waiting):
                if (
                    id in waiting
                    and (not older_than or self._age(id) > older_than)
                    and _take(session, key, id)
                ):
                    await self._gate.end(id, CallState.UNKNOWN, reason=_UNSEEN, seen=False)

    def _age(self, id: int) -> float:
        return self._clock.now() - self._journal.open_calls[id].started

    async def _open(self, session: LiveSession, call: NativeCall, id: int) -> None:
        session.open_calls.setdefault(call.key, []).append(id)
        if len(session.open_calls) > limits.OPEN_CALLS_PER_SESSION:
            for oldest in session.open_calls.pop(next(iter(session.open_calls))):
                await self._gate.end(oldest, CallState.UNKNOWN, reason=_UNSEEN, seen=False)

    def _refuse(self, session: LiveSession, call: NativeCall, finding: Finding) -> None:
        self._gate.refuse(session.caller, call.tool, call.arguments, _doubt(finding), "the shell hook")

    async def _proposal(self, caller: Caller, call: NativeCall, finding: Finding, ask: AskHook) -> Proposal:
        looked, commands = False, None

        async def preview() -> Preview | None:
            nonlocal looked
            now = finding
            # With the hook gone nothing can run, and the command is previewed anew if it comes again.
            with suppress(ConnectionError):
                now = Finding(*await ask(Question("finding"))) if looked else finding
            looked = True
            if now.objection and now.objection != finding.objection:
                raise OxError("stale", "it can no longer be previewed", fix="run it again")
            return _preview_in(now)

        if call.tool == SHELL and needs_commands(self._config.refresh().rules):
            commands = await ask(Question("commands"))
        gated = bool(finding.preview or finding.objection)
        return Proposal(
            caller,
            call.tool,
            call.arguments,
            _DESTRUCTIVE if finding.preview else _COVERED if finding.objection else _HARMLESS,
            _only_reads(call, finding),
            Facts(gated, commands=commands, worktree=caller.worktree, native=call.also),
            preview,
            finding.kind or None,
            _named(call, finding),
            _doubt(finding) if finding.objection else None,
        )


def _take(session: LiveSession, key: str, id: int) -> bool:
    """Out of its open calls. Whoever succeeds is the one to end it."""
    if id not in (waiting := session.open_calls.get(key, [])):
        return False
    waiting.remove(id)
    if not waiting:
        del session.open_calls[key]
    return True


def _call_in(report: Report) -> NativeCall:
    assert report.event.call
    return report.event.call


def _only_reads(call: NativeCall, finding: Finding) -> bool:
    return call.tool == READ or call.read_only or finding.only_reads


def _named(call: NativeCall, finding: Finding) -> list[str]:
    return list(call.arguments["paths"] if call.tool == EDIT else finding.named)


def _preview_in(finding: Finding) -> Preview | None:
    return Preview.from_json(finding.preview) if finding.preview else None


def _doubt(finding: Finding) -> Refusal:
    return Refusal("hook", finding.objection, "")
