"""One append, stored as one commit: its entries, the tree's frontier after them, and a signed checkpoint.

A log's ref is `refs/oxy/tlog/KEY-CLONE`. KEY is 32 hex digits of the public key's SHA-256, and CLONE is a
random id that is new in a copied or moved clone, so two writers never share a log. Each commit has an empty
tree and this message:

    oxy transparency log, version 1

    key ssh-ed25519 AAAA…
    entry {"kind":"seal","time":1767225600,"signer":"SHA256:…","commit":"9d20f3a…","bookmark":"main"}
    frontier 3 BASE64 BASE64

    oxy/tlog/KEY-CLONE
    3
    BASE64

    — oxy/tlog/KEY-CLONE BASE64

`key` may be a certificate. Each `entry`'s JSON is a leaf of an RFC 6962 tree. An agent's entry adds `via`,
and a push adds `remote`, `forced` and `before`. `frontier` is the tree's size and the roots of its complete
subtrees, largest first. The rest is a C2SP signed checkpoint.
"""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal

from oxy.seals.certificates import key_or_certificate
from oxy.seals.delegation import Delegation
from oxy.seals.identities import LOG_KEY_OPTION
from oxy.seals.keys import ED25519, PublicKey, blob_of
from oxy.seals.stored import VERSION, newer_format
from oxy.seals.wire import decode_base64, encode_base64
from oxy.tlog.merkle import Frontier

_TITLE = "oxy transparency log, version"
_COMMIT = re.compile(
    r"tree \w+\n(?:parent (?P<parent>[0-9a-f]+)\n)?.*\n.*\n\n"
    rf"{_TITLE} {VERSION}\n\n"
    r"key (?P<credential>.+)\n(?P<entries>(?:entry .+\n)+)frontier (?P<size>[0-9]{1,19}) (?P<hashes>.+)\n\n"
    r"(?P<note>(?s:.+))"
)


@dataclass(frozen=True)
class Entry:
    """One record in a transparency log: a seal of `commit`, or a push of it.

    A push moved `remote`'s `bookmark` from `before` to `commit`.
    """

    kind: Literal["seal", "push"]
    time: int
    signer: str
    """The person's fingerprint."""
    via: str | None
    commit: str
    bookmark: str | None
    remote: str | None = None
    before: str | None = None
    forced: bool | None = None

    def encode(self) -> bytes:
        present = {key: value for key, value in vars(self).items() if value is not None}
        return json.dumps(present, separators=(",", ":")).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Entry":
        try:
            record: Any = {"via": None, "bookmark": None, **json.loads(data)}
            entry = cls(**record)
        except (TypeError, RecursionError):
            raise ValueError("an entry has the wrong fields") from None
        texts = (entry.signer, entry.commit, *filter(None, (entry.bookmark, entry.remote, entry.before)))
        if entry.kind not in ("seal", "push") or type(entry.time) is not int or {*map(type, texts)} != {str}:
            raise ValueError("an entry has a field of the wrong type")
        return entry


@dataclass(frozen=True)
class Owner:
    """The owner of a transparency log: its signing key, the person behind it, and the agent, if any."""

    key: PublicKey
    """The key that signs the log's checkpoints."""
    person: PublicKey
    via: str | None


@dataclass(frozen=True)
class Batch:
    """The entries of one append to a transparency log, with the signed checkpoint after them."""

    parent: str | None
    credential: str
    leaves: tuple[bytes, ...]
    frontier: Frontier
    note: str

    @classmethod
    def parse(cls, data: bytes) -> "Batch":
        """Parse a log's raw commit. Raise ValueError if it is malformed, or OxError for a newer format."""
        text = data.decode()
        match = _COMMIT.fullmatch(text)
        if not match:
            if (title := re.search(rf"\n\n{_TITLE} ([0-9]{{1,9}})\n", text)) and int(title[1]) > VERSION:
                raise newer_format("it", title[1])
            raise ValueError("it is not in the log's format")
        leaves = tuple(line.removeprefix(b"entry ") for line in match["entries"].encode().split(b"\n")[:-1])
        frontier = Frontier(int(match["size"]), tuple(map(decode_base64, match["hashes"].split(" "))))
        return cls(match["parent"], match["credential"], leaves, frontier, match["note"])

    def encode(self, empty_tree: str, time: int) -> bytes:
        """Return the batch as a raw git commit.

        `time` is the last entry's, so that every byte of the commit follows from what was signed.
        """
        lines = [
            f"tree {empty_tree}",
            *([f"parent {self.parent}"] if self.parent else []),
            *(f"{role} oxy <oxy@invalid> {time} +0000" for role in ("author", "committer")),
            f"\n{_TITLE} {VERSION}\n",
            f"key {self.credential}",
            *(f"entry {leaf.decode()}" for leaf in self.leaves),
            f"frontier {self.frontier.size} {' '.join(map(encode_base64, self.frontier.hashes))}",
            f"\n{self.note}",
        ]
        return "\n".join(lines).encode()


@lru_cache(maxsize=256)
def owner_of(credential: str) -> Owner:
    """Return the log owner that a key or certificate line stands for. Raise ValueError if it is invalid."""
    key, certificate = key_or_certificate(blob_of(credential))
    if key.kind != ED25519 or credential != (certificate or key).line:
        raise ValueError("its key is not a plain Ed25519 key or certificate")
    if not certificate:
        return Owner(key, key, None)
    if set(certificate.terms.options) == {LOG_KEY_OPTION}:
        certificate.check()
        return Owner(key, certificate.issuer, None)
    return Owner(key, certificate.issuer, Delegation.read(certificate).agent)


def log_name(key: PublicKey, clone: str) -> str:
    """Return a log's name, from its key's hash and the clone's id, so that no other key can take it over."""
    return f"{sha256(key.blob).hexdigest()[:32]}-{clone}"


def origin_of(name: str) -> str:
    """Return the origin line that identifies this log in its signed checkpoints."""
    return f"oxy/tlog/{name}"
