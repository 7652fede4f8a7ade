"""Identities, seals and the trust policy."""
