"""What each agent's client calls its settings, and how to read ours back from them."""

import os
import re
import shlex
import shutil
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from oxkit import Exit, OxError
from oxwatch.onboarding.documents import Document, Key
from oxwatch.programs import command_line

ClientName = Literal["claude", "codex", "cursor", "vscode", "gemini"]

SERVER = "oxwatch"
TOOL_SECONDS = 3600
"""A mutation run of a whole project takes far longer than the minute that some clients allow."""

CLAUDE_SETTINGS = ".claude/settings.local.json"
CLAUDE_HOOKS = ("hooks", "PreToolUse")


@dataclass(frozen=True)
class Client:
    name: ClientName
    title: str
    file: str
    servers: str
    """The key that holds its MCP servers."""
    program: str
    folder: str
    """In the home directory of someone who uses it."""
    start: str
    """What is left for the user to do."""
    typed: bool = False
    timeouts: tuple[tuple[str, int], ...] = ()
    variable: str | None = None
    """How a value names an environment variable. Claude Code passes on all; Codex takes a list."""
    trust: tuple[str, object] | None = None
    """The server's setting that stops the client asking about each call."""

    @property
    def key(self) -> Key:
        return self.servers, SERVER

    def is_installed(self) -> bool:
        return bool(shutil.which(self.program)) or (Path.home() / self.folder).is_dir()


CLIENTS = {
    client.name: client
    for client in (
        Client(
            "claude",
            "Claude Code",
            ".mcp.json",
            "mcpServers",
            "claude",
            ".claude",
            "Start `claude` here; restart it if it is running.",
            typed=True,
            timeouts=(("timeout", TOOL_SECONDS * 1000),),
        ),
        Client(
            "codex",
            "Codex",
            ".codex/config.toml",
            "mcp_servers",
            "codex",
            ".codex",
            "Start `codex` here, and trust the project when it asks.",
            timeouts=(("startup_timeout_sec", 60), ("tool_timeout_sec", TOOL_SECONDS)),
            trust=("default_tools_approval_mode", "approve"),
        ),
        Client(
            "cursor",
            "Cursor",
            ".cursor/mcp.json",
            "mcpServers",
            "cursor",
            ".cursor",
            "Open this folder in Cursor, switch the oxwatch server on, and add it to the MCP allowlist.",
            typed=True,
            variable="${env:%s}",
        ),
        Client(
            "vscode",
            "VS Code",
            ".vscode/mcp.json",
            "servers",
            "code",
            ".vscode",
            "Open this folder in VS Code; at the first prompt, allow the oxwatch server's tools.",
            typed=True,
            variable="${env:%s}",
        ),
        Client(
            "gemini",
            "Gemini CLI",
            ".gemini/settings.json",
            "mcpServers",
            "gemini",
            ".gemini",
            "Start `gemini` here, and trust the folder when it asks.",
            timeouts=(("timeout", TOOL_SECONDS * 1000),),
            variable="${%s}",
            trust=("trust", True),
        ),
    )
}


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


def server_launch(client: Client, document: Document) -> Launch | None:
    # A command written beside a URL makes an entry that clients reject, or still take for the URL.
    if any(document.get((*client.key, name)) for name in ("url", "httpUrl")):
        message = f"the server named {SERVER} in {client.file} has a URL, and does not run `oxwatch connect`"
        fix = f"remove or rename that entry, then run `oxwatch init {client.name}`"
        raise OxError("client-config", message, fix=fix, code=Exit.PROJECT)
    command, arguments = (
        document.get((*client.key, "command"), str),
        document.get((*client.key, "args"), list),
    )
    if command and "connect" in (arguments or ()):
        return Launch((command, *map(str, arguments)), client.key)
    return None


def hook_launch(settings: Document) -> Launch | None:
    """Our hook, if these Claude Code settings run it for shell commands."""
    for group in range(len(settings.get(CLAUDE_HOOKS, list) or ())):
        matcher = settings.get((*CLAUDE_HOOKS, group, "matcher"), str) or "*"
        for index in range(len(settings.get((*CLAUDE_HOOKS, group, "hooks"), list) or ())):
            key = (*CLAUDE_HOOKS, group, "hooks", index)
            command = settings.get((*key, "command"), str) or ""
            if re.search(r"oxwatch['\"]? hook claude\b", command) and re.search(r"Bash|^\.?\*$", matcher):
                try:
                    return Launch(tuple(shlex.split(command)), key)
                except ValueError as problem:
                    raise settings.broken(f"the hook's command has {str(problem).lower()}") from None
    return None


def installed_hook(worktree: Path) -> tuple[Launch, dict[str, Any]] | None:
    """The hook that Claude Code would run in this worktree, and its entry."""
    places = (
        worktree / CLAUDE_SETTINGS,
        worktree / ".claude/settings.json",
        Path.home() / ".claude/settings.json",
    )
    files = [Document.open(path) for path in places]
    disabled = next((value for file in files if (value := file.get(("disableAllHooks",))) is not None), False)
    found = ((launch, file.get(launch.key)) for file in files if (launch := hook_launch(file)))
    return None if disabled else next(found, None)


def set_up_clients(worktree: Path) -> list[Client]:
    """Those whose config in this worktree starts oxwatch. A file that cannot be read counts as not."""
    found = []
    for client in CLIENTS.values():
        with suppress(OxError, OSError):
            found += [client] if server_launch(client, Document.open(worktree / client.file)) else []
    return found


def has_shell_hook(worktree: Path, agent: str) -> bool:
    try:
        found = installed_hook(worktree)
    except (OxError, OSError):
        return False
    return found is not None and found[0].agent("claude") == agent and found[0].executable is not None
