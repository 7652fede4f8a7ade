"""What a commit's own bytes prove, before any question of trust.

A seal is an SSHSIG signature in the namespace `git`, in the header `gpgsig` or `gpgsig-sha256`, by an
Ed25519, ECDSA, RSA (SHA-2) or FIDO key. An agent's commit also has the signed header
`oxy-certificate TYPE BASE64`, which is ignored if it is for another key.

git does not let a signing program add a header. So a seal made through plain git carries the certificate
inside the signature, and that one wins over a header. The signature does not cover it there: anyone can swap
it for another certificate of the same key, though that changes the commit's id.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from oxkit import OxError
from oxy.seals import sshsig
from oxy.seals.certificates import Certificate
from oxy.seals.delegation import DELEGATION_OPTION, Delegation
from oxy.seals.keys import PublicKey

CERTIFICATE_HEADER = b"oxy-certificate"
SIGNATURE_HEADERS = {"sha1": b"gpgsig", "sha256": b"gpgsig-sha256"}

_SHARE = 125
_SIGNATURE = re.compile(rb"\n(gpgsig(?:-sha256)?) (.*(?:\n .*)*)")
_CERTIFICATE = re.compile(rb"\n%s (.*)" % CERTIFICATE_HEADER)
_PARENTS = re.compile(rb"tree .*((?:\nparent [0-9a-f]+)*)")
_DATE = re.compile(rb"\ncommitter .*> *([0-9]{1,18})")


@dataclass(frozen=True)
class Unsealed:
    """A commit with no SSH signature."""

    reason: str


@dataclass(frozen=True)
class Broken:
    """A commit whose signature or certificate does not hold."""

    reason: str
    fix: str = "do not build on it: ask its author to check its contents and seal it again"


@dataclass(frozen=True)
class Signed:
    """A commit with a valid signature, whether or not anyone trusts the key."""

    key: PublicKey
    delegation: Delegation | None
    date: int
    parents: tuple[str, ...]

    @property
    def person_key(self) -> PublicKey:
        """The key of the person behind the seal: an agent's issuer, or else the signing key itself."""
        return self.delegation.certificate.issuer if self.delegation else self.key


Evidence = Unsealed | Broken | Signed


def examine_all(raws: Sequence[bytes], object_format: str) -> list[Evidence]:
    """Verify many commits' signatures, and return the evidence for each, in order.

    Most of the time goes in OpenSSL, which releases the interpreter's lock, so threads help.
    """

    def examine_share(start: int) -> list[Evidence]:
        """Verify one thread's batch of commits, from index `start`."""
        return [examine(raw, object_format) for raw in raws[start : start + _SHARE]]

    if len(raws) <= _SHARE:
        return examine_share(0)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        return list(chain.from_iterable(pool.map(examine_share, range(0, len(raws), _SHARE))))


def examine(raw: bytes, object_format: str) -> Evidence:
    """Verify a raw commit's signature and certificate, without asking whether the key is trusted."""
    # Only small commits are remembered, which bounds the memory of a server that runs all day.
    return (_examine if len(raw) < 8_192 else _examine.__wrapped__)(raw, object_format)


@lru_cache(maxsize=2_048)
def _examine(raw: bytes, object_format: str) -> Evidence:
    """Verify a raw commit's signature and certificate. This is the cached part of `examine`."""
    head, gap, message = raw.partition(b"\n\n")
    header = SIGNATURE_HEADERS[object_format]
    parts = _SIGNATURE.split(head)
    signatures = [value for name, value in zip(parts[1::3], parts[2::3], strict=True) if name == header]
    if not signatures:
        return Unsealed("it has no signature")
    if len(signatures) > 1:
        return Broken("it has more than one signature")
    if signatures[0].startswith((b"-----BEGIN PGP ", b"-----BEGIN SIGNED MESSAGE")):
        return Unsealed("its signature is OpenPGP or X.509, which oxy does not check")
    head = b"".join(parts[::3])
    try:
        key = sshsig.verify(signatures[0], head + gap + message)
    except ValueError as problem:
        return Broken(f"its signature is not valid: {problem}")
    try:
        delegation = _delegation_in_signature(signatures[0]) or _delegation_in_headers(key, head)
    except ValueError as problem:
        return Broken(f"its certificate is not valid: {problem}")
    except OxError as newer:
        return Broken(newer.message, newer.fix)
    # A signature header that is moved above a `parent` line still verifies, but git then ignores that
    # parent. So the committer's line, which follows the parents, must come before the signature.
    date, parents = _DATE.search(parts[0]), _PARENTS.match(head)
    if not date or not parents:
        return Broken("it is not a well-formed commit")
    return Signed(key, delegation, int(date[1]), tuple(parents[1].decode().split()[1::2]))


def delegations_in(raw: bytes) -> Iterator[tuple[Delegation, bool]]:
    """Yield each valid delegation in a raw commit, and whether it is in the signature or in a header.

    It does not matter who sealed the commit.
    """
    head = raw.partition(b"\n\n")[0]
    for line in _CERTIFICATE.findall(head):
        with suppress(ValueError, OxError):
            yield _delegation(line), False
    for _, signature in _SIGNATURE.findall(head):
        with suppress(ValueError, OxError):
            if delegation := _delegation_in_signature(signature):
                yield delegation, True


def _delegation_in_signature(signature: bytes) -> Delegation | None:
    """Return the delegation that a signature carries, if any.

    A seal made through plain git has it there, since git lets its signing program add no header.
    """
    certificate = sshsig.certificate_in(signature)
    if certificate and DELEGATION_OPTION in certificate.terms.options:
        return _delegation(certificate.line.encode())
    return None


def _delegation_in_headers(key: PublicKey, head: bytes) -> Delegation | None:
    """Return the delegation to `key` in a commit's `oxy-certificate` headers, if any."""
    for line in _CERTIFICATE.findall(head):
        certificate = _certificate(line)
        # `git commit --amend` keeps the header when someone else signs.
        if certificate.key == key:
            return _delegation(line)
    return None


@lru_cache(maxsize=256)
def _certificate(line: bytes) -> Certificate:
    """Parse a certificate from its line of text, with caching."""
    return Certificate.from_line(line.decode())


@lru_cache(maxsize=256)
def _delegation(line: bytes) -> Delegation:
    """Parse and verify a delegation from its line of text, with caching."""
    return Delegation.read(_certificate(line))
