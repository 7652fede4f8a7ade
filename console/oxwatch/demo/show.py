"""Run the demo around the console, and leave nothing behind."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oxwatch.demo.stage import Stage
from oxwatch.programs import command_line
from oxwatch.supervisor.launch import ensure_running
from oxwatch.supervisor.lock import RUNNING, is_held
from oxwatch.supervisor.places import Repository, find_repository

_PATIENCE = 10.0


def run_demo(pace: float) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _leave)
    with tempfile.TemporaryDirectory(prefix="oxwatch-demo-", ignore_cleanup_errors=True) as folder:
        stage = Stage(Path(folder).resolve())
        # The console and the supervisor find their settings and keys through this process's environment.
        environment = stage.environment()
        os.environ.clear()
        os.environ.update(environment)
        stage.build()
        with _supervised(find_repository(stage.repository)), _agent(stage, pace) as narration:
            from oxwatch.tui.launch import open_console

            open_console(stage.repository, guide=narration)


def _leave(number: int, frame: object) -> None:
    # A closing terminal sends more than one signal, and the second must not cut the cleaning short.
    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


@contextmanager
def _supervised(repository: Repository) -> Iterator[None]:
    try:
        ensure_running(repository)
        yield
    finally:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if (pointer := repository.pointer()) and is_held(repository, RUNNING):
                with suppress(ProcessLookupError):
                    os.kill(pointer.pid, number)
            deadline = time.monotonic() + _PATIENCE
            while is_held(repository, RUNNING) and time.monotonic() < deadline:
                time.sleep(0.02)


@contextmanager
def _agent(stage: Stage, pace: float) -> Iterator[Callable[[], str]]:
    """Gives the last thing that it said."""
    said = ["A scripted agent is connecting."]
    with (stage.folder / "agent.log").open("w+") as log:
        agent = subprocess.Popen(
            command_line("oxwatch.demo.agent", str(stage.folder), str(pace)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )

    def listen() -> None:
        for line in agent.stdout or ():
            said.append(line.rstrip("\n"))
        said.append(f"The demo's agent ended. {log.name} says why; `q` leaves.")

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    with agent:
        try:
            yield lambda: said[-1]
        finally:
            agent.terminate()
            listener.join(_PATIENCE)
