"""What oxwatch needs of each client. The hook imports this, so what only `init` needs is imported late."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from oxwatch.agents.config.documents import Document
    from oxwatch.agents.config.launches import Launch
    from oxwatch.agents.config.wiring import Edit, Wiring
    from oxwatch.client.events import Answer, Event
    from oxwatch.client.repository import Repository

SERVER = "oxwatch"
TOOL_SECONDS = 3600
"""A mutation run of a whole project takes far longer than the minute that some clients allow."""


class Adapter:
    """One client: how to read its hook's events and answer them, and how to set it up."""

    name: str
    title: str
    program: str
    folder: str
    """In the home directory of someone who uses it."""
    start: str
    """What is left for the user to do after `init`."""
    has_hook = False
    seconds = 56.0
    """The hook must answer within this: a client runs the call once its hook times out."""

    server_file: str
    server_key: tuple[str, ...] = ("mcpServers", SERVER)
    server_type: str | None = None
    server_timeouts: tuple[tuple[str, int], ...] = ()
    server_trust: tuple[str, object] | None = None
    """The server's setting that stops the client asking about each call."""
    variable: str | None = None
    """How a value names an environment variable, if the client keeps its own from its servers."""

    def really(self, raw: object, environment: Mapping[str, str]) -> Adapter | None:
        """Who sent this event, as some clients run others' hooks. None if the sender's own hook fires too."""
        return self

    def read(self, raw: object) -> Event | None:
        """None for what oxwatch ignores. Raises if it may be a shell command, and cannot be read."""
        return None

    def respond(
        self, raw: object, event: Event, answer: Answer, agent: str, repository: Repository | None
    ) -> str:
        """What the hook prints; empty to abstain. Never `allow`, which would skip the client's own prompt."""
        return self.deny(answer.denial) if answer.denial else ""

    def deny(self, reason: str, raw: object = None) -> str:
        """What stops a call, and gives the model the reason."""
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}})

    def edits(self, wiring: Wiring) -> list[Edit]:
        """What `init` changes."""
        return [
            wiring.server(),
            *([wiring.allow(self.server_file, wiring.trust)] if self.server_trust else []),
        ]

    def server_arguments(self, worktree: Path, shared: bool) -> list[str]:
        """For `oxwatch connect`. A file that is `shared` reaches teammates."""
        return []

    def hand_over(self, config: Document, name: str) -> None:
        """Have the client pass this variable on to the server."""
        if self.variable and config.get((*self.server_key, "env", name)) is None:
            config.set((*self.server_key, "env", name), self.variable % name)

    def server_warning(self, entry: Mapping[str, object]) -> str | None:
        return None

    def installed_hook(self, worktree: Path) -> tuple[Launch, Document] | None:
        """The hook that the client would run in this worktree, and the file that holds it."""
        return None


def unreadable() -> Exception:
    from oxwatch.shell.objection import Objection

    return Objection("the hook could not read its event", fix="ask the user to run `oxwatch doctor`")
