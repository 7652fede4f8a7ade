import os
import signal
import subprocess
from dataclasses import replace

import pytest

from oxkit import OxError
from tests.support.programs import git, run
from tests.support.seals import Actor, clock_at, ssh_key


@pytest.fixture
def dev(tmp_path):
    return Actor.person(tmp_path, "Dev")


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_identity_is_made_outside_a_repository_from_gits_settings(tmp_path, home):
    missing = run("oxy", "identity", "show", cwd=tmp_path)
    assert missing.returncode == 3
    assert "fix: run `oxy identity create" in missing.stderr
    assert run("oxy", "identity", "create", cwd=tmp_path).stdout.startswith("Test User <user@example.com>\n")
    assert {path.stat().st_mode & 0o077 for path in [home / ".oxy", *files_under(home / ".oxy")]} == {0}


def test_show_gives_the_person_and_each_delegation(dev):
    agent = dev.delegate("claude", "--path", "./src/", "--bookmark", "claude/*")
    dev.delegate("codex", "--expires", "never")
    assert agent.oxy("identity", "show").stdout.startswith("Dev <dev@example.com> via claude\n")
    assert (
        "via claude  paths src/**  bookmarks claude/*  expires in 30d" in dev.oxy("identity", "show").stdout
    )
    shown = dev.json("identity", "show")
    assert (shown["via"], shown["trusted_by"], shown["policy"]) == (None, "self", None)
    assert [(each["name"], each["expires"] is None) for each in shown["delegations"]] == [
        ("claude", False),
        ("codex", True),
    ]
    assert agent.json("identity", "list") == shown["delegations"][:1]


def test_openssh_reads_the_certificate(dev):
    dev.delegate("claude", "--path", "src/**")
    command = ["ssh-keygen", "-Lf", dev.home / ".oxy-agents/claude/key-cert.pub"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert 'Key ID: "claude"' in listing
    assert f"Signing CA: ED25519 {dev.signer.fingerprint}" in listing
    assert "delegation@oxwatch" in listing


def test_no_key_is_ever_overwritten(dev):
    dev.delegate("claude")
    before, fingerprint = files_under(dev.home), dev.signer.fingerprint
    assert dev.error("identity", "create")["kind"] == "identity-exists"
    assert "identity renew claude" in dev.error("identity", "delegate", "claude")["fix"]
    assert files_under(dev.home) == before
    (dev.home / ".oxy/identity.json").unlink()
    assert dev.json("identity", "create")["fingerprint"] == fingerprint


def test_a_home_that_is_a_repository_does_not_commit_its_keys(dev):
    dev.delegate("claude")
    git(dev.home, "init", "-q")
    git(dev.home, "add", "--all")
    assert git(dev.home, "grep", "--cached", "-l", "ssh-ed25519")
    assert git(dev.home, "grep", "--cached", "-l", "PRIVATE KEY", check=False) == ""


def test_an_agent_never_falls_back_to_its_person_or_acts_as_one(dev):
    assert "identity delegate claude" in replace(dev, agent="claude").error("identity", "show")["fix"]
    agent = dev.delegate("claude")
    for command in ("identity delegate b", "identity renew claude", "identity revoke claude", "tlog repin"):
        assert agent.error(*command.split())["kind"] == "agent"
    assert agent.error("trust", "init")["kind"] == agent.error("trust", "protect", "a")["kind"] == "agent"


def test_renewing_keeps_the_key_the_scope_and_earlier_seals(dev):
    agent = dev.delegate("claude", "--path", "src", "--bookmark", "main", "--expires", "1h")
    agent.commit("src/a")
    with clock_at(days=1):
        (before,) = dev.json("identity", "list")
        assert before["status"] == "expired"
        with pytest.raises(OxError, match="expired at"):
            agent.commit("src/b")
    after = dev.json("identity", "renew", "claude", "--path", "docs")
    assert (after["fingerprint"], after["bookmarks"]) == (before["fingerprint"], ["main"])
    assert after["expires"] > before["expires"]
    agent.commit("docs/a")
    assert dev.seal().status == dev.seal("HEAD~2").status == "good"


def test_bookmark_scope_is_checked_when_sealing(dev):
    agent = dev.delegate("claude", "--bookmark", "work")
    with pytest.raises(OxError, match="the bookmark main is outside"):
        agent.commit("a")
    dev.git("switch", "-q", "--detach")
    with pytest.raises(OxError, match="a detached HEAD is outside"):
        agent.seal_head()


def test_a_revoked_key_stays_revoked_when_its_name_is_given_a_new_one(dev):
    agent = dev.delegate("claude")
    old, key = agent.commit("a"), (dev.home / ".oxy-agents/claude/key").read_bytes()
    assert dev.json("identity", "revoke", "claude")["status"] == "revoked"
    with pytest.raises(OxError, match="was revoked"):
        agent.commit("b")
    assert dev.error("identity", "renew", "claude")["kind"] == "revoked"
    dev.delegate("claude").commit("c")
    assert (dev.seal(old).status, dev.seal().status) == ("revoked", "good")
    assert key in files_under(dev.home).values()


def test_bad_input_is_a_usage_error(dev):
    for command in [
        ["create", "--name", "A\nB"],
        ["create", "--name", "A <b>"],
        ["create", "--email", "*@example.com"],
        ["create", "--email", "nobody"],
        ["delegate", "../up"],
        ["delegate", "Claude"],
        ["delegate", "a", "--expires", "soon"],
        ["delegate", "a", "--bookmark", ""],
        ["delegate", "a", "--path", "x" * 5_000],
    ]:
        assert dev.error("identity", *command)["code"] == 2, command
    assert dev.error("identity", "revoke", "nobody")["kind"] == "no-delegation"
    assert dev.json("identity", "list") == []


@pytest.mark.parametrize(
    ("text", "kind"), [('{"version": 2}', "version"), ("[", "damaged"), ("{}", "damaged")]
)
def test_an_unreadable_identity_names_its_file(dev, text, kind):
    agent = dev.delegate("claude")
    (dev.home / ".oxy-agents/claude/identity.json").write_text(text)
    assert agent.error("identity", "show")["kind"] == kind
    assert "claude/identity.json" in dev.oxy("identity", "show").stderr


@pytest.mark.parametrize("kind", ["ed25519", "rsa -b 2048"])
def test_an_existing_ssh_key_seals_delegates_and_logs(tmp_path, kind):
    key = ssh_key(tmp_path / "my key", "-t", *kind.split())
    (tmp_path / "my key.pub").unlink()
    dev = Actor.person(tmp_path, "Dev", None, "--ssh-key", key)
    for actor in (dev, dev.delegate("claude", "--path", "src", "--path", 'é "a",b=c')):
        actor.log(actor.commit(f"src/{actor.agent}"))
        assert dev.seal().status == "good"
        assert dev.git_accepts()
    assert dev.json("identity", "list")[0]["paths"] == ["src", 'é "a",b=c']
    assert [log["signer"] for log in dev.json("tlog", "verify")["logs"]] == ["Dev <dev@example.com>"] * 2


def test_a_key_with_a_passphrase_works_through_ssh_agent_and_never_prompts_unattended(tmp_path, monkeypatch):
    key = ssh_key(tmp_path / "key", "-t", "ed25519")
    started = subprocess.run(["ssh-agent", "-s"], capture_output=True, text=True, check=True).stdout
    variables = dict(line.partition(";")[0].split("=") for line in started.splitlines()[:2])
    try:
        subprocess.run(["ssh-add", "-q", key], env={**os.environ, **variables}, check=True)
        subprocess.run(["ssh-keygen", "-qp", "-a", "1", "-P", "", "-N", "secret", "-f", key], check=True)
        monkeypatch.setenv("SSH_AUTH_SOCK", variables["SSH_AUTH_SOCK"])
        dev = Actor.person(tmp_path, "Dev", None, "--ssh-key", key)
        dev.commit("a")
        dev.delegate("claude").commit("b")
        assert dev.seal().status == dev.seal("HEAD~").status == "good"
    finally:
        os.kill(int(variables["SSH_AGENT_PID"]), signal.SIGTERM)
    monkeypatch.delenv("SSH_AUTH_SOCK")
    refused = run("oxy", "identity", "delegate", "codex", env={"HOME": dev.home})
    assert refused.returncode == 1
    assert "no terminal to ask on" in refused.stderr
    assert f"ssh-add {key}" in refused.stderr


def test_a_key_that_was_swapped_since_does_not_seal(tmp_path):
    dev = Actor.person(tmp_path, "Dev", None, "--ssh-key", ssh_key(tmp_path / "key", "-t", "ed25519"))
    ssh_key(tmp_path / "new", "-t", "ed25519").replace(tmp_path / "key")
    (tmp_path / "new.pub").replace(tmp_path / "key.pub")
    with pytest.raises(OxError, match=r"is the key SHA256:.*, not SHA256:"):
        dev.commit("a")
