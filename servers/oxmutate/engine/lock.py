"""One run at a time."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oxkit import Exit, OxError

# Long enough for a run that was just cancelled to clear up.
_PATIENCE = 1.0


@contextmanager
def only_run(folder: Path) -> Iterator[None]:
    """Locks the folder itself, so there is no lock file to leave behind, and a killed run holds nothing."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        deadline = time.monotonic() + _PATIENCE
        while not _take(descriptor):
            if time.monotonic() > deadline:
                fix = "wait for that run to end, or stop it, then run this command again"
                raise OxError("busy", f"oxmutate is already running in {folder}", fix=fix, code=Exit.PROJECT)
            time.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        # NFS cannot lock a folder. Two runs there waste time, but each has its own copies.
        pass
    return True
