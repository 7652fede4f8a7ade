"""Plain git in an agent's shell."""

import os
import subprocess
from dataclasses import dataclass

import pytest

from tests.support.programs import commit_file, git
from tests.support.seals import Actor, bare_remote, ssh_key


@dataclass
class Shell:
    agent: Actor
    setup: str

    def attempt(self, line, **env):
        env = {**os.environ, "HOME": str(self.agent.home), "GIT_EDITOR": ":", **env}
        helper = 'edit() { mkdir -p "$(dirname "$1")"; echo "${2-text}" >>"$1"; git add "$1"; }'
        script = f"set -eu\n{self.setup}\n{helper}\n{line}"
        return subprocess.run(
            ["sh", "-c", script], cwd=self.agent.clone, env=env, capture_output=True, text=True, check=False
        )

    def run(self, line, **env):
        done = self.attempt(line, **env)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def refused(self, line):
        done = self.attempt(line)
        assert done.returncode and "\nfix: " in done.stderr and "Traceback" not in done.stderr, done.stderr
        return done.stderr


def shell_of(agent):
    return Shell(agent, agent.json("identity", "environment")["shell"])


@pytest.fixture
def dev(tmp_path):
    folder = tmp_path / 'it\'s [a] "*" é'
    folder.mkdir()
    dev = Actor.person(folder, "Dev", bare_remote(tmp_path))
    dev.json("trust", "init")
    dev.json("commit", "-am", "Add a policy")
    dev.json("push")
    dev.git("switch", "-qc", "work/a")
    return dev


@pytest.fixture
def shell(dev):
    return shell_of(dev.delegate("claude", "--path", "src", "--bookmark", "work/*"))


def seals(actor, revset="main..@"):
    return [(c["seal"]["status"], c["seal"]["via"]) for c in actor.json("log", "-r", revset)]


def logged(actor):
    entries = actor.json("tlog", "list", "-n", "99")
    return {entry["commit_id"] for entry in entries if entry["via"] and entry["kind"] == "seal"}


def advance_main(dev, path="docs/main"):
    dev.git("switch", "-q", "main")
    commit_file(dev.clone, path, "theirs\n")
    dev.git("switch", "-q", "-")


def test_every_way_of_committing_is_sealed_and_a_teammate_can_check_it(tmp_path, dev, shell):
    advance_main(dev)
    shell.run("""
        edit src/a; git commit -qm A; edit src/a; git commit -q --amend --no-edit
        git switch -qc work/b; edit src/b; git commit -qm B; git switch -q -
        edit src/c; git commit -qm C; git cherry-pick work/b; git rebase -q main
        git revert --no-edit HEAD
    """)
    advance_main(dev, "docs/more")
    shell.run("git merge -q main && git push -q origin main work/a")
    assert seals(dev) == [("good", "claude")] * 5
    made = dev.git("rev-list", "main..").split()
    assert dev.json("tlog", "push")["logs"]
    mate = Actor.person(tmp_path, "Teammate", tmp_path / "remote.git")
    mate.json("fetch")
    assert seals(mate, "main..origin/work/a") == [("good", "claude")] * 5
    assert mate.git_accepts("origin/work/a")
    assert logged(mate) > set(made) and mate.json("tlog", "verify")["ok"]


def test_git_accepts_a_seal_by_a_list_made_before_it_and_none_once_it_is_revoked(dev, shell):
    shell.run("""
        oxy trust allowed-signers >.git/signers; edit src/a; git commit -qm A
        git -c gpg.ssh.allowedSignersFile=.git/signers verify-commit HEAD
    """)
    dev.json("identity", "revoke", "claude")
    assert seals(dev) == [("revoked", "claude")] and not dev.git_accepts()
    assert "was revoked" in shell.refused("edit src/b; git commit -qm B")
    first = dev.git("rev-parse", "HEAD")
    dev.delegate("claude")
    shell.run("git commit -qm B")
    assert seals(dev, "@") == [("good", "claude")]
    assert logged(dev) == {first, dev.git("rev-parse", "HEAD")}


def test_a_commit_outside_the_scope_is_refused_and_the_fix_works(dev, shell):
    said = shell.refused("edit src/a; edit docs/a; git commit -qm A")
    assert "docs/a is outside src" in said and "git reset -- PATH" in said
    assert seals(dev) == []
    shell.run("git reset -q -- docs/a; git commit -qm A")
    assert "outside claude's scope" in shell.refused("git switch -q main; edit src/b; git commit -qm B")
    assert "outside src" in shell.refused("git switch -q work/a; oxy commit -m B docs/a")
    assert logged(dev) == {dev.git("rev-parse", "work/a")}


def test_a_rebase_of_another_persons_commit_seals_it_in_scope_and_else_stops(dev, shell):
    dev.git("commit", "-q", "--allow-empty", "-m", "Theirs", "--author", "Teammate <mate@example.com>")
    advance_main(dev)
    shell.run("git rebase -q main")
    (change,) = dev.json("log", "-r", "main..@")
    assert (change["author"]["name"], change["seal"]["via"]) == ("Teammate", "claude")
    theirs = dev.commit("docs/theirs")
    advance_main(dev, "docs/more")
    said = shell.refused("git rebase -q main")
    assert "git rebase --abort" in said and "merge instead" in said
    shell.run("git rebase --abort; git merge -q main")
    assert dev.git("rev-parse", "HEAD^") == theirs and dev.seal().status == "good"
    assert logged(dev) == {change["commit_id"], dev.git("rev-parse", "HEAD")}


@pytest.mark.parametrize("command", ["rebase", "merge", "cherry-pick"])
def test_an_expired_delegation_stops_git_until_it_is_renewed(dev, shell, command):
    advance_main(dev, "src/main")
    before = dev.commit("src/a")
    dev.json("identity", "renew", "claude", "--expires", "0s")
    said = shell.refused(f"git {command} main")
    assert "oxy identity renew claude" in said and f"git {command} --continue" in said
    assert dev.git("rev-parse", "work/a") == before
    dev.json("identity", "renew", "claude")
    shell.run(f"git {command} --continue")
    assert dev.git("status", "-sb") == "## work/a" and dev.git("ls-files", "src") == "src/a\nsrc/main"
    assert seals(dev, "@") == [("good", "claude")]


def test_an_amend_is_judged_by_the_new_certificate_and_not_the_header_that_git_keeps(dev, shell):
    shell.run("edit src/a; oxy commit -am A")
    assert "make a new commit" in shell.refused("edit docs/a; git commit -q --amend --no-edit")
    dev.json("identity", "renew", "claude", "--path", "src", "--path", "docs")
    shell.run("git commit -q --amend --no-edit")
    assert b"oxy-certificate" in dev.raw() and seals(dev) == [("good", "claude")]


def test_it_covers_a_later_worktree_and_no_other_repository(dev, shell):
    other = shell.run("""
        git worktree add -q -b work/b ../later; (cd ../later; edit src/a; git commit -qm A)
        git init -q scratch; cd scratch; edit any; git commit -qm A; git cat-file commit HEAD; cd ..
        git -c protocol.file.allow=always submodule -q add "$PWD/scratch" sub
        cd sub; edit any; git commit -qm B; git cat-file commit HEAD
    """)
    assert other.count("committer") == 2 and "gpgsig" not in other
    assert seals(dev, "work/b") == [("good", "claude")]


def test_the_users_own_signing_is_theirs_alone_and_tags_and_stashes_work(tmp_path, dev, shell):
    key = ssh_key(tmp_path / "own", "-t", "ed25519")
    settings = {"gpg.format": "ssh", "user.signingKey": key, "commit.gpgSign": 1, "tag.gpgSign": 1}
    for name, value in settings.items():
        dev.git("config", name, value)
    commit_file(dev.clone, "docs/own", "mine\n")
    client = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": "/none"}
    printed = shell.run(
        f"""{shell.setup}
        edit src/a; git commit -qm A; git tag light; git tag -m V annotated; git tag -sm V signed
        edit docs/a; git stash -q; git stash pop -q; git config core.hooksPath; echo $GIT_CONFIG_COUNT""",
        **client,
    )
    assert printed.split() == ["/none", "3"]
    assert seals(dev) == [("good", "claude"), ("untrusted", None)]
    assert ["SIGNATURE" in dev.git("cat-file", "tag", tag) for tag in ("annotated", "signed")] == [
        False,
        True,
    ]


def test_a_commit_that_git_could_not_record_stays_out_of_the_log(dev, shell):
    assert shell.attempt("edit src/a; touch .git/refs/heads/work/a.lock; git commit -qm A").returncode
    assert list((dev.clone / ".git/oxy/pending").iterdir()) and logged(dev) == set()


def test_static_variables_work_from_a_first_commit_in_a_sha256_repository(tmp_path, dev):
    git(tmp_path, "init", "-q", "--object-format=sha256", "new")
    agent = Actor(dev.home, tmp_path / "new", "codex")
    done = agent.oxy("identity", "environment", "--json")
    assert done.returncode == 0 and "oxy identity delegate codex" in done.stderr
    found = agent.json("identity", "environment")
    env = {**found["variables"], "GIT_CONFIG_COUNT": "2"}
    for number, setting in enumerate(found["git_config"]):
        env |= {f"GIT_CONFIG_{part.upper()}_{number}": text for part, text in setting.items()}
    assert "oxy identity delegate codex" in Shell(agent, "").attempt("edit a; git commit -m A", **env).stderr
    dev.delegate("codex")
    Shell(agent, "").run("cd ..; git --git-dir new/.git --work-tree new commit -qm A", **env)
    assert seals(agent, "@") == [("good", "codex")] and logged(agent) == {agent.git("rev-parse", "HEAD")}
    assert dev.error("identity", "environment")["kind"] == "usage"


def test_an_agent_is_told_how_to_seal_what_it_committed_without_a_seal(dev, shell):
    fix = "git commit --amend --only --no-edit"
    assert fix in shell.refused("edit src/a; git commit -q --no-gpg-sign -m A; oxy seal @")
    shell.run(fix)
    assert seals(dev) == [("good", "claude")]
