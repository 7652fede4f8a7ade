"""Lines of JSON to and from Node processes, over named pipes, which reach vitest's workers too."""

import json
import os
import selectors
import subprocess
import time
from hashlib import sha256
from pathlib import Path
from typing import Any

Message = dict[str, Any]
_PIPES = ("events", "jobs", "orders")


class Channel:
    """Lasts as long as one process group."""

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
        self.process = process
        os.close(self.lifeline)

    def send(self, pipe: str, message: Message | None) -> None:
        self._unsent[pipe] += json.dumps(message).encode() + b"\n"
        self._flush()

    def receive(self, deadline: "Deadline") -> Message:
        """The next event. Two are our own: `exited` and `expired`."""
        while b"\n" not in self._unread:
            exited = self.process.poll() is not None
            try:
                self._unread += os.read(self._pipes["events"], 1 << 16)
            except BlockingIOError:
                if exited:
                    return {"event": "exited", "code": self.process.returncode}
                if deadline.has_passed():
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

    def _flush(self) -> bool:
        """Whether anything is still to be sent."""
        for name, data in self._unsent.items():
            try:
                self._unsent[name] = data and data[os.write(self._pipes[name], data) :]
            except BlockingIOError:
                continue
        return any(self._unsent.values())


class Deadline:
    """A time limit that stretches by as much as the machine is overloaded."""

    def __init__(self, seconds: float | None) -> None:
        self._started = time.monotonic()
        self._seconds, self._stretched = seconds, False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def has_passed(self) -> bool:
        if self._seconds is None or self.elapsed < self._seconds:
            return False
        if self._stretched:
            return True
        self._seconds, self._stretched = self._seconds * slowdown(), True
        return self.elapsed >= self._seconds


def slowdown() -> float:
    """How many times longer work takes now than it would with a processor to itself."""
    started, spent, block = time.monotonic(), time.thread_time(), bytes(1 << 22)
    while time.thread_time() - spent < 0.05:
        # Hashing lets other threads run, so this measures the machine and not the interpreter's lock.
        sha256(block)
    return (time.monotonic() - started) / (time.thread_time() - spent)
