"""`oxwatch doctor`'s checks, along the chain from a client's config to a seal."""

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial

from oxkit import OxError, git
from oxkit.declare import VERSION
from oxkit.errors import explain
from oxkit.oxy_results import IdentityInfo
from oxkit.text import count
from oxwatch.agents import adapters
from oxwatch.agents.adapter import Adapter
from oxwatch.client import spool
from oxwatch.client.launch import is_running, reach, refuse_older_supervisor
from oxwatch.client.repository import Repository
from oxwatch.control.blocking import ask
from oxwatch.onboarding.client_checks import ClientChecks
from oxwatch.onboarding.clients import coverage
from oxwatch.onboarding.findings import Check
from oxwatch.onboarding.finish import finish_check
from oxwatch.onboarding.identities import delegation_to, read_identity, scope_in_words
from oxwatch.onboarding.probes import list_tools_as, trial_seal
from oxwatch.programs import ask_oxy
from oxwatch.supervisor import config
from oxwatch.supervisor.journal.history import last_heard

_OLDEST_GIT = (2, 39)
_SOON = timedelta(days=3)
_STDERR_LINES = 5


class Doctor:
    """Runs the checks of `oxwatch doctor` for one repository."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._root = repository.worktree
        self._identity: IdentityInfo | None = None
        self._agents: dict[str, Adapter] = {}
        self._clients = [ClientChecks(repository, client) for client in adapters()]
        self._servers: list[str] | None = None

    def checks(self) -> Iterator[Check]:
        """Run every check, and yield each finding.

        A check that fails does not stop the others, except those that build on it.
        """
        yield from _run_check("git", _git)
        yield from _run_check("config", self._config)
        yield from _run_check("identity", self._own_identity)
        clients = [check for checks in self._clients for check in self._client(checks)]
        fix = "run `oxwatch init`"
        yield from clients or [Check("clients", "error", "no agent's client is set up in this worktree", fix)]
        yield from _run_check("worktrees", self._worktrees)
        for agent, client in self._agents.items() if self._identity else ():
            yield from _run_check(f"{agent} seal", partial(self._seal, agent, client))
        if self._servers is not None:
            yield from _run_check("supervisor", self._supervisor)
        yield from _run_check("recording", self._recording)
        yield from _run_check("log", self._log)

    def _config(self) -> Iterator[Check]:
        """Check that the config loads, and that its `[finish]` table suits the project."""
        loaded = config.load(self._repository.config_files)
        self._servers = list(loaded.servers)
        yield Check(
            "config", "ok", f"servers {', '.join(loaded.servers)}; {count(len(loaded.rules), 'rule')}"
        )
        yield finish_check(self._repository, loaded.finish)

    def _own_identity(self) -> Iterator[Check]:
        """Check that the user has an oxy identity, and that the trust policy names it."""
        self._identity = identity = read_identity(self._root)
        if identity is None:
            yield Check(
                "identity", "error", "you have none, so agents can read but not commit", "run `oxwatch init`"
            )
        elif identity.trusted_by is not None:
            yield Check("identity", "ok", identity.identity)
        else:
            fix = "ask someone whom it trusts to add your key; `oxy identity show` prints it"
            yield Check("identity", "warning", f"the trust policy does not name {identity.identity}", fix)

    def _client(self, checks: ClientChecks) -> Iterator[Check]:
        """Check one client's MCP server entry and hook settings, and remember its agent's name."""
        client = checks.client
        yield from _run_check(client.name, checks.server)
        if checks.agent:
            self._agents.setdefault(checks.agent, client)
        yield from _run_check(f"{client.name} hook", checks.hook)

    def _worktrees(self) -> Iterator[Check]:
        """Warn about each other worktree in which a client that is set up elsewhere has no hook."""
        for each in coverage(self._repository):
            if each.missing and each.worktree != self._root:
                titles = " or ".join(client.title for client in each.missing)
                yield Check("worktrees", "warning", f"{titles} would go unseen in {each.worktree}", each.fix)

    def _hooks(self) -> Iterator[Check]:
        """Try each client's hook, and report when the client itself last ran it."""
        heard = last_heard(self._repository.journal)
        for checks in self._clients:
            when = heard.get((checks.client.name, self._repository.root))
            yield from _run_check(f"{checks.client.name} hook", partial(checks.trial_run, when))

    def _recording(self) -> Iterator[Check]:
        """Warn if events could not be recorded, and are missing from the journal."""
        if gaps := spool.gaps(self._repository):
            last = f"{datetime.fromtimestamp(gaps.last, UTC).astimezone():%Y-%m-%d %H:%M}"
            message = f"the journal lacks {count(gaps.events, 'event')}, the last at {last}: {gaps.cause}"
            fix = f"mend any fault above, and check that {self._repository.state} has room and can be written"
            yield Check("recording", "warning", message, fix)

    def _seal(self, agent: str, client: Adapter) -> Iterator[Check]:
        """Check that an agent's delegation is active and can seal a trial commit. Warn if it ends soon."""
        assert self._identity
        name, delegation = f"{agent} seal", delegation_to(agent, self._identity)
        if delegation is None or delegation.status != "active":
            state = (
                f"its delegation is {delegation.status}" if delegation else "it has no delegation from you"
            )
            yield Check(name, "error", f"{agent} cannot commit: {state}", f"run `oxwatch init {client.name}`")
            return
        yield Check(name, "ok", f"good, {trial_seal(agent, delegation)}; {scope_in_words(delegation)}")
        expires = datetime.fromisoformat(delegation.expires) if delegation.expires else None
        if expires and expires - datetime.now(UTC) < _SOON:
            message = f"its delegation expires {expires.astimezone():%Y-%m-%d %H:%M}"
            yield Check(name, "warning", message, f"run `oxy identity renew {agent}`")

    def _supervisor(self) -> Iterator[Check]:
        """Start the supervisor if need be, try the tools and hooks through it, and report its problems."""
        was_running = is_running(self._repository)
        # A supervisor that starts for this check exits once the connection closes.
        with closing(reach(self._repository)):
            for agent in self._agents:
                yield from _run_check(f"{agent} tools", partial(self._tools, agent))
            yield from _run_check("journal", self._hooks)
            status = ask(self._repository, lambda control: control.status())
        if status is None:
            raise OxError("no-supervisor", "it stopped during the check", fix=f"read {self._repository.log}")
        refuse_older_supervisor(self._repository)
        state = f"running as process {status.pid}" if was_running else "starts when an agent connects"
        yield Check("supervisor", "ok", state)
        if status.version != VERSION:
            message = f"it is of version {status.version}, and this is {VERSION}"
            yield Check("supervisor", "warning", message, "run `oxwatch stop`; agents start the new one")
        if problem := status.journal_problem:
            yield Check("journal", "error", problem.message, problem.fix)
        if problem := status.notify_problem:
            yield Check("notify", "warning", problem.message, problem.fix)
        if problem := status.checkpoint_problem:
            yield Check("checkpoints", "warning", problem.message, problem.fix)
        for problem in status.rule_warnings:
            yield Check("rules", "warning", problem.message, problem.fix)
        for server in status.servers:
            if problem := server.problem:
                said = "".join(f"\n{line}" for line in server.stderr.splitlines()[-_STDERR_LINES:])
                yield Check(f"server {server.name}", "error", problem.message + said, problem.fix)

    def _tools(self, agent: str) -> Iterator[Check]:
        """Connect as this agent, and check that every configured server offers tools."""
        tools = asyncio.run(list_tools_as(self._root, agent))
        silent = [
            name for name in self._servers or () if not any(tool.startswith(f"{name}_") for tool in tools)
        ]
        if silent:
            fix = "check that server's command in config.toml, and what it printed"
            yield Check(f"{agent} tools", "warning", f"none came from {', '.join(silent)}", fix)
        else:
            yield Check(f"{agent} tools", "ok", f"{count(len(tools), 'tool')} through `oxwatch connect`")

    def _log(self) -> Iterator[Check]:
        """Verify the transparency logs with oxy, and report each problem."""
        verified = ask_oxy(self._root, "tlog", "verify")
        for problem in verified["problems"]:
            yield Check("log", "error", problem["message"], problem["fix"])
        if verified["ok"]:
            yield Check("log", "ok", f"{count(verified['entries'], 'entry', 'entries')} verified")


def _run_check(name: str, check: Callable[[], Iterator[Check]]) -> Iterator[Check]:
    """Yield a check's findings, and turn an exception from it into an error finding."""
    try:
        yield from check()
    except Exception as failure:
        error = explain(failure)
        yield Check(name, "error", error.message, error.fix)


def _git() -> Iterator[Check]:
    """Check that git is installed and is new enough."""
    said = git.run("/", ["--version"]).stdout.decode().strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < _OLDEST_GIT:
        raise OxError("git", f"{said} is too old", fix="install git {}.{} or later".format(*_OLDEST_GIT))
    yield Check("git", "ok", said)
