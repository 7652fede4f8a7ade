"""Have `git commit` prepare a commit, with every hook and filter, and stop it just before it records one.

git hands the finished commit to its signing program. Ours keeps a copy and fails, so git moves no ref,
and the index that it worked on was a private one. Whatever happens next, even SIGKILL, no unsealed commit
has been on the branch and there is nothing to roll back.
"""

import re
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oxkit import OxError
from oxy.git import hooks, index, process
from oxy.git.commit import RawCommit, Stamp
from oxy.git.paths import pathspec_file
from oxy.git.repository import Repository

_CAPTURE = '#!/bin/sh\ncase " $* " in *" oxy-draft "*) cat >"$0.commit" ;; esac\nexit 1\n'
_AFTER_CAPTURE = re.compile(rb"error: gpg failed to sign the data.*\Z", re.DOTALL)
_UNKNOWN_PATH = re.compile(r"pathspec '(?::\(literal\))?(.*)' did not match any file")
_MANY_PATHS = 200


@dataclass(frozen=True)
class Draft:
    commit: RawCommit
    hook_output: str


def now(name: str, email: str) -> Stamp:
    moment = int(time.time())
    return Stamp(name, email, moment, time.strftime("%z", time.localtime(moment)))


def draft(
    repo: Repository, by: Stamp, message: str | None, paths: Sequence[str] | None, amend: bool
) -> Draft:
    """`paths` None takes everything. Call it under the write lock."""
    scratch = repo.state_dir / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(exist_ok=True)
    with index.private_index(repo, scratch) as private:
        capture = Path(private["GIT_INDEX_FILE"]).with_name("capture")
        capture.write_text(_CAPTURE)
        capture.chmod(0o700)
        # Of git's three signature formats, this is the one that a hook is least likely to need.
        settings = ["gpg.format=x509", f"gpg.x509.program={capture}", "i18n.commitEncoding=UTF-8"]
        args = [*(word for setting in settings for word in ("-c", setting)), "commit", "--quiet"]
        args += ["--allow-empty", "--gpg-sign=oxy-draft", *["--amend"] * amend]
        if message is None:
            args += ["--no-edit", "--allow-empty-message"]
        else:
            capture.with_name("message").write_bytes(message.encode(errors="replace"))
            args += ["--file", str(capture.with_name("message"))]
        if paths is None:
            repo.run("add", "--all", env=private)
        else:
            _add_new(repo, paths, private)
            args += ["--only", *index.FROM_STDIN]
        env = {
            **private,
            **{f"GIT_{role}_NAME": by.name for role in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{role}_EMAIL": by.email for role in ("AUTHOR", "COMMITTER")},
            "GIT_COMMITTER_DATE": f"@{by.time} {by.zone}",
        }
        done = process.with_hooks(repo.root, args, input=pathspec_file(paths or ()), env=env)
        try:
            data = capture.with_suffix(".commit").read_bytes()
        except FileNotFoundError:
            raise _why_not(done.returncode, done.stderr) from None
    return Draft(RawCommit.parse(data), process.said(_AFTER_CAPTURE.sub(b"", done.stderr)))


def _add_new(repo: Repository, paths: Sequence[str], env: dict[str, str]) -> None:
    named = frozenset(paths)
    new = index.untracked(repo, paths if len(paths) < _MANY_PATHS else ())
    # The paths as named, rather than each new file under them: git compares every pattern with every file.
    if roots := {root for path in new for root in _prefixes(path.rstrip("/")) if root in named}:
        index.add_intent(repo, sorted(roots), env)


def _prefixes(path: str) -> list[str]:
    return [path, *map(str, Path(path).parents)]


def _why_not(status: int, output: bytes) -> OxError:
    said = process.said(output)
    if unknown := _UNKNOWN_PATH.search(said):
        fix = "check the path against `oxy status`; an ignored file needs `git add --force` first"
        return OxError("not-found", f"{unknown[1]} does not exist, or is ignored", fix=fix)
    return hooks.refusal(said) if status == 1 else process.failure(["commit"], output)
