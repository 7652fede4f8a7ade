"""A run's temporary folder and child processes, neither of which outlives it."""

import os
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oxkit import git
from oxmutate import reaper
from oxmutate.copies import Copy, Tree
from oxmutate.surroundings import surround

# The child enrols itself before it runs, so there is no moment at which a killed run could lose it.
_ENROL = ': > "$1/$$" || exit 125; ulimit -c 0; ulimit -d "$2" 2>/dev/null; shift 2; exec "$@"'
_OUTPUT_KEPT = 16_384


@dataclass(frozen=True)
class Ended:
    code: int | None
    """None when it ran out of time."""
    output: str
    """The end of its stdout and stderr."""
    seconds: float


def inherited_environment() -> dict[str, str]:
    """What tests get of ours. A git hook's variables would lead their git commands out of the copy."""
    return {name: value for name, value in git.environment().items() if not name.startswith("OXMUTATE_")}


def exports_for_the_loader(variables: Mapping[str, str]) -> str:
    """Shell commands that set `DYLD_*` again, since macOS takes those away from /bin/sh."""
    names = (name for name in variables if name.startswith("DYLD_") and name.isidentifier())
    return "".join(f"export {name}={shlex.quote(variables[name])}; " for name in names)


class Workspace:
    """Makes copies and starts processes. Every method may be called from any thread."""

    def __init__(self, folder: Path, tree: Tree) -> None:
        self.folder = folder
        self.tree = tree
        self.groups = folder / "groups"
        """A worker that starts a process group of its own creates a file here, named for the group's id,
        and removes it when the group has ended."""

    def scratch(self) -> Path:
        """A new empty folder, outside every copy."""
        return Path(tempfile.mkdtemp(prefix="", dir=self.folder))

    def copy(self) -> Copy:
        """A new private copy of the project, at its own place in its repository."""
        tree = self.tree
        places = surround(tree.root, tree.top, self.scratch())
        links = {path: str(places.get(Path(to), to)) for path, to in tree.links.items()}
        return Copy(replace(tree, links=links), places[tree.root])

    def spawn(
        self,
        command: str | Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str] | None = None,
        memory_mb: int | None = None,
        **streams: Any,
    ) -> subprocess.Popen[bytes]:
        """Start a process group; end it with `stop`. A string is a shell command, and `env` adds to ours.

        `streams` are Popen's `stdin`, `stdout`, `stderr` (each /dev/null unless given) and `pass_fds`.
        """
        variables = {**inherited_environment(), "CI": "1", "PWD": str(cwd), **(env or {})}
        restore = exports_for_the_loader(variables)
        argv = ["/bin/sh", "-c", restore + command] if isinstance(command, str) else command
        limit = str(memory_mb * 1024) if memory_mb else "hard"
        for stream in ("stdin", "stdout", "stderr"):
            streams.setdefault(stream, subprocess.DEVNULL)
        return subprocess.Popen(
            ["/bin/sh", "-c", restore + _ENROL, "oxmutate", str(self.groups), limit, *argv],
            cwd=cwd,
            env=variables,
            start_new_session=True,
            **streams,
        )

    def stop(self, process: subprocess.Popen[bytes]) -> None:
        """Kill the process's whole group, wait for it, and close its pipes."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError), process:
            pass
        process.wait()
        (self.groups / str(process.pid)).unlink(missing_ok=True)

    def run(
        self,
        command: str | Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str] | None = None,
        memory_mb: int | None = None,
        seconds: float | None = None,
    ) -> Ended:
        """Run a command to its end, or for `seconds` at most."""
        started = time.monotonic()
        process = self.spawn(
            command, cwd=cwd, env=env, memory_mb=memory_mb, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert process.stdout
        pipe, output = process.stdout.fileno(), b""
        readable = select.poll()
        readable.register(pipe, select.POLLIN)
        try:
            # The pipe's end says nothing: a server that a test started may hold it open.
            while seconds is None or time.monotonic() - started < seconds:
                if not readable.poll(50):
                    if process.poll() is not None:
                        break
                elif chunk := os.read(pipe, 65_536):
                    output = (output + chunk)[-_OUTPUT_KEPT:]
                    if len(chunk) < 65_536 and not readable.poll(0) and process.poll() is not None:
                        break
                else:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.05)
                        break
            return Ended(process.poll(), output.decode(errors="replace"), time.monotonic() - started)
        finally:
            self.stop(process)

    def halt(self) -> None:
        """Kill every process, and let no other start."""
        with suppress(FileNotFoundError):
            reaper.kill_groups(str(self.groups.rename(self.folder / "halted")))


@contextmanager
def open_workspace(tree: Tree) -> Iterator[Workspace]:
    # Tests get a TMPDIR inside this folder. Under macOS's own, a socket's path there would be too long.
    parent = "/tmp" if tempfile.gettempdir().startswith("/var/folders/") else None
    folder = Path(tempfile.mkdtemp(prefix="oxmutate-", dir=parent)).resolve()
    workspace = Workspace(folder, tree)
    workspace.groups.mkdir()
    command = [sys.executable, "-I", "-S", reaper.__file__, str(folder)]
    quiet = subprocess.DEVNULL
    # Leaving the block closes the reaper's stdin, as our death would, and waits for it.
    with subprocess.Popen(
        command, cwd="/", stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ):
        yield workspace
