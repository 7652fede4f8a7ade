"""Carry the clients' settings into each new worktree.

Git does not, since they are untracked, and most clients look for them only where they start.
The hook is plain sh, so that a checkout neither waits for Python nor fails once oxwatch is uninstalled.
"""

import os
import subprocess
from pathlib import Path

from oxkit import git
from oxkit.files import write_atomic
from oxwatch.agents import adapters
from oxwatch.client.repository import Repository

_MARK = "# Written by `oxwatch init`"
_SCRIPT = """\
#!/bin/sh
{mark}; `oxwatch init --remove` deletes it.
# It gives a new worktree the ignored files with which another connects its agents to oxwatch.
case $1 in *[!0]*) exit 0 ;; esac
git worktree list --porcelain | sed -n 's/^worktree //p' | while IFS= read -r other; do
  for file in {files}; do
    if [ ! -e "$file" ] && grep -qs oxwatch "$other/$file" && git check-ignore -q "$file"; then
      mkdir -p "$(dirname "$file")" && cp -p "$other/$file" "$file"
    fi
  done
done
exit 0
"""


def hook_path(repository: Repository) -> Path:
    return repository.common / "hooks/post-checkout"


def script() -> str:
    hooks = [client.hook_file for client in adapters() if not client.inherits_hooks]
    # A server's entry that names its own worktree would be wrong in any other.
    servers = [each.server_file for each in adapters() if not each.server_arguments(Path(), shared=False)]
    return _SCRIPT.format(mark=_MARK, files=" \\\n    ".join(dict.fromkeys([*hooks, *servers])))


def installed(repository: Repository) -> str | None:
    """The hook's text, if it is ours."""
    path = hook_path(repository)
    return text if path.is_file() and _MARK in (text := os.fsdecode(path.read_bytes())) else None


def can_install(repository: Repository) -> bool:
    """Not in place of another hook, nor where another tool manages them."""
    is_taken = os.path.lexists(hook_path(repository)) and not installed(repository)
    return not is_taken and not git.run(repository.worktree, ["config", "core.hooksPath"]).stdout.strip()


def install(repository: Repository) -> None:
    path = hook_path(repository)
    path.parent.mkdir(exist_ok=True)
    write_atomic(path, script().encode(), mode=0o755)
    for worktree in repository.worktrees():
        subprocess.run(
            ["sh", path, "0"], cwd=worktree, env=git.environment(), capture_output=True, check=False
        )
