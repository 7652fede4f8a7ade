"""A run's temporary folder and child processes, neither of which outlives it."""

import os
import re
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from oxkit import git
from oxmutate import landlock, reaper
from oxmutate.copies import Copy, Tree, is_environment
from oxmutate.neighbours import Neighbours
from oxmutate.replicas import Replicas
from oxmutate.surroundings import folders_above

# The child enrols itself before it runs, so there is no moment at which a killed run could lose it.
_ENROL = ': > "$1/$$" || exit 125; ulimit -c 0; ulimit -d "$2" 2>/dev/null; shift 2; exec "$@"'
_OUTPUT_KEPT = 16_384
_COPY_PREFIX = "copy-"


@dataclass(frozen=True)
class Ended:
    """How a process ended: its exit code, the end of its output, and how long it ran."""

    code: int | None
    """None when it ran out of time."""
    output: str
    """The end of its stdout and stderr."""
    seconds: float


def inherited_environment() -> dict[str, str]:
    """Return our environment variables as tests get them, without `OXMUTATE_*` and git's own.

    A git hook's variables would lead a test's git commands out of the copy.
    """
    return {name: value for name, value in git.environment().items() if not name.startswith("OXMUTATE_")}


def exports_for_the_loader(variables: Mapping[str, str]) -> str:
    """Shell commands that set `DYLD_*` again, since macOS takes those away from /bin/sh."""
    names = (name for name in variables if name.startswith("DYLD_") and name.isidentifier())
    return "".join(f"export {name}={shlex.quote(variables[name])}; " for name in names)


class Workspace:
    """Makes copies, and starts processes that cannot harm the real project. Any thread may call it.

    `protected` are more real paths that must not change, and `writable` the user's exceptions.
    """

    def __init__(
        self, folder: Path, tree: Tree, protected: Collection[Path] = (), writable: Collection[Path] = ()
    ) -> None:
        self.folder = folder
        self.tree = tree
        self.groups = folder / "groups"
        """A worker that starts a process group of its own creates a file here, named for the group's id,
        and removes it when the group has ended."""
        self._replicas = None if landlock.is_available() else Replicas(folder / "replicas", writable)
        self._neighbours = Neighbours(tree, self._replicas)
        self._protected = {*protected, *self._neighbours.reached}
        self._writable = [folder, Path("/dev"), *writable]
        self._starters: dict[frozenset[Path], ThreadPoolExecutor] = {}
        self._installations = cache(_python_installations)
        self._lock = threading.Lock()
        self._variables = {"TMPDIR": str(self.scratch())}
        if _has_uv_environment(tree):
            # `uv run` would install the copy into the project's environment.
            self._variables["UV_NO_SYNC"] = "1"

    def scratch(self) -> Path:
        """Create an empty temporary folder, outside every copy."""
        return Path(tempfile.mkdtemp(prefix="", dir=self.folder))

    def copy(self) -> Copy:
        """Make a new private copy of the project, at its own place in its repository."""
        return self._neighbours.copy(Path(tempfile.mkdtemp(prefix=_COPY_PREFIX, dir=self.folder)))

    def real_path(self, path: str | Path) -> str:
        """Like `os.path.realpath`, but a copy or replica of a neighbour gives its original."""
        resolved = os.path.realpath(path)
        if not resolved.startswith(f"{self.folder}/"):
            return resolved
        if self._replicas and resolved.startswith(f"{self._replicas.folder}/"):
            return resolved.removeprefix(str(self._replicas.folder))
        scratch = self.folder / Path(resolved).relative_to(self.folder).parts[0]
        is_copy = scratch.name.startswith(_COPY_PREFIX)
        return str(self._neighbours.original(Path(resolved), scratch)) if is_copy else resolved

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
        variables = {**inherited_environment(), **self._variables, "PWD": str(cwd), **(env or {})}
        variables = {name: self._in_replicas(value) for name, value in variables.items()}
        restore = exports_for_the_loader(variables)
        argv = ["/bin/sh", "-c", restore + command] if isinstance(command, str) else command
        limit = str(memory_mb * 1024) if memory_mb else "hard"
        for stream in ("stdin", "stdout", "stderr"):
            streams.setdefault(stream, subprocess.DEVNULL)
        enrol = ["/bin/sh", "-c", restore + _ENROL, "oxmutate", str(self.groups), limit]
        words = [*enrol, *map(self._in_replicas, argv)]

        def start() -> subprocess.Popen[bytes]:
            return subprocess.Popen(words, cwd=cwd, env=variables, start_new_session=True, **streams)

        if self._replicas:
            return start()
        programs = [os.path.dirname(argv[0]), *variables.get("PATH", "").split(os.pathsep)]
        return self._starter(frozenset().union(*map(self._installations, programs))).submit(start).result()

    def _starter(self, environments: frozenset[Path]) -> ThreadPoolExecutor:
        """Return a thread that Landlock restricts, for starting processes that inherit the restriction."""
        with self._lock:
            if environments not in self._starters:
                thread, protected = ThreadPoolExecutor(1), self._protected | environments
                thread.submit(landlock.restrict_this_thread, protected, self._writable).result()
                self._starters[environments] = thread
            return self._starters[environments]

    def _in_replicas(self, text: str) -> str:
        """Replace each path of a Python environment in an argument or a variable with that of its replica."""
        for real, replica in self._replicas.environments.items() if self._replicas else ():
            whole_path = rf"(?<![\w./-]){re.escape(str(real))}(?![\w.-])"
            text = re.sub(whole_path, str(replica).replace("\\", r"\\"), text)
        return text

    def stop(self, process: subprocess.Popen[bytes]) -> None:
        """Kill the process's whole group, wait for it, and close its pipes."""
        signal_group(process.pid, signal.SIGKILL)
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


def _has_uv_environment(tree: Tree) -> bool:
    folders = (tree.root, *folders_above(tree.root, tree.top))
    return "UV_PROJECT_ENVIRONMENT" in os.environ or any((folder / ".venv").exists() for folder in folders)


def _python_installations(programs: str) -> frozenset[Path]:
    """Return the Python environment whose `bin` folder is `programs`, and the Python that it was made
    from."""
    if not os.path.isabs(programs) or not os.path.exists(python := Path(programs, "python3")):
        return frozenset()
    prefixes = {python.parent.resolve().parent, python.resolve().parent.parent}
    return frozenset(it for it in prefixes if is_environment(str(it)) or any(it.glob("lib/python*/os.py")))


@contextmanager
def open_workspace(
    tree: Tree, protected: Collection[Path] = (), writable: Collection[Path] = ()
) -> Iterator[Workspace]:
    """Create a run's workspace. Its processes and its folder are removed on exit, even after SIGKILL."""
    # Tests get a TMPDIR inside this folder. Under macOS's own, a socket's path there would be too long.
    parent = "/tmp" if tempfile.gettempdir().startswith("/var/folders/") else None
    folder = Path(tempfile.mkdtemp(prefix="oxmutate-", dir=parent)).resolve()
    (folder / "groups").mkdir()
    command = [sys.executable, "-I", "-S", reaper.__file__, str(folder)]
    quiet = subprocess.DEVNULL
    # Leaving the block closes the reaper's stdin, as our death would, and waits for it.
    with subprocess.Popen(
        command, cwd="/", stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ):
        yield Workspace(folder, tree, protected, writable)


def signal_group(group: int, number: int) -> None:
    """Send a signal to a process group, unless it has already ended."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
