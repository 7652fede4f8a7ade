"""The edits that connect a client. Each keeps whatever the user has chosen, if it works."""

import os
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from oxkit import git
from oxwatch.agents.adapter import Adapter
from oxwatch.agents.config.documents import Document, Key
from oxwatch.agents.config.launches import hook_launch, own_script, server_launch
from oxwatch.client.environment import HANDED_OVER
from oxwatch.client.repository import Repository, check_agent_name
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
    """The parts from which an adapter makes its edits in one worktree."""

    def __init__(self, repository: Repository, client: Adapter) -> None:
        self.root = repository.worktree
        self.client = client
        launch = server_launch(client, Document.open(self.root / client.server_file))
        self.agent = check_agent_name(launch.agent("agent") if launch else client.name)

    def server(self) -> Edit:
        return Edit(
            f"Add the oxwatch server to {self.client.title}", self.client.server_file, self._add_server
        )

    def hook(self, file: str, change: Callable[[Document], None]) -> Edit:
        return Edit(f"Hold destructive git commands from {self.client.title}'s shell", file, change)

    def allow(self, file: str, change: Callable[[Document], None]) -> Edit:
        purpose = "call oxwatch's tools without asking; oxwatch asks about the destructive ones"
        return Edit(f"Let {self.client.title} {purpose}", file, change, allows=True)

    def _add_server(self, document: Document) -> None:
        client, key = self.client, self.client.server_key
        launch = server_launch(client, document)
        if client.server_type:
            document.set((*key, "type"), client.server_type)
        if launch is None or not launch.is_this_installation:
            shared = self.is_tracked(client.server_file)
            command, *arguments = _oxwatch(shared)
            folder = client.server_arguments(self.root, shared)
            document.set((*key, "command"), command)
            document.set((*key, "args"), [*arguments, "connect", *folder, "--agent", self.agent])
        for name, least in client.server_timeouts:
            _raise_to(document, (*key, name), least)
        for name in HANDED_OVER:
            client.hand_over(document, name)

    def trust(self, document: Document) -> None:
        assert self.client.server_trust
        key = (*self.client.server_key, self.client.server_trust[0])
        if server_launch(self.client, document) and document.get(key) is None:
            document.set(key, self.client.server_trust[1])

    def add_hook(self, settings: Document, event: Key) -> None:
        program = _oxwatch(self.is_tracked(str(settings.path)))
        command = shlex.join([*program, "hook", self.client.name, "--agent", self.agent])
        if launch := hook_launch(settings, event):
            if not launch.is_this_installation:
                settings.set((*launch.key, "command"), command)
            _raise_to(settings, (*launch.key, "timeout"), HOOK_SECONDS)
            return
        # A second copy of the hook would ask about everything twice.
        elsewhere = self.client.installed_hook(self.root)
        if elsewhere is None or elsewhere[0].executable is None:
            hook = {"type": "command", "command": command, "timeout": HOOK_SECONDS}
            settings.add(event, {"matcher": "Bash", "hooks": [hook]})

    def is_tracked(self, file: str) -> bool:
        return bool(git.run(self.root, ["ls-files", "--", file]).stdout)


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
