"""The guard for `oxy` on the command line. It uses oxy's own dry run as the preview."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from oxwatch.guards.decisions import only_shows
from oxwatch.guards.git.reader import Git
from oxwatch.guards.guard import EVERYTHING, FILES, REFS, Danger, Guard, Harm, LineStep, as_typed
from oxwatch.guards.scene import Scene
from oxwatch.shell.objection import Objection, not_literal
from oxwatch.shell.words import UNKNOWN, may_be_option
from oxwatch.shell.wrappers import Invocation

if TYPE_CHECKING:
    from oxkit.preview import Preview

_READS = ("status", "diff", "log", "show", "cat", "blame", "verify", "bookmark", "tag", "op", "identity")


def _steps(call: Invocation) -> Iterator[LineStep]:
    """Yield the step of an `oxy` command that writes.

    Raise an Objection for one that only the user may run.
    """
    words = [word for word in call.words[1:] if word != "--json"]
    command = words[0] if words else "--help"
    if command in _READS or words in (["kept"], ["kept", "list"]) or only_shows(words):
        return
    if words[:2] == ["tlog", "repin"]:
        fix = "tell the user what `tlog verify` says"
        raise Objection("only the user may accept an altered log", fix=fix)
    if words[:2] == ["kept", "prune"]:
        fix = "`--dry-run` shows what would go; tell the user"
        raise Objection("only the user may drop the commits that oxy keeps", fix=fix)
    free = [word for before, word in pairwise(words) if before != "--bookmark"]
    forced = command == "push" and any(word in ("--force", "-f") or may_be_option(word) for word in free)
    held = forced or command == "undo" or UNKNOWN in command
    danger = Danger(call, partial(_harm, call, words), EVERYTHING)
    yield LineStep(
        as_typed(["oxy", *words]), EVERYTHING, danger if held else None, saves=frozenset((FILES, REFS))
    )


def _harm(call: Invocation, words: Sequence[str], scene: Scene) -> Harm | None:
    """Return what a forced `oxy push` or an `oxy undo` would destroy, or None if nothing."""
    git = Git(call, ())
    git.check_followed()
    if any(UNKNOWN in word for word in words):
        raise not_literal("an argument of `oxy`")
    if (preview := dry_run(call, words)) is None:
        return None
    return Harm(preview, git.cwd, f"oxy push {preview.moves[0].ref}" if words[0] == "push" else "oxy undo")


def dry_run(call: Invocation, words: Sequence[str]) -> Preview | None:
    """Preview an oxy command by its `--dry-run`. None for a push that neither loses nor rewrites anything."""
    from dataclasses import replace

    from oxkit.preview import Preview, Push
    from oxwatch.programs import ask_oxy

    home = {name: value for name, value in call.env.items() if name == "OXY_HOME"}
    preview = Preview.from_json(ask_oxy(Git(call, ()).cwd, words[0], "--dry-run", *words[1:], env=home))
    if isinstance(preview, Push) and preview.loses_nothing and not preview.total("rewritten"):
        return None
    return replace(preview, confirm=preview.name_to_type, recoverable=False)


GUARD = Guard(("oxy",), _steps, verbs=("undo",))
