import json
import tomllib

import pytest

from oxwatch.agents import NAMES, adapters
from oxwatch.agents.config.launches import own_script
from oxwatch.onboarding.clients import has_shell_hook, set_up_clients
from tests.support.programs import commit_file, git, run, run_json


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q", "my répo")
    return tmp_path / "my répo"


def files(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def read(path):
    return json.loads(path.read_text())


def test_it_sets_up_every_client_and_is_safe_to_repeat(repo, home):
    (repo / "deep").mkdir()
    done = run("oxwatch", "init", *NAMES, "--yes", cwd=repo / "deep")
    assert done.returncode == 0, done.stderr
    assert '+      "args": ["connect", "--agent", "claude"]' in done.stdout

    identity = run_json("oxy", "identity", "show", cwd=repo)
    assert identity["identity"] == "Test User <user@example.com>"
    assert {each["name"] for each in identity["delegations"]} == set(NAMES)
    assert read(repo / ".mcp.json")["mcpServers"]["oxwatch"]["command"] == str(own_script())
    assert read(repo / ".claude/settings.local.json")["permissions"]["allow"] == ["mcp__oxwatch"]
    assert read(repo / ".vscode/mcp.json")["servers"]["oxwatch"]["type"] == "stdio"
    assert str(repo) in read(repo / ".cursor/mcp.json")["mcpServers"]["oxwatch"]["args"]
    assert read(repo / ".gemini/settings.json")["mcpServers"]["oxwatch"]["timeout"] == 3_600_000
    codex = tomllib.loads((repo / ".codex/config.toml").read_text())["mcp_servers"]["oxwatch"]
    assert codex["tool_timeout_sec"] == 3600
    assert "SSH_AUTH_SOCK" in codex["env_vars"]
    assert set_up_clients(repo) == adapters()
    assert has_shell_hook(repo, "claude")
    assert not has_shell_hook(repo, "codex")
    assert git(repo, "status", "--porcelain") == ""

    before = files(repo, home)
    assert run_json("oxwatch", "init", *NAMES, cwd=repo)["data"]["steps"] == []
    assert files(repo, home) == before


def test_it_keeps_what_the_user_chose(repo):
    mine = {
        "command": "/gone/oxwatch",
        "args": ["connect", "--agent", "pair"],
        "timeout": 9e6,
        "env": {"A": "1"},
    }
    commit_file(repo, ".mcp.json", json.dumps({"mcpServers": {"other": {"url": "x"}, "oxwatch": mine}}))
    theirs = {"matcher": "Edit", "hooks": [{"type": "command", "command": "lint"}]}
    (repo / ".claude").mkdir()
    (repo / ".claude/settings.local.json").write_text(json.dumps({"hooks": {"PreToolUse": [theirs]}}))

    run_json("oxwatch", "init", "claude", "--yes", "--keep-prompts", cwd=repo)

    # A tracked file reaches teammates, so it names no path of this machine.
    mended = {**mine, "command": "oxwatch", "type": "stdio"}
    assert read(repo / ".mcp.json")["mcpServers"] == {"other": {"url": "x"}, "oxwatch": mended}
    settings = read(repo / ".claude/settings.local.json")
    assert list(settings) == ["hooks"]
    assert settings["hooks"]["PreToolUse"][0] == theirs
    assert has_shell_hook(repo, "pair")
    assert [each["name"] for each in run_json("oxy", "identity", "list", cwd=repo)] == ["pair"]
    assert ".mcp.json" not in (repo / ".git/info/exclude").read_text()


def test_each_edit_is_asked_about(repo):
    done = run("oxwatch", "init", "gemini", cwd=repo, input="n\nwhat\n\nno\n")
    assert "2 of 3 steps left out" in done.stdout
    assert "trust" not in read(repo / ".gemini/settings.json")["mcpServers"]["oxwatch"]
    assert run("oxy", "identity", "show", cwd=repo).returncode == 3


def test_an_expired_delegation_is_renewed_with_its_scope(repo):
    run_json("oxy", "identity", "create", cwd=repo)
    run_json("oxy", "identity", "delegate", "codex", "--path", "docs/**", "--expires", "0s", cwd=repo)
    run_json("oxwatch", "init", "codex", "--yes", cwd=repo)
    (delegation,) = run_json("oxy", "identity", "list", cwd=repo)
    assert (delegation["status"], delegation["paths"]) == ("active", ["docs/**"])


def test_with_no_client_named_it_takes_those_installed(repo, home):
    (home / ".gemini").mkdir()
    assert "gemini" in run_json("oxwatch", "init", "--yes", cwd=repo)["data"]["clients"]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("no answer", "pass --yes"),
        ("broken file", "settings.local.json cannot be read"),
        ("no name", "user.name"),
    ],
)
def test_a_fault_is_explained_before_anything_changes(repo, home, fault, said):
    if fault == "broken file":
        (repo / ".claude").mkdir()
        (repo / ".claude/settings.local.json").write_text("{oops")
    if fault == "no name":
        (home / ".gitconfig").unlink()
    before = files(repo, home)
    done = run("oxwatch", "init", "claude", *(["--yes"] if fault != "no answer" else []), cwd=repo)
    assert done.returncode in (2, 3)
    assert said in done.stderr
    assert files(repo, home) == before


@pytest.mark.parametrize(
    ("path", "content", "said"),
    [
        (".codex", b"", "is a file and not a folder"),
        (".codex/config.toml", b'[mcp_servers.oxwatch]\nurl = "http://localhost:8000/mcp"\n', "has a URL"),
        (".codex/config.toml", "a = 1".encode("utf-16"), "not saved as UTF-8"),
    ],
)
def test_what_stands_in_the_way_is_named_before_anything_changes(repo, home, path, content, said):
    (repo / path).parent.mkdir(exist_ok=True)
    (repo / path).write_bytes(content)
    before = files(repo, home)
    done = run("oxwatch", "init", "codex", "--yes", cwd=repo)
    assert (done.returncode, files(repo, home)) == (3, before)
    assert said in done.stderr
