import os
import threading
from dataclasses import astuple

import pytest

from oxkit import OxError
from tests.support.workspace import Workspace


def test_status_sorts_files_by_where_they_differ(work):
    work.commit("gone")
    work.git("mv", "README.md", "read me.md")
    work.write("read me.md", "edited\n")
    (work.path / "gone").unlink()
    work.write("deep/new é")
    state = work.oxy("status")
    assert [astuple(file) for file in state.staged] == [("read me.md", "renamed", "README.md")]
    assert [astuple(file) for file in state.unstaged] == [
        ("gone", "deleted", None),
        ("read me.md", "modified", None),
    ]
    assert (state.untracked, state.clean, astuple(state.upstream)) == (
        ["deep/new é"],
        False,
        ("origin/main", 1, 0),
    )
    assert (state.bookmark, state.change.seal.status) == ("main", "good")


def test_diff_holds_new_files_and_leaves_the_index_alone(work):
    work.write("README.md", "edited\n")
    work.write("new file", "one\ntwo\n")
    work.write("logo.png", b"\0\1")
    work.git("init", "-q", "nested")
    work.git("config", "diff.noprefix", "true")
    work.git("config", "color.ui", "always")
    index = (work.path / ".git/index").read_bytes()
    diff = work.oxy("diff")
    assert [astuple(file)[:5] for file in diff.files] == [
        ("README.md", "modified", 1, 1, False),
        ("logo.png", "added", 0, 0, True),
        ("new file", "added", 2, 0, False),
    ]
    assert "+++ b/new file\t\n@@ -0,0 +1,2 @@\n+one\n+two\n" in diff.patch
    narrowed = work.oxy("diff", paths=["new file"], stat=True)
    assert (len(narrowed.files), narrowed.insertions, narrowed.patch) == (1, 2, None)
    assert (work.path / ".git/index").read_bytes() == index


def test_a_file_that_was_only_touched_is_no_change(work):
    work.commit("logo.png", b"\0\1")
    for name in ("README.md", "logo.png"):
        os.utime(work.path / name, (1, 1))
    assert (work.oxy("diff").files, work.oxy("diff").patch) == ([], "")


def test_polling_never_makes_a_users_commit_fail(work):
    stop, failures = threading.Event(), []

    def poll(command):
        while not stop.is_set():
            try:
                work.oxy(command)
            except OxError as error:
                failures.append(error)

    work.write("untracked")
    pollers = [threading.Thread(target=poll, args=[command]) for command in ("status", "diff")]
    for poller in pollers:
        poller.start()
    try:
        for number in range(20):
            os.utime(work.path / "README.md", (number, number))
            work.plain_commit("file", f"{number}\n")
    finally:
        stop.set()
        for poller in pollers:
            poller.join()
    assert failures == []


@pytest.mark.parametrize("command", ["status", "diff"])
def test_a_read_is_repeated_when_git_dies_of_a_file_that_shrank(work, command):
    work.write("README.md", "HELLO\n")
    # A mapped file that shrinks brings SIGBUS. A filter can time that exactly.
    work.write(".git/info/attributes", "README.md filter=once\n")
    work.git("config", "filter.once.clean", "mkdir .git/died 2>/dev/null && kill -BUS $PPID; cat")
    result = work.oxy(command)
    assert (work.path / ".git/died").exists()
    assert [file.path for file in (result.files if command == "diff" else result.unstaged)] == ["README.md"]


def test_log_narrows_by_path_and_limit(work):
    ids = [work.plain_commit(name, text) for name, text in [("src/a", "1"), ("b", "2"), ("src/a", "3")]]
    assert [change.commit_id for change in work.oxy("log", path="src")] == [ids[2], ids[0]]
    assert [change.commit_id for change in work.oxy("log", path="src", revset="@- | @--")] == [ids[0]]
    assert [change.commit_id for change in work.oxy("log", limit=2)] == [ids[2], ids[1]]


def test_a_replace_ref_does_not_lend_a_seal(work):
    sealed, plain = work.commit("a").commit_id, work.plain_commit("b")
    work.git("replace", plain, sealed)
    assert [change.seal.status for change in work.oxy("log", limit=2)] == ["unsealed", "good"]


def test_commits_from_other_tools_are_read(work):
    stamp = "Ren\xe9e <r@example.com> 99999999999999 +9999"
    raw = (
        f"tree {work.id('HEAD^{tree}')}\nauthor {stamp}\ncommitter {stamp}\nencoding ISO-8859-1\n\nCaf\xe9\n"
    )
    id = work.git(
        "hash-object", "-w", "-t", "commit", "--literally", work.write(".git/raw", raw.encode("latin-1"))
    )
    shown = work.oxy("show", change=id)
    assert (shown.author.name, shown.description, shown.time[:4]) == ("Renée", "Café", "1970")


def test_bookmarks_and_tags(work):
    work.git("tag", "v1.9")
    work.git("tag", "-am", "Release", "v1.10")
    work.git("tag", "a-blob", "HEAD:README.md")
    work.git("branch", "feature/x")
    work.git("remote", "set-head", "origin", "main")
    start = work.id()
    work.commit("a")
    assert [
        (b.name, b.remote, b.current, b.upstream and b.upstream.ahead)
        for b in work.oxy("bookmark list", all=True)
    ] == [
        ("feature/x", None, False, None),
        ("main", None, True, 1),
        ("main", "origin", False, None),
    ]
    assert [(tag.name, tag.commit_id, tag.annotated) for tag in work.oxy("tag list")] == [
        ("v1.10", start, True),
        ("v1.9", start, False),
        ("a-blob", None, False),
    ]


def test_before_the_first_commit(fresh):
    fresh.write("a")
    assert (fresh.oxy("status").change, [file.path for file in fresh.oxy("diff").files]) == (None, ["a"])
    for command in ("log", "bookmark list", "tag list", "op log", "resolve"):
        assert fresh.oxy(command) == []
    assert "no commits" in fresh.refused("not-found", "show").message
    assert not (fresh.path / ".git/oxy").exists()


def test_outside_a_repository(tmp_path):
    with pytest.raises(OxError, match="not in a git repository") as raised:
        Workspace(tmp_path).oxy("status")
    assert "git init" in raised.value.fix


def test_cat_and_blame(work):
    first = work.agent("claude").commit("dir/f", "one\r\ntwo\r\n")
    second = work.plain_commit("dir/f", "one\r\n2\r\n")
    work.commit("blob", b"\xff\0")
    assert work.oxy("cat", path="dir/f", change=first.change_id).content == "one\r\ntwo\r\n"
    assert astuple(work.oxy("cat", path="blob"))[2:5] == (2, "base64", "/wA=")
    assert [
        (each.line, each.text, each.commit_id, each.seal.via) for each in work.oxy("blame", path="dir/f")
    ] == [
        (1, "one", first.commit_id, "claude"),
        (2, "2", second, None),
    ]
    assert [each.line for each in work.oxy("blame", path="dir/f", start=2)] == [2]
    for command in ("cat", "blame"):
        for path in ("dir", "absent", "."):
            work.refused("not-found", command, path=path)
        work.refused("usage", command, path="../remote.git/config")


def test_a_path_given_as_a_change_points_to_the_right_option(work):
    assert "--path" in work.refused("not-found", "diff", change="README.md").fix
