"""Identities, seals and the trust policy. A seal is an SSH signature on a commit.

Start at `sealing.py` to see how one is made, and at `verifier.py` to see how one is judged. `signer.py` has
the identity of a person or an agent, and `policy.py` says whose keys count.

The stored formats, all at version 1, are specified in `evidence.py` (a seal), `delegation.py`,
`signer.py` (an identity), `../tlog/batches.py` (the transparency log) and `../tlog/pins.py`.
"""
