"""A call as one row."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import PurePath

from rich.text import Text

from oxkit.preview import Preview, Push, Undo
from oxwatch.supervisor.records import SHELL_TOOL, Call, Request
from oxwatch.supervisor.states import CallState, RequestState
from oxwatch.tui.drawing.columns import Column
from oxwatch.tui.drawing.text import line, plain, spaced, subject
from oxwatch.tui.drawing.times import time_or_date, took
from oxwatch.tui.drawing.values import in_brief
from oxwatch.tui.sources.feed import Entry

_WORDS = {
    CallState.RECEIVED: ("○ received", "muted"),
    CallState.HELD: ("◆ held", "warn"),
    CallState.RUNNING: ("● running", "accent"),
    CallState.REFUSED: ("✗ refused", "bad"),
    CallState.DENIED: ("✗ denied", "bad"),
    CallState.DEFERRED: ("◇ deferred", "warn"),
    CallState.CANCELLED: ("- cancelled", "muted"),
    CallState.SUCCEEDED: ("✓ ok", "good"),
    CallState.FAILED: ("✗ failed", "bad"),
    CallState.UNKNOWN: ("? unknown", "warn"),
}
_ROOMY = 94


def state_word(call: Call, request: Request | None = None) -> Text:
    if request and request.state is RequestState.APPROVED:
        return plain("◇ approved", "accent")
    if request and request.state is RequestState.STALE and call.state is CallState.REFUSED:
        return plain("! stale", "warn")
    return plain(*_WORDS[call.state])


def _tool_room(width: int) -> int:
    return max(12, width // 6)


class CallColumns:
    """Names get the room that they need. A column only ever grows, so that the list stays still."""

    def __init__(self) -> None:
        self._agent, self._worktree, self._tool = 6, 8, 12

    def make_room(self, calls: Collection[Call]) -> None:
        self._agent = max([self._agent, *(len(call.agent) for call in calls)])
        self._worktree = max(
            [self._worktree, *(len(PurePath(path).name) for path in {c.worktree for c in calls})]
        )
        self._tool = max([self._tool, *(len(call.tool) for call in calls)])

    def __call__(self, width: int) -> list[Column]:
        roomy = width >= _ROOMY
        return [
            Column("TIME", 8 if roomy else 5),
            Column("AGENT", min(self._agent, max(7, width // 10))),
            *[Column("WORKTREE", min(self._worktree, max(8, width // 8)))] * (width >= 70),
            Column("TOOL", min(self._tool, _tool_room(width))),
            Column("WHAT"),
            Column("STATE", 11),
            *[Column("TOOK", 5, right=True)] * roomy,
        ]


def call_cells(entry: Entry, requests: Mapping[int, Request], now: float, width: int) -> dict[str, Text]:
    call = next((call for call in entry.calls if call.state.is_open), entry.last)
    request = requests.get(call.request or 0)
    if entry.folded:
        tools = Counter(call.tool.partition("_")[2] or call.tool for call in entry.calls)
        tool, what = plain(f"{len(entry.calls):,} reads", "muted"), plain(", ".join(tools), "muted")
    else:
        # Where the name would be cut, that of our own server is the part to lose.
        cramped = len(call.tool) > _tool_room(width)
        tool = plain(
            call.tool.removeprefix("oxmutate_").removeprefix("oxy_") if cramped else call.tool,
            "muted" if call.read_only else "",
        )
        what = _what(call, request)
    spent = sum(
        (each.ended or (now if each.state.is_open else each.started)) - each.started for each in entry.calls
    )
    return {
        "TIME": plain(time_or_date(entry.calls[0].started, now, seconds=width >= _ROOMY), "muted"),
        "AGENT": plain(call.agent),
        "WORKTREE": plain(PurePath(call.worktree).name, "muted"),
        "TOOL": tool,
        "WHAT": what,
        "STATE": state_word(call, request),
        "TOOK": plain(took(spent, running=call.state.is_open), "muted"),
    }


def _what(call: Call, request: Request | None) -> Text:
    style = "muted" if call.read_only else "strong" if call.state is CallState.HELD else ""
    said = plain(_gist(call, request.preview if request else None), style)
    if call.progress and call.state is CallState.RUNNING:
        done, total = call.progress.done, call.progress.total
        return spaced(
            said, (f"{done:.0f}/{total:.0f}" if total else call.progress.message, "accent"), gap=" "
        )
    return line(said, (" (dry run)", "muted")) if call.arguments.get("dry_run") is True else said


def _gist(call: Call, preview: Preview | None) -> str:
    """A refused call's arguments may be of any shape."""
    match call.tool, call.arguments:
        case "oxy_commit" | "oxy_amend" | "oxy_describe", {"message": str(message)}:
            return subject(message)
        case "oxy_push", given:
            named = given.get("remote"), given.get("bookmark")
            names = (preview.remote, preview.bookmark) if isinstance(preview, Push) else named
            target = "/".join(str(name) for name in names if name)
            return f"{'force ' if given.get('force') else ''}{target or 'current bookmark'}"
        case "oxy_undo", _ if isinstance(preview, Undo):
            undone = preview.operation
            whose = {call.agent: "its", None: "a person's"}.get(undone.via, f"{undone.via}'s")
            return f"{whose} {undone.kind} {(undone.change_id or '')[:8]}"
        case "oxy_undo", _:
            return "the last operation"
        case "oxmutate_run", {"mutate": list(globs)} if globs:
            return " ".join(map(str, globs))
        case "oxmutate_run", given if not given:
            return "every mutant"
        case tool, {"command": str(command)} if tool == SHELL_TOOL:
            return command
    return in_brief(call.arguments)
