"""What this clone remembers of the logs. It is a file, so that deleting refs does not erase it.

`.git/oxy/tlog.json` has a pin, `{size, root, commit}`, for each log's ref. The remotes' copies of the logs
are under `refs/oxy/remotes/`, and the logs that a repin replaced are under `refs/oxy/superseded/`.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from oxy.git import Repository
from oxy.seals.stored import locked, read_record, write_record

LOGS = "refs/oxy/tlog/"
REMOTE_LOGS = "refs/oxy/remotes/"
SUPERSEDED = "refs/oxy/superseded/"


def copies_from(remote: str) -> str:
    """Return the prefix of the refs that hold `remote`'s logs, as they were at the last fetch or push."""
    return f"{REMOTE_LOGS}{quote(remote, safe='', errors='surrogateescape')}/"


def locate(ref: str) -> tuple[str | None, str]:
    """Split a log's ref into its remote, which is None for this clone's own copy, and the log's name."""
    if ref.startswith(LOGS):
        return None, ref.removeprefix(LOGS)
    remote, _, name = ref.removeprefix(REMOTE_LOGS).partition("/")
    return unquote(remote, errors="surrogateescape"), name


@dataclass(frozen=True)
class Pin:
    """A signed state of a transparency log that this clone has seen. The log must go on containing it."""

    size: int
    root: str
    commit: str


@dataclass
class LogState:
    """This clone's pins, and which logs are its own."""

    folder: str = ""
    clone: str = ""
    written: list[str] = field(default_factory=list)
    """The logs that this clone has written, and so pushes."""
    pins: dict[str, Pin] = field(default_factory=dict)
    """The pin of each copy of a log, by its ref."""
    accepted: dict[str, str] = field(default_factory=dict)
    """Refs whose damage a person has accepted, and the commit at which they did."""

    def start_new_logs(self) -> None:
        """Give this clone a new random id, so that later entries go to new logs."""
        self.clone = secrets.token_hex(6)


def read_state(repo: Repository) -> LogState:
    """Read this clone's pins and the names of its own logs, from `tlog.json`."""

    def build(record: Any) -> LogState:
        pins = {ref: Pin(int(pin["size"]), pin["root"], pin["commit"]) for ref, pin in record["pins"].items()}
        return LogState(record["folder"], record["clone"], [*record["written"]], pins, {**record["accepted"]})

    fix = "delete it; this clone then forgets its pins, and pins the logs as it next finds them"
    return read_record(repo.state_dir / "tlog.json", build, fix=fix) or LogState()


@contextmanager
def editing_state(repo: Repository) -> Iterator[LogState]:
    """Yield this clone's log state under a lock, and save it afterwards if it changed.

    It has its own lock, because `tlog verify` pins without the write lock.
    """
    with locked(repo.state_dir):
        state = read_state(repo)
        before = asdict(state)
        yield state
        if (after := asdict(state)) != before:
            write_record(repo.state_dir / "tlog.json", after)
