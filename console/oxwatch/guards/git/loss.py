"""What a command would destroy, in the shape of oxy's own previews."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from oxkit.shapes import to_json
from oxkit.text import count
from oxwatch.guards.git.reader import Git
from oxwatch.programs import ask_oxy

_LISTED_COMMITS = 50
_COMPARED_COMMITS = 200
_LISTED_FILES = 500


@dataclass(frozen=True)
class RefMove:
    ref: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class LostFile:
    path: str
    status: str
    stamp: str
    """Differs whenever the content does."""
    insertions: int | None = None
    deletions: int | None = None


@dataclass
class Loss:
    action: str
    """As a person would say it: `force push origin/retry`."""
    refs: list[RefMove] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    """The commits that are left behind."""
    files: list[LostFile] = field(default_factory=list)
    remote_names: list[str] = field(default_factory=list)
    """What it overwrites or deletes on a remote, which matters even if every commit survives."""

    def shown(self, git: Git) -> dict[str, Any] | None:
        """None if nothing is lost or rewritten."""
        if not (self.dropped or self.files or self.remote_names):
            return None
        self.dropped = list(dict.fromkeys(self.dropped))
        changes = _changes(git, self.dropped[:_COMPARED_COMMITS])
        same_patch, same_id = self._replaced(git, changes)
        rewritten = [commit for commit in self.dropped if commit in same_patch or commit in same_id]
        lost = [commit for commit in self.dropped if commit not in same_patch and commit not in same_id]

        def listed(commits: list[str]) -> list[dict[str, Any]]:
            return [changes[commit] for commit in commits[:_LISTED_COMMITS] if commit in changes]

        shown = {
            "summary": self._summary(len(lost), len(rewritten)),
            "expect": hashlib.sha256(
                ascii((git.cwd, self.refs, self.dropped, self.files)).encode()
            ).hexdigest(),
            "lost": listed(lost),
            "rewritten": [{**c, "same_patch": c["commit_id"] in same_patch} for c in listed(rewritten)],
            "refs": to_json(self.refs[:_LISTED_FILES]),
            "files": [
                {key: value for key, value in to_json(file).items() if key != "stamp"}
                for file in self.files[:_LISTED_FILES]
            ],
            "totals": {"lost": len(lost), "rewritten": len(rewritten), "files": len(self.files)},
            "confirm": self.remote_names[0] if lost and self.remote_names else None,
        }
        return {key: value for key, value in shown.items() if value}

    def _replaced(self, git: Git, changes: dict[str, dict[str, Any]]) -> tuple[set[str], set[str]]:
        """Of the dropped commits: those whose patch lives on, and those whose change id does."""
        same_patch, arriving = set(), []
        for move in self.refs if changes else ():
            if move.before and move.after:
                marked = git.read(
                    "rev-list", "--cherry-mark", "--left-right", f"{move.before}...{move.after}"
                )
                same_patch |= {line[1:] for line in marked.split() if line[0] == "="}
                arriving += [line[1:] for line in marked.split() if line[0] == ">"]
        ids = {change["change_id"] for change in _changes(git, arriving[:_COMPARED_COMMITS]).values()}
        return same_patch, {commit for commit, change in changes.items() if change["change_id"] in ids}

    def _summary(self, lost: int, rewritten: int) -> str:
        edited = sum(file.status not in ("untracked", "ignored") for file in self.files)
        folders = sum(file.path.endswith("/") for file in self.files)
        amounts = [
            (lost, "", "stash entry" if self.action.startswith("stash") else "commit"),
            (edited, "edits to ", "file"),
            (len(self.files) - edited - folders, "", "untracked file"),
            (folders, "", "untracked folder"),
        ]
        losses = [
            start + count(number, noun, noun.replace("entry", "entrie") + "s")
            for number, start, noun in amounts
            if number
        ]
        if losses:
            return f"{self.action}, LOSES {' and '.join(losses)}"
        return f"{self.action}, rewrites {count(rewritten, 'commit')}" if rewritten else self.action


def _changes(git: Git, commits: list[str]) -> dict[str, dict[str, Any]]:
    if not commits:
        return {}
    listed = ask_oxy(git.root(), "log", "-r", "|".join(commits), "--limit", str(len(commits)))
    return {change["commit_id"]: change for change in listed}


def left_behind(git: Git, moves: list[RefMove]) -> list[str]:
    """The commits that no branch, tag or remote-tracking branch would reach after these moves."""
    moved = {move.ref for move in moves}
    listed = git.read("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *_KEEPERS).splitlines()
    # A symbolic ref, which has a third column, moves with its target.
    kept = [row[1] for row in map(str.split, listed) if len(row) == 2 and row[0] not in moved]
    return unreached(git, [move.before for move in moves], [*kept, *(move.after for move in moves)])


def unreached(git: Git, tips: list[str | None], kept: list[str | None]) -> list[str]:
    lines = [*filter(None, tips), *(f"^{commit}" for commit in kept if commit)]
    return git.read("rev-list", "--ignore-missing", "--stdin", stdin="".join(f"{x}\n" for x in lines)).split()


_KEEPERS = ("refs/heads", "refs/tags", "refs/remotes")
