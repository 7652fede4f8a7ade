import pytest

from oxkit import Exit, OxError, git


def test_git_ignores_the_repository_of_a_hook_that_started_us(tmp_path, monkeypatch):
    git.run(tmp_path, ["init", "-q"])
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    assert git.run(tmp_path, ["rev-parse", "--git-dir"]).stdout == b".git\n"
    assert git.run(tmp_path, ["rev-parse", "--git-dir"], env={"GIT_DIR": "nowhere"}).returncode == 128


def test_git_reads_only_the_input_that_it_is_given(tmp_path):
    assert git.run(tmp_path, ["stripspace"], input=b"a  \n").stdout == b"a\n"
    assert git.run(tmp_path, ["stripspace"]).stdout == b""


def test_a_timeout_ends_git_and_its_children(tmp_path):
    with pytest.raises(OxError, match="git nap did not finish"):
        git.run(tmp_path, ["-c", "alias.nap=!sleep 600", "nap"], timeout=0.1)


def test_missing_git_is_an_error_that_survives_json(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(OxError) as caught:
        git.run(tmp_path, ["status"])
    rebuilt = OxError.from_record(caught.value.record())
    assert (rebuilt.kind, rebuilt.code, str(rebuilt)) == ("no-git", Exit.PROJECT, str(caught.value))
