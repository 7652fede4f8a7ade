import pytest

from tests.support.programs import clone_with_remote, commit_file

WORK = {
    "src/app.py": "modified",
    "src/new é.py": "untracked",
    "src/build/tool.py": "untracked",
    "notes/a.txt": "untracked",
    ".env": "ignored",
    "data/dev.db": "ignored",
}
OUTPUT = ("node_modules/a/index.js", "src/__pycache__/app.pyc", "dist/app.js", "debug.log", "x.egg-info/PKG")


@pytest.fixture
def clone(tmp_path):
    return clone_with_remote(tmp_path)[0]


@pytest.fixture
def busy(clone):
    """A clone with committed files, build output, and work that exists nowhere else."""
    commit_file(clone, ".gitignore", ".env\ndata/\ndist/\nnode_modules/\n")
    for name in ("src/app.py", "src/build/make.py", "docs/guide.md"):
        commit_file(clone, name, "committed\n")
    for name in (*WORK, *OUTPUT):
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_text(f"in {name}\n")
    return clone
