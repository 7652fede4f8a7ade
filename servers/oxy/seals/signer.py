"""The identity that seals: a person, or an agent acting for one."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from oxkit import Exit, OxError
from oxy.seals.certificates import Certificate
from oxy.seals.delegation import AGENT_NAME, Delegation
from oxy.seals.keys import PublicKey
from oxy.seals.private_keys import OwnKey, SshKey
from oxy.seals.stored import read_record

IDENTITY_FILE = "identity.json"
KEY_FILE = "key"
LOG_KEY_FILE = "log-key"


@dataclass(frozen=True)
class Signer:
    """The identity in one `OXY_HOME`."""

    home: Path
    name: str
    email: str
    key: PublicKey
    delegation: Delegation | None = None
    ssh_key: Path | None = None
    log_certificate: Certificate | None = None
    """With `ssh_key`: ssh-keygen cannot sign a checkpoint, so that key certifies one that can."""

    @property
    def agent(self) -> str | None:
        return self.delegation.agent if self.delegation else None

    @property
    def fingerprint(self) -> str:
        return self.key.fingerprint

    @property
    def person_key(self) -> PublicKey:
        return self.delegation.certificate.issuer if self.delegation else self.key

    @property
    def label(self) -> str:
        return f"{self.name} <{self.email}>" + (f" via {self.agent}" if self.agent else "")

    @cached_property
    def private_key(self) -> OwnKey | SshKey:
        return SshKey(self.ssh_key, self.key) if self.ssh_key else self._own_key(KEY_FILE, self.key)

    @cached_property
    def log_key(self) -> OwnKey:
        if self.log_certificate:
            return self._own_key(LOG_KEY_FILE, self.log_certificate.key)
        return self._own_key(KEY_FILE, self.key)

    @property
    def log_credential(self) -> str:
        """The log key, as a certificate where that is what ties it to a person."""
        certificate = self.delegation.certificate if self.delegation else self.log_certificate
        return (certificate or self.key).line

    def _own_key(self, file: str, expected: PublicKey) -> OwnKey:
        key = OwnKey(self.home / file)
        if key.public != expected:
            message = f"{self.home / file} is not this identity's key, {expected.fingerprint}"
            raise OxError("identity", message, fix=_restore(self.home), code=Exit.PROJECT)
        return key


def current_home() -> Path:
    # MCP configuration files pass `~` on unexpanded.
    return Path(os.path.expanduser(os.environ.get("OXY_HOME") or "~/.oxy")).absolute()


def agents_folder() -> Path:
    return Path.home() / ".oxy-agents"


def load_signer(home: Path) -> Signer | None:
    def build(record: Any) -> Signer:
        key, delegation, ssh_key, log_certificate = PublicKey.from_line(record["key"]), None, None, None
        if "certificate" in record:
            delegation = Delegation.read(Certificate.from_line(record["certificate"]))
            if delegation.certificate.key != key:
                raise ValueError("its certificate is for another key")
        if "ssh_key" in record:
            ssh_key = Path(record["ssh_key"])
            log_certificate = Certificate.from_line(record["log_certificate"])
        return Signer(home, record["name"], record["email"], key, delegation, ssh_key, log_certificate)

    return read_record(home / IDENTITY_FILE, build, fix=_restore(home))


def find_signer() -> Signer | None:
    return load_signer(current_home())


def current_signer() -> Signer:
    if signer := find_signer():
        return signer
    home = current_home()
    if home.parent == agents_folder() and AGENT_NAME.fullmatch(home.name):
        message = f"the agent {home.name} has no identity, so it can read but not seal"
        fix = f"the person it works for runs `oxy identity delegate {home.name}`"
    else:
        message = f"there is no identity in {home}"
        fix = 'run `oxy identity create --name "Your Name" --email you@example.com`'
    raise OxError("no-identity", message, fix=fix, code=Exit.PROJECT)


def current_person(action: str) -> Signer:
    """The current identity, for what only a person may do."""
    signer = current_signer()
    refuse_agent(signer, action)
    return signer


def refuse_agent(signer: Signer | None, action: str) -> None:
    if signer and signer.agent:
        message = f"an agent cannot {action}, and this is {signer.label}"
        raise OxError("agent", message, fix=f"ask {signer.name} to do it")


def identity_line() -> str:
    """The first line of `oxy identity show`, or why there is none."""
    try:
        return current_signer().label
    except OxError as error:
        return f"Nobody: {error.message}. Fix: {error.fix}."


def _restore(home: Path) -> str:
    return f"restore it from a backup, or move {home} aside and make the identity again"
