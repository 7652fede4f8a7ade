"""The locks that make a supervisor the only one of its repository. The kernel frees them if it dies."""

import fcntl
from typing import BinaryIO

from oxwatch.supervisor.places import Repository

RUNNING = "lock"
SUCCESSOR = "successor.lock"
"""Held by `serve` while it takes over, so that no bridge starts another supervisor in the gap."""


def take(repository: Repository, name: str, mode: int = fcntl.LOCK_EX) -> BinaryIO | None:
    """The lock lasts until the file is closed."""
    file = (repository.make_state() / name).open("ab")
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_held(repository: Repository, name: str) -> bool:
    file = take(repository, name, fcntl.LOCK_SH)
    if file:
        file.close()
    return file is None
