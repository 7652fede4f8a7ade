"""Reach a repository's supervisor, starting one when none runs. Light, for the bridge and the hook."""

import json
import select
import socket
import subprocess
import sys
import time

from oxwatch.client.repository import Pointer, Repository, fail, plain_environment

PROTOCOL = 1
"""Of the line of JSON that opens each connection to the agents' socket."""

START_SECONDS = 45.0


def dial(pointer: Pointer | None) -> socket.socket | None:
    """A connection to the agents' socket, if a supervisor listens there."""
    if pointer is None:
        return None
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(pointer.agent_socket))
    except OSError:
        connection.close()
        return None
    return connection


def is_running(repository: Repository) -> bool:
    connection = dial(repository.pointer())
    if connection:
        connection.close()
    return connection is not None


def reach(repository: Repository, patience: float = START_SECONDS) -> socket.socket:
    """Like `dial`, but it starts a supervisor, which exits when it has no client and no open request."""
    deadline = time.monotonic() + patience
    while (connection := dial(repository.pointer())) is None:
        if time.monotonic() >= deadline:
            fix = f"try again; if it stays so, read {repository.log} and run `oxwatch serve`"
            fail("no-supervisor", "the supervisor did not start in time", fix)
        if _lock_is_free(repository):
            _start(repository, deadline)
        else:
            time.sleep(0.03)
    return connection


def ensure_running(repository: Repository) -> None:
    reach(repository).close()


def _lock_is_free(repository: Repository) -> bool:
    """False while a supervisor starts or drains, or `serve` waits to take over."""
    from oxwatch.client.lock import RUNNING, SUCCESSOR, is_held

    return not (is_held(repository, SUCCESSOR) or is_held(repository, RUNNING))


def _start(repository: Repository, deadline: float) -> None:
    with repository.log.open("ab") as log:
        # The shell exits at once, so the supervisor is nobody's child to reap, or to kill with its tree.
        starter = subprocess.Popen(
            ["/bin/sh", "-c", '"$0" -P -m oxwatch.daemon "$1" &', sys.executable, repository.worktree],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd="/",
            env=plain_environment(),
            start_new_session=True,
        )
    with starter:
        assert starter.stdout
        if not select.select([starter.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
            return
        line = starter.stdout.readline()
    if not line:
        fail("no-supervisor", "the supervisor ended as it started", f"read {repository.log}")
    if error := json.loads(line).get("error"):
        fail(**error)
