"""What a release stored opens whole, and goes on working, under today's programs."""

import json
import shlex
import time
import tomllib
from contextlib import suppress

import httpx
import pytest

from tests.released.release import RELEASES, cells, databases, edit_cells
from tests.released.user import HELLO
from tests.support.terminal import terminal

CLIENT_FILES = {
    "claude": (".mcp.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".vscode/mcp.json", "servers"),
}
NO_SERVERS = "servers.oxy.enabled = false\nservers.oxmutate.enabled = false\n"
NORD_BACKGROUND = b"48;2;46;52;64"
# Advice may be reworded.
PROSE = ("fix", "hint")
unchanged_since_the_first_release = pytest.mark.parametrize("release", RELEASES[:1], indirect=True, ids=str)


@pytest.fixture(params=RELEASES, ids=str)
def release(request):
    return request.param


@pytest.fixture
def user(release, tmp_path):
    return release.unpack(tmp_path)


@pytest.fixture
def recent(release, user):
    """The last call was a minute ago, for a supervisor deletes those that are 90 days old."""
    calls = release.answers(user.root)["oxwatch calls --limit 1000"]["data"]["calls"]
    for path in databases(user.project / ".git/oxwatch"):
        edit_cells(path, "real", "{cell} + ?", time.time() - 60 - calls[0]["ended"])
    return calls


def narrowed(now, then):
    """`now`, without the keys that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {
            key: then[key] if key in PROSE else narrowed(now[key], then[key]) for key in then if key in now
        }
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(narrowed, now, then))
    return now


def texts(value):
    """The strings in a value, and in any JSON that it holds."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict | list):
        return set().union(*map(texts, value.values() if isinstance(value, dict) else value))
    return {value} if isinstance(value, str) and value else set()


def test_every_command_reads_what_the_release_read(release, user):
    for line, then in release.answers(user.root).items():
        assert narrowed(user.ask(line), then) == then, line


def test_the_journal_keeps_its_results_and_previews_and_goes_on(user, recent):
    def stored():
        return texts([cells(path) for path in databases(user.project / ".git/oxwatch")])

    before = stored()
    assert {"Handle 429", "draft.txt", "keep the documentation"} <= before
    with user.serve(), user.connect("oxwatch connect --agent claude") as claude:
        assert not claude.call("oxy_status").get("isError")
        assert user.ask("oxwatch pending")["data"]["pending"] == []
    assert before - stored() == set()
    new, *old = user.ask("oxwatch calls --limit 1000")["data"]["calls"]
    assert new["id"] == recent[0]["id"] + 1
    assert [(call["id"], call["state"]) for call in old] == [(call["id"], call["state"]) for call in recent]


@pytest.mark.parametrize("release", RELEASES[1:], indirect=True, ids=str)
def test_a_call_is_still_reverted_from_its_checkpoints(release, user):
    (line,) = release.answers(user.root)["oxwatch blame jitter.txt"]["data"]["lines"]
    assert (user.project / "jitter.txt").exists()
    user.run(f"oxwatch revert {line['call']} --yes")
    assert not (user.project / "jitter.txt").exists()


@unchanged_since_the_first_release
def test_the_token_still_admits_its_agent_under_the_rules_of_both_files(user):
    headers = {
        "Authorization": f"Bearer {(user.root / 'token').read_text()}",
        "Accept": "application/json, text/event-stream",
    }
    with user.serve() as (ready, *_), httpx.Client(headers=headers, trust_env=False, timeout=120) as http:

        def post(**message):
            return http.post(ready["url"], json={"jsonrpc": "2.0", **message}).raise_for_status()

        def call(tool, **arguments):
            return post(id=tool, method="tools/call", params={"name": tool, "arguments": arguments}).text

        http.headers["Mcp-Session-Id"] = post(id=1, method="initialize", params=HELLO).headers[
            "mcp-session-id"
        ]
        post(method="notifications/initialized")
        assert "tags are for people" in call("oxy_tags")
        assert "open a pull request instead" in call("oxy_push", force=True)
        assert "via codex" in call("oxy_identity")


def test_a_delegation_still_seals_within_its_scope_and_extends_its_log(user):
    def logs():
        return {log["via"]: log["entries"] for log in user.ask("oxy tlog verify")["logs"]}

    before = logs()
    user.write("docs/more.md", "More.\n")
    claude = "OXY_HOME=~/.oxy-agents/claude oxy"
    assert "notes.md is outside" in user.attempt(f"{claude} commit -m Notes notes.md").stderr
    assert "expired" in user.attempt("OXY_HOME=~/.oxy-agents/retired oxy commit -m More docs").stderr
    user.run(f"{claude} commit -m More docs && oxy verify 'main..@'")
    assert logs() == {**before, "claude": before["claude"] + 1}
    user.run("oxy undo")
    assert user.run("git log -1 --format=%s") == "Document retries\n"


def test_the_pins_still_notice_a_log_that_is_gone(user):
    ref = user.run("git for-each-ref --count=1 '--format=%(refname)' refs/oxy/remotes").strip()
    user.run(f"git update-ref -d {ref}")
    done = user.attempt("oxy tlog verify --json")
    assert [problem["kind"] for problem in json.loads(done.stdout)["problems"]] == ["vanished"]


def test_a_new_mutation_run_extends_the_history(release, user):
    then = release.answers(user.root)["oxmutate score"]["data"]
    user.run("oxmutate run --concurrency 1")
    now = user.ask("oxmutate score")["data"]
    assert now["score"] == then["score"]
    assert narrowed(now["history"][:-1], then["history"]) == then["history"]


def test_doctor_knows_the_clients_that_init_set_up(user):
    # With no servers and no identity it skips its trials, which are slow and read no client's file.
    user.write(".git/oxwatch/config.toml", NO_SERVERS)
    report = json.loads(user.attempt("OXY_HOME=~/nobody oxwatch doctor --json").stdout)["data"]["checks"]
    assert CLIENT_FILES.keys() <= {check["name"] for check in report if check["status"] == "ok"}


def test_the_command_lines_that_init_wrote_still_work(user):
    user.write(".git/oxwatch/config.toml", NO_SERVERS)
    settings = json.loads((user.project / ".claude/settings.local.json").read_text())
    hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    with user.serve():
        for file, key in CLIENT_FILES.values():
            parse = tomllib.loads if file.endswith(".toml") else json.loads
            server = parse((user.project / file).read_text())[key]["oxwatch"]
            with user.connect(shlex.join([server["command"], *server["args"]])) as connection:
                assert connection.request("ping", {}) == {}
        assert user.hook("git status", hook) is None
        assert user.hook("git stash drop", hook)["hookSpecificOutput"]["permissionDecision"] == "deny"


@unchanged_since_the_first_release
async def test_the_console_shows_the_old_calls_in_the_saved_theme(user, recent, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    env = {**user.env, "COLORTERM": "truecolor"}
    with user.serve():
        async with terminal([user.root / "venv/bin/oxwatch"], user.project, (160, 50), env) as console:
            await console.draws("Agents")
            console.type("1")
            await console.draws("git stash drop")
            assert NORD_BACKGROUND in console.output
