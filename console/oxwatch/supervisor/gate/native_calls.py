"""A call of a client's own tool, as its hook reports it."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from oxkit import OxError
from oxkit.preview import Preview
from oxwatch.client.events import Answer
from oxwatch.client.messages import Question, Report
from oxwatch.supervisor.gate.admission import Gate, Proposal
from oxwatch.supervisor.journal.writer import Journal
from oxwatch.supervisor.policy import Action, built_in
from oxwatch.supervisor.records import Caller, Result
from oxwatch.supervisor.refusals import Refusal
from oxwatch.supervisor.states import CallState

AskHook = Callable[[Question], Awaitable[Any]]
"""Raises ConnectionError once the hook has gone."""

_RELEASED = Result(None, "Released to the agent's shell, where oxwatch does not see its outcome.", cut=False)


class NativeCalls:
    """Serves the events that hooks report."""

    def __init__(self, gate: Gate, journal: Journal) -> None:
        self._gate = gate
        self._journal = journal

    async def hear(self, report: Report, ask: AskHook) -> Answer:
        caller, call, finding = Caller(report.agent, report.worktree), report.event.call, report.finding
        assert call
        if finding.objection:
            refusal = Refusal("hook", finding.objection, "")
            self._gate.refuse(caller, call.tool, call.arguments, refusal, "the shell hook")
            return Answer(finding.objection)
        default = built_in(Action.ASK, "a destructive shell command")
        proposal = Proposal(caller, call.tool, call.arguments, default, preview=_previewer(report, ask))
        try:
            admitted = await self._gate.admit(proposal, self._gate.deadline(report.seconds))
        except OxError as refused:
            return Answer(str(refused))
        self._journal.move(admitted.call.id, CallState.SUCCEEDED, result=_RELEASED)
        return Answer()


def _previewer(report: Report, ask: AskHook) -> Callable[[], Awaitable[Preview | None]]:
    looked = False

    async def preview() -> Preview | None:
        nonlocal looked
        shown = report.finding.preview
        # With the hook gone nothing can run, and the command is previewed anew if it comes again.
        with suppress(ConnectionError):
            shown = await ask(Question("preview")) if looked else shown
        looked = True
        return Preview.from_json(shown) if shown else None

    return preview
