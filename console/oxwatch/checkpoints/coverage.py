"""What a checkpoint holds, and what it leaves out. Light, for the hook."""

from __future__ import annotations

import os
import stat

from oxkit import git
from oxwatch.checkpoints.entries import (
    OVERSIZED,
    REBUILDABLE,
    REPOSITORY,
    SPECIAL,
    TORN,
    UNREADABLE,
    folders_above,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    StrPath = str | os.PathLike[str]

FILE_BYTES = 50 * 1024 * 1024

REASONS = {
    TORN: "being written while it was read",
    OVERSIZED: "over the size limit of 50 MiB",
    UNREADABLE: "not readable",
    SPECIAL: "a pipe, socket or device",
    REBUILDABLE: "a rebuildable folder",
    REPOSITORY: "a repository of its own",
}

_CACHES = frozenset({"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"})
_UNLESS_TRACKED = frozenset(
    {"node_modules", ".tox", ".nox", ".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache"}
)
# People also keep sources under these names.
_IF_IGNORED = frozenset(
    {"build", "_build", ".build", "dist", "target", "out", "obj", "coverage", "htmlcov", ".cache", "Pods"}
)
_MUTATION_REPORTS = "/reports/mutation"
_CACHE_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG")
MARKS = (".git", *_CACHE_MARKS)
"""A folder with one of these in it may be left out."""


def may_be_left_out(root: str, folder: str) -> bool:
    """Without asking git. `left_out_folders` decides."""
    name = os.path.basename(folder)
    return (
        name in _CACHES
        or name in _IF_IGNORED
        or _is_made_by_a_tool(root, folder)
        or _has(root, folder, ".git")
    )


def is_cache(folder: str) -> bool:
    return os.path.basename(folder) in _CACHES


def _is_made_by_a_tool(root: str, folder: str) -> bool:
    named = os.path.basename(folder) in _UNLESS_TRACKED or f"/{folder}".endswith(_MUTATION_REPORTS)
    return named or any(_has(root, folder, mark) for mark in _CACHE_MARKS)


def _has(root: str, folder: str, name: str) -> bool:
    return os.access(f"{root}/{folder}/{name}", os.F_OK)


def left_out_folders(root: str, folders: Collection[str]) -> dict[str, int]:
    """The kind of each that is left out. What git cannot vouch for is held."""
    kinds, unless_tracked, if_ignored = {}, [], []
    for folder in folders:
        name = os.path.basename(folder)
        if name == ".git" or _has(root, folder, ".git"):
            kinds[folder] = REPOSITORY
        elif name in _CACHES:
            kinds[folder] = REBUILDABLE
        elif _is_made_by_a_tool(root, folder):
            unless_tracked.append(folder)
        elif name in _IF_IGNORED:
            if_ignored.append(folder)
    if if_ignored:
        asked = b"".join(os.fsencode(f"./{folder}\0") for folder in if_ignored)
        ignored = git.run(root, ["check-ignore", "--no-index", "-z", "--stdin"], input=asked).stdout
        unless_tracked += [path[2:] for path in os.fsdecode(ignored).split("\0")[:-1]]
    for start in range(0, len(unless_tracked), 200):
        batch = unless_tracked[start : start + 200]
        quietly = ["-c", "core.fsmonitor=false", "--literal-pathspecs"]
        listed = git.run(root, [*quietly, "ls-files", "-z", "--", *batch])
        tracked = {above for path in os.fsdecode(listed.stdout).split("\0") for above in folders_above(path)}
        kinds |= {folder: REBUILDABLE for folder in batch if not (listed.returncode or folder in tracked)}
    return kinds


def why_not_held(worktree: StrPath, path: StrPath) -> str | None:
    """Judges the path and the folders above it, and not what is below it."""
    root, key = _locate(worktree, path)
    if key == ".." or key.startswith("../"):
        return "outside the worktree"
    if ".git" in key.split("/"):
        return "git's own data"
    kind = _kind_of_folders(root, key) or _kind_of_file(f"{root}/{key}")
    return REASONS[kind] if kind else None


def is_rebuildable(worktree: StrPath, path: StrPath) -> bool:
    """Whether it is such a folder, or in one."""
    return why_not_held(worktree, path) == REASONS[REBUILDABLE]


def _locate(worktree: StrPath, path: StrPath) -> tuple[str, str]:
    root = os.path.realpath(worktree)
    folder, name = os.path.split(os.path.join(root, path))
    return root, os.path.relpath(os.path.join(os.path.realpath(folder), name), root)


def _kind_of_folders(root: str, key: str) -> int | None:
    is_folder = key != "." and os.path.isdir(f"{root}/{key}") and not os.path.islink(f"{root}/{key}")
    kinds = left_out_folders(root, [*([key] if is_folder else []), *folders_above(key)])
    return kinds[min(kinds, key=len)] if kinds else None


def _kind_of_file(path: str) -> int | None:
    try:
        status = os.lstat(path)
    except OSError as error:
        return UNREADABLE if isinstance(error, PermissionError) else None
    if stat.S_ISLNK(status.st_mode):
        return None
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        return SPECIAL
    if not os.access(path, os.R_OK):
        return UNREADABLE
    return OVERSIZED if stat.S_ISREG(status.st_mode) and status.st_size > FILE_BYTES else None
