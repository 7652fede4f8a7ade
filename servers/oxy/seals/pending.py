"""Notes of seals and pushes that get an entry in the transparency log once they have taken effect.

They wait in `.git/oxy/pending/` for up to 30 days. A seal made through plain git is logged once its commit
is on a ref, by the next oxy command that writes anything or reads the log.
"""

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
    """A seal or a push that is not in the transparency log yet, because it may still fail.

    Without `remote` it is a seal that plain git asked for. With `remote` it is a push that oxy began.
    """

    commit: str
    bookmark: str | None
    rebasing: bool = False
    remote: str | None = None
    before: str | None = None
    forced: bool | None = None


@dataclass(frozen=True)
class Noted:
    """A `Pending` as stored on disk, with its file, its signer and when it was written."""

    path: Path
    home: Path
    fingerprint: str
    time: float
    pending: Pending


def save_pending(repo: Repository, signer: Signer, pending: Pending) -> Path:
    """Store a pending seal or push for the transparency log, and return the file's path.

    A second try at the same thing replaces the first one's file.
    """
    name = hashlib.sha256(ascii((pending.commit, pending.bookmark, pending.remote)).encode()).hexdigest()
    path = repo.state_dir / "pending" / f"{name[:32]}.json"
    whose = {"home": str(signer.home), "fingerprint": signer.fingerprint, "time": time.time()}
    write_record(path, {**whose, "pending": asdict(pending)})
    return path


def load_pending(repo: Repository, warnings: list[str]) -> list[Noted]:
    """Return the stored pending seals and pushes, oldest first. A damaged file is reported and removed."""
    found = []
    for path in (repo.state_dir / "pending").glob("*.json"):

        def build(record: Any, path: Path = path) -> Noted:
            """Validate a stored JSON record, and convert it to a pending seal or push."""
            pending = Pending(**record["pending"])
            bytes.fromhex(pending.commit)
            return Noted(path, Path(record["home"]), record["fingerprint"], float(record["time"]), pending)

        if each := read_record(path, build, fix=None):
            found.append(each)
        elif path.exists():
            path.unlink()
            warnings.append(f"{path} was damaged, so the transparency log may lack one seal or push")
    return sorted(found, key=lambda each: each.time)
