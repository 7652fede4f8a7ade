from oxy.change_ids import change_id
from oxy.git import RawCommit


def test_a_commit_without_a_valid_header_gets_the_id_that_jj_derives():
    for headers in [(), ((b"change-id", b"I1234"),)]:
        commit = RawCommit(headers, b"", "2c8cd3ac958a7eb316d67f2d316c27086c4c0369")
        assert change_id(commit) == "qtnzwxwtyzlvwtrnovkltotrnmsluypq"


def test_two_commits_with_one_change_id_are_both_listed(work):
    first = work.commit("a")
    assert work.oxy("show", change=first.change_id[:5]).commit_id == first.commit_id
    work.git("branch", "old")
    work.git("commit", "-q", "--amend", "-m", "Again")
    message = work.refused("ambiguous", "show", change=first.change_id).message
    assert first.commit_id in message and work.id() in message
    work.git("branch", "-qD", "old")
    assert work.oxy("show", change=first.change_id).commit_id == work.id()


def test_a_change_that_is_gone_is_not_found_even_after_gc(work):
    gone = work.commit("a").change_id
    work.oxy("show", change=gone)
    work.git("reset", "-q", "--hard", "HEAD^")
    work.git("reflog", "expire", "--expire=now", "--all")
    work.git("gc", "-q", "--prune=now")
    work.refused("not-found", "show", change=gone)
