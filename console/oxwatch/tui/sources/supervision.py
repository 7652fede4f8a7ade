"""The supervisor's state, kept current from its event stream."""

import asyncio
from collections.abc import Callable

from oxkit import OxError
from oxkit.errors import explain
from oxwatch.control.client import Control
from oxwatch.supervisor.records import Call, Request, Status, Update
from oxwatch.supervisor.states import RequestState

_ENDED_KEPT = 200
_RETRY_SECONDS = 1.5


class Supervision:
    def __init__(self, control: Control, clock: Callable[[], float]) -> None:
        self.control = control
        self.clock = clock
        self.status: Status | None = None
        self.lost: OxError | None = None
        """Why the supervisor cannot be reached, while it cannot."""
        self.lost_since = 0.0
        self.requests: dict[int, Request] = {}
        """Every open request, and the last few that ended."""
        self.outcomes: dict[int, Call] = {}
        """For each of those, the last call that belonged to it."""

    @property
    def connected(self) -> bool:
        return self.status is not None and self.lost is None

    @property
    def waiting(self) -> list[Request]:
        return self._in_state(RequestState.PENDING)

    @property
    def unused(self) -> list[Request]:
        return self._in_state(RequestState.APPROVED)

    def _in_state(self, state: RequestState) -> list[Request]:
        return sorted((r for r in self.requests.values() if r.state is state), key=lambda r: r.id)

    async def follow(self, heard: Callable[[Update], None], changed: Callable[[], None]) -> None:
        """A supervisor that died is replaced. After one that was told to stop, this waits for another."""
        while True:
            try:
                stopped = self.status is not None and self.status.stopping
                if not (stopped and (await self.control.status()).stopping):
                    await self.control.attach()
                async for update in self.control.events():
                    self._apply(update)
                    heard(update)
                    changed()
            except (OxError, OSError, ValueError) as failure:
                if self.lost is None:
                    self.lost_since = self.clock()
                self.lost = explain(failure)
                changed()
            await asyncio.sleep(_RETRY_SECONDS)

    def _apply(self, update: Update) -> None:
        self.status, self.lost = update.status, None
        if update.snapshot:
            self.requests = {id: r for id, r in self.requests.items() if not r.state.is_open}
        self.requests.update((request.id, request) for request in update.requests)
        self.outcomes.update((call.request, call) for call in update.calls if call.request is not None)
        for id in [id for id, r in self.requests.items() if not r.state.is_open][:-_ENDED_KEPT]:
            del self.requests[id]
        self.outcomes = {id: call for id, call in self.outcomes.items() if id in self.requests}
