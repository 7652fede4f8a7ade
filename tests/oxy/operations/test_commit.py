import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.programs import run, run_json
from tests.support.workspace import Workspace, initialised

ODD_NAMES = ["-rf", "two words", "é ü.txt", "*.py", ":(top)x", "tab\there", "line\nbreak", 'q"uote', "[a]"]


def files(result):
    return {file.path: file.status for file in result.files}


def test_a_commit_is_sealed_and_git_accepts_the_seal(work, tmp_path):
    made = work.agent("claude").commit("src/a.py", "one\ntwo\n", "Add a\n\nBecause.")
    assert (made.seal.status, made.seal.signer, made.seal.via) == ("good", "Dev <dev@example.com>", "claude")
    assert (made.commit_id, made.description, made.insertions) == (work.id(), "Add a\n\nBecause.", 2)
    assert f"change-id {made.change_id}" in work.git("cat-file", "commit", "HEAD")
    (tmp_path / "signers").write_text(run("oxy", "trust", "allowed-signers", cwd=work.path).stdout)
    work.git("-c", f"gpg.ssh.allowedSignersFile={tmp_path / 'signers'}", "verify-commit", "HEAD")
    assert work.git("status", "--porcelain") == ""


def test_named_paths_leave_other_staged_and_unstaged_work_alone(work):
    work.write("staged", "one\n")
    work.git("add", "staged")
    work.write("staged", "two\n")
    work.write("README.md", "edited\n")
    work.write("new/deep/file")
    assert files(work.oxy("commit", message="m", paths=["new"])) == {"new/deep/file": "added"}
    assert (work.git("show", ":staged"), work.read("staged")) == ("one", "two\n")
    assert work.git("status", "--porcelain").split() == ["M", "README.md", "AM", "staged"]


def test_all_takes_new_and_deleted_files_but_no_ignored_one(work):
    work.write(".gitignore", "secret\n")
    work.write("secret")
    (work.path / "README.md").unlink()
    assert files(work.oxy("commit", message="m", all=True)) == {".gitignore": "added", "README.md": "deleted"}
    assert work.git("status", "--porcelain") == ""


def test_a_move_is_committed_by_naming_both_ends(work):
    work.git("mv", "README.md", "moved.md")
    (file,) = work.oxy("commit", message="m", paths=["README.md", "moved.md"]).files
    assert (file.status, file.old_path, file.path) == ("renamed", "README.md", "moved.md")


def test_untracking_a_secret_commits_its_removal_not_its_content(work):
    work.commit(".env", "OLD=1\n")
    work.git("rm", "-q", "--cached", ".env")
    work.write(".env", "SECRET=1\n")
    work.write(".gitignore", ".env\n")
    made = work.oxy("commit", message="m", paths=[".env", ".gitignore"])
    assert (files(made), work.read(".env")) == ({".env": "deleted", ".gitignore": "added"}, "SECRET=1\n")
    assert work.git("status", "--porcelain") == ""


def test_a_file_becomes_a_folder_and_a_file_again(work):
    work.commit("f", "file\n")
    (work.path / "f").unlink()
    work.write("f/g", "inner\n")
    assert files(work.oxy("commit", message="m", paths=["f"])) == {"f": "deleted", "f/g": "added"}
    shutil.rmtree(work.path / "f")
    assert files(work.commit("f", "again\n")) == {"f": "added", "f/g": "deleted"}
    assert work.git("status", "--porcelain") == ""


def test_an_intent_to_add_and_a_conflict_from_the_stash_stay_out_unless_named(work):
    work.write("README.md", "stashed\n")
    work.git("stash", "-q")
    work.commit("README.md", "ours\n")
    work.git("stash", "pop", check=False)
    work.write("later")
    work.git("add", "-N", "later")
    assert files(work.commit("a")) == {"a": "added"}
    work.refused("conflict", "commit", message="m", paths=["README.md"])
    work.write("README.md", "both\n")
    assert set(files(work.oxy("commit", message="m", paths=["README.md", "later"]))) == {"README.md", "later"}
    assert work.git("status", "--porcelain") == ""


def test_bad_requests_change_nothing(work):
    work.write(".gitignore", "secret\n")
    work.write("secret")
    work.write("new")
    work.refused("usage", "commit", message="m")
    work.refused("usage", "commit", message="m", paths=["new"], all=True)
    work.refused("usage", "commit", message=" \n", paths=["new"])
    work.refused("usage", "commit", message="m", paths=["../outside"])
    work.refused("usage", "commit", message="m", paths=[""])
    work.refused("nothing-to-commit", "commit", message="m", paths=["README.md"])
    for path in ("absent", "secret", ".git/config"):
        assert path in work.refused("not-found", "commit", message="m", paths=["new", path]).message


def test_without_an_identity_the_error_says_how_to_get_one(work, tmp_path):
    work.write("new")
    nobody = Workspace(work.path, identity=tmp_path / "nobody")
    assert "identity create" in nobody.refused("no-identity", "commit", message="m", all=True).fix


def test_odd_names_and_messages_stay_values(work):
    for name in [*ODD_NAMES, "other.py", "a"]:
        work.write(name)
    work.git("config", "commit.cleanup", "strip")
    made = work.oxy("commit", message="--amend\r\n\r\n# kept\r\n", paths=ODD_NAMES)
    assert (set(files(made)), made.description) == (set(ODD_NAMES), "--amend\n\n# kept")
    assert work.oxy("status").untracked == ["a", "other.py"]
    for name in ODD_NAMES:
        assert work.oxy("cat", path=name).content == "text\n"
        assert work.oxy("blame", path=name)[0].commit_id == made.commit_id


def test_paths_are_relative_to_the_current_folder_or_absolute(work):
    work.write("src/a")
    link = work.path.with_name("link")
    link.symlink_to(work.path)
    work.write("b")
    made = Workspace(work.path / "src").oxy("commit", message="m", paths=["a", str(link / "b")])
    assert set(files(made)) == {"src/a", "b"}


@pytest.mark.parametrize("hook", ["pre-commit", "commit-msg"])
def test_a_failing_hook_is_quoted_and_leaves_head_and_the_index_as_before(work, hook):
    work.hook(hook, "echo on stdout; echo lint failed >&2; git add -A; exit 1")
    work.write("new")
    for selection in ({"paths": ["new"]}, {"all": True}):
        assert "on stdout\nlint failed" in work.refused("hook", "commit", message="m", **selection).message


def test_hooks_run_in_order_and_see_what_they_would_under_git(work):
    work.git("config", "core.hooksPath", ".git/hooks")
    work.hook(
        "pre-commit",
        "git diff --cached --name-only -- '*.py' >>.git/seen; git branch --show-current >>.git/seen",
    )
    work.hook("commit-msg", 'printf "\\nTicket: 7\\n" >>"$1"')
    work.hook("post-commit", "git cat-file commit HEAD | grep -c gpgsig >>.git/seen; echo well done")
    assert work.commit("a.py", message="m").description == "m\n\nTicket: 7"
    assert work.read(".git/seen").split() == ["a.py", "main", "1"]
    assert "well done" in work.warnings[0]


def test_what_a_formatting_hook_stages_is_committed_and_leaves_a_clean_status(work):
    work.hook("pre-commit", "echo formatted >a; echo made >extra; git add a extra")
    assert set(files(work.commit("a"))) == {"a", "extra"}
    assert (work.git("show", "HEAD:a"), work.git("status", "--porcelain")) == ("formatted", "")


def test_a_hook_cannot_carry_an_agent_out_of_its_scope(work):
    work.hook("pre-commit", "git add outside")
    work.write("outside")
    work.write("src/a")
    error = work.agent("claude", paths=["src/**"]).refused(
        "out-of-scope", "commit", message="m", paths=["src"]
    )
    assert "outside" in error.message


def test_a_commit_that_lands_during_the_hooks_is_not_overwritten(work):
    work.hook("commit-msg", "git update-ref HEAD $(git commit-tree -p HEAD -m racing HEAD^{tree})")
    work.write("a")
    assert "HEAD moved" in run("oxy", "commit", "-m", "m", "a", cwd=work.path).stderr
    assert work.git("log", "-1", "--format=%s") == "racing"


def test_a_hook_that_writes_with_oxy_is_refused_at_once_unless_it_is_post_commit(work):
    work.hook("pre-commit", f"{sys.executable} -m oxy undo")
    work.write("a")
    assert "post-commit" in work.refused("hook", "commit", message="m", all=True).message
    (work.path / ".git/hooks/pre-commit").unlink()
    work.hook("post-commit", f"{sys.executable} -m oxy push")
    assert work.commit("a").commit_id == work.remote.id("main")


def test_gpgsign_with_no_such_key_does_not_matter(work):
    work.git("config", "commit.gpgsign", "true")
    work.git("config", "user.signingkey", "DEADBEEF")
    assert work.commit("a").seal.status == "good"
    assert work.oxy("amend", all=True, message="again").seal.status == "good"


def test_clean_filters_and_line_endings_apply(work):
    work.git("config", "filter.big.clean", "sed s/^/pointer:/")
    work.git("config", "filter.big.smudge", "sed s/^pointer://")
    work.write(".gitattributes", "*.bin filter=big\n*.txt text\n")
    work.write("a.bin", "data\n")
    work.write("a.txt", b"one\r\ntwo\r\n")
    work.oxy("commit", message="m", all=True)
    assert [work.oxy("cat", path=name).content for name in ("a.bin", "a.txt")] == [
        "pointer:data\n",
        "one\ntwo\n",
    ]
    assert work.oxy("status").clean and work.oxy("diff").files == []


def test_a_sparse_checkout_loses_no_file(work):
    work.plain_commit("away/file")
    work.plain_commit("here/file")
    work.git("sparse-checkout", "set", "here")
    work.write("here/new")
    assert files(work.oxy("commit", message="m", all=True)) == {"here/new": "added"}
    assert work.git("status", "--porcelain") == ""
    assert files(work.oxy("amend", paths=["."], message="Again")) == {"here/new": "added"}
    assert "S away/file" in work.git("ls-files", "-t")


def test_a_submodule_is_committed_as_its_pointer(work):
    work.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", work.remote.path, "sub")
    work.oxy("commit", message="Add sub", all=True)
    inner = Workspace(work.path / "sub").commit("inner").commit_id
    assert [file.path for file in work.oxy("diff").files] == ["sub"]
    assert "submodule sub" in work.refused("not-found", "commit", message="m", paths=["sub/inner"]).message
    work.oxy("commit", message="Move sub", paths=["sub"])
    assert (work.id("HEAD:sub"), work.git("status", "--porcelain")) == (inner, "")


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_the_first_commit_and_its_undo(tmp_path, object_format):
    fresh = initialised(tmp_path, f"--object-format={object_format}")
    fresh.refused("nothing-to-commit", "commit", message="m", all=True)
    fresh.refused("not-found", "amend", all=True)
    made = fresh.commit("a")
    assert (made.parents, made.seal.status) == ([], "good")
    fresh.oxy("undo")
    assert (fresh.oxy("log"), fresh.git("status", "--porcelain")) == ([], "A  a")


def test_a_detached_head_moves_and_no_bookmark_does(work):
    start = work.id()
    work.git("switch", "-q", "--detach")
    assert (work.commit("a").commit_id, work.id("main")) == (work.id(), start)
    work.oxy("undo")
    assert (work.id(), work.oxy("status").bookmark) == (start, None)


def test_a_shallow_clone_commits_and_pushes(work):
    work.plain_commit("second")
    work.git("push", "-q")
    shallow = work.teammate("--depth=1")
    made = shallow.agent("claude", paths=["a"]).commit("a")
    assert [change.seal.status for change in shallow.oxy("log")] == ["good", "unsealed"]
    assert shallow.oxy("push").totals.sent == 1
    assert work.remote.id("main") == made.commit_id
    assert shallow.oxy("show", change="@-").files and "shallow" in shallow.warnings[0]


@pytest.mark.parametrize(("command", "parents"), [("merge", 2), ("cherry-pick", 1)])
def test_a_conflict_is_concluded_once_it_is_resolved(work, command, parents):
    work.conflict(command)
    assert [(c.path, c.kind) for c in work.oxy("resolve")] == [("README.md", "both modified")]
    assert (work.oxy("status").in_progress, work.oxy("status").conflicts) == (command, ["README.md"])
    assert "+<<<<<<<" in work.oxy("diff").patch
    work.refused("conflict", "commit", message="m", all=True)
    work.write("README.md", "both\n")
    work.refused("in-progress", "commit", message="m", paths=["README.md"])
    for refused, arguments in [
        ("amend", {"all": True}),
        ("describe", {"message": "m"}),
        ("undo", {}),
        ("pull", {}),
    ]:
        work.refused("in-progress", refused, **arguments)
    made = work.oxy("commit", message="Join", all=True)
    assert (len(made.parents), made.seal.status) == (parents, "good")
    assert work.oxy("status").clean and work.oxy("status").in_progress is None


def test_no_commit_is_made_in_the_middle_of_a_rebase(work):
    work.conflict("rebase")
    assert "rebase --continue" in work.refused("in-progress", "commit", message="m", all=True).fix


def test_git_variables_from_an_outer_hook_are_ignored(work):
    other = work.teammate()
    work.write("a")
    outer = {"GIT_DIR": other.path / ".git", "GIT_INDEX_FILE": other.path / ".git/index"}
    assert run_json("oxy", "commit", "-m", "m", "a", cwd=work.path, env=outer)["commit_id"] == work.id()
    assert other.git("status", "--porcelain") == ""


def test_concurrent_commits_all_land(work):
    names = [f"file{n}" for n in range(6)]
    with ThreadPoolExecutor(6) as threads:
        made = list(threads.map(Workspace(work.path).commit, names))
    assert {change.commit_id for change in made} < set(work.git("rev-list", "HEAD").split())
    assert work.git("status", "--porcelain") == ""


def test_a_process_that_a_hook_leaves_running_delays_nothing(work):
    os.mkfifo(work.path / ".git/release")
    work.hook("pre-commit", "cat .git/release &")
    try:
        assert work.commit("a").seal.status == "good"
    finally:
        subprocess.run(["sh", "-c", ": >.git/release"], cwd=work.path, check=True)


def test_a_commit_has_gits_address_or_else_the_identitys(work):
    work.git("config", "user.email", "dev@work.example")
    assert work.commit("a").seal.signer == "Dev <dev@example.com>"
    work.oxy("describe", message="Again")
    assert work.git("log", "-1", "--format=%ae %ce") == "dev@work.example dev@work.example"
    assert [change.description for change in work.oxy("log", revset="mine()")] == ["Again"]
    for scope in ("--local", "--global"):
        work.git("config", scope, "--unset", "user.email")
    assert work.commit("b").author.email == "dev@example.com"
