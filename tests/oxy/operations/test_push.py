import subprocess
import sys
from dataclasses import astuple

import pytest

from oxkit import OxError
from tests.support.workspace import Workspace


@pytest.fixture
def work(work):
    """On a pushed bookmark."""
    work.git("switch", "-qc", "retry")
    work.commit("retry.py", "one\ntwo\nthree\n", "Add backoff")
    work.oxy("push")
    return work


def teammate_pushes(work):
    mate = work.teammate("--branch=retry")
    mate.plain_commit("theirs", "a\nb\n", "Handle 429")
    mate.git("push", "-q")
    return mate.id()


def counts(push):
    return push.totals.sent, push.totals.rewritten, push.totals.lost


def refs(workspace):
    return workspace.git("for-each-ref")


def test_a_push_sends_one_bookmark_and_sets_its_upstream(work):
    work.git("config", "push.followTags", "true")
    work.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    work.git("branch", "private")
    made = work.commit("a")
    work.git("tag", "-am", "Release", "v1")
    pushed = work.oxy("push")
    assert [(change.commit_id, change.insertions) for change in pushed.sent] == [(made.commit_id, 1)]
    assert work.remote.git(
        "for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/tags"
    ).split() == ["main", "retry"]
    assert astuple(work.oxy("status").upstream) == ("origin/retry", 0, 0)
    assert "already" in work.oxy("push").summary


def test_refspecs_and_addresses_are_refused(work):
    before = refs(work.remote)
    work.oxy("describe", message="Rewritten")
    for bookmark in ("+retry", ":retry", "retry:main", "HEAD", "--all", "refs/heads/retry", ""):
        work.refused("not-found", "push", bookmark=bookmark)
    for remote in (str(work.remote.path), ".", "--mirror", ""):
        for command in ("push", "fetch", "pull"):
            work.refused("no-remote", command, remote=remote)
    work.refused("not-fast-forward", "push")
    assert refs(work.remote) == before


def test_a_bookmark_whose_name_starts_with_a_plus_is_not_forced(work):
    before = work.remote.id("retry")
    work.git("branch", "--", "+retry", "main")
    work.oxy("push", bookmark="+retry")
    assert work.remote.id("retry") == before


def test_a_commit_never_seen_is_lost_in_the_preview_and_needs_expect(work, tmp_path):
    theirs, mine = teammate_pushes(work), work.commit("a").commit_id
    work.hook("pre-push", "touch .git/hook-ran")
    before = refs(work), refs(work.remote)
    preview = work.oxy("push", force=True, dry_run=True)
    assert [(c.commit_id, c.description, c.insertions) for c in preview.lost] == [(theirs, "Handle 429", 2)]
    assert (preview.before, preview.after, counts(preview)) == (theirs, mine, (1, 0, 1))
    assert "+b" in work.oxy("show", change=theirs).patch
    assert (
        Workspace(work.path, tmp_path / "nobody").oxy("push", force=True, dry_run=True).expect
        == preview.expect
    )
    work.refused("stale", "push", force=True)
    assert (refs(work), refs(work.remote)) == before and not (work.path / ".git/hook-ran").exists()
    pushed = work.oxy("push", force=True, expect=preview.expect)
    assert (work.remote.id("retry"), work.id(pushed.kept)) == (mine, theirs)


@pytest.mark.parametrize("move", [teammate_pushes, lambda work: work.commit("later")])
def test_expect_goes_stale_when_either_side_moves(work, move):
    work.oxy("describe", message="Rewritten")
    expect = work.oxy("push", force=True, dry_run=True).expect
    move(work)
    before = refs(work.remote)
    work.refused("stale", "push", force=True, expect=expect)
    assert refs(work.remote) == before


def test_the_lease_holds_when_the_remote_moves_in_the_last_moment(work):
    work.oxy("describe", message="Rewritten")
    work.hook("pre-push", f"git --git-dir='{work.remote.path}' update-ref refs/heads/retry main")
    with pytest.raises(OxError, match=r"moved|refused"):
        work.oxy("push", force=True)
    assert work.remote.id("retry") == work.id("main")


def test_a_plain_rebase_is_rewritten_not_lost(work):
    old = work.commit("retry.py", "one\ntwo\nthree\nfour\n", "Add a line").commit_id
    work.write("logo.png", b"\0\1")
    work.oxy("commit", message="Add a logo", all=True)
    work.oxy("push")
    work.git("switch", "-q", "main")
    work.plain_commit("upstream")
    work.git("push", "-q")
    work.git("rebase", "-q", "main", "retry")
    pushed = work.oxy("push", force=True)
    assert counts(pushed) == (0, 3, 0)
    assert (pushed.rewritten[1].replaces, {change.same_patch for change in pushed.rewritten}) == (old, {True})


def test_an_amended_change_is_rewritten_and_says_that_its_patch_differs(work):
    work.write("retry.py", "other\n")
    work.oxy("amend", all=True)
    (change,) = work.oxy("push", force=True, dry_run=True).rewritten
    assert change.same_patch is False


@pytest.mark.parametrize(("theirs", "mine"), [(b"if x:\n  y\n", b"if x:\ny\n"), (b"\0\1", b"\0\2")])
def test_a_patch_that_only_looks_the_same_is_lost(work, theirs, mine):
    for content in (theirs, mine):
        work.git("reset", "-q", "--hard", "main")
        work.write("file", content)
        work.oxy("commit", message="Same words", all=True)
        pushed = work.oxy("push", force=True)
    assert counts(pushed) == (1, 0, 1)


def test_lists_are_bounded_and_totals_are_true(work):
    loop = "for n in $(seq 60); do tip=$(git commit-tree -p ${tip:-HEAD} -m $n HEAD^{tree}); done"
    work.git("-c", f"alias.many=!{loop}; git reset -q $tip", "many")
    preview = work.oxy("push", dry_run=True)
    assert (len(preview.sent), preview.totals.sent, preview.truncated) == (50, 60, True)


def test_a_preview_looks_where_the_push_would_go(work, tmp_path):
    work.git("init", "-q", "--bare", tmp_path / "fork.git")
    work.git("config", "remote.origin.pushurl", tmp_path / "fork.git")
    assert work.oxy("push", dry_run=True).before is None


def test_refusals_by_hooks_are_quoted(work):
    work.commit("a")
    work.hook("pre-push", "echo tests failed; exit 1")
    assert "tests failed" in work.refused("hook", "push").message
    work.hook("pre-push", "exit 0")
    work.remote.write("hooks/pre-receive", "#!/bin/sh\necho needs a review; exit 1\n").chmod(0o755)
    assert "needs a review" in work.refused("rejected", "push").message
    assert work.oxy("undo").operation.kind == "commit"


def test_a_push_whose_outcome_is_unknown_blocks_undo_until_a_fetch(work):
    remote = work.remote.path
    work.commit("a")
    work.git("config", "remote.origin.receivepack", "exit 1 #")
    work.refused("remote", "push")
    assert work.oxy("undo", dry_run=True).operation.kind == "commit"
    work.git("config", "remote.origin.receivepack", f"mv '{remote}' '{remote}.away'; exit 1 #")
    work.refused("unconfirmed", "push")
    assert "oxy fetch" in work.refused("irreversible", "undo").fix
    remote.with_name("remote.git.away").rename(remote)
    work.oxy("fetch")
    assert work.oxy("undo").operation.kind == "commit"


def test_a_trunk_of_any_name_is_learnt_from_the_remote(work, tmp_path):
    work.git("init", "-q", "--bare", "-b", "retry", tmp_path / "new.git")
    work.git("remote", "remove", "origin")
    work.git("remote", "add", "origin", tmp_path / "new.git")
    work.oxy("push")
    assert "trunk" in work.refused("immutable", "describe", message="m").message


def test_a_protected_bookmark_is_never_forced(work):
    work.git("switch", "-q", "main")
    work.commit(".oxy/trust.toml", 'protected = ["retry"]\n')
    work.oxy("push")
    work.git("switch", "-q", "retry")
    work.oxy("describe", message="Rewritten")
    work.refused("protected", "push", force=True, dry_run=True)
    work.refused("protected", "push", force=True)


def test_nothing_to_push_from_gets_a_fix(work):
    work.git("switch", "-q", "--detach")
    work.refused("detached", "push")
    work.git("remote", "remove", "origin")
    assert "git remote add" in work.refused("no-remote", "push", bookmark="retry").fix


def test_commits_with_old_dates_on_newer_history_are_a_fast_forward(work, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    for number in range(10):
        work.git("commit", "-q", "--allow-empty", "-m", f"Old {number}")
    assert work.oxy("push", force=True, dry_run=True).loses_nothing
    assert len(work.oxy("push").sent) == 10


@pytest.mark.parametrize("then", ["fetch", "push"])
def test_a_forced_push_that_lands_as_oxy_is_killed_still_enters_the_log(work, then):
    old = work.id()
    work.git("commit", "-q", "--amend", "-m", "Again")
    hook = work.remote.write("hooks/post-receive", '#!/bin/sh\nrm "$0"; kill -9 "$(cat pid)" "$GIT_PUSH"\n')
    hook.chmod(0o755)
    # git's own process dies too, so nothing here records that the push arrived.
    work.git("config", "remote.origin.receivepack", "GIT_PUSH=$PPID git-receive-pack")
    line = 'echo $$ >"$1/pid"; exec "$0" -P -m oxy push --force'
    killed = subprocess.run(["sh", "-c", line, sys.executable, work.remote.path], cwd=work.path, check=False)
    assert (killed.returncode, work.remote.id("retry")) == (-9, work.id())
    for _ in range(2):
        work.oxy(then)
        (entry,) = [each for each in work.oxy("tlog list") if each.forced]
        assert (entry.kind, entry.before, entry.commit_id) == ("push", old, work.id())
    assert [each.state for each in work.oxy("op log") if each.kind == "push"] == ["done"] * 2
