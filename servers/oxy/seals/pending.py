"""Seals and pushes that may yet take effect, and are owed an entry in the transparency log if they do."""

import hashlib
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from oxy.git import Repository
from oxy.seals.signer import Signer
from oxy.seals.stored import read_record, write_record


@dataclass(frozen=True)
class Pending:
    """A seal that plain git was given or, with `remote`, a push that oxy began."""

    commit: str
    bookmark: str | None
    rebasing: bool = False
    remote: str | None = None
    before: str | None = None
    forced: bool | None = None


@dataclass(frozen=True)
class Noted:
    """A stored `Pending`, with whose it is and since when."""

    path: Path
    home: Path
    fingerprint: str
    time: float
    pending: Pending


def note(repo: Repository, signer: Signer, pending: Pending) -> Path:
    """A second try at the same thing replaces the note of the first."""
    name = hashlib.sha256(ascii((pending.commit, pending.bookmark, pending.remote)).encode()).hexdigest()
    path = repo.state_dir / "pending" / f"{name[:32]}.json"
    whose = {"home": str(signer.home), "fingerprint": signer.fingerprint, "time": time.time()}
    write_record(path, {**whose, "pending": asdict(pending)})
    return path


def noted(repo: Repository, warnings: list[str]) -> list[Noted]:
    """Oldest first. A damaged note is reported once, and removed."""
    found = []
    for path in (repo.state_dir / "pending").glob("*.json"):

        def build(record: Any, path: Path = path) -> Noted:
            pending = Pending(**record["pending"])
            bytes.fromhex(pending.commit)
            return Noted(path, Path(record["home"]), record["fingerprint"], float(record["time"]), pending)

        if each := read_record(path, build, fix=None):
            found.append(each)
        elif path.exists():
            path.unlink()
            warnings.append(f"{path} was damaged, so the transparency log may lack one seal or push")
    return sorted(found, key=lambda each: each.time)
