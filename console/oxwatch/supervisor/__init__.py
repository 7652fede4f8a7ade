"""Calls, policy, approvals, the journal and child servers. Nothing here knows of a terminal."""
