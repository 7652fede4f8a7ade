"""A worker as oxmutate sees it: a copy of the project, and paused runs of the suite to fork trials from."""

import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any
from zlib import crc32

from oxmutate.language import Job
from oxmutate.runners.python.command import SuiteCommand
from oxmutate.runners.python.folders import Entry, Folders
from oxmutate.runners.python.shortcuts import Shortcut
from oxmutate.runners.python.worker import messages
from oxmutate.runners.python.worker.messages import CLEAN, Order, Result, Setup
from oxmutate.workspace import signal_group

# The package gets a name that no project has, and its folder stays off the path.
BOOT = """
import sys
if sys.path[0] == "": del sys.path[0]
sys.modules["_oxmutate"] = package = type(sys)("_oxmutate")
package.__path__ = [sys.argv[1]]
"""
_START = f"{BOOT}from _oxmutate.start import main; main(int(sys.argv[2]))"

_SHARED_PROCESS_SECONDS = 0.4
_ASK_PERSONALITY, _ADDR_NO_RANDOMIZE = -1, 0x0040000

Limit = Callable[[float], bool]
"""Given the seconds waited so far, whether that is too long."""


def no_limit(waited: float) -> bool:
    """The `Limit` that never runs out."""
    return False


class WorkerLost(Exception):
    """A worker's process has died, or no longer answers."""


def probe_bases(job: Job) -> tuple[dict[str, int], int]:
    """Number the probes, one for each line: return each file's first number, and the total."""
    lines = {mutant.source.path: len(mutant.source.lines) for mutant in job.mutants}
    bases = list(accumulate(lines.values(), initial=0))
    return dict(zip(lines, bases, strict=False)), bases[-1] + 1


class _Channel:
    """The socket to one server, and the files that its forks must find."""

    def __init__(self) -> None:
        self.ours, self.theirs = socket.socketpair()
        self.files: Sequence[Entry] = ()
        self._pending = b""
        self._readable = select.poll()
        self._readable.register(self.ours, select.POLLIN)

    def send(self, message: object) -> None:
        try:
            self.ours.sendall(messages.encode(message))
        except OSError as error:
            raise WorkerLost from error

    def receive(self, limit: Limit = no_limit) -> Any:
        """Wait for the next message.

        Raises TimeoutError past the limit, and WorkerLost if the socket ends.
        """
        started = time.monotonic()
        while b"\n" not in self._pending:
            if self._readable.poll(500):
                try:
                    chunk = self.ours.recv(65_536)
                except OSError as error:
                    raise WorkerLost from error
                if not chunk:
                    raise WorkerLost
                self._pending += chunk
            elif limit(time.monotonic() - started):
                raise TimeoutError
        line, _, self._pending = self._pending.partition(b"\n")
        return json.loads(line)

    def branch(self, order: Order) -> tuple["_Channel", int]:
        """Have the server fork a process with a channel of its own. Also returns that one's pid."""
        self.send(order)
        self.receive()
        other = _Channel()
        with other.theirs:
            socket.send_fds(self.ours, [b"."], [other.theirs.fileno()])
            return other, self.receive()

    def close(self) -> None:
        self.ours.close()
        self.theirs.close()


class Worker:
    """A copy of the project and the paused test processes (servers) from which trials are forked.

    The cold server is paused before any source was loaded. A warm server, if there is one, has collected the
    tests and is past the first `position` of them. Only one thread may use a worker at a time.
    """

    def __init__(self, job: Job, command: SuiteCommand, number: int) -> None:
        self._label = f"ox{crc32(os.fsencode(command.root)):08x}_{number}"
        self._is_interrupted = False
        self.position = 0
        self.fork_point = 0
        """How far its first server has gone through the imports."""
        self.startup_seconds = 0.0
        self.has_leftovers = False
        """The worker's trials have made something outside the workspace, such as a test database."""
        self.may_warm = True
        """False once a server has turned out unfit to fork after collecting."""
        self._job, self._command = job, command
        self._process: subprocess.Popen[bytes] | None = None
        self._cold: _Channel | None = None
        self._warm: _Channel | None = None
        self._shared_process: tuple[_Channel, int] | None = None
        self._early = False

    @property
    def is_started(self) -> bool:
        return self._cold is not None

    @property
    def is_warm(self) -> bool:
        return self._warm is not None

    @property
    def root(self) -> Path:
        """The folder of the worker's copy."""
        return self._folders.copy.root

    def start(self) -> str:
        """Start the cold server in a new copy, and return its state. Only a CLEAN worker can be used."""
        state = self._start()
        if state == messages.UNCLEAN and not self._early:
            self._early = True
            state = self._start()
        if state != CLEAN:
            self.stop()
        return state

    def stop(self) -> None:
        """End all of the worker's processes."""
        self.stop_warm_server()
        if self._cold:
            self._cold.close()
        if self._process:
            self._job.workspace.stop(self._process)
        self._cold, self._process, self.fork_point = None, None, 0

    def interrupt(self) -> None:
        """Kill the worker from another thread, so that its present and later calls raise WorkerLost."""
        self._is_interrupted = True
        if process := self._process:
            signal_group(process.pid, signal.SIGKILL)

    def warm_up(self, collect: Order, limit: Limit) -> bool:
        """Start a warm server in place of any other. False if it is unfit to fork."""
        if self.fork_point and self.start() != CLEAN:
            raise WorkerLost
        self.stop_warm_server()
        self._warm = self._ready(self._cold).branch(collect)[0]
        return self._stays_clean(self._warm, limit)

    def advance(self, tests: Sequence[int], how: Order, limit: Limit) -> bool:
        """Have the warm server run these tests itself, so that later forks start after them.

        Returns False if they left something that forks would share. The warm server is then gone.
        """
        assert self._warm
        self._end_shared_process()
        self._ready(self._warm).send(how._replace(action=messages.ADVANCE, tests=tests))
        self.position = tests[-1] + 1
        return self._stays_clean(self._warm, limit)

    def import_until(self, point: int, how: Order, limit: Limit) -> bool:
        """Let the cold server import up to a fork point.

        If it is then unfit to fork, restart it and return False.
        """
        assert self._cold
        self.stop_warm_server()
        self._ready(self._cold).send(how)
        self.fork_point = point
        return self._stays_clean(self._cold, limit)

    def stop_warm_server(self) -> None:
        """End the warm server."""
        self._end_shared_process()
        if self._warm:
            self._warm.close()
        self._warm, self.position = None, 0

    def run(self, order: Order, limit: Limit, warm: bool = False, text: str | None = None) -> Result:
        """Fork a trial and wait for its result.

        `text` is written to the mutated file for any process to see.
        """
        channel = self._ready(self._warm if warm else self._cold)
        if order.mutated and text is not None:
            self._folders.copy.write(order.mutated, text)
        channel.send(order)
        event, pid = channel.receive()
        if event != "started":
            raise WorkerLost
        try:
            code = channel.receive(limit)[1]
        except TimeoutError:
            _give_up(pid, channel)
            code = -signal.SIGXCPU
        finally:
            self._end_group(pid)
        result = self._read_result(code)
        self.has_leftovers |= result.has_leftovers
        self._tidy_or_stop()
        return result

    def run_in_shared_process(self, order: Order, limit: Limit) -> Result:
        """Try a mutant in a fork of the warm server that outlasts it. The file on disk stays as it is."""
        server = self._ready(self._warm)
        self._shared_process = self._shared_process or server.branch(Order(messages.SHARE, traced=True))
        channel, result = self._shared_process[0], Result(messages.UNSURE)
        with suppress(WorkerLost, TimeoutError):
            channel.send(order)
            result = messages.decode_result(channel.receive(lambda waited: waited > _SHARED_PROCESS_SECONDS))
            if result.left_state:
                # The shared process tears its fixtures down, and then closes the channel.
                channel.receive(limit)
        if result.left_state:
            self._end_shared_process()
            self._tidy_or_stop()
        return result

    def _end_shared_process(self) -> None:
        if self._shared_process:
            (channel, pid), self._shared_process = self._shared_process, None
            channel.close()
            self._end_group(pid)

    def _end_group(self, pid: int) -> None:
        signal_group(pid, signal.SIGKILL)
        (self._job.workspace.groups / str(pid)).unlink(missing_ok=True)

    def _tidy_or_stop(self) -> None:
        """Undo a trial's writes to the copy, or stop the worker if that fails."""
        try:
            self._folders.tidy()
        except OSError:
            # The mutant has wrecked the copy, so the next trial gets another.
            self.stop()

    def _start(self) -> str:
        """Make a new copy, start a cold server in it, and return the state that it reports."""
        self.stop()
        if self._is_interrupted:
            raise WorkerLost
        job, started = self._job, time.monotonic()
        self._folders, self._scratch = Folders(job.workspace), job.workspace.scratch()
        temporary = str(self._folders.temporary)
        self._cold = channel = _Channel()
        descriptor = channel.theirs.fileno()
        with _fixed_addresses():
            self._process = job.workspace.spawn(
                [
                    self._command.interpreter,
                    "-c",
                    _START,
                    os.path.dirname(messages.__file__),
                    str(descriptor),
                ],
                cwd=self.root,
                env={**self._command.environment(self.root), "TMPDIR": temporary},
                memory_mb=job.memory_mb,
                pass_fds=[descriptor],
                **({"stderr": None, "stdout": 2} if os.environ.get("OXMUTATE_WORKER_OUTPUT") else {}),
            )
        channel.theirs.close()
        assert self._command.framework
        probes, probe_count = probe_bases(job)
        setup = Setup(
            framework=self._command.framework,
            arguments=self._command.arguments,
            script=self._command.script,
            project=str(self._command.root),
            scratch=str(self._scratch),
            groups=str(job.workspace.groups),
            probes=probes,
            probe_count=probe_count,
            temporary=temporary,
            label=self._label,
            pause_early=self._early,
            direct_calls=job.uses(Shortcut.DIRECT_CALLS),
            quick_hashing=job.uses(Shortcut.QUICK_HASHING),
        )
        try:
            channel.send(setup)
            state: str = channel.receive()
        except WorkerLost:
            return messages.CRASHED
        self.startup_seconds = time.monotonic() - started
        return self._settle(channel, state)

    def _stays_clean(self, server: _Channel, limit: Limit) -> bool:
        """Wait for a server to pause, and return whether it can be forked. If not, restart the worker."""
        with suppress(WorkerLost, TimeoutError):
            if self._settle(server, server.receive(limit)) == CLEAN:
                return True
        # The server's threads and children may go on using the copy, so the worker starts afresh.
        if self.start() != CLEAN:
            raise WorkerLost
        return False

    def _settle(self, server: _Channel, state: str) -> str:
        """Save the files that a paused server has made, for its forks, and return its final state."""
        if state not in (CLEAN, messages.SPAWNED):
            return state
        with suppress(OSError):
            files = self._folders.set_aside()
            # Another process may have made them from a source, which then would hold no mutant.
            if files is not None and (state == CLEAN or not any(file.content for file in files)):
                server.files = files
                return CLEAN
        return messages.UNCLEAN

    def _ready(self, server: _Channel | None) -> _Channel:
        """Restore the files that a server's forks must find, and return the server."""
        assert server
        try:
            self._folders.put_back(server.files)
        except OSError as error:
            raise WorkerLost from error
        return server

    def _read_result(self, code: int) -> Result:
        """Read the result that a trial wrote, or else derive one from its exit code."""
        path = self._scratch / "result"
        try:
            return messages.decode_result(json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError):
            if code < 0:
                return Result(messages.TIMED_OUT if code == -signal.SIGXCPU else messages.CRASHED)
            # The code under test ended the process itself.
            return Result(messages.FAILED if code else messages.UNSURE)
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def _fixed_addresses() -> Iterator[None]:
    """Turn off address randomisation for processes that this thread starts, where Linux allows it.

    The order of a set can depend on the address of None.
    """
    personality = getattr(ctypes.CDLL(None), "personality", lambda _: -1)
    usual = personality(_ASK_PERSONALITY)
    personality(usual | _ADDR_NO_RANDOMIZE)
    try:
        yield
    finally:
        personality(usual)


def _give_up(trial: int, channel: _Channel) -> None:
    """End a trial. It gets a moment to say which test hung, and to tear its fixtures down."""
    with suppress(ProcessLookupError):
        os.kill(trial, messages.GIVE_UP)
    try:
        channel.receive(lambda waited: waited > messages.TEARDOWN_SECONDS)
    except TimeoutError:
        signal_group(trial, signal.SIGKILL)
        channel.receive()
