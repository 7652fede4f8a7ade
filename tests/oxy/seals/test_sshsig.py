import subprocess
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils
from hypothesis import given
from hypothesis import strategies as st

from oxy.seals import sshsig
from oxy.seals.keys import PublicKey
from oxy.seals.private_keys import OwnKey
from oxy.seals.wire import decode_base64, encode_base64, pack
from tests.support.seals import ssh_key

MESSAGE = b"tree 0\n\nA message\n"


def openssh_sign(key, *options, namespace="git"):
    command = ["ssh-keygen", "-Y", "sign", "-n", namespace, "-f", key, *options]
    return subprocess.run(command, input=MESSAGE, capture_output=True, check=True).stdout


def openssh_accepts(folder, signature):
    (folder / "signature").write_bytes(signature)
    command = ["ssh-keygen", "-Y", "check-novalidate", "-n", "git", "-s", folder / "signature"]
    return subprocess.run(command, input=MESSAGE, capture_output=True, check=False).returncode == 0


def armor(blob):
    return sshsig.BEGIN + b"\n" + encode_base64(blob).encode() + b"\n-----END SSH SIGNATURE-----\n"


def test_our_signature_is_the_one_openssh_makes(tmp_path):
    signature = OwnKey.create(tmp_path / "key").sign(MESSAGE)
    assert signature == openssh_sign(tmp_path / "key")
    assert openssh_accepts(tmp_path, signature)


@pytest.mark.parametrize("kind", ["ed25519", "rsa -b 2048", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521"])
def test_openssh_signatures_verify(tmp_path, kind):
    key = ssh_key(tmp_path / "key", "-t", *kind.split())
    signature = openssh_sign(key)
    listed = subprocess.run(["ssh-keygen", "-lf", key], capture_output=True, text=True, check=True).stdout
    assert sshsig.verify(signature, MESSAGE).fingerprint == listed.split()[1]
    with pytest.raises(ValueError, match="does not match"):
        sshsig.verify(signature, MESSAGE + b"x")


def test_a_signature_made_with_a_certificate_counts_for_its_bare_key(tmp_path):
    authority, key = (ssh_key(tmp_path / name, "-t", "ecdsa") for name in ("authority", "key"))
    subprocess.run(["ssh-keygen", "-q", "-s", authority, "-I", "dev", f"{key}.pub"], check=True)
    signer = sshsig.verify(openssh_sign(f"{key}-cert.pub"), MESSAGE)
    assert signer == PublicKey.from_line((tmp_path / "key.pub").read_text())


def test_a_signature_for_another_purpose_is_refused(tmp_path):
    signature = openssh_sign(ssh_key(tmp_path / "key", "-t", "ed25519"), namespace="file")
    with pytest.raises(ValueError, match="other than git"):
        sshsig.verify(signature, MESSAGE)


@pytest.mark.parametrize("curve", ["ed25519", "ecdsa"])
def test_hardware_token_signatures_verify(tmp_path, curve):
    """The token's part is played in software; OpenSSH confirms that it is played right."""
    flags_and_counter = b"\x01" + (7).to_bytes(4)
    data = b"SSHSIG" + pack(b"git", b"", b"sha256", sha256(MESSAGE).digest())
    signed = sha256(b"ssh:").digest() + flags_and_counter + sha256(data).digest()
    if curve == "ed25519":
        private = ed25519.Ed25519PrivateKey.generate()
        key = PublicKey(b"sk-ssh-ed25519@openssh.com", (private.public_key().public_bytes_raw(), b"ssh:"))
        value = private.sign(signed)
    else:
        private = ec.generate_private_key(ec.SECP256R1())
        encoding = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        point = private.public_key().public_bytes(*encoding)
        key = PublicKey(b"sk-ecdsa-sha2-nistp256@openssh.com", (b"nistp256", point, b"ssh:"))
        numbers = utils.decode_dss_signature(private.sign(signed, ec.ECDSA(hashes.SHA256())))
        value = pack(*(number.to_bytes(number.bit_length() // 8 + 1) for number in numbers))
    fields = pack(key.blob, b"git", b"", b"sha256", pack(key.kind, value) + flags_and_counter)
    blob = b"SSHSIG" + (1).to_bytes(4) + fields
    assert openssh_accepts(tmp_path, armor(blob))
    assert sshsig.verify(armor(blob), MESSAGE) == key
    with pytest.raises(ValueError, match="does not match"):
        sshsig.verify(armor(blob[:-1] + b"\x08"), MESSAGE)


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa -b 1024"])
def test_no_damaged_signature_verifies_or_crashes(tmp_path, kind):
    signature = openssh_sign(ssh_key(tmp_path / "key", "-t", *kind.split()))
    blob = decode_base64(b"".join(signature.splitlines()[1:-1]))

    @given(st.integers(0, len(blob) - 1), st.integers(1, 255), st.booleans())
    def check(position, flip, cut):
        rest = b"" if cut else bytes([blob[position] ^ flip]) + blob[position + 1 :]
        with pytest.raises(ValueError):
            sshsig.verify(armor(blob[:position] + rest), MESSAGE)

    check()
