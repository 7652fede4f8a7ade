import json
import sys

import pytest

from tests.support.gateway import configure, watching
from tests.support.programs import git, run, run_json


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q")
    configure(tmp_path, toy=None)
    return tmp_path


def faults(repo):
    done = run("oxwatch", "doctor", "--json", cwd=repo)
    found = [check for check in json.loads(done.stdout)["data"]["checks"] if check["status"] != "ok"]
    assert all(check["fix"] for check in found)
    assert done.returncode == any(check["status"] == "error" for check in found)
    return {check["name"]: f"{check['status']}: {check['message']}" for check in found}


async def test_after_init_the_chain_holds_and_warnings_do_not_fail_it(repo):
    configure(repo, toy=None, oxy=True)
    run_json("oxwatch", "init", "claude", "--yes", cwd=repo)
    scope = ["--path", "src/**/*.py", "--bookmark", "claude/*"]
    run_json("oxy", "identity", "renew", "claude", *scope, "--expires", "2h", cwd=repo)
    async with watching(repo):
        done = run("oxwatch", "doctor", cwd=repo)
    assert done.returncode == 0, done.stdout
    assert "good, Test User <user@example.com> via claude" in done.stdout
    assert "19 tools" in done.stdout
    assert done.stdout.count("! warning") == 1
    assert "fix: run `oxy identity renew claude`" in done.stdout
    assert git(repo, "for-each-ref") == ""


def test_before_init_it_says_what_is_missing(repo):
    configure(repo, "nonsense = 1\n")
    assert list(faults(repo)) == ["config", "identity", "clients"]


async def test_each_broken_link_is_reported(repo):
    run_json("oxwatch", "init", "claude", "--yes", cwd=repo)
    run_json("oxy", "identity", "revoke", "claude", cwd=repo)
    (repo / ".mcp.json").write_text('{"mcpServers": {"oxwatch": {"command": "/gone", "args": ["connect"]}}}')
    settings = repo / ".claude/settings.local.json"
    settings.write_text(settings.read_text().replace("120", "10"))
    (repo / ".vscode").mkdir()
    (repo / ".vscode/mcp.json").write_text("{oops")
    failing = [sys.executable, "-c", "raise SystemExit('no ' + 'licence key')"]
    configure(repo, f"[servers.extra]\ncommand = {json.dumps(failing)}\n", toy=None)
    async with watching(repo):
        found = faults(repo)
    assert "/gone is not there" in found["claude"]
    assert "would run unapproved" in found["claude hook"]
    assert "no delegation" in found["agent seal"]
    assert "cannot be read" in found["vscode"]
    assert "no licence key" in found["server extra"]
