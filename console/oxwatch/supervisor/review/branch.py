"""All that a worktree differs by from a commit: committed or not, whoever made it, with untracked files."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from oxkit import git
from oxwatch.checkpoints import diffs
from oxwatch.checkpoints.diffs import TEXT_BYTES, Difference, Texts
from oxwatch.checkpoints.entries import ABSENT, FILE, LINK, Entry
from oxwatch.checkpoints.worktree import object_sizes, read_objects, run_git
from oxwatch.supervisor.review.disk import entry_on_disk

_READ_BYTES = 64 * 1024 * 1024
_ABSENT_MODE, _LINK_MODE, _SUBMODULE_MODE = 0, 0o120000, 0o160000


class _Changed(NamedTuple):
    """A path that differs from the commit, with its modes and its old object id."""

    path: str
    old_mode: int = _ABSENT_MODE
    old_id: str = ""
    new_mode: int | None = None
    """None for an untracked file."""


def differences_from(texts: Texts, root: str, commit: str) -> tuple[list[Difference], int]:
    """Return the files that differ, with their contents put in `texts`, and how many more were not read."""
    changed = sorted(_changed_files(root, commit))
    sizes = object_sizes(root, [each.old_id for each in changed[: diffs.LISTED_FILES] if _has_blob(each)])
    read: list[tuple[_Changed, Entry]] = []
    room = _READ_BYTES
    for each in changed[: diffs.LISTED_FILES]:
        now = ABSENT if each.new_mode == _ABSENT_MODE else entry_on_disk(os.path.join(root, each.path))
        if (room := room - sum(n for n in (now.size, sizes.get(each.old_id, 0)) if n <= TEXT_BYTES)) < 0:
            break
        read.append((each, now))
    blobs = read_objects(
        root, {e.old_id for e, _ in read if sizes.get(e.old_id, TEXT_BYTES + 1) <= TEXT_BYTES}
    )
    converted = _stored_with_lf(root, [each.path for each, now in read if b"\r\n" in now.value])
    found = []
    for each, now in read:
        before, new = blobs.get(each.old_id), now
        if each.path in converted and b"\r\n" not in (before or b""):
            new = now._replace(value=now.value.replace(b"\r\n", b"\n"))
        old = _old_entry(texts, each, before, sizes.get(each.old_id, 0))
        found.append(Difference(each.path, old, _new_entry(texts, root, each, new)))
    return diffs.of_files(found), len(changed) - len(read)


def _changed_files(root: str, commit: str) -> list[_Changed]:
    """List the tracked files that differ from the commit, and the untracked ones."""
    # `git diff` would write to the index. `--raw` also lists files that were only touched, `--numstat` not.
    options = ("--raw", "--numstat", "-z", "--no-renames", "--ignore-submodules=dirty")
    fields = iter(_fields(run_git(root, "diff-index", *options, commit, "--")))
    listed, changed = {}, {}
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, old_id, *_ = field[1:].split()
            path = next(fields)
            listed[path] = _Changed(path, int(old_mode, 8), old_id, int(new_mode, 8))
        else:
            path = field.split("\t", 2)[2]
            changed[path] = listed[path]
    for path in _fields(run_git(root, "ls-files", "-z", "--others", "--exclude-standard")):
        changed[path] = changed.get(path, _Changed(path))._replace(new_mode=None)
    return list(changed.values())


def _fields(output: bytes) -> list[str]:
    """Split git's NUL-separated output into strings."""
    return os.fsdecode(output).split("\0")[:-1]


def _has_blob(changed: _Changed) -> bool:
    """Whether the path had a file or a link in the commit."""
    return changed.old_mode not in (_ABSENT_MODE, _SUBMODULE_MODE)


def _stored_with_lf(root: str, paths: list[str]) -> set[str]:
    """Return the files whose CRLF git turns into LF in a commit, so that it is no change."""
    if not paths:
        return set()
    setting = git.run(root, ["config", "--type=bool-or-str", "core.autocrlf"]).stdout.strip()
    asked = b"".join(os.fsencode(path) + b"\0" for path in paths)
    answer = _fields(run_git(root, "check-attr", "-z", "--stdin", "text", "eol", input=asked))

    def converted() -> Iterator[str]:
        for path, text, eol in zip(answer[::6], answer[2::6], answer[5::6], strict=True):
            if text != "unset" and (setting in (b"true", b"input") or {text, eol} != {"unspecified"}):
                yield path

    return set(converted())


def _old_entry(texts: Texts, changed: _Changed, content: bytes | None, size: int) -> Entry:
    """Build the entry for a path as the commit has it."""
    if changed.old_mode == _ABSENT_MODE:
        return ABSENT
    if changed.old_mode == _SUBMODULE_MODE:
        return _submodule(texts, changed.old_id)
    if content is None:
        # A partial clone may lack it, and then it cannot be compared either.
        return Entry(FILE, changed.old_mode & 0o777, max(size, TEXT_BYTES + 1), changed.old_id.encode())
    if changed.old_mode == _LINK_MODE:
        return Entry(LINK, value=content)
    return texts.keep(content, changed.old_mode & 0o777)


def _new_entry(texts: Texts, root: str, changed: _Changed, now: Entry) -> Entry:
    """Build the entry for a path as it is on disk, with its mode as git would store it."""
    if changed.new_mode == _SUBMODULE_MODE:
        head = git.run(root, [f"--git-dir={changed.path}/.git", "rev-parse", "HEAD"]).stdout
        return _submodule(texts, head.decode().strip() or "another commit")
    if not now.has_content:
        return now
    # Of a file's mode, git keeps only whether it is executable.
    mode = 0o755 if (changed.new_mode or now.mode) & 0o100 else 0o644
    return now._replace(mode=mode) if now.size > TEXT_BYTES else texts.keep(now.value, mode)


def _submodule(texts: Texts, commit: str) -> Entry:
    """Return an entry with a line of text that stands for a submodule at this commit."""
    return texts.keep(f"A submodule at {commit}\n".encode(), 0o644)
