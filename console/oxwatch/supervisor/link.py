"""The MCP conversation with one child process, in either protocol era. Importing this costs a second."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

import mcp_types as types
from mcp import ClientSession, MCPError
from mcp.client.subscriptions import listen
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.shared.transport_context import TransportContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from oxkit import OxError
from oxkit.declare import VERSION
from oxwatch.supervisor.lines import id_of_unreadable
from oxwatch.supervisor.process import Process
from oxwatch.supervisor.records import Json
from oxwatch.supervisor.streams import Incoming, Outgoing

if TYPE_CHECKING:
    from oxwatch.supervisor.child import OnProgress

_PAGES = 100


class Link:
    def __init__(
        self, process: Process, on_noise: Callable[[bytes], None], on_new_tools: Callable[[], object]
    ):
        self.process = process
        self._on_noise = on_noise
        self._on_new_tools = on_new_tools
        self._dispatcher = JSONRPCDispatcher[TransportContext](
            Incoming(process.stdout, self._unreadable), Outgoing(process.write)
        )
        self._session = ClientSession(
            dispatcher=self._dispatcher,
            message_handler=self._hear,
            client_info=types.Implementation(name="oxwatch", version=VERSION),
            validate_tool_results=False,
        )
        self._modern = False

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with self._session, asyncio.TaskGroup() as tasks:
            # The handshake first: many older servers hang or die on a request that comes before it.
            try:
                await self._session.initialize()
            except ConnectionClosedError:
                raise
            except MCPError:
                await self._session.discover()
            self._modern = self._session.protocol_version in MODERN_PROTOCOL_VERSIONS
            listening = tasks.create_task(self._listen())
            yield
            listening.cancel()

    @property
    def instructions(self) -> str:
        return self._session.instructions or ""

    async def tools(self) -> list[Json]:
        found: list[Json] = []
        cursor = None
        for _ in range(_PAGES):
            page = await self._session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            found += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
            if not (cursor := page.next_cursor):
                break
        return found

    async def call(self, tool: str, arguments: Json, on_progress: "OnProgress") -> Json:
        """The result as it came. ConnectionError means that the outcome is unknown."""
        try:
            if not self._modern:
                params = {"name": tool, "arguments": arguments}
                return await self._dispatcher.send_raw_request(
                    "tools/call", params, {"on_progress": on_progress}
                )
            model = await self._session.call_tool(tool, arguments, progress_callback=on_progress)
        except ConnectionClosedError:
            raise ConnectionError from None
        except (MCPError, RuntimeError, ValueError) as failure:
            fix = "check what the call did before repeating it; ask for less if its result was too long"
            raise OxError("server", f"the server answered with an error: {failure}", fix=fix) from None
        result: Json = model.model_dump(mode="json", by_alias=True, exclude_none=True)
        result.get("_meta", {}).pop(types.SERVER_INFO_META_KEY, None)
        return result

    async def _listen(self) -> None:
        if self._modern:
            # A server need not offer subscriptions.
            with suppress(Exception):
                async with listen(self._session, tools_list_changed=True) as changes:
                    async for _ in changes:
                        self._on_new_tools()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._on_new_tools()

    def _unreadable(self, line: bytes, why: str) -> types.JSONRPCMessage | None:
        if (id := id_of_unreadable(line)) is None:
            self._on_noise(line + b"\n")
            return None
        return types.JSONRPCError(
            jsonrpc="2.0", id=id, error=types.ErrorData(code=types.PARSE_ERROR, message=why)
        )
