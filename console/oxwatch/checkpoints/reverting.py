"""The steps that take back some calls' changes, and keep everyone else's."""

import os
from collections.abc import Mapping, Sequence

from oxkit.errors import OxError
from oxwatch.checkpoints import remotes
from oxwatch.checkpoints.calls import RemoteMove
from oxwatch.checkpoints.changes import ANYONE, PathChange, by_key, changes_by
from oxwatch.checkpoints.diffs import Difference
from oxwatch.checkpoints.entries import (
    ABSENT,
    FOLDER,
    GIT,
    HEAD,
    INDEX,
    NOTHING,
    REFS,
    STASH,
    folders_above,
    shown,
)
from oxwatch.checkpoints.refs import branch_of, take_back_stash
from oxwatch.checkpoints.steps import Steps
from oxwatch.checkpoints.work import runs

_BY_PRODUCTS = (".coverage", ".DS_Store", ".eslintcache", ".tsbuildinfo", ".pyc", ".log")
"""Every run of the tests rewrites such a file, and that is no reason to refuse a revert."""


def gather(steps: Steps, env: Mapping[str, str]) -> None:
    own = {span.id for span in steps.spans}
    changes = changes_by(steps.store, own)
    # Whoever names a call whose end was not seen means what changed after it began, and is warned.
    if not steps.target.session and (doubtful := {c.key for c in changes if ANYONE in c.authors}):
        own.add(ANYONE)
        steps.yours |= doubtful
        steps.notes.append("A call's end was not seen, so some of these changes may be your own.")
    # Files come into view, or go out of it, as their folder is left out. That is nobody's edit.
    unknown = {(c.checkpoint, c.key) for c in changes if c.old.left_out or c.new.left_out}
    changes = [c for c in changes if not any((c.checkpoint, key) in unknown for key in folders_above(c.key))]
    for change in changes:
        if not change.authors <= own and change.key != INDEX and steps.concerns(change.key):
            _leave_shared(steps, change)
    edits = {key: runs(found) for key, found in by_key(c for c in changes if c.authors <= own).items()}
    for key, found in edits.items():
        if key != INDEX and steps.concerns(key):
            (_gather_ref if key.startswith(REFS) else _gather_file)(steps, key, found)
    branch = branch_of(steps.final_ref(HEAD))
    if branch in steps.refs and steps.refs[branch].new == ABSENT and HEAD not in steps.refs:
        del steps.refs[branch]
        steps.leave(branch, "it is checked out")
    steps.settle()
    # While their commits stay, the index stays with them, and the files show as uncommitted changes.
    commits_stay = any(
        key in edits and steps.final_ref(key) != edits[key][0].old for key in (HEAD, branch or HEAD)
    )
    if INDEX in edits and steps.worktree.git_directory and not commits_stay:
        _gather_index(steps, edits[INDEX])
    if steps.concerns(HEAD):
        _gather_pushes(steps, env)


def _leave_shared(steps: Steps, change: PathChange) -> None:
    if {change.old.kind, change.new.kind} - {FOLDER, NOTHING}:
        steps.leave(change.key, "someone else may have made this change; revert their calls too, or rewind")


def _gather_file(steps: Steps, key: str, edits: Sequence[Difference]) -> None:
    wanted = now = steps.now(key)
    # As after a revert that was cut short.
    if now == edits[0].old:
        return
    for _, old, new, _ in reversed(edits):
        if (earlier := steps.texts.take_back(key, old, new, wanted)) is not None:
            wanted = earlier
        elif key.startswith(GIT) or {old.kind, new.kind} <= {FOLDER, NOTHING}:
            return
        elif os.path.basename(key).endswith(_BY_PRODUCTS):
            steps.leave(key, "a tool has written it again since")
            return
        elif old.left_out or (new.left_out and (old == ABSENT or wanted == ABSENT)):
            wanted = old
        else:
            since = (
                "it has been deleted or moved" if now == ABSENT else "what was changed has been changed again"
            )
            steps.refuse(key, f"{since} since")
            return
    steps.put_file(key, wanted)


def _gather_ref(steps: Steps, key: str, moves: Sequence[Difference]) -> None:
    wanted = steps.now(key)
    for _, old, new, _ in reversed(moves):
        if key == STASH:
            wanted = take_back_stash(old, new, wanted)
        elif wanted in (new, old):
            wanted = old
        elif steps.now(key) != moves[0].old:
            was = f"; it was {old.value.decode(errors='replace')}" if old.value else ""
            steps.leave(key, f"someone else has moved it since, so its commits stay{was}")
            return
    steps.put_ref(key, wanted)


def _gather_index(steps: Steps, edits: Sequence[Difference]) -> None:
    try:
        wanted = dict(now := steps.index(steps.now(INDEX)))
        for edit in reversed(edits):
            old, new = steps.index(edit.old), steps.index(edit.new)
            for path in old.keys() | new.keys():
                if wanted.get(path, ()) == new.get(path, ()):
                    wanted[path] = old.get(path, ())
    except OxError as error:
        if error.kind != "git":
            raise
        steps.leave("the index", error.message)
        return
    steps.staged = {
        path: to for path, to in wanted.items() if to != now.get(path, ()) and steps.concerns(path)
    }


def _gather_pushes(steps: Steps, env: Mapping[str, str]) -> None:
    # A session has often pushed again after forcing, and its files can go back all the same.
    obstruct = steps.leave if steps.target.session else steps.refuse
    pushes = [push for span in steps.spans for push in span.facts.pushes]
    for remote, ref in sorted({(push.remote, push.ref) for push in pushes}):
        name = f"{remote}/{shown(ref).removeprefix('refs/heads/')}"
        own = [push for push in pushes if (push.remote, push.ref) == (remote, ref)]
        try:
            wanted = now = remotes.tip(steps.worktree, remote, ref, env)
        except OxError as error:
            obstruct(name, error.message)
            continue
        for push in reversed(own):
            wanted = push.before if wanted == push.after else wanted
        if wanted != own[0].before:
            obstruct(name, f"it has been pushed to since; before the forced push it was {own[0].before}")
        elif wanted and steps.objects.missing([wanted], steps.objects.environment()):
            obstruct(name, f"this clone never had {wanted}; whoever has it can push it again")
        elif wanted != now:
            steps.pushes.append(RemoteMove(remote, ref, now, wanted))
