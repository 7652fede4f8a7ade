"""Find oxwatch's own command lines in a client's settings."""

import os
import re
import shlex
import shutil
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from oxkit import Exit, OxError
from oxwatch.agents.adapter import SERVER, Adapter
from oxwatch.agents.config.documents import Document, Key
from oxwatch.programs import command_line


@dataclass(frozen=True)
class Launch:
    """A command line of ours, as found in a client's settings."""

    words: tuple[str, ...]
    key: Key
    """Of the object that holds it."""

    @property
    def executable(self) -> str | None:
        return shutil.which(os.path.expanduser(os.path.expandvars(self.words[0])))

    @property
    def is_this_installation(self) -> bool:
        if list(self.words[:4]) == command_line("oxwatch"):
            return True
        return os.path.realpath(self.executable or "/") == os.path.realpath(own_script())

    def agent(self, default: str) -> str:
        named = re.search(r"\0--agent[=\0]([^\0]*)", "\0".join(self.words))
        return named[1] if named else default


def own_script() -> Path:
    return Path(sysconfig.get_path("scripts"), "oxwatch")


def server_launch(client: Adapter, document: Document) -> Launch | None:
    # A command written beside a URL makes an entry that clients reject, or still take for the URL.
    if any(document.get((*client.server_key, name)) for name in ("url", "httpUrl")):
        message = (
            f"the server named {SERVER} in {client.server_file} has a URL, and does not run `oxwatch connect`"
        )
        fix = f"remove or rename that entry, then run `oxwatch init {client.name}`"
        raise OxError("client-config", message, fix=fix, code=Exit.PROJECT)
    command, arguments = (
        document.get((*client.server_key, "command"), str),
        document.get((*client.server_key, "args"), list),
    )
    if command and "connect" in (arguments or ()):
        return Launch((command, *map(str, arguments)), client.server_key)
    return None


def hook_launch(settings: Document, event: Key) -> Launch | None:
    """Our hook, if these settings run it for shell commands."""
    for group in range(len(settings.get(event, list) or ())):
        matcher = settings.get((*event, group, "matcher"), str) or "*"
        for index in range(len(settings.get((*event, group, "hooks"), list) or ())):
            key = (*event, group, "hooks", index)
            command = settings.get((*key, "command"), str) or ""
            if re.search(r"oxwatch['\"]? hook \w", command) and re.search(r"Bash|^\.?\*$", matcher):
                try:
                    return Launch(tuple(shlex.split(command)), key)
                except ValueError as problem:
                    raise settings.broken(f"the hook's command has {str(problem).lower()}") from None
    return None
