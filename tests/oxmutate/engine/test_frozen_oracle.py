import shutil
from dataclasses import dataclass

import pytest

from tests.support.mutation import (
    AGE,
    PYTHON,
    STRONG_TEST,
    WEAK_TEST,
    age_project,
    commit_all,
    oxmutate,
    read_report,
    write,
)


@dataclass(frozen=True)
class Kit:
    """A project whose boundary test has a file of its own."""

    files: dict
    boundary: str
    weakening: tuple
    skipping: tuple


def python_test(name, age):
    return (
        f"import pytest\nfrom age import is_adult\n\ndef test_{name}():\n    assert is_adult({age}) is True\n"
    )


def node_test(name, age):
    return (
        "const { test } = require('node:test');\nconst assert = require('node:assert');\n"
        f"test('{name}', () => assert.strictEqual(require('../age.js')({age}), true));\n"
    )


PYTEST = Kit(
    {
        "age.py": AGE,
        "tests/test_old.py": python_test("old", 30),
        "tests/test_edge.py": python_test("edge", 18),
    },
    "tests/test_edge.py",
    (" is True", " is not None"),
    ("def test", "@pytest.mark.skip\ndef test"),
)
NODE = Kit(
    {
        "package.json": '{"scripts": {"test": "node --test"}}',
        "age.js": "module.exports = function (age) {\n  return age >= 18;\n};\n",
        "test/old.test.js": node_test("old", 30),
        "test/edge.test.js": node_test("edge", 18),
    },
    "test/edge.test.js",
    ("assert.strictEqual", "Object.is"),
    ("\ntest(", "\ntest.skip("),
)
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
both_languages = pytest.mark.parametrize(
    "kit", [PYTEST, pytest.param(NODE, marks=needs_node)], ids=["py", "js"]
)


@pytest.fixture(autouse=True)
def no_pytest_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def gate(root, *flags, code):
    envelope = oxmutate(root, "run", "--frozen-oracle", "HEAD", "--concurrency", 1, *flags, code=code)
    return envelope["data"]["frozenOracle"]


def lost(oracle):
    return [each["replacement"] for each in oracle["weakened"]]


@both_languages
@pytest.mark.parametrize("change", ["weakening", "skipping", "deleting"])
def test_losing_a_check_fails_the_gate(tmp_path, kit, change):
    root = commit_all(write(tmp_path, kit.files))
    if change == "deleting":
        (root / kit.boundary).unlink()
    else:
        write(root, {kit.boundary: kit.files[kit.boundary].replace(*getattr(kit, change))})
    (mutant,) = (m for m in gate(root, code=1)["weakened"] if m["replacement"] == "age > 18")
    assert "edge" in mutant["killedBy"]


@both_languages
def test_renaming_a_test_and_its_file_passes(tmp_path, kit):
    root = commit_all(write(tmp_path, kit.files))
    (root / kit.boundary).unlink()
    write(root, {kit.boundary.replace("edge", "limit"): kit.files[kit.boundary].replace("edge", "limit")})
    oracle = gate(root, code=0)
    assert (oracle["weakened"], oracle["setAside"]) == ([], [])
    assert oracle["detected"] > 0


@both_languages
def test_an_old_test_that_fails_on_todays_code_is_set_aside(tmp_path, kit):
    root = commit_all(write(tmp_path, kit.files))
    oracle = gate(write(root, {path: text.replace("18", "21") for path, text in kit.files.items()}), code=0)
    assert [case["file"] for case in oracle["setAside"]] == [kit.boundary]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pytest.ini", "[pytest]\naddopts = --ignore tests/test_edge.py\n"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = \"-k 'not edge'\"\n"),
    ],
)
def test_leaving_a_test_out_in_the_runners_settings_fails_the_gate(tmp_path, path, text):
    root = commit_all(write(tmp_path, PYTEST.files | {"pyproject.toml": ""}))
    assert "age > 18" in lost(gate(write(root, {path: text}), "--since", "HEAD", code=1))


@needs_node
def test_narrowing_the_test_script_fails_the_gate(tmp_path):
    root = commit_all(write(tmp_path, NODE.files))
    write(root, {"package.json": '{"scripts": {"test": "node --test test/old.test.js"}}'})
    assert "age > 18" in lost(gate(root, code=1))


def test_old_settings_that_no_longer_load_do_not_fail_the_gate(tmp_path):
    files = {"age.py": AGE, "tests/test_old.py": python_test("old", 30)}
    root = commit_all(write(tmp_path, files | {"pytest.ini": "[pytest]\naddopts = -p gone\n"}))
    assert lost(gate(write(root, {"pytest.ini": "[pytest]\n"}), code=0)) == []


def test_deleting_every_test_fails_the_gate_in_a_project_below_the_repository(tmp_path):
    root = write(tmp_path / "packages/age", PYTEST.files)
    commit_all(tmp_path)
    shutil.rmtree(root / "tests")
    assert "age > 18" in lost(gate(root, code=1))


@needs_node
def test_two_languages_share_one_report_and_one_gate(tmp_path):
    root = commit_all(write(tmp_path, PYTEST.files | NODE.files))
    shutil.rmtree(root / "test")
    assert {each["file"] for each in gate(root, code=1)["weakened"]} == {"age.js"}
    languages = {path: file["language"] for path, file in read_report(root)["files"].items()}
    assert languages == {"age.js": "javascript", "age.py": "python"}


def test_since_does_not_hide_a_weakened_test_of_unchanged_code(tmp_path):
    root = commit_all(age_project(tmp_path, {"tests/test_age.py": STRONG_TEST}))
    assert "age > 18" in lost(gate(write(root, {"tests/test_age.py": WEAK_TEST}), "--since", "HEAD", code=1))
    assert read_report(root)["files"] == {}


def test_a_test_command_sets_aside_whole_files(tmp_path):
    files = {"tests/test_age.py": STRONG_TEST, "tests/test_name.py": "import price; price.__doc__.upper()"}
    root = commit_all(age_project(tmp_path, files))
    write(root, {"tests/test_age.py": WEAK_TEST, "tests/test_name.py": ""})
    oracle = gate(root, "--test-command", f"{PYTHON} -c 'import tests.test_age, tests.test_name'", code=1)
    assert "age > 18" in lost(oracle)
    assert [case["file"] for case in oracle["setAside"]] == ["tests/test_name.py"]
