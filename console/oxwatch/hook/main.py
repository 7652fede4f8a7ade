"""One event on stdin, and what its client is to hear on stdout."""

import json
import os
import sys
import time

from oxwatch.agents import adapter_for
from oxwatch.agents.adapter import Adapter
from oxwatch.guards.prefilter import is_plainly_harmless
from oxwatch.hook.watchdog import guarded
from oxwatch.shell.objection import Objection

_MAX_EVENT = 4 * 1024 * 1024
_FOR_THE_ANSWER = 1.0


def main(client: str, agent: str | None, seconds: float | None = None) -> int:
    """Returns the exit code."""
    if os.isatty(0):
        message = "`oxwatch hook` is run by an agent's client, which gives it an event on stdin"
        print(f"error: {message}\nfix: run `oxwatch init {client}` to install it", file=sys.stderr)
        return 2
    adapter = adapter_for(client)
    seconds = seconds or adapter.seconds
    deadline = time.monotonic() + seconds - _FOR_THE_ANSWER
    if reason := guarded(lambda: _judge(adapter, agent or client, deadline), seconds):
        print(adapter.deny(reason), flush=True)
    return 0


def _judge(adapter: Adapter, agent: str, deadline: float) -> str:
    """Why the command must not run; empty if it may."""
    text = sys.stdin.buffer.read(_MAX_EVENT + 1)
    if len(text) > _MAX_EVENT:
        raise Objection("the command is over 4 MiB", fix="put its long text in a file first")
    try:
        raw = json.loads(text)
    except ValueError:
        raw = None
    event = adapter.read(raw)
    if not (event and event.kind == "before" and event.call and event.call.tool == "shell"):
        return ""
    if is_plainly_harmless(event.call.arguments["command"]):
        return ""
    from oxwatch.hook.holding import hold

    return hold(event, agent, deadline)
