"""Decide what a line needs: nothing, a refusal, or the human."""

import re
from contextlib import suppress

from oxwatch.guards.git.dangers import Step, steps
from oxwatch.shell.grammar import Unparsed
from oxwatch.shell.objection import Objection
from oxwatch.shell.words import readable

_ALARMING = r"\b(push|reset|clean|checkout|switch|restore|branch|stash|rm|worktree|update-ref|undo|approve)\b"
# These leave no uncommitted edit, and make no branch that holds earlier work.
_QUIET = r"git ((add|commit|config|init|remote|tag)\b.*|(fetch|pull)[^:]*)"


def judge(line: str, cwd: str, agent: str, deadline: float) -> str:
    """Why the line must not run; empty if it may."""
    try:
        if not dangerous_steps(line, cwd):
            return ""
        from oxwatch.hook.holding import hold

        return hold(line, cwd, agent, deadline, lambda: dangerous_steps(line, cwd))
    except Objection as refusal:
        from oxwatch.hook.holding import journal_refusal

        reason = readable(str(refusal))
        # The denial stands even if nobody can be told of it.
        with suppress(Exception):
            journal_refusal(line, cwd, agent, reason)
        return reason


def _read(line: str, cwd: str) -> list[Step]:
    try:
        return list(steps(line, cwd))
    except (Unparsed, RecursionError):
        if re.search(_ALARMING, line):
            fix = "run the git or oxy command alone, on a simple line"
            raise Objection("the hook could not parse the line, which may be destructive", fix=fix) from None
        return []


def dangerous_steps(line: str, cwd: str) -> list[Step]:
    """Refuses unless a preview taken now would hold for each of them."""
    found = _read(line, cwd)
    changed_by: dict[str, Step] = {}
    quiet, dangerous = True, []
    for step in found:
        danger = step.danger
        if danger and not (danger.idle and quiet):
            dangerous.append(step)
            if earlier := next((changed_by[part] for part in danger.depends_on if part in changed_by), None):
                raise Objection(
                    f"`{earlier.text}` comes first, and would change what `{step.text}` destroys",
                    fix=f"run the commands before `{step.text}`, then run it alone",
                )
            if danger.git.call.repeats:
                raise Objection(
                    f"`{step.text}` is in a loop, a function or xargs, where its effect cannot be previewed",
                    fix="write out its arguments, and run it alone",
                )
        changed_by |= dict.fromkeys(step.changes, step)
        quiet = quiet and (not step.changes or bool(re.fullmatch(_QUIET, step.text, re.DOTALL)))
    return dangerous
