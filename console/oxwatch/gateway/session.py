"""One agent's MCP connection on the unix socket."""

import asyncio

import mcp_types as types

from oxwatch.gateway.endpoint import Endpoint
from oxwatch.supervisor.core import Supervisor
from oxwatch.supervisor.limits import UNREAD_BYTES
from oxwatch.supervisor.lines import id_of_unreadable
from oxwatch.supervisor.records import Caller
from oxwatch.supervisor.streams import Incoming, Outgoing


async def converse(
    supervisor: Supervisor, caller: Caller, reader: asyncio.StreamReader, transport: asyncio.WriteTransport
) -> None:
    def write(data: bytes) -> None:
        if transport.get_write_buffer_size() > UNREAD_BYTES:
            transport.abort()
        if not transport.is_closing():
            transport.write(data)

    def reject(line: bytes, why: str) -> None:
        error = types.ErrorData(code=types.PARSE_ERROR, message=f"{why}; it was not executed")
        outgoing.post(types.JSONRPCError(jsonrpc="2.0", id=id_of_unreadable(line), error=error))

    outgoing = Outgoing(write)
    server = Endpoint(supervisor, caller).server
    await server.run(Incoming(reader, reject), outgoing, server.create_initialization_options())
