"""The steps that put a worktree back to just before a call."""

from collections.abc import Sequence
from itertools import dropwhile

from oxkit.errors import OxError, usage_error
from oxwatch.checkpoints import calls
from oxwatch.checkpoints.changes import ANYONE, ELSEWHERE, PathChange, by_key, changes_where
from oxwatch.checkpoints.entries import (
    ABSENT,
    HEAD,
    INDEX,
    NAMED,
    REFS,
    STASH,
    folders_above,
    is_within,
    shown,
)
from oxwatch.checkpoints.refs import branch_of, take_back_stash
from oxwatch.checkpoints.steps import Steps
from oxwatch.checkpoints.store import damaged


def gather(steps: Steps) -> None:
    span = steps.spans[0]
    since = by_key(changes_where(steps.store, "tree = ? AND checkpoint > ?", span.tree, span.before))
    for key, changes in since.items():
        if [change.new for change in changes] != [*(change.old for change in changes[1:]), steps.now(key)]:
            raise damaged(steps.store.folder, f"its history of {shown(key)} has a gap")
    _check_paths(steps, since)
    # What was in these then is not known, so nothing in them counts as new.
    unknown = {key for key, changes in since.items() if changes[0].old.left_out}
    for key, changes in since.items():
        if key == INDEX or key.startswith(REFS) or not unknown.isdisjoint(folders_above(key)):
            continue
        on_the_way = changes[-1].new == ABSENT and any(is_within(path, key) for path in steps.paths)
        if steps.concerns(key) or on_the_way:
            _gather_file(steps, key, changes)
    if steps.concerns(HEAD):
        _gather_refs(steps, {key: changes for key, changes in since.items() if key.startswith(REFS)})
    steps.settle()
    # On another commit, a path's old entry would stage more than was asked for.
    same_commit = HEAD not in since and branch_of(steps.now(HEAD)) not in since
    if INDEX in since and steps.worktree.git_directory and (same_commit or not steps.paths):
        _gather_index(steps, since[INDEX])
    for later in calls.spans(steps.store, "tree = ? AND id >= ?", span.tree, span.id):
        if later.facts.pushes:
            number, remote = later.facts.number, later.facts.pushes[0].remote
            steps.notes.append(
                f"Call {number}'s push to {remote} stays: `oxwatch revert {number}` takes it back."
            )


def _gather_file(steps: Steps, key: str, changes: list[PathChange]) -> None:
    if key.startswith(NAMED):
        # Its state is known only from the first call that changed it.
        changes = list(dropwhile(lambda change: not change.authors, changes))
    if changes:
        steps.put_file(key, changes[0].old)
    if any(not change.authors or ANYONE in change.authors for change in changes):
        steps.yours.add(key)


def _check_paths(steps: Steps, since: dict[str, list[PathChange]]) -> None:
    for path in filter(None, steps.paths):
        known = steps.now(path) != ABSENT or any(is_within(shown(key), path) for key in since)
        if not known and not any(steps.store.file(steps.tree, key) for key in (path, NAMED[1] + path)):
            raise usage_error(
                f"no checkpoint knows {path}",
                fix="check the path, or name none to see all that would go back",
            )


def _gather_refs(steps: Steps, since: dict[str, list[PathChange]]) -> None:
    for key, changes in since.items():
        ours = [change for change in changes if change.authors and ELSEWHERE not in change.authors]
        if key == STASH:
            wanted = steps.now(key)
            for change in reversed(ours):
                wanted = take_back_stash(change.old, change.new, wanted)
            steps.put_ref(key, wanted)
        elif key == HEAD or ours:
            # The files are those of the branch that was checked out then, whoever has left it.
            moves = changes if key == HEAD else changes[changes.index(ours[0]) :]
            steps.put_ref(key, moves[0].old)
            if any(change not in ours for change in moves):
                steps.yours.add(key)
        if key not in steps.refs and any(ELSEWHERE in change.authors for change in changes):
            steps.leave(key, f"a call in another worktree may have moved it{_was(changes)}")
    branch = branch_of(steps.final_ref(HEAD))
    if branch in since and steps.final_ref(branch) == ABSENT:
        steps.put_ref(branch, since[branch][0].old)


def _was(changes: Sequence[PathChange]) -> str:
    return f"; it was at {changes[0].old.value[:12].decode()}" if changes[0].old.value else ""


def _gather_index(steps: Steps, changes: Sequence[PathChange]) -> None:
    try:
        then, now = steps.index(changes[0].old), steps.index(changes[-1].new)
    except OxError as error:
        if error.kind != "git":
            raise
        steps.leave("the index", error.message)
        return
    for path in then.keys() | now.keys():
        if then.get(path) != now.get(path) and steps.concerns(path):
            steps.staged[path] = then.get(path, ())
