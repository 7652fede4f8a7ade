"""Start an agent that has stopped, with a message from the user."""

import asyncio
import os
import shutil
from contextlib import suppress

from oxkit import OxError
from oxwatch.agents import NAMES, adapter_for
from oxwatch.client.environment import CLIENT_PROGRAM
from oxwatch.processes import exit_status
from oxwatch.supervisor.clock import Clock
from oxwatch.supervisor.feed import Feed
from oxwatch.supervisor.records import Notice
from oxwatch.supervisor.sessions.session import LiveSession, Signal
from oxwatch.supervisor.sessions.tracker import Sessions

_COMMAND_SECONDS = 30


class Waker:
    """Wakes an agent through a hook that its client has left listening, or with the client's own command."""

    def __init__(self, sessions: Sessions, feed: Feed, clock: Clock) -> None:
        self._sessions = sessions
        self._feed = feed
        self._clock = clock
        self._listeners: dict[str, asyncio.Future[str]] = {}

    def can_wake(self, session: LiveSession) -> bool:
        return session.stored.id in self._listeners or bool(_wake_command(session, ""))

    async def listen(self, session: LiveSession) -> str:
        """Wait, for a hook, until there is a message to wake the agent with, and return it.

        Returns an empty string once another hook listens, or the session has ended.
        """
        id = session.stored.id
        self.dismiss(session)
        listener = self._listeners[id] = asyncio.Future[str]()
        self._feed.publish_status_change()
        try:
            return await listener
        finally:
            if self._listeners.get(id) is listener:
                del self._listeners[id]
                self._feed.publish_status_change()

    def dismiss(self, session: LiveSession, message: str = "") -> None:
        """Release the session's listening hook, with a message that wakes its agent or with none."""
        if (listener := self._listeners.pop(session.stored.id, None)) and not listener.done():
            listener.set_result(message)

    async def wake(self, session: LiveSession, task: str, *, is_review: bool = False) -> bool:
        """Start a stopped agent on its waiting messages, as a new turn. Returns whether that worked."""
        if not (session.has_stopped and self.can_wake(session)):
            return False
        steering, id = self._sessions.steering, session.stored.id
        message = steering.deliver(session.caller)
        if id in self._listeners:
            self.dismiss(session, message)
        elif not await _wake_by_command(session, message):
            with suppress(OxError):
                steering.tell([id], message)
            self._feed.publish(
                Notice("agent", f"{session.stored.agent} could not be woken", "prompt it yourself")
            )
            return False
        if session.has_stopped:
            session.handed_back, session.seen = message, self._clock.now()
            self._sessions.signal(session, Signal.PROMPTED, session.seen, task, is_review=is_review)
        return True


def _wake_command(session: LiveSession, message: str) -> list[str] | None:
    """Return the client's command that sends this session a message, if it has one that works now."""
    own = session.stored
    # After Escape, Codex accepts the message but holds it until some later turn has finished.
    if own.client not in NAMES or session.interrupted:
        return None
    return adapter_for(own.client).wake_command(own.id, message)


async def _wake_by_command(session: LiveSession, message: str) -> bool:
    """Run the client's command that sends the session a message, and return whether it succeeded."""
    name, *arguments = _wake_command(session, message) or [""]
    variables = {key: value for key, value in session.stored.variables.items() if key in CLIENT_PROGRAM}
    command = [shutil.which(name, path=variables.get("PATH")) or name, *arguments]
    env = {**os.environ, **variables}
    try:
        return await exit_status(command, _COMMAND_SECONDS, env, session.stored.worktree) == 0
    except (OSError, ValueError):
        return False
