"""Background work that is asked for more often than it should run."""

import asyncio
from collections.abc import Awaitable, Callable


class CoalescedTask:
    """Runs one at a time. Any number of requests during a run, or the rest after it, give one more run."""

    def __init__(self, work: Callable[[], Awaitable[None]], rest: float = 0.0) -> None:
        self._work, self._rest = work, rest
        self._wanted = asyncio.Event()

    def request(self) -> None:
        self._wanted.set()

    async def serve(self) -> None:
        while True:
            await self._wanted.wait()
            self._wanted.clear()
            await self._work()
            await asyncio.sleep(self._rest)
