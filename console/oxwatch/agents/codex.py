"""Codex."""

from __future__ import annotations

from oxwatch.agents.adapter import SERVER, TOOL_SECONDS, Adapter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from oxwatch.agents.config.documents import Document


class Codex(Adapter):
    name = program = "codex"
    title, folder = "Codex", ".codex"
    start = "Start `codex` here, and trust the project when it asks."
    server_file, server_key = ".codex/config.toml", ("mcp_servers", SERVER)
    server_timeouts = (("startup_timeout_sec", 60), ("tool_timeout_sec", TOOL_SECONDS))
    server_trust = "default_tools_approval_mode", "approve"

    def hand_over(self, config: Document, name: str) -> None:
        config.add((*self.server_key, "env_vars"), name)

    def server_warning(self, entry: Mapping[str, object]) -> str | None:
        return None if "tool_timeout_sec" in entry else "Codex would give up on a mutation run after a minute"


ADAPTER = Codex()
