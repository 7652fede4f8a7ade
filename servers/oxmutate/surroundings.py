"""What lies around a package in its repository, so that a copy of the package finds `../..` as it left it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_WORKSPACE_FILES = ("package.json", "pnpm-workspace.yaml", "pyproject.toml", "tsconfig.base.json")
_LARGEST_COPIED = 1024**2
_MOST_COPIED = 200


def find_top(root: Path) -> Path:
    """The top of the repository; outside git, the nearest folder above that is a project too."""
    # A home folder that is under git holds settings, not a monorepo.
    folders = [up for up in (root, *root.parents[:-1]) if up == root or up != Path.home()]
    for marks, candidates in ((".git",), folders), ((*_WORKSPACE_FILES, "node_modules"), folders[1:]):
        for folder in candidates:
            if any(os.path.lexists(folder / mark) for mark in marks):
                return folder
    return root


def copied_files(root: Path, top: Path) -> list[Path]:
    """Those directly above the package. Tools follow a link, and would look beside the original."""
    found = []
    for folder in _between(root, top):
        files = [entry for entry in _entries(folder) if entry.name != ".git" and _is_small_file(entry)]
        found += sorted(Path(entry.path) for entry in files) if len(files) <= _MOST_COPIED else []
    return found


def surround(root: Path, top: Path, scratch: Path) -> Path:
    """Fill the empty `scratch` with all but the package, at no cost for what is in other folders.

    Returns the place for the package's copy.
    """
    new_top = scratch / (top.name or "project")
    place = new_top / root.relative_to(top)
    place.parent.mkdir(parents=True, exist_ok=True)
    if hoisted := next((up for up in top.parents if (up / "node_modules").is_dir()), None):
        (scratch / "node_modules").symlink_to(hoisted / "node_modules")
    copied = set(copied_files(root, top))
    for folder in _between(root, top):
        for entry in _entries(folder):
            path = Path(entry.path)
            target = new_top / path.relative_to(top)
            if entry.name == ".git" or root.is_relative_to(path):
                continue
            if path in copied:
                with suppress(FileNotFoundError, PermissionError):
                    shutil.copy2(path, target)
            elif entry.name == "node_modules":
                _link_packages(path, target, root, place)
            else:
                target.symlink_to(path)
    return place


def _link_packages(installed: Path, target: Path, root: Path, place: Path) -> None:
    """A workspace installs each package as a link, and this one's must lead to the copy."""
    packages = [
        Path(each.path)
        for entry in _entries(installed)
        for each in (_entries(Path(entry.path)) if entry.name.startswith("@") else [entry])
    ]
    own = {path for path in packages if path.is_symlink() and Path(os.path.realpath(path)) == root}
    if not own:
        target.symlink_to(installed)
        return
    for path in packages:
        link = target / path.relative_to(installed)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(place if path in own else path)


def _between(root: Path, top: Path) -> Iterator[Path]:
    return (folder for folder in root.parents if folder.is_relative_to(top))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _is_small_file(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file() and entry.stat().st_size <= _LARGEST_COPIED
    except OSError:
        return False
