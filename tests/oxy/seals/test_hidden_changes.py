"""Commits that do more than their signed diff suggests."""

import pytest

from oxy.git import RawCommit, Repository


@pytest.mark.parametrize("name", ["logo.png", 'dépôt/a "b" c.png'])
@pytest.mark.parametrize("theirs", ["\0theirs", None], ids=["binary", "deleted"])
def test_a_conflict_without_markers_needs_scope(work, name, theirs):
    work.plain_commit(name, "\0base", "Base")
    work.git("switch", "-qc", "other")
    work.write(name, theirs) if theirs else (work.path / name).unlink()
    work.git("commit", "-qam", "Theirs")
    work.git("switch", "-q", "-")
    work.plain_commit(name, "\0ours", "Ours")
    work.git("merge", "other", check=False)
    error = work.agent("narrow", paths=["src"]).refused("out-of-scope", "commit", message="Merge", all=True)
    assert f": {name} is outside" in error.message
    assert (
        work.agent("wide", paths=["**/*.png"]).oxy("commit", message="Merge", all=True).seal.status == "good"
    )


def test_a_signature_moved_above_the_parent_is_bad(work):
    repo = Repository.open(work.path)
    sealed = repo.objects.commit(work.commit("a.txt").commit_id)
    tree, *middle, signature = sealed.headers
    moved = RawCommit((tree, signature, *middle), sealed.message).encode()
    id = repo.text("hash-object", "-w", "-t", "commit", "--literally", "--stdin", input=moved)
    assert work.git("rev-list", id) == id
    assert work.oxy("show", change=id).seal.status == "bad"


def test_verify_fails_a_range_that_a_shallow_clone_cuts_short(work):
    work.git("switch", "-qc", "feature")
    work.plain_commit("unsealed.txt")
    sealed = work.commit("sealed.txt").commit_id
    work.git("push", "-q", "origin", "feature")
    clone = work.teammate("--depth", "1", "--no-single-branch", "--branch", "feature")
    for revset in ("trunk()..@", "::@", "(trunk()..@) | @", "(trunk()..@) ~ @"):
        assert sealed[:12] in clone.refused("shallow", "verify", revset=revset).message
    assert [change.commit_id for change in clone.oxy("verify")] == [sealed]
    clone.git("fetch", "-q", "--depth", "2", "origin", "feature")
    clone.refused("verify", "verify", revset="trunk()..@")
