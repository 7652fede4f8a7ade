from dataclasses import replace

import pytest


@pytest.fixture
def work(work):
    work.git("switch", "-qc", "retry")
    return work


def summary(work):
    return [(c.change_id, c.description, c.seal.status) for c in work.oxy("log", revset="trunk()..@")]


def rebase_on_new_main(work):
    work.git("switch", "-q", "main")
    work.plain_commit("upstream")
    work.git("push", "-q")
    work.git("rebase", "-q", "main", "retry")


def test_amend_keeps_the_change_id_the_message_and_unnamed_work(work):
    first = work.commit("a", message="Add a")
    work.write("b")
    work.write("c")
    work.git("add", "c")
    amended = work.oxy("amend", paths=["b"])
    assert (amended.change_id, amended.parents, amended.replaces) == (
        first.change_id,
        first.parents,
        first.commit_id,
    )
    assert (amended.description, [file.path for file in amended.files]) == ("Add a", ["a", "b"])
    assert work.git("status", "--porcelain") == "A  c"
    work.refused("nothing-to-commit", "amend", paths=["b"])


def test_amending_a_plain_commit_keeps_its_derived_change_id_and_author(work):
    work.plain_commit("a")
    before = work.oxy("show")
    amended = work.oxy("amend", all=True, message="Better")
    assert (amended.change_id, amended.author, amended.seal.status) == (
        before.change_id,
        before.author,
        "good",
    )


def test_amending_a_merge_keeps_both_parents(work):
    work.conflict()
    work.write("README.md", "both\n")
    merged = work.oxy("commit", message="Join", all=True)
    work.write("more")
    assert work.oxy("amend", paths=["more"]).parents == merged.parents


def test_describe_reseals_descendants_and_touches_no_file(work):
    first, second = work.commit("a"), work.commit("b")
    work.write("a", "dirty\n")
    work.hook("commit-msg", 'printf "\\nChecked\\n" >>"$1"')
    work.hook("post-rewrite", "cat >.git/rewritten")
    assert work.oxy("describe", change=first.change_id[:6], message="Better").resealed == 1
    assert summary(work) == [
        (second.change_id, "Write b", "good"),
        (first.change_id, "Better\n\nChecked", "good"),
    ]
    assert work.git("status", "--porcelain") == "M a"
    assert work.read(".git/rewritten").split() == [
        first.commit_id,
        work.id("HEAD^"),
        second.commit_id,
        work.id(),
    ]
    work.hook("commit-msg", "echo no ticket; exit 1")
    assert "no ticket" in work.refused("hook", "describe", message="Worse").message


def test_describe_below_a_merge_keeps_the_graph(work):
    bottom = work.commit("a")
    work.git("switch", "-qc", "side")
    work.commit("b")
    work.git("switch", "-q", "retry")
    work.commit("c")
    work.git("merge", "-q", "--no-edit", "side")
    work.git("branch", "-qd", "side")
    shape = work.git("log", "--graph", "--topo-order", "--format=%T")
    assert work.oxy("describe", change=bottom.commit_id, message="Better").resealed == 2
    assert work.git("log", "--graph", "--topo-order", "--format=%T") == shape


@pytest.mark.parametrize(
    ("share", "reason"),
    [
        (("push", "-q", "origin", "HEAD:main"), "trunk"),
        (("tag", "-am", "Release", "v1"), "tag v1"),
        (("branch", "built-on"), "bookmark built-on"),
    ],
)
def test_a_shared_change_is_not_rewritten(work, share, reason):
    work.commit("a")
    work.git(*share)
    work.write("a", "edited\n")
    assert reason in work.refused("immutable", "amend", all=True).message
    work.commit("b")
    assert reason in work.refused("immutable", "describe", change="@-", message="m").message


def test_a_change_off_the_current_bookmark_is_not_rewritten(work):
    gone = work.plain_commit("a")
    work.git("reset", "-q", "--hard", "HEAD^")
    work.refused("immutable", "describe", change=gone, message="m")


def test_an_agent_cannot_rewrite_what_another_sealed_in_the_same_tree(work):
    claude, codex = work.agent("claude"), work.agent("codex")
    claude.commit("a")
    codex.commit("b")
    work.write("a", "edited\n")
    error = claude.refused("not-yours", "amend", paths=["a"])
    assert "someone else's change" in error.message and "via codex" in error.message
    claude.refused("not-yours", "describe", change="@-", message="Its own, under codex's")
    assert codex.oxy("describe", message="Its own").seal.via == "codex"
    assert work.oxy("describe", message="A person may").seal.via is None


def test_seal_puts_back_what_a_rebase_dropped(work):
    claude = work.agent("claude")
    claude.commit("a")
    claude.commit("b")
    rebase_on_new_main(work)
    before = summary(work)
    assert [status for *_, status in before] == ["unsealed", "unsealed"]
    assert [change.seal.via for change in claude.oxy("seal", revset="trunk()..@").changes] == [
        "claude",
        "claude",
    ]
    assert summary(work) == [(id, text, "good") for id, text, _ in before]
    assert claude.oxy("seal", revset="trunk()..@").operation is None
    work.oxy("undo")
    assert summary(work) == before


def test_an_agent_seals_no_patch_but_its_own(work):
    claude = work.agent("claude")
    claude.commit("a", "if x:\n    y\n")
    rebase_on_new_main(work)
    work.write("a", "if x:\ny\n")
    work.git("commit", "-qa", "--amend", "--no-edit")
    claude.refused("not-yours", "seal", revset="@")
    claude.refused("not-yours", "amend", all=True, message="m")


@pytest.mark.parametrize("arguments", [{"revset": "@-"}, {"change": "@-", "message": "Better"}])
def test_a_strangers_descendant_does_not_gain_your_seal(work, tmp_path, arguments):
    stranger = replace(work, identity=tmp_path / "stranger")
    stranger.oxy("identity create", name="Dev", email="dev@example.com")
    work.plain_commit("a")
    stranger.commit("b")
    work.oxy("seal" if "revset" in arguments else "describe", **arguments)
    assert "1 descendant" in work.warnings[0]
    assert [status for *_, status in summary(work)] == ["unsealed", "good"]


def test_seal_vouches_only_for_what_was_named_or_already_sealed(work):
    first = work.plain_commit("a")
    work.plain_commit("b")
    work.commit("c")
    work.oxy("seal", revset=first)
    assert [status for *_, status in summary(work)] == ["good", "unsealed", "good"]
