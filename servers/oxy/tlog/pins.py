"""What this clone remembers of the logs. It is a file, so that deleting refs does not erase it."""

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
    """The prefix of the refs that hold what `remote` had at the last fetch or push."""
    return f"{REMOTE_LOGS}{quote(remote, safe='', errors='surrogateescape')}/"


def locate(ref: str) -> tuple[str | None, str]:
    """A copy's remote (None for this clone's own copy), and its log's name."""
    if ref.startswith(LOGS):
        return None, ref.removeprefix(LOGS)
    remote, _, name = ref.removeprefix(REMOTE_LOGS).partition("/")
    return unquote(remote, errors="surrogateescape"), name


@dataclass(frozen=True)
class Pin:
    """A checkpoint that this clone has seen, which a log must go on holding."""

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
    """By ref."""
    accepted: dict[str, str] = field(default_factory=dict)
    """Refs whose damage a person has accepted, and the commit at which they did."""

    def start_new_logs(self) -> None:
        self.clone = secrets.token_hex(6)


def read_state(repo: Repository) -> LogState:
    def build(record: Any) -> LogState:
        pins = {ref: Pin(int(pin["size"]), pin["root"], pin["commit"]) for ref, pin in record["pins"].items()}
        return LogState(record["folder"], record["clone"], [*record["written"]], pins, {**record["accepted"]})

    fix = "delete it; this clone then forgets its pins, and pins the logs as it next finds them"
    return read_record(repo.state_dir / "tlog.json", build, fix=fix) or LogState()


@contextmanager
def editing_state(repo: Repository) -> Iterator[LogState]:
    """Saves what changed. It has its own lock, because `tlog verify` pins without the write lock."""
    with locked(repo.state_dir):
        state = read_state(repo)
        before = asdict(state)
        yield state
        if (after := asdict(state)) != before:
            write_record(repo.state_dir / "tlog.json", after)
