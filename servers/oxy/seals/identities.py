"""Make identities, and issue, renew, list and revoke delegations. No key is ever overwritten.

In `~/.oxy-agents/`, `.revoked.json` lists the revoked fingerprints, and `.retired/` keeps the folders of
agents that got a new key.
"""

import time
from pathlib import Path

from oxkit import OxError
from oxkit.errors import usage_error
from oxy.seals.certificates import FOREVER, Terms
from oxy.seals.delegation import AGENT_NAME, CLOCK_SKEW, Delegation, delegation_terms
from oxy.seals.keys import PublicKey
from oxy.seals.private_keys import OwnKey, SshKey
from oxy.seals.scope import Scope
from oxy.seals.signer import IDENTITY_FILE, KEY_FILE, LOG_KEY_FILE, Signer, agents_folder, load_signer
from oxy.seals.stored import VERSION, locked, read_record, write_private, write_record

LOG_KEY_OPTION = "log-key@oxwatch"


def create_identity(home: Path, name: str, email: str, ssh_key: Path | None = None) -> Signer:
    """Create a person's identity in `home`, with a new key or their own SSH key. Refuse if one exists."""
    with locked(home):
        if existing := load_signer(home):
            message = f"{home} already holds the identity {existing.label}"
            raise OxError("identity-exists", message, fix="keep it, or set OXY_HOME to another folder")
        if ssh_key is None:
            return _save(Signer(home, name, email, OwnKey.create(home / KEY_FILE).public))
        key = SshKey.find(ssh_key)
        terms = Terms("log", int(time.time()) - CLOCK_SKEW, FOREVER, {LOG_KEY_OPTION: str(VERSION)})
        certificate = key.certify(OwnKey.create(home / LOG_KEY_FILE).public, email, terms)
        return _save(Signer(home, name, email, key.public, ssh_key=ssh_key, log_certificate=certificate))


def delegate(person: Signer, agent: str, scope: Scope, lifetime: int | None) -> Signer:
    """Create an agent's identity, with its own key and a certificate that `person` signs.

    If the name has a revoked identity, that one is moved aside. Any other existing identity is an error.
    """
    home = _agent_home(agent)
    with locked(home.parent):
        if existing := load_signer(home):
            if existing.fingerprint not in locally_revoked():
                fix = (
                    f"change its scope or expiry with `oxy identity renew {agent}`, "
                    f"or run `oxy identity revoke {agent}` first to give it a new key"
                    if existing.person_key == person.key
                    else f"choose another name, or move {home} aside"
                )
                raise OxError("identity-exists", f"{home} already holds {existing.label}", fix=fix)
            retired = home.parent / ".retired"
            retired.mkdir(mode=0o700, exist_ok=True)
            home.rename(retired / f"{agent}-{existing.key.blob[-8:].hex()}")
        return _certify(person, home, OwnKey.create(home / KEY_FILE).public, scope, lifetime)


def renew(person: Signer, agent: Signer, scope: Scope, lifetime: int | None) -> Signer:
    """Give an agent's key a new certificate with this scope and lifetime, unless it is revoked."""
    if agent.fingerprint in locally_revoked():
        fix = f"give it a new key with `oxy identity delegate {agent.agent}`"
        raise OxError("revoked", f"the delegation to {agent.agent} was revoked", fix=fix)
    return _certify(person, agent.home, agent.key, scope, lifetime)


def revoke(agent: Signer) -> None:
    """Add an agent's key to this machine's list of revoked keys."""
    with locked(agents_folder()):
        write_record(_revocations_file(), {"revoked": sorted({*locally_revoked(), agent.fingerprint})})


def locally_revoked() -> frozenset[str]:
    """Return the fingerprints of the keys that were revoked on this machine.

    The list lies beside the agents' homes, so that deleting a home revives no key.
    """
    fix = "correct it, or delete it and revoke those agents again"
    revoked = read_record(_revocations_file(), lambda record: frozenset(record["revoked"]), fix=fix)
    return revoked or frozenset()


def local_agents(warnings: list[str]) -> list[Signer]:
    """Return every agent with a home on this machine, whoever delegated to it."""
    agents = []
    for file in sorted(agents_folder().glob(f"[!.]*/{IDENTITY_FILE}")):
        try:
            if (signer := load_signer(file.parent)) and signer.delegation:
                agents.append(signer)
        except OxError as error:
            warnings.append(f"{error.message}; {error.fix}")
    return agents


def agent_of(person: Signer, agent: str) -> tuple[Signer, Delegation]:
    """Return the identity and the delegation of one of this person's agents, or raise OxError."""
    signer = load_signer(_agent_home(agent))
    if not signer or not signer.delegation or signer.person_key != person.key:
        fix = f"see `oxy identity list`, or run `oxy identity delegate {agent}`"
        raise OxError("no-delegation", f"{person.label} has no delegation to {agent}", fix=fix)
    return signer, signer.delegation


def _agent_home(agent: str) -> Path:
    if not AGENT_NAME.fullmatch(agent):
        fix = "use up to 64 lower-case letters, digits, - and _, starting with a letter or digit"
        raise usage_error(f"{agent[:80]!r} is not an agent's name", fix=fix)
    return agents_folder() / agent


def _revocations_file() -> Path:
    return agents_folder() / ".revoked.json"


def _certify(person: Signer, home: Path, key: PublicKey, scope: Scope, lifetime: int | None) -> Signer:
    """Sign a delegation for an agent's key, and save the agent's identity in `home`."""
    certificate = person.private_key.certify(key, person.email, delegation_terms(home.name, scope, lifetime))
    # A copy for `ssh-keygen -L`.
    write_private(home / f"{KEY_FILE}-cert.pub", certificate.line + "\n")
    return _save(Signer(home, person.name, person.email, key, Delegation.read(certificate)))


def _save(signer: Signer) -> Signer:
    """Write the signer's `identity.json`, and return the signer."""
    record = {"name": signer.name, "email": signer.email, "key": signer.key.line}
    if signer.delegation:
        record["certificate"] = signer.delegation.certificate.line
    if signer.log_certificate:
        record |= {"ssh_key": str(signer.ssh_key), "log_certificate": signer.log_certificate.line}
    write_record(signer.home / IDENTITY_FILE, record)
    return signer
