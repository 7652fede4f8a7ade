"""A program in a real pseudo-terminal."""

import asyncio
import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import termios
import time
from contextlib import asynccontextmanager, suppress

_SEQUENCE = re.compile(rb"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07]*\x07)")
# A session's leader takes the terminal as its own, as a login shell does.
_TAKE_TERMINAL = (
    "import fcntl,os,sys,termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])"
)


class Terminal:
    def __init__(self, descriptor, process):
        self.process = process
        self.output = bytearray()
        self._descriptor = descriptor
        self._mark = 0
        self._more = asyncio.Event()
        asyncio.get_running_loop().add_reader(descriptor, self._read)

    def _read(self):
        try:
            chunk = os.read(self._descriptor, 2**16)
        except OSError:
            chunk = b""
        if not chunk:
            asyncio.get_running_loop().remove_reader(self._descriptor)
        self.output += chunk
        self._more.set()

    @property
    def title(self):
        """It may trail what is drawn."""
        titles = re.findall(rb"\x1b\]2;([^\x07]*)\x07", self.output)
        return titles[-1].decode() if titles else None

    def forget(self):
        """From here on, `draws` looks only at what comes."""
        self._mark = len(self.output)

    def type(self, keys):
        self.forget()
        os.write(self._descriptor, keys.encode())

    async def draws(self, pattern, seconds=60):
        """Waits for a regular expression in the text that was drawn since the last key."""
        deadline = time.monotonic() + seconds
        while True:
            self._more.clear()
            text = _SEQUENCE.sub(b"", self.output[self._mark :]).decode(errors="replace")
            if found := re.search(pattern, text):
                return found
            assert time.monotonic() < deadline, f"{pattern!r} never came; the last was:\n{text[-3000:]}"
            with suppress(TimeoutError):
                await asyncio.wait_for(self._more.wait(), 1)

    async def ends(self):
        return await asyncio.wait_for(self.process.wait(), 60)


@asynccontextmanager
async def terminal(command, cwd, size=(120, 40), env=None):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
    inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
    process = await asyncio.create_subprocess_exec(
        *[sys.executable, "-S", "-c", _TAKE_TERMINAL, *map(str, command)],
        cwd=cwd,
        env={**inherited, "TERM": "xterm-256color", **(env or {})},
        stdin=theirs,
        stdout=theirs,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    os.close(theirs)
    try:
        yield Terminal(ours, process)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.send_signal(signal.SIGKILL)
        asyncio.get_running_loop().remove_reader(ours)
        os.close(ours)
        await process.wait()
