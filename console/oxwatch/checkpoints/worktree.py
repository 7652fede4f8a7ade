"""Where a worktree's files and its git directory are, and running git there without the user's hooks."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from oxkit import git
from oxkit.errors import Exit, OxError
from oxwatch.checkpoints.entries import GIT
from oxwatch.client.repository import git_directory_of, is_git_directory_of

INERT = ("--no-replace-objects", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


def run_git(cwd: str, *words: str, input: bytes | None = None, env: Mapping[str, str] | None = None) -> bytes:
    """Run git without hooks or lazy fetching, and return its output. Raises `OxError` if it fails."""
    done = git.run(cwd, [*INERT, *words], input=input, env={"GIT_NO_LAZY_FETCH": "1", **(env or {})})
    if done.returncode:
        said = os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
        message = f"git {git.subcommand(words)} failed: {said}"
        raise OxError("git", message, fix="mend what git names, then try again", code=Exit.PROJECT)
    return done.stdout


def read_objects(cwd: str, names: Collection[str]) -> dict[str, bytes]:
    """Return the content of each git object, named by its id or as `HEAD:path`. Leaves out missing ones."""
    answer, start, contents = _cat_file(cwd, "--batch", names), 0, {}
    for name in names:
        end = answer.index(b"\n", start) + 1
        size, start = answer[start:end].strip(), end
        if size.isdigit():
            contents[name], start = answer[end : end + int(size)], end + int(size) + 1
    return contents


def object_sizes(cwd: str, ids: Collection[str]) -> dict[str, int]:
    """Return the size of each of these git objects, leaving out missing ones."""
    sizes = _cat_file(cwd, "--batch-check", ids).splitlines()
    return {id: int(size) for id, size in zip(ids, sizes, strict=True) if size.isdigit()}


def _cat_file(cwd: str, option: str, names: Collection[str]) -> bytes:
    """Run `git cat-file` on these names. Each one's answer begins with a line that holds its size."""
    asked = os.fsencode("".join(f"{name}\n" for name in names))
    return run_git(cwd, "cat-file", f"{option}=%(objectsize)", input=asked) if names else b""


@dataclass(frozen=True)
class Worktree:
    """A folder of which checkpoints are taken."""

    root: str
    common: str
    git_directory: str | None
    """None once git has removed the worktree. Its files can still be brought back."""

    def path_of(self, key: str) -> str:
        """Return the absolute path on disk for one of the store's keys."""
        if key.startswith(GIT):
            return f"{self.git_directory}/{key.removeprefix(GIT)}"
        return os.path.join(self.root, key.removeprefix("./"))

    def git(self, *words: str, input: bytes | None = None, env: Mapping[str, str] | None = None) -> bytes:
        """Run git in this worktree, without hooks, and return its output."""
        return run_git(self.root, *words, input=input, env=env)


def find_worktree(root: str, common: str) -> Worktree:
    """Return the worktree at `root` with its git directory. Raises if it belongs to another repository."""
    found = git_directory_of(root)
    if found and not is_git_directory_of(found, common):
        fix = "run this in the repository that it belongs to"
        raise OxError("no-worktree", f"{root} is no worktree of this repository", fix=fix, code=Exit.PROJECT)
    return Worktree(root, common, found)
