"""The trusted keys in OpenSSH's allowed_signers format, which is what stock git verifies against."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from oxy.git import Repository
from oxy.seals.delegation import Delegation
from oxy.seals.evidence import CERTIFICATE_HEADER, delegations_in
from oxy.seals.identities import local_agents
from oxy.seals.keys import PublicKey
from oxy.seals.trust import Trust

_CHUNK = 1_000


@dataclass(frozen=True)
class AllowedSigner:
    """One line of an allowed_signers file."""

    principal: str
    via: str | None
    fingerprint: str
    line: str


def allowed_signers(repo: Repository | None, warnings: list[str]) -> list[AllowedSigner]:
    """People, then their agents. Seals are by bare keys, so a `cert-authority` line would match none."""
    trust = Trust.load(repo)
    signers = [
        AllowedSigner(person.email, None, key.fingerprint, f'{person.email} namespaces="git" {key.line}')
        for key, person in trust.people.items()
        if not trust.revocation(key)
    ]
    found = [agent.delegation for agent in local_agents(warnings) if agent.delegation]
    by_key: dict[tuple[PublicKey, PublicKey], list[Delegation]] = {}
    for each in (*found, *(_in_history(repo) if repo else ())):
        by_key.setdefault((each.certificate.key, each.certificate.issuer), []).append(each)
    for (key, issuer), delegations in by_key.items():
        if issuer in trust.people and key not in trust.people and not trust.revocation(key, issuer):
            email, agent = trust.people[issuer].email, delegations[0].agent
            line = f'{email} namespaces="git"{_validity(delegations)} {key.line} via {agent}'
            signers.append(AllowedSigner(email, agent, key.fingerprint, line))
    return signers


def _in_history(repo: Repository) -> Iterator[Delegation]:
    """A teammate's agents are known only from the certificates in their commits."""
    head = ["HEAD"] if repo.refs.get("HEAD") else []
    ids = repo.text("rev-list", "--branches", "--remotes", "--tags", *head, "--").split()
    seen = set()
    for start in range(0, len(ids), _CHUNK):
        for commit in repo.objects.read_many(ids[start : start + _CHUNK]):
            if commit and CERTIFICATE_HEADER in commit.data:
                for delegation in delegations_in(commit.data):
                    if delegation.certificate.blob not in seen:
                        seen.add(delegation.certificate.blob)
                        yield delegation


def _validity(delegations: list[Delegation]) -> str:
    """Through the last renewal's last second. In local time: OpenSSH reads UTC only from 9.1."""
    ends = [each.expires for each in delegations if each.expires is not None]
    if len(ends) < len(delegations):
        return ""
    return time.strftime(',valid-before="%Y%m%d%H%M%S"', time.localtime(max(ends) - 1))
