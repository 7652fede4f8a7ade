"""Run git and the three programs as a user does."""

import json
import os
import subprocess
import sys
from pathlib import Path


def git(cwd, *args, check=True):
    done = subprocess.run(["git", *map(str, args)], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout.strip()


def run(program, *args, cwd=None, env=None, input=""):
    """`env` adds to the environment."""
    return subprocess.run(
        [sys.executable, "-P", "-m", program, *map(str, args)],
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        input=input,
        capture_output=True,
        text=True,
        check=False,
    )


def run_json(program, *args, **options):
    done = run(program, "--json", *args, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def commit_file(repo, name, text, message=None):
    """Commit with plain git; returns the commit id."""
    path = Path(repo, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    git(repo, "add", "--", name)
    git(repo, "commit", "-qm", message or f"Write {name}")
    return git(repo, "rev-parse", "HEAD")


def clone_with_remote(folder):
    """A clone with one pushed commit on main, and its bare remote."""
    remote, clone = Path(folder, "remote.git"), Path(folder, "clone")
    git(folder, "init", "-q", "--bare", remote)
    git(folder, "clone", "-q", remote, clone)
    commit_file(clone, "README.md", "hello\n", "Start")
    git(clone, "push", "-qu", "origin", "main")
    return clone, remote
