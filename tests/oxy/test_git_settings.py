"""git's settings and kinds of clone, which must neither lose work nor change what oxy reports."""

import pytest

from tests.support.programs import git
from tests.support.workspace import Workspace


@pytest.fixture
def module(work):
    """A submodule of `work`, committed and pushed."""
    git(work.path.parent, "clone", "-q", work.remote.path, "library")
    git(work.path, "config", "--global", "protocol.file.allow", "always")
    work.git("submodule", "add", "-q", str(work.path.with_name("library")), "library")
    work.oxy("commit", message="Add the library", all=True)
    assert not work.warnings
    work.git("push", "-q")
    return Workspace(work.path / "library")


def test_undoing_a_pull_overwrites_nothing_in_a_submodule(work, module):
    module.git("rm", "-q", "README.md")
    module.plain_commit(".gitignore", "README.md\n")
    work.git("commit", "-qam", "Move the library on")
    work.git("push", "-q")
    work.git("reset", "-q", "HEAD~")
    work.git("config", "submodule.recurse", "true")
    work.git("config", "fetch.recurseSubmodules", "false")
    before = work.id()
    work.oxy("pull")
    module.write("README.md", "ignored, and the only copy\n")
    work.oxy("undo")
    assert (work.id(), module.read("README.md")) == (before, "ignored, and the only copy\n")


def test_a_change_to_an_ignored_submodule_is_shown(work, module):
    module.plain_commit("new.txt", "new\n")
    work.git("commit", "-qam", "Move the library on")
    work.git("config", "submodule.library.ignore", "all")
    assert [file.path for file in work.oxy("show").files] == ["library"]
    assert work.oxy("push", dry_run=True).sent[0].insertions == 1


def test_committing_a_nested_repository_warns_that_its_files_are_left_out(work):
    work.git("worktree", "add", "-q", "trees/one")
    work.oxy("commit", message="Take everything", all=True)
    (warning,) = work.warnings
    assert warning.startswith("trees/one is another git repository")


def test_blame_skips_no_change(work):
    work.commit("a.txt", "limit = 1\n")
    work.plain_commit("a.txt", "limit = 100\n")
    work.git("config", "blame.ignoreRevsFile", ".git-blame-ignore-revs")
    assert work.oxy("blame", path="a.txt")[0].seal.status == "unsealed"
    work.write(".git-blame-ignore-revs", f"{work.id()}\n")
    assert work.oxy("blame", path="a.txt")[0].seal.status == "unsealed"


def test_longer_conflict_markers_are_refused_too(work):
    work.write(".git/info/attributes", "*.md conflict-marker-size=32\n")
    work.conflict()
    work.refused("conflict", "commit", message="Merge", all=True)


def test_a_single_branch_clone_forces_and_pulls_another_bookmark(work):
    narrow = work.teammate("--depth", "1")
    narrow.git("switch", "-qc", "retry")
    narrow.commit("a.txt")
    narrow.refused("not-found", "pull")
    narrow.oxy("push")
    narrow.oxy("describe", message="Say it better")
    narrow.oxy("push", force=True)
    other = work.teammate("--branch", "retry")
    other.plain_commit("b.txt")
    other.git("push", "-q")
    narrow.refused("stale", "push", force=True)
    narrow.oxy("pull")
    assert narrow.id() == other.id()
