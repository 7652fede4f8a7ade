import re
import subprocess

import pytest

from tests.support.seals import clock_at


def follow(work, fix):
    subprocess.run(re.search("`(.+?)`", fix)[1], shell=True, cwd=work.path, check=True, capture_output=True)


def force_over_a_teammate(work):
    mate = work.teammate()
    theirs = mate.plain_commit("theirs", message="Handle 429")
    mate.git("push", "-q")
    work.commit("mine")
    work.oxy("push", force=True, expect=work.oxy("push", force=True, dry_run=True).expect)
    return theirs


def test_undo_after_a_forced_push_says_how_to_put_the_tip_back(work):
    theirs = force_over_a_teammate(work)
    error = work.refused("irreversible", "undo")
    assert f"refs/oxy/kept/{theirs}" in error.message
    follow(work, error.fix)
    assert work.remote.id("main") == theirs


def test_a_kept_tip_is_listed_and_restored_without_moving_anything_else(work):
    theirs = force_over_a_teammate(work)
    (kept,) = work.oxy("kept list")
    assert (kept.commit_id, kept.operation, kept.was, kept.only_here) == (theirs, "push", "origin/main", True)
    work.refused("exists", "kept restore", tip=theirs, bookmark="main")
    work.refused("usage", "kept restore", tip=theirs, bookmark="a b")
    work.refused("not-found", "kept restore", tip="")
    assert work.id(work.oxy("kept restore", tip=theirs[:7]).bookmark) == theirs
    assert not work.oxy("kept list")[0].only_here


def test_pruning_is_asked_for_previewed_and_lets_git_collect(work):
    old = work.commit("a", "secret\n").commit_id
    work.write("a", "none\n")
    work.oxy("amend", all=True)
    work.refused("usage", "kept prune")
    work.agent("claude").refused("agent", "kept prune", all=True)
    assert work.oxy("kept prune", older_than="30d").pruned == []
    with clock_at(days=31):
        preview = work.oxy("kept prune", older_than="30d", dry_run=True)
    assert (preview.commits, len(work.oxy("kept list"))) == (1, 1)
    work.oxy("describe", message="Again")
    work.refused("stale", "kept prune", all=True, expect=preview.expect)
    assert work.oxy("kept prune", all=True).commits == 2
    work.git("reflog", "expire", "--expire=now", "--all")
    work.git("gc", "-q", "--prune=now")
    assert work.oxy("kept list") == [] and not work.git("cat-file", "-t", old, check=False)
    assert "pruned" in work.refused("irreversible", "undo").message


@pytest.mark.parametrize("space", ["oxy/tlog", "oxy/remotes", "oxy/kept", "heads/spare"])
def test_an_emptied_ref_is_named_and_the_fix_brings_it_back(work, space):
    work.commit("a")
    work.oxy("describe", message="Again")
    work.oxy("push")
    work.git("branch", "spare")
    ref, id = work.git("for-each-ref", "--format=%(refname) %(objectname)", f"refs/{space}").split()
    work.write(f".git/{ref}", "")
    mate = work.teammate()
    mate.plain_commit("theirs")
    mate.git("push", "-q")
    error = work.refused("damaged", "fetch")
    assert ref in error.message
    follow(work, error.fix)
    work.oxy("pull")
    assert (work.id(ref), work.warnings, work.oxy("tlog verify").ok) == (id, (), True)
