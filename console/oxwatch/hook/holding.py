"""Preview a line's dangerous step, and put it before the human."""

import time
from contextlib import suppress

from oxkit import OxError
from oxkit.shapes import to_json
from oxwatch.client import hook_socket as queue
from oxwatch.client.launch import is_running
from oxwatch.client.repository import Repository, find_repository
from oxwatch.guards.line import examine
from oxwatch.shell.objection import Objection


def judge(line: str, cwd: str, agent: str, deadline: float) -> str:
    """Why the line must not run; empty if it may."""
    try:
        return _hold(line, cwd, agent, deadline)
    except OxError as error:
        reason = str(Objection(error.message, fix=error.fix))
        # The denial stands even if nobody can be told of it.
        with suppress(Exception):
            queue.record_refusal(find_repository(cwd), agent, line, cwd=cwd, reason=reason)
        return reason


def _hold(line: str, cwd: str, agent: str, deadline: float) -> str:
    if (harm := examine(line, cwd, None)) is None:
        return ""
    target, shown = find_repository(harm.folder), to_json(harm.preview)
    repository = _watched(target, cwd)
    if repository != target:
        shown["summary"] += f", in {target.worktree}"

    def recheck() -> str:
        now = examine(line, cwd, None)
        return now.preview.expect if now else ""

    seconds = deadline - time.monotonic()
    verdict = queue.ask(repository, agent, line, cwd=cwd, preview=shown, recheck=recheck, seconds=seconds)
    return "" if verdict.action in ("approved", "allowed") else verdict.reason or "Not executed."


def _watched(target: Repository, cwd: str) -> Repository:
    """A command aimed at a repository that nobody supervises is asked about where the agent works."""
    if is_running(target):
        return target
    try:
        home = find_repository(cwd)
    except OxError:
        return target
    return target if home.common == target.common else home
