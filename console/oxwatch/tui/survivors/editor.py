"""The command that opens the user's editor at a line."""

import os
import shlex
from pathlib import Path

from oxkit import OxError

_GOTO = ("code", "code-insiders", "codium", "cursor", "windsurf")
_COLON = ("hx", "helix", "subl", "zed")


def editor_command(worktree: Path, file: str, line: int) -> list[str]:
    # The name comes from a report. Made absolute, it cannot pass for an option.
    path = worktree / file
    if not (os.path.isfile(path) and path.resolve().is_relative_to(worktree.resolve())):
        raise OxError("no-file", f"{file} is not a file in this worktree", fix="press R to run again")
    try:
        editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "") or ["vi"]
    except ValueError as problem:
        raise OxError("editor", f"$EDITOR is not a command: {problem}", fix="mend its quotes") from None
    name = Path(editor[0]).name
    if name in _GOTO:
        return [*editor, "--goto", f"{path}:{line}"]
    return [*editor, f"{path}:{line}"] if name in _COLON else [*editor, f"+{line}", str(path)]
