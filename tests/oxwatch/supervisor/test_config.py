import sys
import time

import pytest

import oxmutate.commands.run  # noqa: F401
from oxkit import OxError
from oxkit.mcp_server import tool_of
from oxmutate.app import app as oxmutate_app
from oxwatch.supervisor.children.tools import Tool
from oxwatch.supervisor.config import LiveConfig, load
from oxwatch.supervisor.feed import Feed
from oxwatch.supervisor.policy import judge
from oxy.commands import app as oxy_app
from tests.support.gateway import configure, until
from tests.support.supervisor import driven


def loaded(folder, *texts):
    paths = [folder / f"{number}.toml" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(paths)


@pytest.mark.parametrize(
    ("tool", "arguments", "action"),
    [
        ("oxy_status", {}, "allow"),
        ("oxy_commit", {"all": True}, "allow"),
        ("oxy_push", {"force": False}, "allow"),
        ("oxy_push", {"force": True}, "ask"),
        ("oxy_push", {"force": True, "dry_run": True}, "allow"),
        ("oxy_undo", {"dry_run": False}, "ask"),
        ("oxy_undo", {"dry_run": True}, "allow"),
        ("oxmutate_run", {"mutate": ["a.py"]}, "allow"),
        ("oxmutate_run", {"test_command": "make"}, "ask"),
        ("oxmutate_run", {"python": ""}, "ask"),
        ("files_delete", {"dry_run": True}, "ask"),
        ("oxygen_read", {}, "ask"),
    ],
)
def test_the_built_in_rules(tool, arguments, action):
    server, _, name = tool.partition("_")
    app = {"oxy": oxy_app, "oxmutate": oxmutate_app}.get(server, oxy_app)
    # Another server gains nothing by declaring what oxy's push does.
    declared = {command.tool: command for command in app.commands.values()}
    definition = tool_of(app, name, declared.get(name) or declared["push"])
    assert Tool(server, definition.model_dump(mode="json", by_alias=True)).ruling(arguments).action == action


def test_deny_beats_ask_beats_allow_across_both_files(tmp_path):
    rules = loaded(
        tmp_path,
        '[[rules]]\ntool = "oxy_push"\nagent = "codex"\narguments = { force = true }\naction = "deny"\n'
        '[[rules]]\ntool = "files_read_secret"\naction = "ask"\n',
        '[[rules]]\ntool = "files_read*"\naction = "allow"\n[[rules]]\ntool = "oxy_*"\naction = "allow"\n',
    ).rules
    assert judge(rules, "codex", "oxy_push", {"force": True}).action == "deny"
    assert judge(rules, "codex", "oxy_push", {"force": 1}).action == "allow"
    assert judge(rules, "claude", "oxy_push", {"force": True}).action == "allow"
    assert judge(rules, "claude", "files_read", {}).rule.endswith("1.toml: allow files_read*")
    assert judge(rules, "claude", "files_read_secret", {}).action == "ask"


def test_the_repositorys_file_overrides_the_users_however_it_was_saved(tmp_path):
    config = loaded(
        tmp_path,
        'notify = ["a"]\n[servers.one]\ncommand = ["one"]\n[servers.my_two]\ncommand = ["two"]\n',
        '\ufeffnotify = ["é"]\r\n[servers.one]\r\nenabled = false\r\n',
    )
    assert (config.notify, list(config.servers)) == (("é",), ["oxy", "oxmutate", "my_two"])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('# notfy = 1\n\nnotfy = ["a"]', "line 3: unknown key 'notfy'\nfix: did you mean `notify`?"),
        ('[[rules]]\ntool = "a"\naction = "ask"\n[[rules]]\ntool = "b"\naction = "permit"', "line 6: rule 2"),
        ('[[rules]]\ntool = "a"\naction = "ask"\nagents = "x"', "line 4: unknown key 'agents'"),
        ('[[rules]]\naction = "allow"', "names no tool"),
        ('[[rules]]\ntool = ["a"]\naction = "allow"', "tool must be a string"),
        ('[rules]\ntool = "a"', "[[rules]]"),
        ("rules = [1]", "[[rules]]"),
        ('notify = "notify-send"', "list of strings"),
        ("[servers.a]", "has no command"),
        ('[servers.a]\ncommand = ["a"]\nenv = { A = 1 }', "table of strings"),
        ('[servers.oxy]\ncommand = ["other"]', "unknown key 'command'"),
        ('[servers.oxy_extra]\ncommand = ["a"]', "could not be told from"),
        ('[servers."a b"]\ncommand = ["a"]', "is not a server"),
        ("version = 2", "upgrade oxwatch"),
        ("notify = [", "correct the TOML"),
        ("notify = []".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, text, said):
    with pytest.raises(OxError) as raised:
        loaded(tmp_path, text)
    assert said in str(raised.value)
    assert "0.toml" in raised.value.message


async def test_edits_apply_at_once_and_the_last_good_rules_outlast_a_broken_file(gate, repo, home):
    users = home / ".config/oxwatch/config.toml"
    users.parent.mkdir(parents=True)
    users.write_text('[[rules]]\ntool = "toy_echo"\naction = "deny"\nreason = "hush"\n')
    assert "policy: hush" in str(await gate.call("toy_echo"))

    users.write_text("[[rules]]\ntool = 'toy_echo'\nacton = 'allow'\n")
    assert "policy: hush" in str(await gate.call("toy_echo"))
    assert "line 3: unknown key" in gate.status().config_problem.message
    with pytest.raises(OxError, match="unknown key"):
        await driven(repo).__aenter__()

    users.unlink()
    assert "content" in await gate.call("toy_echo")
    assert gate.status().config_problem is None


def test_a_file_that_an_editor_has_just_emptied_keeps_its_rules(tmp_path, monkeypatch):
    path = tmp_path / "config.toml"
    path.write_text('[[rules]]\ntool = "*"\naction = "deny"\n')
    config = LiveConfig([path], Feed())
    path.write_text("")
    for seconds_later, rules in ((0.1, 1), (5, 0)):
        monkeypatch.setattr(time, "time", lambda later=seconds_later: path.stat().st_ctime + later)
        assert len(config.refresh().rules) == rules


async def test_the_human_is_notified_once_for_each_request_with_no_credential(repo, tmp_path):
    heard = tmp_path / "heard"
    configure(repo, notify=["sh", "-c", 'printf "%s\\n" "$OXWATCH_REQUEST $1" >> "$0"', str(heard)])
    async with driven(repo) as gate:
        for _ in range(2):
            await gate.held("toy_mark", name="$(x)\x1b", password="hunter2-hunter2")
        await until(lambda: heard.exists() and heard.read_text())
        configure(repo, notify=["no-such-notifier"])
        await gate.held("toy_mark", name="other")
        assert "no-such-notifier" in (await until(lambda: gate.status().notify_problem)).message
    assert heard.read_text() == '1 claude: toy_mark {"name":"$(x)\\u001b","password":"***"} (request 1)\n'


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS notifies through osascript")
async def test_the_desktop_is_notified_by_default_once_there_is_one(repo, tmp_path, monkeypatch):
    program = tmp_path / "bin/notify-send"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$DISPLAY $3" >> "{tmp_path}/heard"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    path = configure(repo)
    path.write_text(path.read_text().replace("notify = []", ""))
    async with driven(repo) as gate:
        await gate.held("toy_mark", name="unheard")
        gate.adopt_environment({"DISPLAY": ":7"}, replace=True)
        await gate.held("toy_mark", name="<b>")
        heard = await until(lambda: (tmp_path / "heard").exists() and (tmp_path / "heard").read_text())
    assert heard == ':7 claude: toy_mark {"name":"&lt;b&gt;"} (request 2)\n'
