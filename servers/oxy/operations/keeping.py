"""The tips that oxy has kept from garbage collection: list them, bring one back, let some go.

Each is a ref named `refs/oxy/kept/COMMIT_ID`, which is never pushed.
"""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from oxkit import OxError
from oxkit.errors import usage_error
from oxkit.text import count
from oxy.change_ids import change_id
from oxy.git import RefUpdate, Repository, history
from oxy.git.refs import HEADS, KEPT, short_name
from oxy.operations.guards import expectation
from oxy.operations.op_log import OpLog, reading, writing
from oxy.seals.signer import Signer


@dataclass(frozen=True)
class Kept:
    """A commit that oxy protects from garbage collection, because it rewrote, undid or pushed over it.

    `only_here` means that no bookmark or tag contains it. `time`, `operation` and `was` are null if the op
    log is gone.
    """

    ref: str
    commit_id: str
    change_id: str
    description: str
    only_here: bool
    time: str | None
    operation: str | None
    was: str | None


@dataclass(frozen=True)
class Restored:
    """The bookmark that `oxy kept restore` made."""

    bookmark: str
    commit_id: str


@dataclass(frozen=True)
class Pruned:
    """The result of `oxy kept prune`. `commits` counts those that git may then collect."""

    summary: str
    expect: str
    dry_run: bool
    commits: int
    pruned: list[Kept]


@dataclass(frozen=True)
class PruneRequest:
    """The arguments of `oxy kept prune`. With no names and no age it takes every tip."""

    names: Sequence[str]
    older_than: int | None
    dry_run: bool
    expect: str | None


def kept_tips(repo: Repository, op_log: OpLog) -> list[Kept]:
    """Return the commits that oxy protects from garbage collection, the most recently kept first."""
    tips, operations = repo.refs.under(KEPT), op_log.by_replaced_commit()
    hidden = set(history.walk(repo, set(tips.values()), history.visible_tips(repo)))
    found = []
    for ref, commit in zip(tips, repo.objects.commits(tips.values()), strict=True):
        by = operations.get(commit.id)
        origin = (by.time, by.kind, short_name(by.refs[0].ref)) if by else (None, None, None)
        found.append(Kept(ref, commit.id, change_id(commit), commit.subject, commit.id in hidden, *origin))
    order = {commit: operation.id for commit, operation in operations.items()}
    return sorted(found, key=lambda kept: -order.get(kept.commit_id, 0))


def restore(
    repo: Repository, signer: Signer | None, name: str, bookmark: str | None, warnings: list[str]
) -> Restored:
    """Create a bookmark at the kept tip that `name` identifies. No existing bookmark moves."""
    with writing(repo, warnings) as op_log:
        commit = _find_tip(kept_tips(repo, op_log), name).commit_id
        bookmark = f"kept/{commit[:7]}" if bookmark is None else bookmark
        if repo.attempt("check-ref-format", HEADS + bookmark).returncode or re.match("-|HEAD$", bookmark):
            raise usage_error(f"{bookmark!r:.200} is not a bookmark's name", fix="give one such as rescued")
        if (tip := repo.refs.get(HEADS + bookmark)) != commit:
            if tip or bookmark == repo.refs.head().bookmark:
                fix = "name a new one with --bookmark; restoring moves no bookmark"
                raise OxError("exists", f"there is a bookmark {bookmark} already", fix=fix)
            move = RefUpdate(HEADS + bookmark, None, commit)
            with op_log.recording("restore", f"{commit[:7]} as {bookmark}", signer, [move]):
                repo.refs.swap([move], "restore a kept tip")
    return Restored(bookmark, commit)


def prune(repo: Repository, signer: Signer | None, request: PruneRequest, warnings: list[str]) -> Pruned:
    """Delete the refs of the chosen kept tips, so that git can collect them, or only preview that."""
    with reading(repo) if request.dry_run else writing(repo, warnings) as op_log:
        tips = kept_tips(repo, op_log)
        chosen = list(dict.fromkeys(_find_tip(tips, name) for name in request.names)) or tips
        if request.older_than is not None:
            cutoff = time.time() - request.older_than
            if undated := sum(not kept.time for kept in chosen):
                warnings.append(f"left {count(undated, 'tip')} whose age the op log does not know")
            chosen = [k for k in chosen if k.time and datetime.fromisoformat(k.time).timestamp() <= cutoff]
        going = {kept.commit_id for kept in chosen}
        staying = history.visible_tips(repo) | {kept.commit_id for kept in tips} - going
        freed = sorted(history.walk(repo, going, staying))
        expect = expectation("prune", sorted(going), freed)
        if request.expect not in (None, expect):
            message = "what is kept has changed since that preview; nothing was pruned"
            raise OxError("stale", message, fix="preview it again")
        if chosen and not request.dry_run:
            moves = [RefUpdate(kept.ref, kept.commit_id, None) for kept in chosen]
            with op_log.recording("prune", count(len(moves), "kept tip"), signer, moves):
                repo.refs.swap(moves, "prune kept tips")
    summary = (
        f"{'Prune' if request.dry_run else 'Pruned'} {count(len(chosen), 'kept tip')}: "
        f"git may collect {count(len(freed), 'commit')}"
    )
    return Pruned(summary, expect, request.dry_run, len(freed), chosen)


def _find_tip(tips: list[Kept], name: str) -> Kept:
    """Return the one kept tip whose commit id or change id starts with `name`, or raise OxError."""
    prefix = name.removeprefix(KEPT)
    found = [k for k in tips if prefix and (k.commit_id.startswith(prefix) or k.change_id.startswith(prefix))]
    if len(found) != 1:
        what = count(len(found), "kept tip") if found else "no kept tip"
        fix = "give a commit id from `oxy kept list`"
        raise OxError("ambiguous" if found else "not-found", f"{name!r:.80} names {what}", fix=fix)
    return found[0]
