"""A running supervisor, and agents that call through it.

    async with serving(clone) as served, agent(clone, "claude") as claude:
        call = asyncio.create_task(claude.call_tool("oxy_undo", {}))
        request = await served.next_request()
        await served.control.approve(request.id, request.digest)

`configure(clone)` first puts a toy server in place of oxy and oxmutate, which saves two seconds.
"""

import asyncio
import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from oxwatch.client import lock
from oxwatch.client.launch import is_running
from oxwatch.client.repository import find_repository
from oxwatch.control.client import Control
from tests.support.workspace import Workspace

OXWATCH = [sys.executable, "-P", "-m", "oxwatch"]
TOY = [sys.executable, "-S", str(Path(__file__).with_name("toy_server.py"))]


def configure(worktree, more="", *, oxy=False, oxmutate=False, toy=(), notify=(), gated=("toy_mark",)):
    """Write the repository's config. `toy` is the toy server's flags, or None for no toy server.

    Of its tools, those in `gated` are held and the rest allowed.
    """
    state = find_repository(worktree).make_state()
    text = f"notify = {json.dumps(list(notify))}\n"
    text += (
        f"[servers.oxy]\nenabled = {json.dumps(oxy)}\n[servers.oxmutate]\nenabled = {json.dumps(oxmutate)}\n"
    )
    if toy is not None:
        text += f"[servers.toy]\ncommand = {json.dumps([*TOY, *toy])}\n"
        text += f"env = {{ TOY_MARKS = {json.dumps(str(state.parent / 'marks'))} }}\n"
        text += '[[rules]]\ntool = "toy_*"\naction = "allow"\n'
        text += "".join(f'[[rules]]\ntool = "{tool}"\naction = "ask"\n' for tool in gated)
    (state / "config.new").write_text(text + more)
    return (state / "config.new").replace(state / "config.toml")


def marks(worktree):
    """The name of each `toy_mark` that has run."""
    path = find_repository(worktree).common / "marks"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def delegate(worktree, *agents):
    """Make the user's identity, and one for each agent."""
    person = Workspace(Path(worktree))
    person.oxy("identity create", name="Test User", email="user@example.com")
    for name in agents:
        person.oxy("identity delegate", name=name)


async def until(condition, seconds=60):
    """The first true value of `condition()`, which may be async."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.02)


def text_of(result):
    """Of the library's tool result, or of a plain one."""
    blocks = result["content"] if isinstance(result, dict) else result.model_dump()["content"]
    return "\n".join(block["text"] for block in blocks)


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
        # In a container with no init, an orphan that has ended stays a zombie.
        return sys.platform != "linux" or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return False


@dataclass
class Watched:
    """A repository's supervisor, whoever started it."""

    control: Control
    process: asyncio.subprocess.Process | None = None
    events: list = field(default_factory=list)
    """What `serve --json` has printed so far."""
    _seen: int = 0

    async def next_request(self, seconds=60):
        """The oldest open request that this has not returned yet."""

        async def unseen():
            running = is_running(self.control.repository)
            return running and [r for r in await self.control.requests() if r.id > self._seen]

        request = (await until(unseen, seconds))[0]
        self._seen = request.id
        return request

    async def approve_next(self):
        request = await self.next_request()
        return await self.control.approve(request.id, request.digest)

    async def states(self):
        """Of every call, oldest first."""
        return [str(call.state) for call in reversed((await self.control.calls(limit=10_000)).calls)]

    async def reaches(self, *states):
        async def reached():
            return await self.states() == list(states)

        await until(reached)

    async def kill(self):
        """A client may start another at once."""
        repository = self.control.repository
        os.kill((killed := repository.pointer()).pid, signal.SIGKILL)
        await until(lambda: not lock.is_held(repository, lock.RUNNING) or repository.pointer() != killed)


@asynccontextmanager
async def watching(worktree):
    """For a supervisor that something else starts. It is stopped at the end."""
    repository = find_repository(worktree)
    async with Control(repository, "test") as control:
        try:
            yield Watched(control)
        finally:
            await stop_supervisor(worktree)


async def stop_supervisor(worktree):
    repository = find_repository(worktree)

    def gone():
        # A second signal tells it not to wait for running calls.
        if (held := lock.is_held(repository, lock.RUNNING)) and (pointer := repository.pointer()):
            with suppress(ProcessLookupError):
                os.kill(pointer.pid, signal.SIGTERM)
        return not held

    await until(gone)
    if pointer := repository.pointer():
        shutil.rmtree(pointer.sockets)


@asynccontextmanager
async def serving(worktree, *flags, follow=True):
    """`oxwatch serve --json`, once it is ready. Without `follow`, its later lines are read and dropped.

    Unless the flags say otherwise, it holds a call for longer than a test can take.
    """
    command = [*OXWATCH, "serve", "--json", "--hold", "600", *map(str, flags)]
    process = await asyncio.create_subprocess_exec(
        *command, cwd=worktree, stdout=subprocess.PIPE, limit=2**24
    )

    async def read(events):
        while not follow and await process.stdout.read(2**20):
            pass
        async for line in process.stdout:
            events.append(json.loads(line))

    try:
        async with watching(worktree) as watched:
            watched.process = process
            watched.events.append(json.loads(await process.stdout.readline()))
            assert watched.events[0].get("event") == "ready", watched.events
            reading = asyncio.create_task(read(watched.events))
            yield watched
        await reading
    finally:
        if process.returncode is None and not process.stdout.at_eof():
            with suppress(ProcessLookupError):
                process.kill()
        await process.wait()


def agent(worktree, name="claude", **options):
    """The official client through `oxwatch connect`; `mode="legacy"` forces the handshake."""
    from mcp import Client, StdioServerParameters

    arguments = [*OXWATCH[1:], "connect", str(worktree), "--agent", name]
    return Client(StdioServerParameters(command=OXWATCH[0], args=arguments), **options)


class PlainAgent:
    """A client of a few lines, for what the official one will not do: vanish, or send nonsense."""

    def __init__(self, process):
        self.process = process
        self.notifications = []
        self.last_id = 0
        self._answers = {}
        self._reading = asyncio.create_task(self._read())

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def expect(self, id):
        """A future of the whole answer."""
        self._answers[id] = asyncio.get_running_loop().create_future()
        return self._answers[id]

    def request(self, method, **params):
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        return self.expect(self.last_id)

    def call(self, tool, /, **arguments):
        """A future of the result; the call is sent at once."""
        answer, result = self.request("tools/call", name=tool, arguments=arguments), asyncio.Future()
        answer.add_done_callback(
            lambda _: result.done() or result.set_result(answer.result().get("result") or answer.result())
        )
        return result

    def cancel(self, id=None):
        self.send(method="notifications/cancelled", params={"requestId": id or self.last_id})

    async def close(self):
        self.process.stdin.close()
        await self._reading
        await self.process.wait()

    async def _read(self):
        async for line in self.process.stdout:
            message = json.loads(line)
            if "method" in message:
                self.notifications.append(message)
            else:
                self._answers.pop(message["id"]).set_result(message)


@asynccontextmanager
async def plain_agent(worktree, name="claude", env=None):
    process = await asyncio.create_subprocess_exec(
        *[*OXWATCH, "connect", "--agent", name],
        cwd=worktree,
        env={**os.environ, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        limit=2**26,
    )
    client = PlainAgent(process)
    try:
        info = {"name": "plain", "version": "1"}
        greeting = client.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=info
        )
        client.instructions = (await asyncio.wait_for(greeting, 90))["result"]["instructions"]
        client.send(method="notifications/initialized")
        yield client
    finally:
        await client.close()
