"""The identity that seals: a person, or an agent acting for one.

An identity's folder has `key`, an Ed25519 key in OpenSSH's format, and `identity.json`, both with mode 0600.
The JSON has `version`, `name`, `email`, the public `key`, and for an agent its `certificate`.

With `--ssh-key` it also has `ssh_key` and `log_certificate`. That certificate is for the separate key in
`log-key`, and has the critical option `log-key@oxwatch`.
"""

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
    """An identity that seals commits: a person, or an agent with a delegation.

    One lives in each `OXY_HOME`.
    """

    home: Path
    name: str
    email: str
    key: PublicKey
    delegation: Delegation | None = None
    ssh_key: Path | None = None
    log_certificate: Certificate | None = None
    """Set with `ssh_key`. ssh-keygen cannot sign the log, so that key certifies a separate log key."""

    @property
    def agent(self) -> str | None:
        """The agent's name, or None for a person."""
        return self.delegation.agent if self.delegation else None

    @property
    def fingerprint(self) -> str:
        return self.key.fingerprint

    @property
    def person_key(self) -> PublicKey:
        """The person's public key. For an agent, this is the key that signed its delegation."""
        return self.delegation.certificate.issuer if self.delegation else self.key

    @property
    def label(self) -> str:
        """The identity as `Name <email>`, followed by `via AGENT` for an agent."""
        return f"{self.name} <{self.email}>" + (f" via {self.agent}" if self.agent else "")

    @cached_property
    def private_key(self) -> OwnKey | SshKey:
        """The key that signs this identity's commits."""
        return SshKey(self.ssh_key, self.key) if self.ssh_key else self._own_key(KEY_FILE, self.key)

    @cached_property
    def log_key(self) -> OwnKey:
        """The key that signs this identity's transparency log."""
        if self.log_certificate:
            return self._own_key(LOG_KEY_FILE, self.log_certificate.key)
        return self._own_key(KEY_FILE, self.key)

    @property
    def log_credential(self) -> str:
        """The public log key as a line of text, or its certificate if one ties it to a person."""
        certificate = self.delegation.certificate if self.delegation else self.log_certificate
        return (certificate or self.key).line

    def _own_key(self, file: str, expected: PublicKey) -> OwnKey:
        """Load a private key from the identity's home. Raise OxError if it is not the expected one."""
        key = OwnKey(self.home / file)
        if key.public != expected:
            message = f"{self.home / file} is not this identity's key, {expected.fingerprint}"
            raise OxError("identity", message, fix=_damaged_identity_fix(self.home), code=Exit.PROJECT)
        return key


def current_home() -> Path:
    """Return the current identity's folder: `OXY_HOME`, or else `~/.oxy`."""
    # MCP configuration files pass `~` on unexpanded.
    return Path(os.path.expanduser(os.environ.get("OXY_HOME") or "~/.oxy")).absolute()


def agents_folder() -> Path:
    return Path.home() / ".oxy-agents"


def load_signer(home: Path) -> Signer | None:
    """Load the identity in `home`, or return None if there is none. A damaged one raises OxError."""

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

    return read_record(home / IDENTITY_FILE, build, fix=_damaged_identity_fix(home))


def find_signer() -> Signer | None:
    """Return the identity in `OXY_HOME`, or None if there is none."""
    return load_signer(current_home())


def current_signer() -> Signer:
    """Return the identity in `OXY_HOME`, or raise an OxError that says how to make one."""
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
    """Return the current identity, or raise OxError if it is an agent, which may not do `action`."""
    signer = current_signer()
    refuse_agent(signer, action)
    return signer


def refuse_agent(signer: Signer | None, action: str) -> None:
    """Raise OxError if the signer is an agent, saying that only a person may do `action`."""
    if signer and signer.agent:
        message = f"an agent cannot {action}, and this is {signer.label}"
        raise OxError("agent", message, fix=f"ask {signer.name} to do it")


def identity_line() -> str:
    """Return the current identity's name and address, or a sentence on why there is no identity."""
    try:
        return current_signer().label
    except OxError as error:
        return f"Nobody: {error.message}. Fix: {error.fix}."


def _damaged_identity_fix(home: Path) -> str:
    """Return the `fix` text for an identity whose files are damaged."""
    return f"restore it from a backup, or move {home} aside and make the identity again"
