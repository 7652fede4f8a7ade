"""The paths that a commit answers for, which is what scope is checked against."""

import os
from collections.abc import Mapping, Sequence

from oxy.git import Repository

# Without renames, a file moved into scope still shows the path that it left.
_DIFF = ("--raw", "-r", "-z", "--no-renames", "--ignore-submodules=none", "--no-relative", "--stdin")


def changed_paths(repo: Repository, parents: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """For each commit id. One whose history a shallow clone has cut off is left out."""
    if repo.shallow():
        parents = {id: ids for id, ids in parents.items() if _has_history(repo, id, ids)}
    paths: dict[str, list[str]] = {id: [] for id in parents}
    # git cannot redo an octopus merge, so that answers for all that it brings in.
    if plain := [" ".join([id, *ids[:1]]) for id, ids in parents.items() if len(ids) != 2]:
        _collect(repo.run("diff-tree", "--root", *_DIFF, input=_lines(plain)), paths)
    # A merge answers for what differs from git's own merge, so `-s ours` hides no revert.
    if merges := [id for id, ids in parents.items() if len(ids) == 2]:
        log = ("log", "--no-walk", "--remerge-diff", "--no-show-signature", "--no-color", "--format=%H")
        _collect(repo.run(*log, *_DIFF, input=_lines(merges)), paths)
    return paths


def _has_history(repo: Repository, id: str, parents: Sequence[str]) -> bool:
    if not all(map(repo.objects.info, parents)):
        return False
    return len(parents) != 2 or (
        id not in repo.shallow() and not repo.attempt("merge-base", *parents).returncode
    )


def _lines(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _collect(output: bytes, paths: dict[str, list[str]]) -> None:
    """Each commit's id is followed by pairs of `:modes ids status` and a path."""
    fields = iter(os.fsdecode(output).split("\0"))
    current: list[str] = []
    for field in map(str.strip, fields):
        if field.startswith(":"):
            current.append(next(fields))
        elif field:
            current = paths[field]
