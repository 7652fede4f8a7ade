"""All that is known of the selected row."""

from rich.text import Text

from oxwatch.supervisor.records import Call, CallDetail, Request
from oxwatch.supervisor.states import CallState, RequestState
from oxwatch.tui.approval.wording import brief, standing
from oxwatch.tui.calls.results import draw_result
from oxwatch.tui.calls.rows import state_word
from oxwatch.tui.drawing.text import Paragraph, bar, fit, key_hint, labelled, lines_of, plain, spaced
from oxwatch.tui.drawing.times import time_of_day
from oxwatch.tui.drawing.values import fields, in_brief
from oxwatch.tui.sources.feed import Entry

_LABEL = 9
_READS_LISTED = 50


def detail_title(entry: Entry) -> str:
    call = entry.last
    if entry.folded:
        return f"calls {entry.calls[0].id} to {call.id}"
    if not call.rule:
        return f"call {call.id}"
    verdict = "held" if call.request else "refused" if call.state is CallState.REFUSED else "allowed"
    return f"call {call.id}, {verdict} by {call.rule}"


def commit_made(known: CallDetail | None) -> str | None:
    result = known.result.structured if known and known.call.change and known.result else None
    commit_id = result.get("commit_id") if isinstance(result, dict) else None
    return commit_id if isinstance(commit_id, str) else None


def fold_detail(entry: Entry) -> list[Paragraph]:
    calls = entry.calls[-_READS_LISTED:]
    width = max(len(call.tool) for call in calls)
    earlier = [Paragraph(plain(f"{len(entry.calls) - len(calls):,} earlier, then:", "muted"))]
    return earlier * (len(calls) < len(entry.calls)) + [
        Paragraph(
            plain(in_brief(call.arguments), "muted"),
            spaced((time_of_day(call.started, seconds=True), "muted"), fit(plain(call.tool), width + 2)),
        )
        for call in calls
    ]


def call_detail(call: Call, known: CallDetail | None, request: Request | None) -> list[Paragraph]:
    """`known` is None until the journal has answered."""
    drawn = labelled("sent", fields(call.arguments) or [plain("no arguments", "muted")], _LABEL)
    if request := request or (known.request if known else None):
        action, harm = brief(request)
        pending = spaced(("◆ Waiting for you.", "warn"), key_hint("Enter", "review"))
        state = pending if request.state is RequestState.PENDING else standing(request, call)
        drawn += labelled("effect", [spaced(action, (harm, "harm"), gap=", ")], _LABEL)
        drawn += labelled("request", [state], _LABEL)
    if call.state is CallState.RUNNING and (progress := call.progress):
        share = bar(min(1, max(0, progress.done / progress.total)), 20, "accent") if progress.total else None
        drawn += labelled("progress", [spaced(share, (progress.message, "muted"))], _LABEL)
    if known and known.result and (result := draw_result(call.tool, known.result)):
        failed = call.state is not CallState.SUCCEEDED
        return drawn + labelled("error" if failed else "result", result, _LABEL, "bad" if failed else "muted")
    if call.reason and not (request and request.reason == call.reason):
        return drawn + labelled("why", [Text(text) for text in lines_of(call.reason)], _LABEL, "bad")
    return drawn if request else drawn + labelled("state", [state_word(call)], _LABEL)
