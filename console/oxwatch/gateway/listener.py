"""The agents' socket. Nothing that arrives here can decide a request.

A connection opens with a line that names its agent, and then carries MCP or one shell command.
"""

import asyncio
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from oxkit import Exit, OxError
from oxwatch.client.launch import PROTOCOL
from oxwatch.client.repository import check_agent_name
from oxwatch.limits import MESSAGE_BYTES
from oxwatch.supervisor.children import slow_imports
from oxwatch.supervisor.core import Supervisor
from oxwatch.supervisor.policy import Action
from oxwatch.supervisor.records import SHELL_TOOL, Caller, Json
from oxwatch.supervisor.refusals import Refusal


class Listener:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._connections: dict[asyncio.Task[Any], asyncio.StreamWriter] = {}

    async def open(self, path: Path) -> None:
        self._server = await asyncio.start_unix_server(self._accept, path, limit=MESSAGE_BYTES, backlog=1024)

    def stop_accepting(self) -> None:
        self._server.close()

    async def close(self) -> None:
        """Hang up, once the answers that were written have gone."""
        self.stop_accepting()
        for writer in self._connections.values():
            writer.close()
        if self._connections:
            await asyncio.wait(self._connections, timeout=2)
        for task, writer in self._connections.items():
            writer.transport.abort()
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._connections[task] = writer
        try:
            # A connection that says nothing only asks whether we are here.
            with suppress(ConnectionError, asyncio.CancelledError):
                if line := await reader.readline():
                    await self._serve(json.loads(line), reader, writer)
        except OxError as error:
            _send(writer, {"error": error.record()})
        except ValueError:
            _send(writer, {"error": _foreign().record()})
        finally:
            del self._connections[task]
            writer.close()

    async def _serve(self, greeting: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        match greeting:
            case {"protocol": protocol, "agent": str(agent), "worktree": str(worktree)}:
                if protocol != PROTOCOL or not os.path.isabs(worktree):
                    raise _foreign()
            case _:
                raise _foreign()
        caller = Caller(check_agent_name(agent), worktree)
        with self._supervisor.busy():
            if "shell" in greeting:
                return await _ShellCommand(self._supervisor, caller, reader, writer).judge(greeting["shell"])
            self._supervisor.adopt_environment(greeting.get("environment", {}), replace=False)
            _send(writer, {"protocol": PROTOCOL})
            with self._supervisor.attending(caller):
                await slow_imports.load("oxwatch.gateway.connection")
                from oxwatch.gateway.connection import Connection

                return await Connection(self._supervisor, caller, writer.transport).run(reader)


class _ShellCommand:
    """The other end of `gateway.shell`."""

    def __init__(
        self,
        supervisor: Supervisor,
        caller: Caller,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._gate = supervisor.gate
        self._caller = caller
        self._reader = reader
        self._writer = writer
        self._rechecks: list[asyncio.Future[str]] = []
        self._present = True

    async def judge(self, shell: Json) -> None:
        match shell:
            case {"command": str(command), "cwd": str(cwd), "refusal": str(reason)}:
                arguments, refusal = {"command": command, "cwd": cwd}, Refusal("hook", reason, "")
                self._gate.refuse(self._caller, SHELL_TOOL, arguments, refusal, "the shell hook")
            case {"command": str(command), "cwd": str(cwd), "preview": {"summary": str(), "expect": str()}}:
                await self._wait({"command": command, "cwd": cwd}, shell["preview"], float(shell["wait"]))
            case _:
                raise _foreign()

    async def _wait(self, arguments: Json, preview: Json, seconds: float) -> None:
        async def recheck() -> str:
            # With the hook gone nothing can run, and the command is previewed anew if it comes again.
            if not self._present:
                return str(preview["expect"])
            self._rechecks.append(asyncio.get_running_loop().create_future())
            _send(self._writer, {"recheck": True})
            return await self._rechecks[-1]

        held = asyncio.create_task(self._gate.shell(self._caller, arguments, preview, recheck, seconds))
        hearing = asyncio.create_task(self._hear())
        try:
            await asyncio.wait([held, hearing], return_when=asyncio.FIRST_COMPLETED)
        finally:
            held.cancel()
            hearing.cancel()
            outcome, _ = await asyncio.gather(held, hearing, return_exceptions=True)
            self._present = False
            for waiting in self._rechecks:
                if not waiting.done():
                    waiting.set_result(preview["expect"])
        if outcome is Action.ASK:
            _send(self._writer, {"action": "approved", "reason": "The user approved this command, once."})
        elif outcome is Action.ALLOW:
            _send(self._writer, {"action": "allowed", "reason": "A rule of the user's allows this command."})
        elif isinstance(outcome, OxError):
            _send(self._writer, {"action": "refused", "reason": str(outcome)})

    async def _hear(self) -> None:
        """Until the hook leaves."""
        while line := await self._reader.readline():
            expect = json.loads(line)["expect"]
            if not (waiting := self._rechecks.pop(0)).done():
                waiting.set_result(expect)


def _send(writer: asyncio.StreamWriter, message: Json) -> None:
    if not writer.is_closing():
        writer.write(json.dumps(message).encode() + b"\n")


def _foreign() -> OxError:
    message = "the running supervisor did not understand this oxwatch, which may be of another version"
    return OxError("protocol", message, fix="run `oxwatch stop`, and try again", code=Exit.PROJECT)
