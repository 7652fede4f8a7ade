"""The locks that make a supervisor the only one of its repository. The kernel frees them if it dies."""

import fcntl
import time
from typing import BinaryIO

from oxwatch.client.repository import Repository

RUNNING = "lock"
SUCCESSOR = "successor.lock"
"""Held by `serve` while it takes over, so that no bridge starts another supervisor in the gap."""


def take(
    repository: Repository, name: str, *, patience: float = 0, mode: int = fcntl.LOCK_EX
) -> BinaryIO | None:
    """The lock lasts until the file is closed. Others hold it for an instant, to see whether it is free."""
    file = (repository.make_state() / name).open("ab")
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                file.close()
                return None
            time.sleep(0.01)
        else:
            return file


def is_held(repository: Repository, name: str) -> bool:
    file = take(repository, name, mode=fcntl.LOCK_SH)
    if file:
        file.close()
    return file is None
