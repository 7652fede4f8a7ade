"""What oxwatch needs of each client. The hook imports this, so what only `init` needs is imported late."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from oxwatch.client.events import Answer, Event
    from oxwatch.client.repository import Repository


class Adapter:
    """One client: how to read its hook's events and answer them."""

    name: str
    seconds = 56.0
    """The hook must answer within this: a client runs the call once its hook times out."""

    def really(self, raw: object, environment: Mapping[str, str]) -> Adapter | None:
        """Who sent this event, as some clients run others' hooks. None if the sender's own hook fires too."""
        return self

    def read(self, raw: object) -> Event | None:
        """None for what oxwatch ignores. Raises if it may be a shell command, and cannot be read."""
        raise NotImplementedError

    def respond(
        self, raw: object, event: Event, answer: Answer, agent: str, repository: Repository | None
    ) -> str:
        """What the hook prints; empty to abstain. Never `allow`, which would skip the client's own prompt."""
        return self.deny(answer.denial) if answer.denial else ""

    def deny(self, reason: str) -> str:
        """What stops a call, and gives the model the reason."""
        raise NotImplementedError


def unreadable() -> Exception:
    from oxwatch.shell.objection import Objection

    return Objection("the hook could not read its event", fix="ask the user to run `oxwatch doctor`")
