"""What differs between HEAD, the index and the working copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from oxy.git.diffs import STATUS_LETTERS
from oxy.git.process import records
from oxy.git.repository import Repository
from oxy.results import Conflict, FileChange, Upstream

_CONFLICT_KINDS = {
    (True, True, True): "both modified",
    (False, True, True): "both added",
    (True, False, False): "both deleted",
    (True, True, False): "deleted by them",
    (True, False, True): "deleted by us",
    (False, True, False): "added by us",
    (False, False, True): "added by them",
}


@dataclass
class WorkingCopy:
    """What `git status` reports."""

    upstream: Upstream | None = None
    staged: list[FileChange] = field(default_factory=list)
    unstaged: list[FileChange] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    cut: bool = False


@contextmanager
def reading(repo: Repository, limit: int) -> Iterator[WorkingCopy]:
    """git works while the block runs, and the state is filled in at its end, to `limit` bytes of paths."""
    state, upstream = WorkingCopy(), ""
    with repo.stream("status", "--porcelain=v2", "-z", "--branch", "--untracked-files=all") as out:
        yield state
        fields = records(out)
        for line in fields:
            if line.startswith("# branch.upstream "):
                upstream = line.split(" ")[2]
            elif line.startswith("# branch.ab "):
                ahead, behind = (abs(int(number)) for number in line.split()[2:])
                state.upstream = Upstream(upstream, ahead, behind)
            elif line[0] in "12u?":
                path = line.split(" ", {"1": 8, "2": 9, "u": 10, "?": 1}[line[0]])[-1]
                _note(state, line, path, next(fields) if line[0] == "2" else None)
                if (limit := limit - len(path)) < 0:
                    state.cut = True
                    break


def _note(state: WorkingCopy, line: str, path: str, old_path: str | None) -> None:
    if line[0] == "?":
        state.untracked.append(path)
    elif line[0] == "u":
        state.conflicts.append(path)
    else:
        for letter, changes in zip(line[2:4], (state.staged, state.unstaged), strict=True):
            if letter != ".":
                changes.append(FileChange(path, STATUS_LETTERS[letter], old_path if letter in "RC" else None))


def conflicts(repo: Repository) -> list[Conflict]:
    stages: dict[str, dict[str, str]] = {}
    for line in repo.text("ls-files", "-z", "--unmerged").split("\0")[:-1]:
        entry, _, path = line.partition("\t")
        _, blob, stage = entry.split()
        stages.setdefault(path, {})[stage] = blob
    return [
        Conflict(
            path,
            _CONFLICT_KINDS["1" in has, "2" in has, "3" in has],
            has.get("1"),
            has.get("2"),
            has.get("3"),
        )
        for path, has in stages.items()
    ]
