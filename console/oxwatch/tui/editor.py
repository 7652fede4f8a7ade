"""Opens the user's editor at a line."""

import os
import shlex
import subprocess
from pathlib import Path

from textual.app import SuspendNotSupported

from oxkit import OxError
from oxkit.shapes import unescaped_path
from oxwatch.tui.frame.screen import Frame

_GOTO = ("code", "code-insiders", "codium", "cursor", "windsurf")
_COLON = ("hx", "helix", "subl", "zed")


def open_in_editor(frame: Frame, worktree: Path, file: str, line: int, *, fix: str) -> None:
    """Hand the terminal to the editor until it ends. `fix` is for a file that is not in the worktree."""
    try:
        command = editor_command(worktree, file, line, fix)
        with frame.app.suspend():
            # An exception that left this block would leave the terminal suspended.
            trouble = _run_editor(command)
    except OxError as error:
        trouble = f"{error.message}; {error.fix}."
    except SuspendNotSupported:
        trouble = "This terminal cannot hand over to an editor."
    if trouble:
        frame.flash(trouble, "bad")


def _run_editor(command: list[str]) -> str | None:
    """Run the editor until it exits. Return a message if it could not start."""
    try:
        subprocess.run(command, check=False)
    except OSError as failure:
        return f"{command[0]} did not start ({failure.strerror}); set $EDITOR to your editor."
    return None


def editor_command(worktree: Path, file: str, line: int, fix: str) -> list[str]:
    """Return the command that opens a worktree's file at a line in `$VISUAL` or `$EDITOR`."""
    # The name comes from a report or a diff. Made absolute, it cannot pass for an option.
    path = Path(unescaped_path(str(worktree / file)))
    if not (os.path.isfile(path) and path.resolve().is_relative_to(worktree.resolve())):
        raise OxError("no-file", f"{file} is not a file in this worktree", fix=fix)
    try:
        editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "") or ["vi"]
    except ValueError as problem:
        raise OxError("editor", f"$EDITOR is not a command: {problem}", fix="mend its quotes") from None
    name = Path(editor[0]).name
    if name in _GOTO:
        return [*editor, "--goto", f"{path}:{line}"]
    return [*editor, f"{path}:{line}"] if name in _COLON else [*editor, f"+{line}", str(path)]
