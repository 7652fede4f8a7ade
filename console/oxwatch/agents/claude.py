"""Claude Code."""

from __future__ import annotations

import json
import os

from oxwatch.agents.adapter import Adapter, unreadable
from oxwatch.client.events import SHELL, Event, NativeCall


class Claude(Adapter):
    name = "claude"

    def read(self, raw: object) -> Event | None:
        match raw:
            case {"tool_name": "Bash", "tool_input": {"command": str(line)}, **rest}:
                cwd, key = os.path.abspath(str(rest.get("cwd") or ".")), str(rest.get("tool_use_id") or "")
                call = NativeCall(SHELL, {"command": line, "cwd": cwd}, key)
                return Event("before", self.name, str(rest.get("session_id") or ""), cwd, key, call)
            case {"tool_name": str(tool)} if tool != "Bash":
                return None
        raise unreadable()

    def deny(self, reason: str) -> str:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}})


ADAPTER = Claude()
