"""The control API's routes for reviewing an agent's work, and sending it the review."""

import asyncio
from dataclasses import replace
from functools import partial

from starlette.requests import Request

from oxkit import OxError
from oxkit.shapes import decode
from oxwatch import limits
from oxwatch.supervisor.core import Supervisor
from oxwatch.supervisor.records import Session, Turn
from oxwatch.supervisor.review import message, scopes
from oxwatch.supervisor.review.records import Delivery, Notes, NotesEdit, ReviewQuery, Sent
from oxwatch.supervisor.sessions.session import LiveSession


class ReviewRoutes:
    """The routes that read a review, store its notes and send it. Each takes a session's whole id."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor, self._repository = supervisor, supervisor.repository
        self._notebook = supervisor.notebook
        self.handlers = [
            ("POST", "review/read", self._read),
            ("POST", "review/notes", self._notes),
            ("POST", "review/text", self._text),
            ("POST", "review/send", self._send),
        ]

    async def _read(self, request: Request) -> object:
        """Serve a session's work in one scope."""
        query = decode(ReviewQuery, await request.json())
        session, now = self._session(query.session).stored, self._supervisor.clock.now()
        notes_in = partial(self._notebook.read, session.agent)
        return await asyncio.to_thread(scopes.read_review, self._repository, session, query, notes_in, now)

    async def _notes(self, request: Request) -> object:
        """Store an edit to the review's notes, and serve them as they then are."""
        notes, sessions = (
            self._notebook.edit(decode(NotesEdit, await request.json())),
            self._supervisor.sessions,
        )
        # A session that fell silent while no supervisor ran has had no end.
        for id in {delivery.session for delivery in notes.deliveries} - sessions.all.keys():
            sessions.steering.forget(id)
        return self._notebook.read(notes.agent, notes.worktree)

    async def _text(self, request: Request) -> object:
        """Serve the unsent comments and the check's findings as one message, without sending it."""
        _, notes, turn = await self._asked(request)
        points = [*message.comment_points(notes.worktree, notes.unsent), *message.finding_points(turn)]
        return message.compose(notes.worktree, points) if points else ""

    async def _send(self, request: Request) -> object:
        """Send the agent the unsent comments and findings that fit in one message, and wake it."""
        own, notes, turn = await self._asked(request)
        supervisor, sessions = self._supervisor, self._supervisor.sessions
        if (session := self._session(own.id)).stored.ended:
            fix = "restart it and press s, or copy with y"
            raise OxError("ended", f"{own.agent} has ended: nothing was sent", fix=fix)
        points = [
            *message.comment_points(notes.worktree, notes.unsent),
            *message.unsent_findings(notes, turn),
        ]
        if not points:
            raise OxError("nothing", "there is nothing new to send", fix="C comments, and m checks")
        # The messages that wait reach the agent as one, and clients cut a long one.
        waiting = sessions.steering.messages.get(own.id, [])
        room = limits.MESSAGE_CHARACTERS - sum(len(text) + 2 for text in waiting)
        if not (taken := message.those_that_fit(notes.worktree, points, room)):
            fix = "then press s again"
            raise OxError("unheard", f"not sent: {own.agent} must hear your last message first", fix=fix)
        text, words = message.compose(notes.worktree, taken), message.in_words(point.kind for point in taken)
        comments, findings = (
            [p.key for p in taken if (p.kind == "comment") is wanted] for wanted in (True, False)
        )
        row = next(row for row in supervisor.rows() if row.session == own.id)
        sessions.steering.tell([own.id], text)
        self._notebook.record(notes, Delivery(own.id, text, comments, findings))
        sessions.mark_read(own.id)
        woken = await supervisor.waker.wake(session, f"Your review: {words}", is_review=True)
        left = message.in_words(point.kind for point in points[len(taken) :])
        return Sent(replace(row, wakes=woken), words, left)

    async def _asked(self, request: Request) -> tuple[Session, Notes, Turn | None]:
        """Return the session, notes and turn that a request names. The notes are read after any await."""
        asked = await request.json()
        session = self._session(asked["session"]).stored
        turn = await asyncio.to_thread(scopes.turn_of, self._repository, session, asked["turn"])
        return session, self._notebook.read(session.agent, asked["worktree"]), turn

    def _session(self, id: str) -> LiveSession:
        if session := self._supervisor.sessions.all.get(id):
            return session
        fix = "start the agent in its worktree again; your comments are kept for it"
        raise OxError("no-agent", "that session ended too long ago to be listed", fix=fix)
