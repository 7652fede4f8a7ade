"""The edits that connect a client. Each keeps whatever the user has chosen, if it works."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from oxwatch.client.environment import HANDED_OVER
from oxwatch.client.repository import Repository, check_agent_name, plain_environment
from oxwatch.onboarding.clients import (
    CLAUDE_HOOKS,
    CLAUDE_SETTINGS,
    SERVER,
    Client,
    hook_launch,
    installed_hook,
    own_script,
    server_launch,
)
from oxwatch.onboarding.documents import Document, Key
from oxwatch.programs import command_line

HOOK_SECONDS = 120
"""Well past the time within which the hook answers."""


@dataclass(frozen=True)
class Edit:
    purpose: str
    file: str
    """From the worktree's root."""
    change: Callable[[Document], None]
    allows: bool = False
    """It stops the client's own prompts for our tools."""


class Wiring:
    def __init__(self, repository: Repository, client: Client) -> None:
        self.root = repository.worktree
        self.client = client
        launch = server_launch(client, Document.open(self.root / client.file))
        self.agent = check_agent_name(launch.agent("agent") if launch else client.name)

    def edits(self) -> list[Edit]:
        title = self.client.title
        allow = f"Let {title} call oxwatch's tools without asking; oxwatch asks about the destructive ones"
        edits = [Edit(f"Add the oxwatch server to {title}", self.client.file, self._add_server)]
        if self.client.name == "claude":
            purpose = "Hold destructive git commands from Claude Code's shell"
            edits.append(Edit(purpose, CLAUDE_SETTINGS, self._add_hook))
            edits.append(Edit(allow, CLAUDE_SETTINGS, _allow_in_claude, allows=True))
        elif self.client.trust:
            edits.append(Edit(allow, self.client.file, self._trust, allows=True))
        return edits

    def _add_server(self, document: Document) -> None:
        client, key = self.client, self.client.key
        launch = server_launch(client, document)
        if client.typed:
            document.set((*key, "type"), "stdio")
        if launch is None or not launch.is_this_installation:
            shared = self._is_tracked(client.file)
            command, *arguments = _oxwatch(shared)
            # Cursor does not always start a server in the workspace.
            folder = ["${workspaceFolder}" if shared else str(self.root)] if client.name == "cursor" else []
            document.set((*key, "command"), command)
            document.set((*key, "args"), [*arguments, "connect", *folder, "--agent", self.agent])
        for name, least in client.timeouts:
            _raise_to(document, (*key, name), least)
        for name in HANDED_OVER:
            if client.name == "codex":
                document.add((*key, "env_vars"), name)
            elif client.variable and document.get((*key, "env", name)) is None:
                document.set((*key, "env", name), client.variable % name)

    def _trust(self, document: Document) -> None:
        assert self.client.trust
        key = (*self.client.key, self.client.trust[0])
        if server_launch(self.client, document) and document.get(key) is None:
            document.set(key, self.client.trust[1])

    def _add_hook(self, settings: Document) -> None:
        # A server that arrives with a clone is for Claude Code's own prompt to switch on.
        if not self._is_tracked(self.client.file):
            settings.add(("enabledMcpjsonServers",), SERVER)
        words = [*_oxwatch(self._is_tracked(CLAUDE_SETTINGS)), "hook", "claude", "--agent", self.agent]
        if launch := hook_launch(settings):
            if not launch.is_this_installation:
                settings.set((*launch.key, "command"), shlex.join(words))
            _raise_to(settings, (*launch.key, "timeout"), HOOK_SECONDS)
            return
        # A second copy of the hook would ask about everything twice.
        elsewhere = installed_hook(self.root)
        if elsewhere is None or elsewhere[0].executable is None:
            hook = {"type": "command", "command": shlex.join(words), "timeout": HOOK_SECONDS}
            settings.add(CLAUDE_HOOKS, {"matcher": "Bash", "hooks": [hook]})

    def _is_tracked(self, file: str) -> bool:
        listing = ["git", "-C", str(self.root), "ls-files", "--", file]
        return bool(subprocess.run(listing, capture_output=True, env=plain_environment(), check=False).stdout)


def _allow_in_claude(settings: Document) -> None:
    settings.add(("permissions", "allow"), f"mcp__{SERVER}")


def _raise_to(document: Document, key: Key, least: int) -> None:
    value = document.get(key)
    if not isinstance(value, int | float) or value < least:
        document.set(key, least)


def _oxwatch(shared: bool) -> list[str]:
    """By its full path, since an editor's PATH is not the shell's; by name in a file that teammates get."""
    on_path = shutil.which("oxwatch")
    if not own_script().exists():
        return command_line("oxwatch")
    if not (on_path and own_script().samefile(on_path)):
        return [str(own_script())]
    return ["oxwatch" if shared else os.path.abspath(on_path)]


def keep_out_of_commits(repository: Repository, file: str) -> None:
    exclude = repository.common / "info/exclude"
    exclude.parent.mkdir(exist_ok=True)
    known = exclude.read_bytes() if exclude.exists() else b""
    line = f"/{file}".encode()
    if line not in known.splitlines():
        with exclude.open("ab") as appending:
            appending.write((b"\n" if known and not known.endswith(b"\n") else b"") + line + b"\n")
