"""The MCP library's two streams, straight over an asyncio pipe or socket, with no task or queue between."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Self

from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCMessage, jsonrpc_message_adapter
from pydantic import ValidationError

from oxwatch.supervisor.lines import TOO_LONG, Lines, Overlong


class _Stream:
    """Whoever opened the pipe closes it."""

    async def aclose(self) -> None:
        return None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        return None


class Incoming(_Stream):
    """`unreadable(line, why)` may give a message to read in that line's place."""

    def __init__(
        self, reader: asyncio.StreamReader, unreadable: Callable[[bytes, str], JSONRPCMessage | None]
    ) -> None:
        self._reader = reader
        self._unreadable = unreadable
        self._lines = Lines()
        self._ready: deque[bytes] = deque()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage | Exception:
        while True:
            while self._ready:
                if message := self._parse(self._ready.popleft()):
                    return SessionMessage(message)
            try:
                data = await self._reader.read(2**18)
            except ConnectionError:
                data = b""
            if not data:
                raise StopAsyncIteration
            self._ready.extend(self._lines.feed(data))

    receive = __anext__

    def _parse(self, line: bytes) -> JSONRPCMessage | None:
        if isinstance(line, Overlong):
            return self._unreadable(line, TOO_LONG)
        try:
            return jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValidationError:
            return self._unreadable(line, "the message is not valid JSON-RPC") if line.strip() else None


class Outgoing(_Stream):
    """It never waits for the other end, so that one slow peer holds up nobody else."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write

    def post(self, message: JSONRPCMessage) -> None:
        self._write(message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def send(self, item: SessionMessage, /) -> None:
        self.post(item.message)
