"""Previews a landing: what the merge would bring, and what stands in its way. Nothing here moves a ref."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from typing import Literal, NamedTuple

from oxkit import OxError, git
from oxkit.errors import usage_error
from oxwatch.checkpoints import coverage, merges
from oxwatch.checkpoints.branches import HEADS, base_branch, branch_tips, checkouts_of
from oxwatch.checkpoints.entries import folders_above
from oxwatch.checkpoints.incoming import is_ancestor
from oxwatch.checkpoints.records import FileDiff
from oxwatch.checkpoints.worktree import object_sizes, run_git
from oxwatch.client.repository import git_directory_of
from oxwatch.supervisor.landing.records import LISTED, Blocker, Landing
from oxwatch.supervisor.landing.subject import Policy, Subject, is_at_work
from oxwatch.supervisor.sessions.worktrees import read_git_state

_SIGNING_SECONDS = 120
SUBMODULE, NO_FILE = "160000", "000000"


class TreeChange(NamedTuple):
    """How one path differs between two trees."""

    path: str
    old_mode: str
    new_mode: str
    old: str
    new: str

    @property
    def status(self) -> Literal["added", "modified", "deleted"]:
        return "added" if self.old_mode == NO_FILE else "deleted" if self.new_mode == NO_FILE else "modified"


def tree_changes(worktree: str, old: str, new: str) -> list[TreeChange]:
    listed = os.fsdecode(run_git(worktree, "diff-tree", "-r", "-z", "--no-renames", old, new, "--"))
    rows = re.findall(r":(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0", listed)
    return [TreeChange(row[4], *row[:4]) for row in rows]


def preview(subject: Subject, into: str | None) -> Landing:
    """Plan the landing of a session's branch: its commits, its files and what blocks it."""
    row, branch, tip, root = subject.row, subject.branch, subject.tip, subject.row.worktree
    into, into_tip = _target(subject, into)
    commits, total = subject.commits(f"^{into_tip}")
    checkouts = checkouts_of(root, into)
    checkout = next(iter(checkouts), None)
    merged = merges.merge(root, into_tip, tip)
    changes = tree_changes(root, into_tip, merged.tree)
    blockers = [*subject.still_working(), *_unfinished_work(subject)]
    if merged.conflicts:
        fix = f"have {row.agent} merge {into} into {branch}, and land again"
        blockers.append(
            Blocker("conflict", f"{branch} conflicts with {into}", fix, merged.conflicts[:LISTED])
        )
    if total:
        blockers += _in_the_way(into, checkouts, changes)
    files = [
        FileDiff(file.path, file.status, note="conflict") if file.path in merged.conflicts else file
        for file in _described(root, into_tip, merged.tree, changes)
    ]
    plan = Landing(
        action="land",
        agent=row.agent,
        session=row.name,
        worktree=root,
        branch=branch,
        tip=tip,
        expect=sha256(ascii((root, branch, tip, into, into_tip, merged.tree, checkout)).encode()).hexdigest(),
        commits=commits,
        total_commits=total,
        files=files[:LISTED],
        total_files=len(files),
        blockers=blockers,
        into=into,
        into_tip=into_tip,
        checkout=checkout,
        tree=merged.tree,
        fast_forward=is_ancestor(root, into_tip, tip),
    )
    return replace(plan, notes=[*_notes(subject, plan, changes)] if total and not blockers else [])


def _target(subject: Subject, into: str | None) -> tuple[str, str]:
    """Return the name and tip of the branch to land on. Raises if there is none."""
    root, branch = subject.row.worktree, subject.branch
    into = base_branch(root, branch) if into is None else into.removeprefix(HEADS)
    if into in (None, branch):
        message = f"{subject.row.agent} works on {branch} itself, so there is no branch to land"
        raise OxError("no-base", message, fix="name another branch with --into")
    if into not in (tips := branch_tips(root)):
        raise usage_error(f"{into!r:.80} is not a local branch", fix="give --into one from `git branch`")
    assert into
    return into, tips[into]


def _unfinished_work(subject: Subject) -> Iterator[Blocker]:
    """Yield a blocker if the agent's worktree has uncommitted work or an unfinished merge."""
    agent = subject.row.agent
    if subject.operation:
        message = f"{agent}'s worktree is in the middle of a {subject.operation}"
        yield Blocker("unfinished", message, f"have {agent} finish it, or abort it")
    elif paths := merges.uncommitted(subject.row.worktree):
        fix = f"have {agent} commit it; what should not land can be removed or ignored"
        yield Blocker("unfinished", f"{subject.branch} has uncommitted work", fix, sorted(paths)[:LISTED])


def _in_the_way(into: str, checkouts: list[str], changes: list[TreeChange]) -> Iterator[Blocker]:
    """Yield a blocker if the checkout of the base branch cannot take the merge now."""
    if not checkouts:
        return
    checkout = checkouts[0]
    if len(checkouts) > 1:
        message = f"{into} is checked out in several worktrees"
        yield Blocker("in-the-way", message, "switch all but one to another branch", checkouts)
    elif not (directory := git_directory_of(checkout)):
        message = f"{into} is checked out in {checkout}, which is missing"
        yield Blocker("in-the-way", message, "bring it back, or run `git worktree prune`")
    elif (state := read_git_state(checkout)).operation or state.conflicts:
        message = f"{checkout} is in the middle of a {state.operation or 'conflict'}"
        yield Blocker("in-the-way", message, "finish it, or abort it")
    elif paths := _overwritten(checkout, changes):
        message = f"the merge would overwrite uncommitted work in {checkout}"
        yield Blocker("in-the-way", message, "commit, stash or move those files", paths[:LISTED])
    elif os.path.exists(lock := f"{directory}/index.lock"):
        fix = f"wait for the git command that is running, or if there is none delete {lock}"
        yield Blocker("locked", f"git has the index of {checkout} locked", fix)


def _overwritten(checkout: str, changes: list[TreeChange]) -> list[str]:
    """Return the changed, untracked and ignored paths that the merge touches."""
    touched = {change.path for change in changes}
    folders = {folder for path in touched for folder in folders_above(path)}
    found = {
        path
        for path in merges.uncommitted(checkout)
        if path in touched or path in folders or not touched.isdisjoint(folders_above(path))
    }
    # Git would overwrite an ignored file without a word.
    added = {change.path for change in changes if change.status == "added"}
    for path in (added - folders) | (folders - touched):
        at = f"{checkout}/{path}"
        is_folder = os.path.isdir(at) and not os.path.islink(at)
        if os.path.lexists(at) and (not is_folder or (path in added and os.listdir(at))):
            found.add(path)
    return sorted(found)


def _described(root: str, old: str, new: str, changes: list[TreeChange]) -> list[FileDiff]:
    """Return each changed file with its counts of added and removed lines."""
    counting = ("-c", "core.bigFileThreshold=16m", "diff-tree", "-r", "-z", "--no-renames", "--numstat")
    rows = (
        row.split("\t", 2) for row in os.fsdecode(run_git(root, *counting, old, new, "--")).split("\0")[:-1]
    )
    counts = {path: (int(added), int(removed)) for added, removed, path in rows if added.isdigit()}
    return [
        FileDiff(each.path, each.status, *counts[each.path])
        if each.path in counts
        else FileDiff(each.path, each.status, note="binary")
        for each in changes
    ]


def _notes(subject: Subject, plan: Landing, changes: list[TreeChange]) -> Iterator[str]:
    """Yield the warnings for a landing's preview, which do not block it."""
    if plan.checkout is None:
        yield f"No worktree has {plan.into} checked out, so only the branch moves."
    for row in filter(is_at_work, subject.live_in(plan.checkout)):
        name = os.path.basename(row.worktree)
        yield f"{row.agent} is at work in {name}, where these files will change. It will be told."
    for path in _oversized(plan.worktree, changes)[:5] if plan.checkout else ():
        yield f"{path} is too big for a checkpoint, so a rewind leaves it for `git restore` or `rm`."
    for path in [each.path for each in changes if SUBMODULE in (each.old_mode, each.new_mode)][:5]:
        yield f"The submodule {path} is tested as {plan.agent} has it. Run `git submodule update` afterwards."
    # A policy that is broken stops pushes, and is no reason to keep a local branch as it is.
    with suppress(OxError):
        policy = Policy.in_force(subject.row.repository)
        if policy.protects(plan.into or ""):
            yield f"{plan.into} is protected. Landing only adds commits to it, and pushes nothing."
        if policy.require_seals and not plan.fast_forward:
            yield "Seals are required, so give the merge commit yours with `oxy seal` before you push."


def _oversized(root: str, changes: list[TreeChange]) -> list[str]:
    """Return the changed paths that are too big for a checkpoint."""
    paths = {id: each.path for each in changes for id in (each.old, each.new)}
    sizes = object_sizes(root, paths)
    return sorted({paths[id] for id, size in sizes.items() if size > coverage.FILE_BYTES})


def commit_to_land(plan: Landing) -> str:
    """Return the commit that the base moves to, after making it if it is a merge.

    This runs in the person's own process. The supervisor may have an agent's name and key in its variables.
    """
    if plan.fast_forward:
        return plan.tip
    signs = git.run(plan.worktree, ["config", "--type=bool", "commit.gpgSign"]).stdout.strip() == b"true"
    words = ["commit-tree", *["-S"] * signs, "-p", str(plan.into_tip), "-p", plan.tip, str(plan.tree)]
    message = os.fsencode(f"Merge branch '{plan.branch}' into {plan.into}\n")
    done = git.run(plan.checkout or plan.worktree, words, input=message, timeout=_SIGNING_SECONDS)
    if done.returncode:
        said = os.fsdecode(done.stderr).strip().rpartition("\n")[2].removeprefix("fatal: ")
        fix = "check git's user.name, user.email and signing key"
        raise OxError(
            "git", f"nothing was changed, because git cannot make the merge commit: {said}", fix=fix
        )
    return done.stdout.decode().strip()
