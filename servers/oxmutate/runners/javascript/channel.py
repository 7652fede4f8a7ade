"""Lines of JSON to and from Node processes, over named pipes, which reach vitest's workers too."""

import json
import os
import selectors
import signal
import subprocess
from pathlib import Path
from typing import Any

from oxmutate.runners.javascript.deadline import Deadline
from oxmutate.timing import slowdown
from oxmutate.workspace import signal_group

Message = dict[str, Any]
_PIPES = ("events", "jobs", "orders")


class Channel:
    """The named pipes to one Node process group, which last as long as that group does."""

    def __init__(self, folder: Path) -> None:
        self._pipes = {}
        for name in _PIPES:
            (folder / name).unlink(missing_ok=True)
            os.mkfifo(folder / name, 0o600)
            # Holding both ends, we never wait to open it and never see it close.
            self._pipes[name] = os.open(folder / name, os.O_RDWR | os.O_NONBLOCK)
        self._unsent = dict.fromkeys(_PIPES, b"")
        self._unread = b""
        self._ended, self.lifeline = os.pipe()
        """The process holds this open, so that its end wakes us."""
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._pipes["events"], selectors.EVENT_READ)
        self._selector.register(self._ended, selectors.EVENT_READ)

    def attach(self, process: subprocess.Popen[bytes]) -> None:
        """Connect the channel to the process that was just started with its `lifeline`."""
        self.process = process
        os.close(self.lifeline)

    def send(self, pipe: str, message: Message | None) -> None:
        """Queue a message for the named pipe, and write as much as fits without waiting."""
        self._unsent[pipe] += json.dumps(message).encode() + b"\n"
        self._flush()

    def receive(self, deadline: Deadline) -> Message:
        """Wait for the next event, or return `exited` if the process ends and `expired` at the deadline."""
        while b"\n" not in self._unread:
            exited = self.process.poll() is not None
            try:
                self._unread += os.read(self._pipes["events"], 1 << 16)
            except BlockingIOError:
                if exited:
                    return {"event": "exited", "code": self.process.returncode}
                if deadline.has_passed(self._slowdown):
                    return {"event": "expired"}
                self._selector.select(0.001 if self._flush() else 0.05)
        line, _, self._unread = self._unread.partition(b"\n")
        try:
            return dict(json.loads(line))
        except ValueError:
            # A worker died in the middle of a line, and the host's report of that came after it.
            return {"event": "ended", "reason": "the worker died"}

    def close(self) -> None:
        self._selector.close()
        for descriptor in (self._ended, *self._pipes.values()):
            os.close(descriptor)

    def _slowdown(self) -> float:
        """Measure the machine's load with the process paused, so that its own spinning earns it no time."""
        try:
            signal_group(self.process.pid, signal.SIGSTOP)
            return slowdown()
        finally:
            signal_group(self.process.pid, signal.SIGCONT)

    def _flush(self) -> bool:
        """Write as much of the queued messages as the pipes take. Returns whether any is left."""
        for name, data in self._unsent.items():
            try:
                self._unsent[name] = data and data[os.write(self._pipes[name], data) :]
            except BlockingIOError:
                continue
        return any(self._unsent.values())
