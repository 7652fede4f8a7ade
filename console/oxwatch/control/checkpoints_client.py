"""The part of the control API's client that is about diffs, rewinds and reverts."""

from collections.abc import Awaitable, Callable
from typing import Any

from oxkit.shapes import decode
from oxwatch.checkpoints.records import Diff, Plan, Target


class Checkpoints:
    """`Control.checkpoints`."""

    def __init__(self, post: Callable[[str, object], Awaitable[Any]]) -> None:
        self._post = post

    async def call_diff(self, id: int) -> Diff:
        return decode(Diff, await self._post("checkpoints/call", {"id": id}))

    async def session_diff(self, session: str, turn: int | None = None, worktree: str | None = None) -> Diff:
        """All that it changed, committed or not, without what others changed in the same files."""
        asked = {"session": session, "turn": turn, "worktree": worktree}
        return decode(Diff, await self._post("checkpoints/session", asked))

    async def plan(self, target: Target) -> Plan:
        """It looks at every file, and may ask a remote."""
        return decode(Plan, await self._post("checkpoints/plan", target))

    async def apply(self, plan: Plan) -> Plan:
        """Raises `stale` if it would no longer do the same, and `conflict` if it cannot be applied."""
        asked = {"target": plan.target, "expect": plan.expect}
        return decode(Plan, await self._post("checkpoints/apply", asked))
