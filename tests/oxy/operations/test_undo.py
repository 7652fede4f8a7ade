import sqlite3
from contextlib import closing


def incoming(work, name, content="theirs\n"):
    mate = work.teammate()
    mate.write(name, content)
    mate.git("add", "--force", name)
    mate.git("commit", "-qm", f"Write {name}")
    mate.git("push", "-q")
    return mate.id()


def test_undo_keeps_a_dirty_file_and_a_partly_staged_one(work):
    start = work.id()
    work.commit("a", "committed\n")
    work.write("README.md", "dirty\n")
    work.write("partly", "staged\n")
    work.git("add", "partly")
    work.write("partly", "staged\nand not\n")
    _, index, files = work.snapshot()
    work.oxy("undo")
    assert (work.id(), work.snapshot()[1:]) == (start, (index, files))


def test_undo_again_walks_further_back_and_survives_gc(work):
    tips = [work.id(), work.commit("a").commit_id]
    work.write("a", "more\n")
    tips += [work.oxy("amend", all=True).commit_id, work.oxy("describe", message="Better").commit_id]
    work.oxy("fetch")
    for tip in reversed(tips[:-1]):
        work.git("reflog", "expire", "--expire=now", "--all")
        work.git("gc", "-q", "--prune=now")
        work.oxy("undo")
        assert work.id() == tip
    work.refused("nothing-to-undo", "undo")
    assert [work.oxy("show", change=tip).commit_id for tip in tips] == tips
    states = [(operation.kind, operation.state) for operation in work.oxy("op log")]
    assert states == [("undo", "done")] * 3 + [(kind, "undone") for kind in ("describe", "amend", "commit")]


def test_a_preview_says_whose_operation_it_is_and_changes_nothing(work):
    start, made = work.id(), work.agent("claude").commit("a")
    before, preview = work.snapshot(), work.oxy("undo", dry_run=True)
    assert (preview.operation.via, preview.operation.change_id) == ("claude", made.change_id)
    assert [vars(move) for move in preview.refs] == [
        {"ref": "refs/heads/main", "before": made.commit_id, "after": start}
    ]
    assert (work.snapshot(), work.oxy("undo", dry_run=True)) == (before, preview)
    work.oxy("undo", expect=preview.expect)
    work.refused("stale", "undo", expect=preview.expect)


def test_expect_goes_stale_after_any_later_commit(work):
    work.commit("a")
    expect = work.oxy("undo", dry_run=True).expect
    work.commit("b")
    work.refused("stale", "undo", expect=expect)
    work.oxy("undo")
    work.plain_commit("c")
    work.refused("stale", "undo", expect=expect)
    work.refused("moved", "undo")


def test_undo_is_refused_on_another_bookmark(work):
    work.commit("a")
    work.git("switch", "-qc", "other")
    assert "git switch main" in work.refused("moved", "undo").fix


def test_what_was_pushed_is_not_undone(work):
    work.commit("a")
    work.git("push", "-q", "origin", "HEAD:elsewhere")
    assert "origin/elsewhere" in work.refused("irreversible", "undo").message
    work.oxy("push")
    assert "is a push" in work.refused("irreversible", "undo", dry_run=True).message


def test_each_worktree_undoes_its_own(work):
    start, other = work.id(), work.worktree("tax")
    work.commit("a")
    theirs = other.commit("b").commit_id
    work.oxy("undo")
    work.refused("nothing-to-undo", "undo")
    assert (work.id(), other.id()) == (start, theirs)
    assert [operation.worktree for operation in other.oxy("op log", limit=2)] == [
        str(work.path),
        str(other.path),
    ]
    work.git("switch", "-q", "--ignore-other-worktrees", "tax")
    other.refused("in-use", "undo")


def test_an_undone_merge_is_in_progress_again(work):
    work.conflict()
    work.write("README.md", "both\n")
    merged = work.oxy("commit", message="Join", all=True)
    work.oxy("undo")
    assert work.oxy("commit", message="Join again", all=True).parents == merged.parents


def test_undoing_a_pull_puts_its_files_back_and_keeps_edits(work):
    start = work.id()
    incoming(work, "new")
    work.oxy("pull")
    work.write("README.md", "dirty\n")
    work.write("new", "edited\n")
    for dry_run in (True, False):
        assert "new" in work.refused("would-overwrite", "undo", dry_run=dry_run).message
    work.write("new", "theirs\n")
    work.oxy("undo")
    assert (work.id(), work.git("status", "--porcelain"), work.read("README.md")) == (
        start,
        "M README.md",
        "dirty\n",
    )
    assert work.id("origin/main") != start


def test_undoing_a_pull_overwrites_no_ignored_file(work):
    mate = work.teammate()
    mate.git("rm", "-q", "README.md")
    mate.plain_commit(".gitignore", "README.md\n")
    mate.git("push", "-q")
    work.oxy("pull")
    work.write("README.md", "local\n")
    assert "README.md" in work.refused("would-overwrite", "undo").message


def test_a_newer_or_damaged_op_log_gets_a_clear_error(work):
    work.commit("a")
    path = work.path / ".git/oxy/operations.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "upgrade" in work.refused("newer-format", "undo").fix
    path.write_text("not a database" * 100)
    work.refused("op-log", "op log")
    path.unlink()
    assert work.commit("b").operation == 1
