"""What the checkpoint store keeps of a call."""

from collections.abc import Sequence

from oxkit.shapes import to_json
from oxwatch.checkpoints.calls import CallFacts, Push
from oxwatch.client.events import EDIT
from oxwatch.supervisor.records import Call

_LABEL_CHARACTERS = 100


def facts_of(call: Call, named: Sequence[str] = (), preview: object = None) -> CallFacts:
    exact = call.tool == EDIT and bool(named)
    label = f"edit {named[0].removeprefix(f'{call.worktree}/')}" if exact else call.tool
    label = str(call.arguments.get("command") or label)
    return CallFacts(
        call.id,
        call.started,
        call.agent,
        label if len(label) <= _LABEL_CHARACTERS else f"{label[:_LABEL_CHARACTERS]}...",
        getattr(call, "session", None),
        getattr(call, "turn", None),
        named,
        exact,
        _pushes(preview),
    )


def _pushes(preview: object) -> list[Push]:
    match to_json(preview):
        case {"remote": str(remote), "bookmark": str(name), "before": str(before), "after": str(after)}:
            return [Push(remote, f"refs/heads/{name}", before, after)]
        case {"remote": str(remote), "refs": list(refs)}:
            return [Push(remote, move["ref"], move.get("before"), move.get("after")) for move in refs]
    return []
