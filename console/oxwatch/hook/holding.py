"""Examine a command line, and put what it would destroy before the human."""

import time
from contextlib import suppress

from oxkit import OxError
from oxwatch.client.events import Event
from oxwatch.client.hook_socket import exchange
from oxwatch.client.launch import dial, is_running, reach
from oxwatch.client.messages import Finding, Report
from oxwatch.client.repository import Repository, find_repository
from oxwatch.guards.line import examine
from oxwatch.shell.objection import Objection

_TO_JOURNAL = 2.0


def hold(event: Event, agent: str, deadline: float) -> str:
    """Why the line must not run; empty if it loses nothing, or was approved."""
    assert event.call
    line, cwd = event.call.arguments["command"], event.call.arguments["cwd"]
    try:
        if (harm := examine(line, cwd, event.session)) is None:
            return ""
        target = find_repository(harm.folder)
    except OxError as error:
        reason = str(Objection(error.message, fix=error.fix))
        # The denial stands even if nobody can be told of it.
        with suppress(OxError, OSError, ValueError):
            if connection := dial(home := find_repository(cwd)):
                exchange(connection, Report(agent, home.root, event, Finding(None, reason), _TO_JOURNAL), str)
        return reason
    from oxkit.shapes import to_json

    repository, shown = _watched(target, cwd), to_json(harm.preview)
    if repository != target:
        shown["summary"] += f", in {target.root}"

    def look_again(question: object) -> object:
        return (now := examine(line, cwd, event.session)) and to_json(now.preview)

    try:
        connection = reach(repository, deadline - time.monotonic())
        report = Report(agent, repository.root, event, Finding(shown), deadline - time.monotonic())
        return exchange(connection, report, look_again).denial
    except (OxError, OSError, ValueError) as failure:
        cause = failure.message if isinstance(failure, OxError) else "the oxwatch supervisor did not answer"
        return f"Not executed: {cause}. Run the same command again, and take no other route."


def _watched(target: Repository, cwd: str) -> Repository:
    """A command aimed at a repository that nobody supervises is asked about where the agent works."""
    if is_running(target):
        return target
    try:
        home = find_repository(cwd)
    except OxError:
        return target
    return target if home.common_dir == target.common_dir else home
