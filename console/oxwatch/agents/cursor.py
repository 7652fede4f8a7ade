"""Cursor."""

from __future__ import annotations

from oxwatch.agents.adapter import Adapter


class Cursor(Adapter):
    name = program = "cursor"
    title, folder = "Cursor", ".cursor"
    start = "Open this folder in Cursor, switch the oxwatch server on, and add it to the MCP allowlist."
    server_file, server_type, variable = ".cursor/mcp.json", "stdio", "${env:%s}"

    def server_arguments(self, worktree: object, shared: bool) -> list[str]:
        # Cursor does not always start a server in the workspace.
        return ["${workspaceFolder}" if shared else str(worktree)]


ADAPTER = Cursor()
