"""What the checkpoint store keeps of a call."""

from collections.abc import Sequence

from oxkit.preview import Preview, Push
from oxwatch.checkpoints.calls import CallFacts, RemoteMove
from oxwatch.client.events import EDIT
from oxwatch.supervisor.records import Call

_LABEL_CHARACTERS = 100


def facts_of(call: Call, named: Sequence[str] = (), preview: Preview | None = None) -> CallFacts:
    label = call.brief
    return CallFacts(
        call.id,
        call.started,
        call.agent,
        label if len(label) <= _LABEL_CHARACTERS else f"{label[:_LABEL_CHARACTERS]}...",
        call.session,
        call.turn,
        named,
        call.tool == EDIT and bool(named),
        _pushes(preview),
    )


def _pushes(preview: Preview | None) -> list[RemoteMove]:
    if isinstance(preview, Push):
        return [RemoteMove(preview.remote, f"refs/heads/{preview.bookmark}", preview.before, preview.after)]
    if preview and preview.remote:
        return [RemoteMove(preview.remote, move.ref, move.before, move.after) for move in preview.refs]
    return []
