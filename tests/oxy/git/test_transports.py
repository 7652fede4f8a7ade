"""Fetch, push and a forced push, over what people's remotes speak."""

import subprocess

from tests.support.seals import ssh_key
from tests.support.transports import smart_http, ssh_agent, sshd


def exchange(work, remote, mate):
    work.commit("a")
    work.oxy("push")
    assert (remote.id("main"), work.warnings) == (work.id(), ())
    mate.git("pull", "-q")
    mate.plain_commit("b")
    mate.git("push", "-q")
    assert work.oxy("pull").after == mate.id()
    theirs = mate.plain_commit("c")
    mate.git("push", "-q")
    work.commit("d")
    work.refused("stale", "push", force=True)
    preview = work.oxy("push", force=True, dry_run=True)
    assert [change.commit_id for change in preview.lost] == [theirs]
    pushed = work.oxy("push", force=True, expect=preview.expect)
    assert (remote.id("main"), work.id(pushed.kept), work.warnings) == (work.id(), theirs, ())
    mate.oxy("fetch")
    assert mate.oxy("tlog list")[0].before == theirs


def test_over_ssh_with_an_agent(work, tmp_path, monkeypatch):
    remote, mate, key = work.remote, work.teammate(), ssh_key(tmp_path / "key", "-t", "ed25519")
    with sshd(tmp_path, f"{key}.pub") as config, ssh_agent() as agent:
        monkeypatch.setenv("SSH_AUTH_SOCK", agent)
        work.git("config", "core.sshCommand", f"ssh -F {config}")
        work.git("remote", "set-url", "origin", f"forge:{remote.path}")
        assert "ssh-agent" in work.refused("authentication", "fetch").fix
        subprocess.run(["ssh-add", "-q", key], check=True)
        exchange(work, remote, mate)
        (tmp_path / "known_hosts").unlink()
        assert "host key" in work.refused("authentication", "fetch").fix


def test_over_smart_http_with_a_credential_helper(work, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    remote, mate = work.remote, work.teammate()
    with smart_http(tmp_path, "dev:hunter2") as address:
        work.git("remote", "set-url", "origin", f"{address.replace('//', '//dev:wrong@')}/remote.git")
        assert "wrong" not in str(work.refused("authentication", "push"))
        work.git("remote", "set-url", "origin", f"{address}/remote.git")
        work.git("config", "credential.helper", "!echo username=dev; echo password=hunter2; :")
        exchange(work, remote, mate)
