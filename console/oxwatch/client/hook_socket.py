"""How the shell hook puts a command in the supervisor's queue. Standard library only."""

import json
import socket
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from oxwatch.client.launch import PROTOCOL, dial, reach
from oxwatch.client.repository import Repository, check_agent_name

# Kept back from the time given, for the second look at the preview and for the answer.
_MARGIN = 0.2


class Verdict(NamedTuple):
    action: Literal["approved", "allowed", "refused"]
    """Approved by the human, allowed by one of their rules, or else not to be run."""
    reason: str
    """For the agent."""


def ask(
    repository: Repository,
    agent: str,
    command: str,
    *,
    cwd: str,
    preview: dict[str, Any],
    recheck: Callable[[], str],
    seconds: float,
) -> Verdict:
    """Wait for a verdict, no longer than `seconds` or the supervisor's hold time. Any failure refuses.

    `preview` has `summary` and `expect`. `recheck` runs at approval, and gives `expect` as it is by then.
    """
    deadline = time.monotonic() + seconds
    try:
        with reach(repository, seconds) as connection, connection.makefile("rb") as lines:
            wait = (deadline - time.monotonic()) * (1 - _MARGIN)
            _greet(connection, repository, agent, command=command, cwd=cwd, preview=preview, wait=wait)
            while True:
                connection.settimeout(max(0.001, deadline - time.monotonic()))
                answer = json.loads(lines.readline())
                if "action" in answer:
                    return Verdict(answer["action"], answer["reason"])
                if "error" in answer:
                    return Verdict("refused", f"Not executed: {answer['error']['message']}")
                _send(connection, {"expect": recheck()})
    except Exception as failure:
        lost = isinstance(failure, OSError | json.JSONDecodeError)
        cause = (
            "the oxwatch supervisor did not answer" if lost else getattr(failure, "message", repr(failure))
        )
        return Verdict(
            "refused", f"Not executed: {cause}. Run the same command again, and take no other route."
        )


def record_refusal(repository: Repository, agent: str, command: str, *, cwd: str, reason: str) -> None:
    """Journal a command that the hook itself denied, if a supervisor runs. The denial stands regardless."""
    try:
        if connection := dial(repository.pointer()):
            with connection:
                connection.settimeout(2)
                _greet(connection, repository, agent, command=command, cwd=cwd, refusal=reason)
                connection.recv(1)
    except Exception:
        return


def _greet(connection: socket.socket, repository: Repository, agent: str, **shell: object) -> None:
    caller = {"agent": check_agent_name(agent), "worktree": str(repository.worktree)}
    _send(connection, {"protocol": PROTOCOL, **caller, "shell": shell})


def _send(connection: socket.socket, message: dict[str, Any]) -> None:
    connection.sendall(json.dumps(message).encode() + b"\n")
