"""Run the guards over a whole line, to tell whether it is harmless, is denied, or needs approval."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from oxkit.errors import OxError, explain
from oxwatch.guards import decisions, files, oxy
from oxwatch.guards.git import dangers
from oxwatch.guards.guard import Danger, Harm, LineStep, Risk, without_url_passwords
from oxwatch.guards.irreversible import guard as irreversible
from oxwatch.guards.prefilter import may_be_irreversible
from oxwatch.guards.scene import Scene
from oxwatch.shell.deep_walk import deep_invocations
from oxwatch.shell.grammar import Unparsed
from oxwatch.shell.objection import NotLiteral, Objection, not_literal
from oxwatch.shell.scripts.lookup import RUNNERS
from oxwatch.shell.walk import Hints
from oxwatch.shell.words import UNKNOWN, readable
from oxwatch.shell.wrappers import Invocation, Script

GUARDS = (dangers.GUARD, oxy.GUARD, decisions.GUARD, files.GUARD, irreversible.GUARD)

_BY_PROGRAM = {program: guard for guard in GUARDS for program in guard.programs}
_SOUGHT = {program for guard in GUARDS if not guard.common_words for program in guard.programs}
_SOUGHT |= {*RUNNERS} - {".", "source"}
_VERBS = [verb for guard in GUARDS for verb in guard.verbs]
_TELLING_VERBS = [verb for guard in GUARDS if not guard.common_words for verb in guard.verbs]
_WORKTREE_AND_BRANCH = ("git worktree", "git branch")
_MAX_DEPTH = 10
_MAX_DANGERS = 1000


def examine(
    line: str, cwd: str, session: str | None, project: str | None = None, *, seals: bool = False
) -> Harm | None:
    """Return what the line would destroy, or None if nothing. Raise an Objection to deny it outright.

    `Scene` explains the other arguments.
    """
    return examine_in(Scene(cwd, session, project, seals), line)


def examine_in(scene: Scene, line: str) -> Harm | None:
    """Do what `examine` does, in a `Scene` whose `forced_pushes` the caller can read afterwards."""
    try:
        return _examine(line, scene)
    except (OxError, OSError) as failure:
        error = explain(failure)
        covered = isinstance(error, Objection) and error.covered
        raise Objection(readable(error.message), fix=readable(error.fix), covered=covered) from None


def dangerous_steps(line: str, cwd: str) -> Iterator[tuple[LineStep, Danger, list[LineStep]]]:
    """Yield each step of the line that may destroy something, with the earlier steps that change anything.

    What a stored script changes counts only against the steps of scripts.
    """
    in_line: list[LineStep] = []
    anywhere: list[LineStep] = []
    for call, step in _read(line, cwd):
        earlier = anywhere if call.scripts else in_line
        if step.danger and not (step.danger.idle and all(each.quiet for each in earlier)):
            yield step, step.danger, list(earlier)
        if step.changes:
            anywhere.append(step)
            in_line += [step] * (not call.scripts)


def _examine(line: str, scene: Scene) -> Harm | None:
    """Preview every dangerous step of the line, and return their joint harm or raise the first denial."""
    harms, doubts = [], []
    for number, (step, danger, earlier) in enumerate(dangerous_steps(line, scene.cwd)):
        if number >= _MAX_DANGERS and danger.call.scripts and step.changes:
            continue
        if number >= _MAX_DANGERS and not danger.call.scripts:
            raise Objection(f"over {_MAX_DANGERS:,} of its commands may destroy something", fix="split it up")
        try:
            if harm := (_harm_in_script if danger.call.scripts else _harm)(step, danger, earlier, scene):
                harms.append(_labelled(harm, step, danger, scene))
        except Objection as doubt:
            risk = _risk(danger, scene, earlier, doubt)
            if risk is Risk.OPEN:
                raise
            doubts += [doubt] * (risk is Risk.COVERED)
    if doubts:
        # A step with no preview may run only after a checkpoint, which an approval does not guarantee.
        doubts[0].covered = not harms
        raise doubts[0]
    return _joined(harms) if harms else None


def _harm(step: LineStep, danger: Danger, earlier: Sequence[LineStep], scene: Scene) -> Harm | None:
    """Return what one step would destroy. Raise an Objection if it cannot be previewed now."""
    _check_previewable(step, danger, earlier)
    return danger.harm(scene)


def _harm_in_script(step: LineStep, danger: Danger, earlier: Sequence[LineStep], scene: Scene) -> Harm | None:
    """Return what a step of a stored script would destroy that no checkpoint can bring back.

    A step that cannot be previewed is never denied, since the agent cannot run it apart from its script.
    """
    try:
        harm = _harm(step, danger, earlier, scene)
    except Objection as doubt:
        if doubt.covered or not danger.at_worst:
            return None
        kind = " ".join(step.text.split()[:2])
        return irreversible.lasting_harm(danger.call, kind, danger.at_worst, scene)
    return None if harm is None or harm.preview.recoverable else harm


def _labelled(harm: Harm, step: LineStep, danger: Danger, scene: Scene) -> Harm:
    """Return the harm with its preview naming the command, and the scripts that lead to it."""
    from dataclasses import replace

    scripts = " > ".join(name.removeprefix(f"{scene.worktree}/") for name in danger.call.scripts)
    command = without_url_passwords(readable(step.text))
    return harm._replace(preview=replace(harm.preview, command=command, script=scripts or None))


def _check_previewable(step: LineStep, danger: Danger, earlier: Sequence[LineStep]) -> None:
    """Raise an Objection if an earlier step, or a loop, would make a preview taken now wrong."""
    if first := next((each for each in reversed(earlier) if each.changes & danger.depends_on), None):
        raise Objection(
            f"`{first.text}` comes first, and would change what `{step.text}` destroys",
            fix=f"run the commands before `{step.text}`, then run it alone",
        )
    if danger.call.repeats and danger.depends_on:
        raise Objection(
            f"`{step.text}` is in a loop, a function or xargs, where its effect cannot be previewed",
            fix="write out its arguments, and run it alone",
        )


def _risk(danger: Danger, scene: Scene, earlier: Sequence[LineStep], doubt: Objection) -> Risk:
    """Return what is at stake in a step that could not be previewed, for the reason `doubt`."""
    if danger.risk is None:
        return Risk.COVERED if doubt.covered else Risk.OPEN
    try:
        return danger.risk(scene, earlier)
    except Objection:
        return Risk.OPEN


def _joined(harms: Sequence[Harm]) -> Harm:
    """Merge the harms of a line into one, for a single request.

    Raise an Objection if they must be approved in turn, as a line's git commands must.
    """
    from oxwatch.guards.doomed import merge_previews

    first = harms[0]
    for other in harms[1:]:
        kinds = first.kind, other.kind
        moves_refs = (
            any(kind.startswith(("git ", "oxy ")) for kind in kinds) and kinds != _WORKTREE_AND_BRANCH
        )
        if (moves_refs or other.folder != first.folder) and not (
            first.preview.script and other.preview.script
        ):
            message = f"`{first.preview.command}` and `{other.preview.command}` would each destroy something"
            raise Objection(message, fix="take each in turn, and run it alone")
    kind = " and ".join(dict.fromkeys(harm.kind for harm in harms))
    return Harm(merge_previews([harm.preview for harm in harms]), first.folder, kind)


def _read(line: str, cwd: str) -> list[tuple[Invocation, LineStep]]:
    """Parse the line into its steps.

    One that cannot be parsed has none, or is denied if it looks destructive.
    """
    try:
        return list(_steps(Script(line, Invocation((), cwd, {})), 0))
    except (Unparsed, RecursionError):
        if re.search(rf"(?i)\b({'|'.join(_VERBS)})\b", line) or may_be_irreversible(line):
            fix = "run the command that may destroy something alone, on a simple line"
            raise Objection("the hook could not parse the line, which may be destructive", fix=fix) from None
        return []


def _steps(script: Script, depth: int) -> Iterator[tuple[Invocation, LineStep]]:
    """Yield each step of the shell text, with the invocation that makes it."""
    if depth > _MAX_DEPTH:
        raise Objection("its git aliases go too deep", fix="run the command that the alias stands for")
    hints = Hints(_SOUGHT, _output_of, dangers.NAME_VARIABLES)
    for call in deep_invocations(script.shell, script.text, hints):
        try:
            for step in _steps_of(call):
                yield from _steps(step, depth + 1) if isinstance(step, Script) else [(call, step)]
        except (NotLiteral, Unparsed):
            if not call.scripts:
                raise


def _steps_of(call: Invocation) -> Iterable[LineStep | Script]:
    """Return the steps that the program's guard finds in one invocation."""
    if guard := _BY_PROGRAM.get(call.program):
        return guard.steps(call) if guard.acts_anywhere or not call.machine else ()
    # `$MAKE clean` is far likelier than a `git clean` that needs no -f.
    is_telling = call.words[1:] not in ((), ("clean",)) and call.words[1] in _TELLING_VERBS
    if UNKNOWN in call.program and is_telling and not call.machine:
        raise not_literal("the program's name")
    return ()


def _output_of(call: Invocation) -> str:
    """Return what a substituted command would print, or `UNKNOWN` if no guard can tell."""
    if call.cwd and call.words == ("pwd",):
        return call.cwd
    return next((printed for guard in GUARDS if (printed := guard.prints(call)) is not None), UNKNOWN)
