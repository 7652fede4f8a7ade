import pytest

from tests.support.workspace import Workspace


def arrives(work, name, content="theirs\n"):
    mate = work.teammate()
    mate.plain_commit(name, content)
    mate.git("push", "-q")
    return mate.id()


def test_fetch_moves_only_remote_bookmarks(work):
    start, theirs = work.id(), arrives(work, "new")
    assert [vars(move) for move in work.oxy("fetch").refs] == [
        {"ref": "refs/remotes/origin/main", "before": start, "after": theirs}
    ]
    assert (work.id(), work.oxy("status").upstream.behind, work.oxy("fetch").refs) == (start, 1, [])


def test_pull_fast_forwards_around_unrelated_edits(work):
    theirs = arrives(work, "new")
    work.git("config", "branch.main.mergeOptions", "--no-ff")
    work.write("README.md", "dirty\n")
    assert [change.commit_id for change in work.oxy("pull").changes] == [theirs]
    assert (work.id(), work.read("new"), work.read("README.md")) == (theirs, "theirs\n", "dirty\n")
    assert work.oxy("pull").total == 0


@pytest.mark.parametrize(("theirs", "mine"), [(".env", ".env"), (".env/file", ".env"), (".env", ".env/file")])
def test_pull_overwrites_no_ignored_file(work, theirs, mine):
    arrives(work, theirs)
    work.write(".git/info/exclude", ".env\n")
    work.write(mine, "SECRET=1\n")
    assert mine in work.refused("would-overwrite", "pull").message


def test_pull_overwrites_no_edit_even_with_autostash(work):
    arrives(work, "README.md")
    work.git("config", "merge.autoStash", "true")
    work.write("README.md", "mine\n")
    assert "README.md" in work.refused("would-overwrite", "pull").message
    work.refused("nothing-to-undo", "undo")


def test_pull_never_merges(work):
    arrives(work, "new")
    work.commit("mine")
    assert "rebase" in work.refused("diverged", "pull").fix
    work.git("switch", "-qc", "unpublished")
    work.refused("not-found", "pull")
    work.git("switch", "-q", "--detach")
    work.refused("detached", "pull")


def test_pull_into_a_repository_with_no_commits_and_its_undo(work, tmp_path):
    work.git("init", "-q", tmp_path / "empty")
    empty = Workspace(tmp_path / "empty")
    empty.git("remote", "add", "origin", work.remote.path)
    empty.write(".git/info/exclude", "README.md\n")
    local = empty.write("README.md", "local\n")
    empty.refused("would-overwrite", "pull")
    local.unlink()
    assert empty.oxy("pull").after == work.id()
    empty.oxy("undo")
    assert (empty.oxy("log"), local.exists()) == ([], False)
