"""Claude Code's side of the hook: a PreToolUse event in, and a denial or nothing out.

It never prints `allow`, which would skip the user's own permission prompt for the whole line.
"""

import json
import os
import sys
import time
from contextlib import suppress

from oxwatch.guards.prefilter import is_plainly_harmless
from oxwatch.hook.watchdog import guarded
from oxwatch.shell.objection import Objection

SECONDS = 56.0
"""The client runs the command if a hook times out, and its shortest default for that is a minute."""

_MAX_EVENT = 4 * 1024 * 1024
_FOR_THE_ANSWER = 1.0


def main(client: str, agent: str | None, seconds: float = SECONDS) -> int:
    """Returns the exit code."""
    if os.isatty(0):
        message = "`oxwatch hook` is run by an agent's client, which gives it an event on stdin"
        print(f"error: {message}\nfix: run `oxwatch init {client}` to install it", file=sys.stderr)
        return 2
    deadline = time.monotonic() + seconds - _FOR_THE_ANSWER
    if reason := guarded(lambda: _judge(agent or client, deadline), seconds):
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}))
    return 0


def _judge(agent: str, deadline: float) -> str:
    """Why the command must not run; empty if it may."""
    raw = sys.stdin.buffer.read(_MAX_EVENT + 1)
    if len(raw) > _MAX_EVENT:
        raise Objection("the command is over 4 MiB", fix="put its long text in a file first")
    try:
        event = json.loads(raw)
    except ValueError:
        event = None
    match event:
        case {"tool_name": "Bash", "tool_input": {"command": str(line)}}:
            if is_plainly_harmless(line):
                return ""
            from oxwatch.guards.line import dangerous_steps

            with suppress(Objection):
                if not dangerous_steps(line, os.path.abspath(event.get("cwd") or ".")):
                    return ""
            from oxwatch.hook.holding import judge

            return judge(line, os.path.abspath(event.get("cwd") or "."), agent, deadline)
        case {"tool_name": str(tool)} if tool != "Bash":
            return ""
    raise Objection(
        "the hook could not read its PreToolUse event", fix="ask the user to run `oxwatch doctor`"
    )
