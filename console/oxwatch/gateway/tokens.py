"""Bearer tokens for Streamable HTTP: one for each agent, of which only a hash is stored."""

import fcntl
import hashlib
import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from oxkit import Exit, OxError
from oxwatch.client.repository import Repository, check_agent_name

VERSION = 1


@dataclass(frozen=True)
class Grant:
    agent: str
    worktree: str
    created: float
    sha256: str


def fingerprint(token: str) -> str:
    """A token has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()


class Tokens:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._path = repository.state / "tokens.json"

    def grants(self) -> list[Grant]:
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["version"] > VERSION:
                message = (
                    f"{self._path} has version {stored['version']}, and this oxwatch reads up to {VERSION}"
                )
                raise OxError("newer", message, fix="upgrade oxwatch", code=Exit.PROJECT)
            return [Grant(**each) for each in stored["tokens"]]
        except FileNotFoundError:
            return []
        except (ValueError, KeyError, TypeError):
            fix = "delete it, and make new tokens with `oxwatch token NAME`"
            raise OxError("tokens", f"{self._path} is damaged", fix=fix, code=Exit.PROJECT) from None

    def issue(self, agent: str) -> tuple[str, bool]:
        """The token, and whether it replaces one."""
        token = "oxw_" + secrets.token_urlsafe(32)
        grant = Grant(
            check_agent_name(agent), str(self._repository.worktree), time.time(), fingerprint(token)
        )
        with self._editing() as grants:
            replaced = grants.pop(agent, None)
            grants[agent] = grant
        return token, replaced is not None

    def revoke(self, agent: str) -> None:
        with self._editing() as grants:
            if grants.pop(agent, None) is None:
                raise OxError("no-token", f"{agent} has no token", fix="see `oxwatch token --list`")

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Grant]]:
        with (self._repository.make_state() / "tokens.lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            grants = {grant.agent: grant for grant in self.grants()}
            yield grants
            draft = self._path.with_suffix(".new")
            draft.touch(mode=0o600)
            with draft.open("w") as file:
                json.dump(
                    {"version": VERSION, "tokens": [asdict(g) for g in grants.values()]}, file, indent=2
                )
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
