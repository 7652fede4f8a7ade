import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oxkit import OxError
from oxy.git import RawCommit, RefUpdate, Repository
from oxy.operations.lock import write_lock

values = st.binary(max_size=30)


@given(st.lists(st.tuples(st.sampled_from([b"tree", b"parent", b"gpgsig"]), values), min_size=1), values)
def test_a_commit_survives_encoding(headers, message):
    commit = RawCommit(tuple(headers), message)
    assert RawCommit.parse(commit.encode()) == commit


def test_refs_move_together_or_not_at_all(work):
    repo, first, second = Repository.open(work.path), work.id(), work.plain_commit("a")
    with pytest.raises(OxError, match="refs/heads/main moved"):
        repo.refs.swap(
            [RefUpdate("refs/heads/new", None, first), RefUpdate("refs/heads/main", first, None)], "test"
        )
    assert repo.refs.under("refs/heads/") == {"refs/heads/main": second}


def test_a_lock_file_that_git_left_is_named(work):
    work.write(".git/refs/heads/main.lock")
    with pytest.raises(OxError, match=r"main\.lock"):
        Repository.open(work.path).refs.swap([RefUpdate("refs/heads/main", work.id(), None)], "test")


def test_an_open_repository_follows_plain_git(work):
    repo = Repository.open(work.path)
    steps = [
        ("branch", "a/b/c"),
        ("gc", "-q"),
        ("commit", "--allow-empty", "-m", "m"),
        ("branch", "-f", "a/b/c"),
    ]
    for age, step in enumerate([*steps, ("branch", "-D", "a/b/c")]):
        # Old enough for the listing to be remembered.
        for path in [*(work.path / ".git/refs").rglob("*"), *(work.path / ".git").glob("packed-refs")]:
            os.utime(path, (age, age))
        repo.refs.under("refs/heads/")
        work.git(*step)
        actual = dict(line.split()[::-1] for line in work.git("show-ref", "--heads").splitlines())
        assert (repo.refs.under("refs/heads/"), repo.refs.head().commit) == (actual, work.id())


def test_the_reader_keeps_its_place_after_odd_names_and_large_batches(work):
    objects = Repository.open(work.path).objects
    found = objects.read_many(["HEAD:README.md", "HEAD\nHEAD", "", "HEAD:no such 12"] * 500)
    assert [each and each.data for each in found] == [b"hello\n", None, None, None] * 500


def test_the_write_lock_is_shared_by_worktrees_and_the_wait_is_bounded(work):
    def enter(path):
        with write_lock(Repository.open(path), wait=0.05):
            return True

    other = work.worktree("other").path
    with ThreadPoolExecutor(1) as thread:
        with write_lock(Repository.open(work.path)):
            assert thread.submit(enter, other).exception().kind == "locked"
        assert thread.submit(enter, other).result()
