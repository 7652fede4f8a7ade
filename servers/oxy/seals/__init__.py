"""Identities, seals and the trust policy. This is what the rest of oxy uses of them."""

from oxy.results import Seal
from oxy.seals.push_rules import check_push
from oxy.seals.sealing import check_may_seal, seal_commit
from oxy.seals.signer import Signer, current_signer, find_signer, identity_line
from oxy.seals.verifier import is_sealed, sealed_by, verify_commits

__all__ = [
    "Seal",
    "Signer",
    "check_may_seal",
    "check_push",
    "current_signer",
    "find_signer",
    "identity_line",
    "is_sealed",
    "seal_commit",
    "sealed_by",
    "verify_commits",
]
