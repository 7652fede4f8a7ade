"""Seal a commit, within the signer's rights."""

import time
from collections.abc import Iterable
from contextlib import suppress

from oxkit import OxError
from oxy.git import RawCommit, Repository
from oxy.seals.changed_paths import changed_paths
from oxy.seals.evidence import CERTIFICATE_HEADER, SIGNATURE_HEADERS
from oxy.seals.identities import locally_revoked
from oxy.seals.policy import Policy, policy_in_force
from oxy.seals.signer import Signer
from oxy.seals.trust import Trust


def check_may_seal(signer: Signer, bookmark: str | None, paths: Iterable[str] = ()) -> None:
    """What can be refused without a commit to look at, against the clock. A person may seal anything."""
    delegation = signer.delegation
    if not delegation:
        return
    agent, scope = delegation.agent, delegation.scope
    if signer.fingerprint in locally_revoked():
        fix = f"ask {signer.name} for a new one: `oxy identity delegate {agent}`"
        raise OxError("revoked", f"the delegation to {agent} was revoked", fix=fix)
    if lapse := delegation.lapse(time.time()):
        raise OxError("expired", lapse, fix=f"ask {signer.name} to run `oxy identity renew {agent}`")
    if not scope.covers_bookmark(bookmark):
        place = f"the bookmark {bookmark}" if bookmark else "a detached HEAD"
        allowed = " ".join(scope.bookmarks)
        fix = f"work on a bookmark that matches {allowed}, or ask {signer.name} to widen the scope"
        raise OxError("out-of-scope", f"{place} is outside {agent}'s scope, which is {allowed}", fix=fix)
    if objection := scope.objection(paths):
        fix = f"leave that out, and ask {signer.name} to commit it"
        raise OxError("out-of-scope", f"{agent} may not seal this: {objection}", fix=fix)


def check_not_revoked(signer: Signer, policy: Policy) -> None:
    if reason := Trust(policy, {}, frozenset()).revocation(signer.key, signer.person_key):
        fix = "use an identity with a new key: see `oxy identity --help`"
        raise OxError("revoked", f"{signer.label} can no longer seal: {reason}", fix=fix)


def seal_commit(repo: Repository, signer: Signer, raw: bytes, bookmark: str | None) -> str:
    """Write `raw` with a new seal in place of any old one, and return its id. No ref moves."""
    check_may_seal(signer, bookmark)
    policy = Policy()
    # The commit that mends a broken policy has to be possible.
    with suppress(OxError):
        policy = policy_in_force(repo)
    check_not_revoked(signer, policy)
    commit = RawCommit.parse(raw).without(CERTIFICATE_HEADER, *SIGNATURE_HEADERS.values())
    if signer.delegation:
        if lapse := signer.delegation.lapse(commit.committer.time):
            fix = "unset GIT_COMMITTER_DATE, and check the clock"
            raise OxError("expired", f"by the commit's date, {lapse}", fix=fix)
        commit = commit.with_header(CERTIFICATE_HEADER, signer.delegation.certificate.line.encode())
    signature = signer.private_key.sign(commit.encode()).rstrip(b"\n")
    sealed = commit.with_header(SIGNATURE_HEADERS[repo.object_format], signature)
    id = repo.objects.write("commit", sealed.encode())
    if signer.delegation:
        paths = changed_paths(repo, {id: commit.parents}).get(id)
        if paths is None:
            message = (
                "the scope cannot be checked, because this shallow clone lacks what the commit builds on"
            )
            raise OxError("shallow", message, fix="run `git fetch --unshallow`")
        check_may_seal(signer, bookmark, paths)
    return id
