"""See what tests do: the statements that they run, the sources that they read, and what they share."""

from __future__ import annotations

import _posixsubprocess
import builtins
import linecache
import mmap
import os
import sys
from resource import RUSAGE_SELF, getrusage
from time import perf_counter
from types import FrameType
from typing import Any

from .loader import Loader
from .messages import Setup, Step
from .probes import HITS

_SPAWNS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.fork", "os.forkpty"}
_WRITES = {"os.mkdir": 0, "os.rename": 1, "os.symlink": 1, "os.link": 1, "sqlite3.connect": 0}
_THREADS = {"_thread.start_new_thread", "_thread.start_joinable_thread"}
_EVENTS = frozenset({"open", "socket.bind", "socket.connect", *_SPAWNS, *_WRITES, *_THREADS})
_READ_FOR_OTHERS = {
    "linecache",
    "tokenize",
    "inspect",
    "codecs",
    "pathlib",
    "importlib",
    "_frozen_importlib_external",
}
# These read source only to show it or to find examples in docstrings.
_HARMLESS_READERS = {"_pytest", "_py_warnings", "doctest", "hypothesis", "logging", "traceback", "warnings"}
_OURS = __name__.partition(".")[0]


class Watch:
    def __init__(self, setup: Setup, loader: Loader) -> None:
        self.on = True
        self.shared = ""
        self._setup, self._loader = setup, loader
        self._private = os.path.dirname(setup.groups)
        self._hits_file = f"{setup.scratch}/hits"
        self._hits: mmap.mmap | None = None
        self._spawned = self._reached_out = self._files_probed = self._serves = False
        self._since, self._waits = perf_counter(), 0

    def install(self) -> None:
        get_lines, fork_exec = linecache.getlines, _posixsubprocess.fork_exec

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in _EVENTS and self.on:
                self._see(event, args)

        # A cached source is read with no `open`, and multiprocessing spawns with no audit event.
        def get_lines_seen(filename: str, module_globals: Any = None) -> list[str]:
            audit("open", (filename, "r", os.O_RDONLY))
            return get_lines(filename, module_globals)

        def fork_exec_seen(*args: Any) -> int:
            audit("os.exec", ())
            return fork_exec(*args)

        sys.addaudithook(audit)
        linecache.getlines = get_lines_seen
        _posixsubprocess.fork_exec = fork_exec_seen

    def start_probes(self) -> None:
        with open(self._hits_file, "w+b") as file:
            file.truncate(self._setup.probe_count)
            self._hits = mmap.mmap(file.fileno(), 0)
        setattr(builtins, HITS, self._hits)

    def step(self, name: str, outcome: str) -> Step:
        """All that happened since the last step."""
        seconds, hits = perf_counter() - self._since, []
        at = -1
        while self._hits is not None and (at := self._hits.find(b"\1", at + 1)) >= 0:
            self._hits[at] = 0
            hits.append(at)
        read, waits = sorted(self._loader.read), getrusage(RUSAGE_SELF).ru_nvcsw
        step = Step(name, outcome, seconds, hits, read, self._spawned, self._reached_out, waits > self._waits)
        self._waits = waits
        self._loader.read, self._since = set(), perf_counter()
        self._spawned = self._reached_out = False
        return step

    def _see(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            if args[2] & (os.O_WRONLY | os.O_RDWR):
                self._see_write(args[0])
            else:
                self._see_read(args[0])
        elif event in _WRITES:
            self._see_write(args[_WRITES[event]])
        elif event in _SPAWNS:
            self._spawned = self._reached_out = True
            if self._hits is not None and not self._files_probed:
                self._files_probed = True
                self._loader.write_probed_files(self._hits_file)
        else:
            self._reached_out = True
            if event not in _THREADS:
                self._see_address(event, args[1])

    def _see_read(self, target: object) -> None:
        if not (filename := _filename(target)).endswith(".py"):
            return
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals is globals():
            frame = frame.f_back
        while frame and (_package(frame) in _READ_FOR_OTHERS or frame.f_globals is globals()):
            frame = frame.f_back
        harmless = frame and _package(frame) in (_OURS, *_HARMLESS_READERS)
        if frame and frame.f_globals.get("__name__") == "_pytest.assertion.rewrite":
            harmless = False
        if not harmless and (path := self._loader.source_at(filename)):
            self._loader.read.add(path)

    def _see_write(self, target: object) -> None:
        filename = _filename(target)
        if (
            filename
            and "__pycache__" not in filename
            and not filename.startswith(("/dev/", "file:", ":memory:"))
        ):
            self._reached_out = True
            filename = os.path.realpath(filename)
            if not filename.startswith(self._private) and not os.path.isdir(filename):
                self.shared = self.shared or filename

    def _see_address(self, event: str, address: object) -> None:
        if not isinstance(address, tuple):
            self._see_write(address)
        elif event == "socket.bind" and address[1:2] == (0,):
            self._serves = True
        elif event == "socket.bind" or not self._serves:
            self.shared = self.shared or ":".join(map(str, address[:2]))


def _filename(target: object) -> str:
    """Empty for a descriptor, or anything else that names no file."""
    name = os.fsdecode(target) if isinstance(target, (str, bytes, os.PathLike)) else ""
    return "" if "\0" in name else name


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
