"""What git says of a worktree in which an agent works: its branch, its conflicts, how old its lines are."""

import os
import re
from dataclasses import dataclass
from itertools import groupby

from oxkit import git
from oxwatch.checkpoints.records import LineRange

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_SHOWN_CONFLICTS = 50
_SECONDS = 20
_BLAMED = re.compile(rb"^([0-9a-f]{40,}) \d+ (\d+).*\n(?:.*\n){2}author-time (\d+)$", re.MULTILINE)


@dataclass(frozen=True)
class GitState:
    """One reading. None of it walks the files, so it is as quick in a large tree."""

    branch: str | None = None
    upstream: str | None = None
    ahead: int | None = None
    operation: str | None = None
    conflicts: tuple[str, ...] = ()


def read_git_state(worktree: str) -> GitState:
    def ask(*arguments: str) -> str:
        done = git.run(worktree, arguments, timeout=_SECONDS)
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    if not (own := ask("rev-parse", "--absolute-git-dir")):
        return GitState()
    marker = next((name for name in _OPERATIONS if os.path.exists(f"{own}/{name}")), None)
    branch = ask("branch", "--show-current")
    if marker and os.path.isfile(rebased := f"{own}/{marker}/head-name"):
        with open(rebased, "rb") as file:
            branch = os.fsdecode(file.read().strip()).removeprefix("refs/heads/")
    upstream = branch and ask("for-each-ref", "--format=%(upstream:short)", f"refs/heads/{branch}")
    ahead = upstream and ask("rev-list", "--count", f"refs/heads/{branch}", f"^{branch}@{{upstream}}", "--")
    unmerged = dict.fromkeys(
        entry.partition("\t")[2] for entry in ask("ls-files", "-uz").split("\0") if entry
    )
    return GitState(
        branch or None,
        upstream or None,
        int(ahead) if ahead else None,
        marker and _OPERATIONS[marker],
        tuple(unmerged)[:_SHOWN_CONFLICTS],
    )


def git_stamp(common: str) -> list[int]:
    """Differs after a commit, a checkout, a fetch or a resolved conflict, in any worktree."""
    linked = f"{common}/worktrees"
    folders = [
        common,
        *(f"{linked}/{name}" for name in (os.listdir(linked) if os.path.isdir(linked) else ())),
    ]
    # Git replaces HEAD and the index by renaming, which changes their folder's time.
    return [os.stat(folder).st_mtime_ns for folder in folders if os.path.isdir(folder)]


def written_since(worktree: str, ranges: list[LineRange], since: float) -> list[LineRange]:
    """Less the lines of older commits: a pull or a checkout changes those, but did not write them."""
    kept = []
    for path, own in groupby(ranges, lambda each: each.path):
        blame = git.run(worktree, ["blame", "--line-porcelain", "--", path], timeout=_SECONDS).stdout
        old = {
            int(n) for commit, n, at in _BLAMED.findall(blame) if commit.strip(b"0") and int(at) < int(since)
        }
        for each in own:
            for is_old, run in groupby(range(each.first, each.last + 1), old.__contains__):
                if not is_old:
                    lines = list(run)
                    kept.append(LineRange(path, lines[0], lines[-1]))
    return kept
