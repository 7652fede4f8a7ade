"""What is at stake in a git command that cannot be previewed, or whose preview would be out of date."""

import os
from collections.abc import Sequence

from oxwatch.guards.deletion import would_be_saved
from oxwatch.guards.git.files import cleaned
from oxwatch.guards.git.loss import Loss
from oxwatch.guards.git.options import Options, parse_options
from oxwatch.guards.git.previews import loss_of
from oxwatch.guards.git.reader import Git
from oxwatch.guards.guard import FILES, REFS, STASH, LineStep, Risk
from oxwatch.guards.scene import Scene
from oxwatch.guards.work import has_unpushed
from oxwatch.shell.objection import Objection

_IN_ONE_WORKTREE = ("reset", "clean", "checkout", "switch", "restore", "rm", "checkout-index", "read-tree")


def risk(git: Git, command: str, words: list[str], scene: Scene, earlier: Sequence[LineStep]) -> Risk:
    """Return what a git command that cannot be previewed may destroy: nothing, saved files, or anything."""
    options = parse_options(command, words)
    if any(step.brings_work for step in earlier):
        return Risk.OPEN
    git.check_followed()
    made = {step.makes for step in earlier if step.makes}
    if command == "worktree" and "worktree" in made:
        # If removing the worktree now would lose nothing, it is the one that the line itself adds.
        return Risk.OPEN if loss_of(git, command, words).files else Risk.NONE
    if command not in (*_IN_ONE_WORKTREE, "branch", "stash"):
        return Risk.OPEN
    if not os.path.exists(git.cwd):
        # An earlier command makes it, so it holds nothing that exists now. But worktrees share their refs.
        shared = "worktree" in made and (command not in _IN_ONE_WORKTREE or options.has("B", "force-create"))
        return Risk.NONE if made and not shared else Risk.OPEN
    root = os.path.realpath(git.root())
    if scene.is_disposable(root) and os.path.isdir(f"{root}/.git") and root not in scene.other_worktrees:
        return Risk.NONE
    at_stake = _at_stake(git, command, options)
    if not at_stake and _finds_no_other_work(git, command, options, earlier):
        return Risk.NONE
    if _surely_loses(git, command, words, earlier) or options.has("remotes"):
        return Risk.OPEN
    return Risk.COVERED if would_be_saved(scene, root, at_stake) else Risk.OPEN


def _at_stake(git: Git, command: str, options: Options) -> list[str]:
    """Return the files that the git command could destroy, whatever its arguments are."""
    if command in ("branch", "stash"):
        return []
    paths = [file.path for file in git.changed_files("-uno")]
    if command == "clean":
        # An earlier command may change what is ignored.
        paths += [doomed.file.path for doomed in cleaned(git, ["-dxff", "--", ":/"], output=False)]
    return paths


def _finds_no_other_work(git: Git, command: str, options: Options, earlier: Sequence[LineStep]) -> bool:
    """Return whether the command can lose no unpushed commit, nor edits that an earlier step has saved."""
    moves_a_ref = command in ("branch", "stash") or options.has("B", "force-create")
    moves_a_ref |= command == "reset" and options.operands not in ([], ["HEAD"])
    unpacks = any(step.changes and not (step.quiet or step.danger) for step in earlier)
    if command in ("branch", "stash") and git.changed_files() and any(s.saves for s in earlier):
        return False
    return not ((moves_a_ref or unpacks) and has_unpushed(git))


def _surely_loses(git: Git, command: str, words: list[str], earlier: Sequence[LineStep]) -> bool:
    """Return whether the command would lose something now that no earlier step saves.

    The user must see such a loss, so a checkpoint is not enough to let it run.
    """
    saved = {part for step in earlier for part in step.saves}
    if command == "stash" and any(FILES in step.saves and STASH in step.changes for step in earlier):
        return True
    try:
        loss = loss_of(git, command, words)
    except Objection:
        options = parse_options(command, words)
        if command == "branch" and options.has("D", "delete"):
            return _may_name_unmerged_branch(git)
        discards = command in ("reset", "checkout", "switch") and options.has(
            "hard", "force", "discard-changes"
        )
        loss = loss_of(git, "reset", ["--hard"]) if discards else Loss("")
    parts = {FILES: loss.files, REFS: loss.dropped, STASH: loss.stashes}
    return any(lost and part not in saved for part, lost in parts.items())


def _may_name_unmerged_branch(git: Git) -> bool:
    """Return whether a listing of branches could name one whose commits nothing else holds."""
    if any("--merged" in feeder.words for feeder in git.call.fed_by[:1]):
        return False
    return bool(git.read("rev-list", "-1", "--branches", "--not", "HEAD", "--tags", "--remotes"))
