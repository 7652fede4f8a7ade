"""Hold a command that is in the table, unless it is aimed at a test database or at what a checkpoint has."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from oxwatch.guards.guard import Danger, Guard, Harm, LineStep, as_typed, without_passwords
from oxwatch.guards.irreversible.row import Row
from oxwatch.guards.irreversible.table import ROWS_OF
from oxwatch.guards.scene import Scene
from oxwatch.shell.machines import ENGINES, inner_start
from oxwatch.shell.scripts.stored import MAX_BYTES, read_text
from oxwatch.shell.streams import FileText
from oxwatch.shell.words import UNKNOWN, readable
from oxwatch.shell.wrappers import Invocation

if TYPE_CHECKING:
    from oxwatch.guards.irreversible.sql import Wipe
    from oxwatch.guards.irreversible.target import Target

_REHEARSES = r"--?help|-\?|--dry[-_]?[rR]un(=(client|server|true))?|--preview-only"
_MAY_WIPE = r"(?i)\b(drop|truncate|delete|update)\s"
_INCLUDES = r"(?im)^[ \t]*(?:\\ir?|\\include|\.read|source|\\\.) +([^\s;]+)"
_NAMED_LOSSES = 3


def _steps(call: Invocation) -> Iterator[LineStep]:
    """Yield a dangerous step if the call matches a row of the table, unless it is a dry run or `--help`."""
    arguments = _own_arguments(call)
    # Elsewhere `-h` names a host.
    last = "help" if call.program == "aws" else "-h"
    asks_for_help = arguments[:1] == ("help",) or arguments[-1:] == (last,)
    if asks_for_help or "can-i" in arguments or any(re.fullmatch(_REHEARSES, word) for word in arguments):
        return
    for row in ROWS_OF[call.program]:
        if (subcommands := row.subcommands_in(arguments, _input_of(call, row))) is not None:
            named = [word for word in subcommands if row.command != ".+"]
            harm = partial(_harm, call, row, readable(" ".join([call.program, *named])))
            yield LineStep(without_passwords(call.words), danger=Danger(call, harm))
            return


def _input_of(call: Invocation, row: Row) -> str:
    """Return the call's input, followed by the text of the script files that it is given."""
    scripts = [word for word in call.words[1:] if row.script_suffix and word.endswith(row.script_suffix)]
    return "\n".join([call.stdin, *(_text_of(call, name) for name in scripts)])


def _text_of(call: Invocation, name: str) -> str:
    """Return the start of a file that the call names, as it will be when the call runs.

    Empty if unreadable.
    """
    path = os.path.normpath(os.path.join(call.cwd or UNKNOWN, name))
    return call.drafts.get(path) or read_text(path, only_start=True) or ""


def _own_arguments(call: Invocation) -> tuple[str, ...]:
    """Return the call's arguments, without those of a command that it starts in a container."""
    if call.program in ENGINES:
        return call.words[1 : inner_start(call)]
    if call.program in ("kubectl", "oc"):
        return call.words[1 : (*call.words, "--").index("--")]
    return call.words[1:]


def _harm(call: Invocation, row: Row, kind: str, scene: Scene) -> Harm | None:
    """Return what a command that matches this row would destroy.

    None if its SQL or its target is harmless.
    """
    wipes = list(_wipes(call, row.sql)) if row.sql else []
    if row.sql and not wipes:
        return None
    from oxwatch.guards.irreversible.targets import FINDERS

    target = FINDERS[row.aim](call)
    if not row.sql:
        return (
            None
            if _needs_no_approval(target, call, scene)
            else lasting_harm(call, kind, row.loses, scene, str(target))
        )
    # A statement may name another database than the one that the shell connects to.
    aims = {
        wipe: target._replace(names=(wipe.database,), is_for_tests=False) if wipe.database else target
        for wipe in wipes
    }
    if not (wipes := [wipe for wipe, aim in aims.items() if not _needs_no_approval(aim, call, scene)]):
        return None
    losses = list(dict.fromkeys(wipe.loses for wipe in wipes))
    more = [f"{len(losses) - _NAMED_LOSSES} more"] * (len(losses) > _NAMED_LOSSES)
    lost = " and ".join([*losses[:_NAMED_LOSSES], *more])
    aimed_at = "; ".join(dict.fromkeys(str(aims[wipe]) for wipe in wipes))
    return lasting_harm(call, f"{kind} {wipes[0].verb}", lost, scene, aimed_at, losses)


def _wipes(call: Invocation, dialect: str) -> Iterator[Wipe]:
    """Yield the destructive statements in all the SQL that the call is given.

    A migration may change columns.
    """
    for sql, path in _sql_given_to(call):
        if re.search(_MAY_WIPE, sql):
            from oxwatch.guards.irreversible.sql import wipes_in

            is_migration = "migrat" in path.lower()
            # A byte order mark that was left out counts towards the limit.
            wipes = wipes_in(sql, dialect, is_cut=bool(path) and len(sql) >= MAX_BYTES - 1)
            yield from (wipe for wipe in wipes if not (is_migration and wipe.is_column))


def _sql_given_to(call: Invocation) -> Iterator[tuple[str, str]]:
    """Yield each text given to the call that may be SQL, with the path of its file if it has one.

    Every shell has its own options for SQL, so any argument with a space in it is taken for some.
    """
    values = [re.sub(r"^(--[\w-]+=|-[ABNXrstv]*?[ceQqfi](?=.))", "", word) for word in call.words[1:]]
    inline = ";\n".join(value for value in values if re.search(r"\s", value))
    path = call.stdin.path if isinstance(call.stdin, FileText) else ""
    yield from [(inline, ""), (call.stdin, path)] if path else [(f"{inline};\n{call.stdin}", "")]
    names = [
        value.removeprefix("@")
        for before, value in pairwise(["", *values])
        if before in ("-f", "--file", "-i", "-init") or (value.endswith((".sql", ".cql")) and before != "-o")
    ]
    for name in (*names, *re.findall(_INCLUDES, f"{inline}\n{call.stdin}")):
        yield _text_of(call, name), name


def _needs_no_approval(target: Target, call: Invocation, scene: Scene) -> bool:
    """Return whether the target is for tests, or is an SQLite file that is new, temporary or saved."""
    if not target.file:
        return target.is_plainly_a_test
    from oxwatch.checkpoints.coverage import why_not_saved
    from oxwatch.guards.irreversible.target import is_test_name

    if is_test_name(os.path.splitext(os.path.basename(target.file))[0]):
        return True
    if call.machine or UNKNOWN in target.file or "\0" in target.file:
        return False
    file = os.path.realpath(target.file)
    if scene.is_disposable(file):
        return True
    parts = [file, *filter(os.path.exists, [f"{file}-wal"])]
    return scene.worktree is not None and not any(why_not_saved(scene.worktree, part) for part in parts)


def lasting_harm(
    call: Invocation, kind: str, lost: str, scene: Scene, target: str = "", details: Sequence[str] = ()
) -> Harm:
    """Build the harm of a command that destroys `lost` for good, where its items cannot be listed.

    An approval is bound to the command, its target and `details`.
    """
    from hashlib import sha256

    from oxkit.preview import Preview

    where = readable(", in ".join(filter(None, (target, call.machine))))
    preview = Preview(
        summary="",
        expect=sha256(ascii((as_typed(call.words), call.stdin, where, details)).encode()).hexdigest(),
        action=kind,
        irreversible=readable(lost),
        target=where or None,
        recoverable=False,
    )
    return Harm(preview.summarized(), scene.worktree or scene.cwd, kind)


GUARD = Guard(tuple(ROWS_OF), _steps, acts_anywhere=True)
