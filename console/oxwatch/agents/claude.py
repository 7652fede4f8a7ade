"""Claude Code."""

from __future__ import annotations

import os

from oxwatch.agents.adapter import SERVER, TOOL_SECONDS, Adapter, unreadable
from oxwatch.client.events import SHELL, Event, NativeCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

    from oxwatch.agents.config.documents import Document
    from oxwatch.agents.config.launches import Launch
    from oxwatch.agents.config.wiring import Edit, Wiring

_SETTINGS = ".claude/settings.local.json"
_BEFORE = ("hooks", "PreToolUse")


class Claude(Adapter):
    name = program = "claude"
    title, folder, has_hook = "Claude Code", ".claude", True
    start = "Start `claude` here; restart it if it is running."
    server_file, server_type = ".mcp.json", "stdio"
    server_timeouts = (("timeout", TOOL_SECONDS * 1000),)

    def read(self, raw: object) -> Event | None:
        match raw:
            case {"tool_name": "Bash", "tool_input": {"command": str(line)}, **rest}:
                cwd, key = os.path.abspath(str(rest.get("cwd") or ".")), str(rest.get("tool_use_id") or "")
                call = NativeCall(SHELL, {"command": line, "cwd": cwd}, key)
                return Event("before", self.name, str(rest.get("session_id") or ""), cwd, key, call)
            case {"tool_name": str(tool)} if tool != "Bash":
                return None
        raise unreadable()

    def edits(self, wiring: Wiring) -> list[Edit]:
        def add_hook(settings: Document) -> None:
            # A server that arrives with a clone is for Claude Code's own prompt to switch on.
            if not wiring.is_tracked(self.server_file):
                settings.add(("enabledMcpjsonServers",), SERVER)
            wiring.add_hook(settings, _BEFORE)

        allow = wiring.allow(_SETTINGS, lambda file: file.add(("permissions", "allow"), f"mcp__{SERVER}"))
        return [wiring.server(), wiring.hook(_SETTINGS, add_hook), allow]

    def installed_hook(self, worktree: Path) -> tuple[Launch, Document] | None:
        from oxwatch.agents.config.documents import Document
        from oxwatch.agents.config.launches import hook_launch

        shared = ".claude/settings.json"
        files = [
            Document.open(path)
            for path in (worktree / _SETTINGS, worktree / shared, worktree.home() / shared)
        ]
        if next((value for file in files if (value := file.get(("disableAllHooks",))) is not None), False):
            return None
        return next(((launch, file) for file in files if (launch := hook_launch(file, _BEFORE))), None)


ADAPTER = Claude()
