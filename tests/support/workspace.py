"""A worktree in which a test runs oxy's commands, in this process, beside plain git."""

import os
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import pytest

from oxkit import Context, OxError
from oxy.commands import app
from tests.support.programs import clone_with_remote, commit_file, git


@dataclass
class Workspace:
    path: Path
    identity: Path | None = None
    warnings: tuple = ()

    def oxy(self, command, **arguments):
        """The command's result. Its error is raised."""
        ctx = Context(self.path, json=True)
        # Even an empty patch rewrites the environment, under the feet of any thread that starts a process.
        with patch.dict(os.environ, OXY_HOME=str(self.identity)) if self.identity else nullcontext():
            outcome = app.invoke(app.commands[command], arguments, ctx)
        self.warnings = tuple(ctx.warnings)
        if outcome.error:
            raise outcome.error
        return outcome.result

    def refused(self, kind, command, **arguments):
        """Checks that the command fails that way, and that no ref, staged entry or file changed."""
        before = self.snapshot()
        with pytest.raises(OxError) as raised:
            self.oxy(command, **arguments)
        assert raised.value.kind == kind, str(raised.value)
        assert self.snapshot() == before
        return raised.value

    def snapshot(self):
        files = {
            path: path.read_bytes()
            for path in self.path.rglob("*")
            if path.is_file() and ".git" not in path.relative_to(self.path).parts
        }
        return self.git("show-ref", "--head", "--heads", check=False), self.git("ls-files", "--stage"), files

    def git(self, *args, check=True):
        return git(self.path, *args, check=check)

    def id(self, revision="HEAD"):
        return self.git("rev-parse", revision)

    def write(self, name, content="text\n"):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.path / name).read_text()

    def commit(self, name, content="text\n", message=None):
        """With oxy."""
        self.write(name, content)
        return self.oxy("commit", message=message or f"Write {name}", paths=[name])

    def plain_commit(self, name, content="text\n", message=None):
        return commit_file(self.path, name, content, message)

    def hook(self, name, script):
        self.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def agent(self, name, **scope):
        """The same worktree, as a newly delegated agent."""
        self.oxy("identity delegate", name=name, **scope)
        return replace(self, identity=Path.home() / ".oxy-agents" / name)

    @property
    def remote(self):
        return Workspace(Path(self.git("remote", "get-url", "origin")))

    def teammate(self, *options):
        """Another clone of the remote."""
        path = self.path.with_name(f"clone-{len(os.listdir(self.path.parent))}")
        git(self.path, "clone", "-q", *options, f"file://{self.remote.path}", path)
        return Workspace(path)

    def worktree(self, bookmark):
        path = self.path.with_name(f"worktree-{bookmark}")
        self.git("worktree", "add", "-q", "-b", bookmark, path)
        return replace(self, path=path)

    def conflict(self, command="merge"):
        """Leave that git command stopped at a conflict in README.md."""
        self.git("switch", "-qc", "other")
        self.plain_commit("README.md", "theirs\n", "Theirs")
        self.git("switch", "-q", "-")
        self.commit("README.md", "ours\n", "Ours")
        self.git(command, "other", check=False)


def with_identity(path):
    workspace = Workspace(path)
    workspace.oxy("identity create", name="Dev", email="dev@example.com")
    return workspace


def cloned(folder):
    """A clone with one pushed commit on main, and an identity."""
    return with_identity(clone_with_remote(folder)[0])


def initialised(folder, *options):
    """A repository with no commit and no remote, and an identity."""
    git(folder, "init", "-q", *options, "a fresh repo")
    return with_identity(folder / "a fresh repo")
