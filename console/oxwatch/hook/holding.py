"""Preview a line's dangerous step, and put it before the human."""

import time
from collections.abc import Callable
from typing import Any

from oxkit import OxError
from oxwatch.client import hook_socket as queue
from oxwatch.client.launch import is_running
from oxwatch.client.repository import Repository, find_repository
from oxwatch.guards.git.dangers import Step
from oxwatch.guards.git.previews import preview
from oxwatch.shell.objection import Objection


def hold(line: str, cwd: str, agent: str, deadline: float, dangerous: Callable[[], list[Step]]) -> str:
    """Why the line must not run; empty if it loses nothing, or was approved."""
    try:
        if (harm := harm_of(dangerous())) is None:
            return ""
        folder, shown = harm
        target = find_repository(folder)
        repository = _watched(target, cwd)
    except OxError as error:
        raise Objection(error.message, fix=error.fix) from None
    if repository != target:
        shown["summary"] += f", in {target.worktree}"

    def recheck() -> str:
        now = harm_of(dangerous())
        return str(now[1]["expect"]) if now else ""

    seconds = deadline - time.monotonic()
    verdict = queue.ask(repository, agent, line, cwd=cwd, preview=shown, recheck=recheck, seconds=seconds)
    return "" if verdict.action in ("approved", "allowed") else verdict.reason or "Not executed."


def journal_refusal(line: str, cwd: str, agent: str, reason: str) -> None:
    queue.record_refusal(find_repository(cwd), agent, line, cwd=cwd, reason=reason)


def harm_of(steps: list[Step]) -> tuple[str, dict[str, Any]] | None:
    """The folder and the preview of the one step that loses something."""
    harms = [
        (step.danger.git.cwd, {**shown, "command": step.text})
        for step in steps
        if step.danger and (shown := preview(step.danger))
    ]
    if len(harms) > 1:
        message = f"`{harms[0][1]['command']}` and `{harms[1][1]['command']}` would each destroy something"
        raise Objection(message, fix="take each in turn, and run it alone")
    return harms[0] if harms else None


def _watched(target: Repository, cwd: str) -> Repository:
    """A command aimed at a repository that nobody supervises is asked about where the agent works."""
    if is_running(target):
        return target
    try:
        home = find_repository(cwd)
    except OxError:
        return target
    return target if home.common == target.common else home
