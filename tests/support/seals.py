"""People and agents, each with a home and a clone, driving oxy in this process."""

import io
import json
import os
import shutil
import subprocess
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from oxkit import cli
from oxy import tlog
from oxy.commands import app
from oxy.git import RawCommit, Repository
from oxy.seals.sealing import seal_commit
from oxy.seals.signer import current_signer
from oxy.seals.verifier import verify_commits
from tests.support.programs import commit_file, git

DAY = 86_400


@dataclass(frozen=True)
class Actor:
    home: Path
    clone: Path
    agent: str | None = None

    @classmethod
    def person(cls, folder, name, remote=None, *options):
        """With an identity, and a new repository or a clone of `remote`."""
        actor = cls(folder / f"{name}-home", folder / name)
        actor.home.mkdir()
        shutil.copy(Path.home() / ".gitconfig", actor.home)
        git(folder, *(("clone", "-q", f"file://{remote}") if remote else ("init", "-q")), actor.clone)
        actor.json("identity", "create", "--name", name, "--email", f"{name.lower()}@example.com", *options)
        return actor

    def delegate(self, name, *options):
        self.json("identity", "delegate", name, *options)
        return replace(self, agent=name)

    @contextmanager
    def acting(self):
        env = {"HOME": str(self.home)}
        env["OXY_HOME"] = str(self.home / ".oxy-agents" / self.agent) if self.agent else ""
        with mock.patch.dict(os.environ, env), chdir(self.clone):
            yield Repository.open(self.clone)

    def oxy(self, *args):
        out, err = io.StringIO(), io.StringIO()
        with self.acting(), redirect_stdout(out), redirect_stderr(err):
            code = cli.run(app, list(map(str, args)))
        return subprocess.CompletedProcess(args, code, out.getvalue(), err.getvalue())

    def json(self, *args, code=0):
        done = self.oxy(*args, "--json")
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout)

    def error(self, *args):
        done = self.oxy(*args, "--json")
        error = json.loads(done.stdout)["error"]
        assert done.returncode == error["code"] != 0
        assert error["fix"] and error["kind"] != "internal", error
        return error

    def git(self, *args, **options):
        return git(self.clone, *args, **options)

    @property
    def signer(self):
        with self.acting():
            return current_signer()

    def commit(self, path, text="text\n"):
        commit_file(self.clone, path, text)
        return self.seal_head()

    def seal_head(self):
        with self.acting() as repo:
            signer, bookmark = current_signer(), repo.refs.head().bookmark
            id = seal_commit(repo, signer, repo.objects.read("HEAD").data, bookmark)
            self.git("update-ref", "HEAD", id)
            return id

    def sign_head(self, *, date=None, certificate=None):
        """Sign with no checks, as a holder of the key can without oxy."""
        with self.acting() as repo:
            signer, commit = current_signer(), RawCommit.parse(repo.objects.read("HEAD").data)
            if date is not None:
                commit = commit.with_header(b"committer", replace(commit.committer, time=int(date)).encode())
            if certificate is None and signer.delegation:
                certificate = signer.delegation.certificate.line
            if certificate:
                commit = commit.with_header(b"oxy-certificate", certificate.encode())
            signature = signer.private_key.sign(commit.encode()).rstrip()
            return self.store(commit.with_header(b"gpgsig", signature).encode())

    def raw(self, name="HEAD"):
        return Repository.open(self.clone).objects.read(name).data

    def store(self, raw, ref="HEAD"):
        id = Repository.open(self.clone).objects.write("commit", raw)
        self.git("update-ref", ref, id)
        return id

    def seal(self, name="HEAD"):
        with self.acting() as repo:
            found = repo.objects.read(name)
            return verify_commits(repo, {found.id: found.data})[found.id]

    def trust(self, other):
        signer = other.signer
        self.json("trust", "add", "--name", signer.name, "--email", signer.email, "--key", signer.key.line)

    def commit_policy(self):
        self.git("add", ".oxy")
        self.git("commit", "-qm", "Update the trust policy")
        return self.seal_head()

    def log(self, *commit_ids):
        with self.acting() as repo:
            return tlog.record_seals(repo, current_signer(), commit_ids, "main")

    def git_accepts(self, name="HEAD"):
        signers = self.home / "allowed_signers"
        signers.write_text(self.oxy("trust", "allowed-signers").stdout)
        command = ["git", "-c", f"gpg.ssh.allowedSignersFile={signers}", "verify-commit", name]
        return subprocess.run(command, cwd=self.clone, capture_output=True, check=False).returncode == 0


def bare_remote(folder):
    git(folder, "init", "-q", "--bare", "remote.git")
    return folder / "remote.git"


def ssh_key(path, *options, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-N", passphrase, "-f", path, *options], check=True)
    return path


def clock_at(days):
    return mock.patch("time.time", return_value=time.time() + days * DAY)
