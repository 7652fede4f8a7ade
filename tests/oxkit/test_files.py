import os
import subprocess
import sys

import pytest

from oxkit import OxError, files


def mode_of(path):
    return path.stat().st_mode & 0o777


def test_a_write_keeps_the_mode_unless_given_one_and_leaves_no_draft(tmp_path):
    path = tmp_path / "a"
    files.write_atomic(path, b"one", mode=0o640, durable=True)
    files.write_atomic(path, b"two")
    assert (path.read_bytes(), mode_of(path)) == (b"two", 0o640)
    assert not files.write_atomic(path, b"three", replace=False)
    assert path.read_bytes() == b"two"
    assert os.listdir(tmp_path) == ["a"]


def test_a_write_replaces_a_link_and_spares_its_target(tmp_path):
    (tmp_path / "target").write_text("mine")
    (tmp_path / "link").symlink_to("target")
    files.write_atomic(tmp_path / "link", b"new")
    assert (tmp_path / "target").read_text() == "mine"


def test_a_failed_write_names_the_file(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError) as caught:
        files.write_atomic(tmp_path / "folder", b"")
    assert caught.value.filename == str(tmp_path / "folder")
    assert os.listdir(tmp_path) == ["folder"]


@pytest.mark.parametrize("name", ["file", "."])
def test_an_exclusive_lock_keeps_out_everyone_and_a_shared_one_only_writers(tmp_path, name):
    path = tmp_path / name
    with files.lock(path):
        assert files.is_locked(path)
        assert files.try_lock(path, patience=0.03) is None
    with files.lock(path, shared=True):
        assert not files.is_locked(path)
        assert files.try_lock(path) is None
    with files.try_lock(path):
        assert files.is_locked(path)


def test_a_versioned_file_comes_back_and_a_newer_one_is_refused(tmp_path):
    path = tmp_path / "a.json"
    assert files.read_versioned(path, 1, dict, fix="delete it") is None
    files.write_versioned(path, 2, {"name": "é"})
    assert files.read_versioned(path, 2, lambda record: record["name"], fix="delete it") == "é"
    with pytest.raises(OxError, match=r"a\.json has format version 2"):
        files.read_versioned(path, 1, dict, fix=None)


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"version": "1"}', b'{"version": 1}', b"\xff", b"[" * 9999]
)
def test_damage_names_the_file_unless_it_is_expendable(tmp_path, content):
    path = tmp_path / "a.json"
    path.write_bytes(content)
    with pytest.raises(OxError, match=r"a\.json is damaged.*\nfix: delete it"):
        files.read_versioned(path, 1, lambda record: record["name"], fix="delete it")
    assert files.read_versioned(path, 1, lambda record: record["name"], fix=None) is None


def test_the_plumbing_imports_nothing_slow():
    code = "import sys, oxkit.files, oxkit.git; print(*sys.modules)"
    env = {"PYTHONPATH": os.path.dirname(os.path.dirname(files.__file__))}
    loaded = subprocess.check_output([sys.executable, "-S", "-c", code], env=env, text=True).split()
    assert "oxkit.git" in loaded
    assert not {"typing", "pathlib", "dataclasses", "inspect", "subprocess", "traceback"} & set(loaded)
