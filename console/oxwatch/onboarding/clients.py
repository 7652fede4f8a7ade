"""Which clients are set up in a worktree. A file that cannot be read counts as not."""

from contextlib import suppress
from pathlib import Path

from oxkit import OxError
from oxwatch.agents import adapters
from oxwatch.agents.adapter import Adapter
from oxwatch.agents.config.documents import Document
from oxwatch.agents.config.launches import server_launch


def set_up_clients(worktree: Path) -> list[Adapter]:
    """Those whose config in this worktree starts oxwatch."""
    found = []
    for client in adapters():
        with suppress(OxError, OSError):
            found += [client] if server_launch(client, Document.open(worktree / client.server_file)) else []
    return found


def has_shell_hook(worktree: Path, agent: str) -> bool:
    for client in adapters():
        with suppress(OxError, OSError):
            found = client.installed_hook(worktree)
            if found and found[0].agent(client.name) == agent and found[0].executable:
                return True
    return False
