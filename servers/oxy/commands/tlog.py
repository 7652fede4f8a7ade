"""`oxy tlog`: check and read the transparency logs."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Literal

from oxkit import Context, Effect, Option, OxError
from oxkit.text import count, literal
from oxy.app import app
from oxy.git import Repository
from oxy.operations.lock import write_lock
from oxy.seals.delegation import timestamp
from oxy.seals.signer import find_signer, refuse_agent
from oxy.seals.trust import Trust
from oxy.tlog import audit
from oxy.tlog.audit import Problem, short_name
from oxy.tlog.batches import Batch, Entry, origin_of
from oxy.tlog.history import History
from oxy.tlog.notes import verifier_key


@dataclass(frozen=True)
class LogInfo:
    """`signer` is a fingerprint when nobody trusts the log's owner."""

    name: str
    signer: str
    via: str | None
    entries: int
    root: str
    verifier_key: str


@dataclass(frozen=True)
class Verification:
    ok: bool
    entries: int
    logs: list[LogInfo]
    problems: list[Problem]


@dataclass(frozen=True)
class Repinned:
    accepted: list[Problem]


@dataclass(frozen=True)
class EntryInfo:
    kind: Literal["seal", "push"]
    time: str
    signer: str
    via: str | None
    commit_id: str
    bookmark: str | None
    log: str
    index: int
    remote: str | None = None
    before: str | None = None
    forced: bool | None = None


def _by(info: LogInfo | EntryInfo) -> str:
    return info.signer + (f" via {info.via}" if info.via else "")


def _show_verification(result: Verification) -> str:
    lines = [f"  {short_name(log.name)}  {log.entries:>6,}  {_by(log)}" for log in result.logs]
    if result.problems:
        lines += [f"✗ {literal(problem.message)}" for problem in result.problems]
    elif result.logs:
        total = f"{count(len(result.logs), 'log')}, {count(result.entries, 'entry', 'entries')}"
        lines.append(f"✓ {total}: all match their signed checkpoints and this clone's pins")
    else:
        lines.append("No logs here yet. A seal starts one, and `oxy fetch` brings the remote's.")
    return "\n".join(lines)


def _show_repinned(result: Repinned) -> str:
    lines = [f"Accepted: {literal(problem.message)}" for problem in result.accepted]
    return "\n".join(lines) or "Nothing to accept: the logs match their pins."


def _show_entries(entries: list[EntryInfo]) -> str:
    def line(entry: EntryInfo) -> str:
        where = f"{entry.remote}/{entry.bookmark}" if entry.remote else entry.bookmark or "(detached)"
        forced = f", forced over {(entry.before or '')[:12]}" if entry.forced else ""
        return literal(f"{entry.time}  {entry.kind}  {entry.commit_id[:12]}  {where}{forced}  {_by(entry)}")

    return "\n".join(map(line, entries)) or "No entries."


@app.command(
    "tlog verify", tool="tlog_verify", show=_show_verification, examples=["oxy fetch && oxy tlog verify"]
)
def verify(ctx: Context) -> Verification:
    """Check that no transparency log has been altered, truncated, forked or deleted.

    It works offline: a remote's copies are as they were at the last fetch.
    """
    repo = Repository.open(ctx.cwd)
    found, trust = audit.audit(repo), Trust.for_display(repo, ctx.warnings)
    logs = [
        LogInfo(
            name,
            trust.label(history.owner.person),
            history.owner.via,
            history.latest.size,
            history.latest.root,
            verifier_key(origin_of(name), history.owner.key),
        )
        for name, history in found.histories.items()
    ]
    logs.sort(key=lambda log: (log.signer, log.via or ""))
    result = Verification(not found.problems, sum(log.entries for log in logs), logs, found.problems)
    if found.problems:
        first, more = found.problems[0], len(found.problems) - 1
        message = first.message + (f" (and {count(more, 'more problem')})" if more else "")
        raise OxError("tlog", message, fix=first.fix, data=result)
    return result


@app.command("tlog list", show=_show_entries, examples=["oxy tlog list --limit 50"])
def list_(
    ctx: Context, limit: Annotated[int, Option("How many entries.", short="-n", minimum=1)] = 20
) -> list[EntryInfo]:
    """List the seals and pushes in the logs, newest first."""
    repo = Repository.open(ctx.cwd)
    found, trust = audit.audit(repo), Trust.for_display(repo, ctx.warnings)
    ctx.warnings += [problem.message for problem in found.problems]
    logs = [_entries(repo, trust, name, history) for name, history in found.histories.items()]
    merged = heapq.merge(*logs, key=lambda entry: entry.time, reverse=True)
    return list(islice(merged, min(limit, 2**62)))


@app.command("tlog repin", effect=Effect.DESTRUCTIVE, show=_show_repinned, examples=["oxy tlog repin"])
def repin(ctx: Context) -> Repinned:
    """Accept the logs as they now are, once you know why `oxy tlog verify` fails."""
    repo = Repository.open(ctx.cwd)
    refuse_agent(find_signer(), "accept a changed log")
    with write_lock(repo):
        return Repinned(audit.repin(repo))


def _entries(repo: Repository, trust: Trust, name: str, history: History) -> Iterator[EntryInfo]:
    signer = trust.label(history.owner.person)
    for size, pin in reversed(history.checkpoints.items()):
        leaves = Batch.parse(repo.objects.commit(pin.commit).data).leaves
        for back, entry in enumerate(map(Entry.decode, reversed(leaves)), 1):
            yield EntryInfo(
                kind=entry.kind,
                time=timestamp(entry.time),
                signer=signer,
                via=entry.via,
                commit_id=entry.commit,
                bookmark=entry.bookmark,
                log=name,
                index=size - back,
                remote=entry.remote,
                before=entry.before,
                forced=entry.forced,
            )
