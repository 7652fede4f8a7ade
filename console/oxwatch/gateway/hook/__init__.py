"""The shell hook: puts an agent's destructive git and oxy commands in the supervisor's queue.

It runs before every shell command, so modules here import what they need late, and the ones that a
harmless command reaches use NamedTuple: importing dataclasses costs as much as starting Python.
"""

from oxwatch.gateway.hook.claude import main

__all__ = ["main"]
