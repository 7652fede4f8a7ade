"""An agent's work as the description of a pull request."""

import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import suppress

from oxkit import OxError
from oxkit.changes import Change, name_of
from oxkit.shapes import decode
from oxkit.text import count, literal
from oxwatch.checkpoints.branches import HEADS, base_branch
from oxwatch.checkpoints.records import Diff
from oxwatch.checkpoints.worktree import run_git
from oxwatch.client.repository import Repository
from oxwatch.control.client import Control
from oxwatch.control.naming import session_named
from oxwatch.control.summary_records import Summary, SummaryCommit, SummaryFile
from oxwatch.programs import ask_oxy
from oxwatch.supervisor.checking import wording
from oxwatch.supervisor.journal import history
from oxwatch.supervisor.masking import mask
from oxwatch.supervisor.masking.env_secrets import learn_secrets
from oxwatch.supervisor.records import CallFilter, Turn, TurnCheck
from oxwatch.supervisor.review.records import ReviewQuery
from oxwatch.supervisor.sessions.succession import earlier_sessions

_LISTED = 100
_LISTED_FINDINGS = 10
_SEARCHED_CALLS = 10_000


async def summarise(control: Control, name: str) -> Summary:
    """Build a pull request's description of an agent's work: its tasks, files, commits and check.

    It covers the branch if that is ahead of its base, and otherwise what the sessions themselves changed.
    """
    repository, row = control.repository, session_named(await control.agents(), name)
    if row.outcome and row.outcome.state == "discarded":
        fix = f"`oxwatch rewind {row.outcome.call}` brings it back"
        raise OxError("no-worktree", f"{row.agent}'s work in {row.worktree} was discarded", fix=fix)
    (session,) = (
        each
        for each in history.sessions_in(repository.journal, row.agent, row.worktree)
        if each.id == row.session
    )
    learn_secrets(repository)
    sessions = [*earlier_sessions(repository, session), session.id]
    turns = [turn for id in sessions for turn in history.turns(repository.journal, id)]
    base, ids = _branch_commits(row.worktree)
    review = await control.reviews.read(ReviewQuery(session.id, "branch" if base else "session"))
    ids = ids or _commits_made_by(repository, sessions)
    commits = await asyncio.to_thread(_sealed, repository, ids[:_LISTED])
    tasks = list(dict.fromkeys(mask(turn.task) for turn in turns if turn.task.strip() and not turn.is_review))
    files, check = _files(review.diff), _last_check(turns)
    parts = {
        "Tasks": [f"- {_code(' '.join(task.split()))}" for task in tasks] or ["No prompt was recorded."],
        "Files": _file_lines(review.diff, files),
        "Commits": _listed([_commit_line(commit) for commit in commits], len(ids))
        or ["Nothing is committed."],
        "Check": _check_lines(check),
    }
    markdown = "\n\n".join("\n".join([f"## {title}", "", *lines]) for title, lines in parts.items())
    return Summary(markdown, sessions, base, tasks, files, commits, check)


def _git(folder: str, *words: str) -> str:
    """Run git and return its output, or an empty string if it fails."""
    with suppress(OxError, OSError):
        return os.fsdecode(run_git(folder, *words))
    return ""


def _branch_commits(worktree: str) -> tuple[str | None, list[str]]:
    """Return the base and the commits that it lacks, newest first. With no such commit there is no base."""
    if not (os.path.exists(f"{worktree}/.git") and (base := base_branch(worktree))):
        return None, []
    upstream = _git(worktree, "rev-parse", "--symbolic-full-name", f"{base}@{{upstream}}").split()
    ids = _git(worktree, "rev-list", "HEAD", "--not", HEADS + base, *upstream, "--").split()
    return base if ids else None, ids


def _commits_made_by(repository: Repository, sessions: Sequence[str]) -> list[str]:
    """Return the commits on any branch that the sessions' calls made, and did not only pull."""
    calls = history.calls(repository.journal, CallFilter(sessions=tuple(sessions)), _SEARCHED_CALLS).calls
    started = {id: call.started for call in calls for id in call.commits or ()}
    if not started:
        return []
    since = f"--max-age={int(min(started.values())) - 1}"
    rows = map(
        str.split,
        _git(repository.root, "rev-list", "--timestamp", since, "--branches", "HEAD", "--").splitlines(),
    )
    return [id for at, id in rows if id in started and int(at) >= int(started[id]) - 1]


def _sealed(repository: Repository, ids: Sequence[str]) -> list[SummaryCommit]:
    """Return these commits, oldest first, each with its subject and with its seal as oxy verifies it."""
    if not ids:
        return []
    changes = decode(list[Change], ask_oxy(repository.root, "log", "-r", "|".join(ids), "-n", str(len(ids))))
    return [
        SummaryCommit(
            change.commit_id,
            mask(change.description).strip().partition("\n")[0][:200],
            change.seal.status,
            name_of(change.seal.signer, change.seal.via) or None,
        )
        for change in reversed(changes)
    ]


def _files(diff: Diff) -> list[SummaryFile]:
    """List the diff's first hundred files, each with whether it is fully committed."""
    status = _git(
        diff.worktree, "--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames"
    )
    dirty = {entry[3:] for entry in status.split("\0")}
    return [
        SummaryFile(mask(file.path), file.status, file.insertions, file.deletions, file.path not in dirty)
        for file in diff.files[:_LISTED]
    ]


def _last_check(turns: Sequence[Turn]) -> TurnCheck | None:
    """Return the check that applies to the latest work, passing over turns that changed no code."""
    for turn in reversed(turns):
        if not (turn.check and turn.check.state == "nothing" and turn.check.complete):
            return turn.check
    return turns[-1].check if turns else None


def _code(text: str) -> str:
    """Return the text as a code span, in which no markup, link, mention or closing keyword has any effect."""
    text = literal(mask(text))
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * (len(fence) > 1 or not text)
    return f"{fence}{padding}{text}{padding}{fence}"


def _listed(items: Sequence[str], total: int) -> list[str]:
    """Return the items as Markdown bullets, with one more for how many of `total` are left out."""
    return [f"- {item}" for item in items] + [f"- and {total - len(items):,} more"] * (total > len(items))


def _file_lines(diff: Diff, files: Sequence[SummaryFile]) -> list[str]:
    if not files:
        return ["No changed file is known."]
    items = []
    for file in files:
        notes = [file.status] * (file.status != "modified") + ["not committed"] * (not file.committed)
        items.append(", ".join([f"{_code(file.path)} +{file.insertions:,} -{file.deletions:,}", *notes]))
    total = f"{count(diff.total_files, 'file')}, +{diff.insertions:,} -{diff.deletions:,}"
    return [total, "", *_listed(items, diff.total_files)]


def _commit_line(commit: SummaryCommit) -> str:
    seal = {"good": "sealed", "unsealed": "unsealed"}.get(commit.seal, f"**{commit.seal} seal**")
    signer = f" by {_code(commit.signer)}" if commit.signer else ""
    return f"{commit.id[:10]} {_code(commit.subject)}, {seal}{signer}"


def _check_lines(check: TurnCheck | None) -> list[str]:
    """Describe the check in Markdown: its verdict, then its findings."""
    if check is None:
        return ["The latest work has not been checked."]
    if check.broken or check.weakened:
        weakened = len({loss.test for loss in check.weakened})
        verdict = f"**{count(len(check.broken), 'test')} broken, {weakened:,} weakened.**"
    elif check.state == "running":
        verdict = "The check is still running."
    elif check.state == "nothing" and check.complete:
        verdict = "No source or test was changed."
    elif check.state == "done" and check.complete and check.tests_ran:
        verdict = "The work holds: no test is broken."
    else:
        verdict = "It is not known whether the work holds."
    if check.problem:
        verdict += f" The check is not complete: {_code(check.problem.strip().splitlines()[0][:200])}"
    lines = []
    for label, found in (
        ("Broken", list(map(wording.broken_line, check.broken))),
        ("Weakened", list(map(wording.weakened_line, check.weakened))),
        ("Untested", list(dict.fromkeys(f"{each.file}:{each.line}" for each in check.survivors))),
        ("Already failing", check.already_failing),
        ("Flaky", check.flaky),
    ):
        lines += _listed([f"{label}: {_code(each)}" for each in found[:_LISTED_FINDINGS]], len(found))
    return [verdict, *[""] * bool(lines), *lines]
