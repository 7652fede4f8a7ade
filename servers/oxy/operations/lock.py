"""The one lock that writes take, in git's common directory. The kernel frees it if its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from oxkit import OxError
from oxy.git import Repository
from oxy.git.process import LOCK_VARIABLE, holding

WAIT_SECONDS = 300


@contextmanager
def write_lock(repo: Repository, wait: float = WAIT_SECONDS) -> Iterator[None]:
    """A thread that holds it may take it again."""
    if holding.descriptors:
        yield
        return
    repo.state_dir.mkdir(exist_ok=True)
    descriptor = os.open(repo.state_dir / "lock", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        _acquire(descriptor, wait)
        holding.descriptors, holding.token = (descriptor,), os.urandom(8).hex()
        os.pwrite(descriptor, holding.token.encode(), 0)
        yield
    finally:
        holding.descriptors, holding.token = (), ""
        # Closing alone would leave it held by any child that inherited it.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _acquire(descriptor: int, wait: float) -> None:
    deadline = time.monotonic() + wait
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.pread(descriptor, 16, 0).decode(errors="replace")
        if holder and holder == os.environ.get(LOCK_VARIABLE):
            message = "a git hook cannot write with oxy while the oxy command that started it is writing"
            raise OxError("locked", message, fix="move that call to a post-commit hook")
        if time.monotonic() >= deadline:
            message = "another oxy command is writing to this repository"
            raise OxError(
                "locked", message, fix="try again when it has finished; one of its hooks may be slow"
            )
        time.sleep(0.01)
