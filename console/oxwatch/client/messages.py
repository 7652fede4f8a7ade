"""What crosses the agents' socket besides MCP: a line of JSON for each message.

A bridge opens with a greeting, and then carries MCP. A hook opens with a `Report`, replies to each
`Question`, and gets one `Answer`.
"""

from __future__ import annotations

import json

from oxkit import OxError
from oxwatch.client.events import Answer, Event, NativeCall, Outcome
from oxwatch.client.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

BRIDGE_PROTOCOL = 1
HOOK_PROTOCOL = 2


class Finding(Record):
    """What the guards made of a command line: a preview to put before the human, or an objection."""

    preview: dict[str, Any] | None = None
    objection: str = ""


class Report(Record):
    """An event, as its hook passes it on."""

    agent: str
    worktree: str
    event: Event
    finding: Finding
    seconds: float
    """How long the hook can wait."""


class Question(Record):
    """Only the hook has the agent's environment, so it is the one to read a command line."""

    about: Literal["preview"]


class Reply(Record):
    value: Any


def encode(message: Report | Question | Reply | Answer) -> bytes:
    return json.dumps({"protocol": HOOK_PROTOCOL, type(message).__name__: message}).encode() + b"\n"


def decode(message: Any) -> Report | Question | Reply | Answer:
    """From parsed JSON. Raises the error that it holds, or a ValueError or TypeError if it is not ours."""
    match message:
        case {"error": error}:
            raise OxError.from_record(error)
        case {"protocol": protocol} if protocol != HOOK_PROTOCOL:
            pass
        case {"Report": [agent, worktree, fields, finding, *rest]}:
            event = Event(*fields)
            event = event._replace(
                call=event.call and NativeCall(*event.call), outcome=event.outcome and Outcome(*event.outcome)
            )
            return Report(agent, worktree, event, Finding(*finding), *rest)
        case {"Question": fields}:
            return Question(*fields)
        case {"Reply": fields}:
            return Reply(*fields)
        case {"Answer": fields}:
            return Answer(*fields)
    raise ValueError("the message is of another version of oxwatch")
