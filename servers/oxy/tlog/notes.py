"""C2SP signed notes with Ed25519 keys, and the checkpoints that they carry."""

import re
from collections.abc import Callable
from hashlib import sha256

from oxy.seals.keys import ED25519, PublicKey
from oxy.seals.wire import decode_base64, encode_base64, pack

_SIGNATURE_LINE = re.compile(r"— ([^\s+]+) (\S+)")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")
_MOST_SIGNATURES = 100


def checkpoint_text(origin: str, size: int, root: bytes) -> str:
    return f"{origin}\n{size}\n{encode_base64(root)}\n"


def verifier_key(name: str, key: PublicKey) -> str:
    """What other tools need to check this key's notes."""
    return f"{name}+{_key_id(name, key).hex()}+{encode_base64(_typed(key))}"


def sign_note(text: str, name: str, key: PublicKey, sign: Callable[[bytes], bytes]) -> str:
    return f"{text}\n— {name} {encode_base64(_key_id(name, key) + sign(text.encode()))}\n"


def open_note(note: str, name: str, key: PublicKey) -> str:
    """The text that this key signed. Other keys' signatures are ignored. Raises ValueError."""
    text, gap, block = note.rpartition("\n\n")
    lines = block.split("\n")
    if not gap or lines.pop() or _CONTROL.search(note) or len(lines) > _MOST_SIGNATURES:
        raise ValueError("it is not a signed note")
    text += "\n"
    ours = []
    for line in lines:
        match = _SIGNATURE_LINE.fullmatch(line)
        if not match or len(signature := decode_base64(match[2])) < 5:
            raise ValueError("it has a malformed signature line")
        if match[1] == name and signature[:4] == _key_id(name, key):
            ours.append(signature[4:])
    if not ours:
        raise ValueError("it is not signed by the log's key")
    for signature in ours:
        key.check(pack(ED25519, signature), text.encode())
    return text


def _typed(key: PublicKey) -> bytes:
    return b"\x01" + key.fields[0]


def _key_id(name: str, key: PublicKey) -> bytes:
    return sha256(name.encode() + b"\n" + _typed(key)).digest()[:4]
