"""Decide what a line needs: nothing, a refusal, or the human."""

import re
from collections.abc import Iterator

from oxkit.errors import OxError
from oxwatch.guards import decisions, oxy
from oxwatch.guards.git import dangers
from oxwatch.guards.guard import FILES, Harm, Step, spelled
from oxwatch.shell.grammar import Unparsed
from oxwatch.shell.objection import Objection, not_literal
from oxwatch.shell.walk import Hints, invocations
from oxwatch.shell.words import UNKNOWN, readable
from oxwatch.shell.wrappers import Invocation, Script

GUARDS = (dangers.GUARD, oxy.GUARD, decisions.GUARD)

_BY_PROGRAM = {program: guard for guard in GUARDS for program in guard.programs}
_VERBS = [verb for guard in GUARDS for verb in guard.verbs]
_MOVE_FILES = ("cp", "ln", "mv", "rm", "rsync")
_MAX_DEPTH = 10


def examine(line: str, cwd: str, session: str | None) -> Harm | None:
    """What the line would destroy; None if nothing. Raises an Objection for one that is denied outright."""
    try:
        harms = [(s, harm) for s in dangerous_steps(line, cwd) if s.danger and (harm := s.danger.harm())]
        if len(harms) > 1:
            message = f"`{harms[0][0].text}` and `{harms[1][0].text}` would each destroy something"
            raise Objection(message, fix="take each in turn, and run it alone")
    except OxError as error:
        raise Objection(readable(error.message), fix=readable(error.fix)) from None
    if not harms:
        return None
    from dataclasses import replace

    ((step, harm),) = harms
    return harm._replace(preview=replace(harm.preview, command=step.text))


def dangerous_steps(line: str, cwd: str) -> list[Step]:
    """Refuses unless a preview taken now would hold for each of them."""
    changed_by: dict[str, Step] = {}
    quiet, dangerous = True, []
    for step in _read(line, cwd):
        danger = step.danger
        if danger and not (danger.idle and quiet):
            dangerous.append(step)
            if earlier := next((changed_by[part] for part in danger.depends_on if part in changed_by), None):
                raise Objection(
                    f"`{earlier.text}` comes first, and would change what `{step.text}` destroys",
                    fix=f"run the commands before `{step.text}`, then run it alone",
                )
            if danger.call.repeats:
                raise Objection(
                    f"`{step.text}` is in a loop, a function or xargs, where its effect cannot be previewed",
                    fix="write out its arguments, and run it alone",
                )
        changed_by |= dict.fromkeys(step.changes, step)
        quiet = quiet and (step.quiet or not step.changes)
    return dangerous


def _read(line: str, cwd: str) -> list[Step]:
    try:
        return list(_steps(Script(line, Invocation((), cwd, {})), 0))
    except (Unparsed, RecursionError):
        if re.search(rf"\b({'|'.join(_VERBS)})\b", line):
            fix = "run the git or oxy command alone, on a simple line"
            raise Objection("the hook could not parse the line, which may be destructive", fix=fix) from None
        return []


def _steps(script: Script, depth: int) -> Iterator[Step]:
    if depth > _MAX_DEPTH:
        raise Objection("its git aliases go too deep", fix="run the command that the alias stands for")
    for call in invocations(
        script.shell, script.text, Hints(_BY_PROGRAM, _output_of, dangers.NAME_VARIABLES)
    ):
        if guard := _BY_PROGRAM.get(call.program):
            for step in guard.steps(call):
                yield from _steps(step, depth + 1) if isinstance(step, Script) else [step]
        elif call.program in _MOVE_FILES:
            yield Step(spelled(call.words), frozenset((FILES,)))
        # `$MAKE clean` is far likelier than a `git clean` that needs no -f.
        elif UNKNOWN in call.program and call.words[1:] not in ((), ("clean",)) and call.words[1] in _VERBS:
            raise not_literal("the program's name")


def _output_of(call: Invocation) -> str:
    if call.cwd and call.words == ("pwd",):
        return call.cwd
    printed = guard.prints(call) if (guard := _BY_PROGRAM.get(call.program)) else None
    return UNKNOWN if printed is None else printed
