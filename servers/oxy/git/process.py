"""Start git in a known environment, and say why it failed."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from oxkit import Exit, OxError

Env = Mapping[str, str] | None

# Set inside hooks, these would point git at another repository or index than the one that was opened.
_LOCAL = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "OBJECT_DIRECTORY", "PREFIX", "NAMESPACE"),
        *("GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS", "DIFF_OPTS", "EXTERNAL_DIFF"),
    )
)
_FIXED = {
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": ":",
    "LANGUAGE": "en",
}
_MESSAGE_LIMIT = 16_000


@lru_cache(maxsize=4)
def _program(search_path: str | None) -> str:
    if found := shutil.which("git", path=search_path):
        return found
    raise OxError("no-git", "git is not on PATH", fix="install git 2.36 or later", code=Exit.PROJECT)


def start(
    cwd: Path,
    args: Sequence[str],
    *,
    env: Env = None,
    stdin: int | IO[bytes] = subprocess.DEVNULL,
    stdout: int | IO[bytes] = subprocess.PIPE,
    stderr: int | IO[bytes] = subprocess.PIPE,
    own_session: bool = False,
    pass_fds: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCAL}
    return subprocess.Popen(
        [_program(inherited.get("PATH")), *args],
        cwd=cwd,
        env={**inherited, **_FIXED, **(env or {})},
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=own_session,
        pass_fds=pass_fds,
    )


def attempt(
    cwd: Path, args: Sequence[str], *, input: bytes | None = None, env: Env = None
) -> subprocess.CompletedProcess[bytes]:
    with start(cwd, args, env=env, stdin=subprocess.DEVNULL if input is None else subprocess.PIPE) as git:
        out, err = git.communicate(input)
    return subprocess.CompletedProcess(args, git.returncode, out, err)


@contextmanager
def stream(cwd: Path, args: Sequence[str], *, input: bytes = b"", env: Env = None) -> Iterator[IO[bytes]]:
    """git's output, to be read as far as the caller likes. Leaving early stops git."""
    # Files, unlike pipes, cannot fill up while the caller reads something else.
    with TemporaryFile() as given, TemporaryFile() as errors:
        given.write(input)
        given.seek(0)
        with start(cwd, args, env=env, stdin=given, stderr=errors) as git:
            assert git.stdout
            try:
                yield git.stdout
                finished = not git.stdout.read(1)
            except BaseException:
                git.kill()
                raise
            if not finished:
                git.kill()
        if finished and git.returncode:
            errors.seek(0)
            raise failure(args, errors.read())


def said(output: bytes) -> str:
    """The end of what git or a hook printed, which is where the reason is."""
    text = output[-_MESSAGE_LIMIT:].decode(errors="replace").strip()
    return text if len(output) <= _MESSAGE_LIMIT else f"…{text}"


def failure(args: Sequence[str], stderr: bytes) -> OxError:
    command = next((word for word in args if not word.startswith("-") and "=" not in word), "")
    message = said(stderr).removeprefix("fatal: ").removeprefix("error: ")
    if ".lock': File exists" in message:
        fix = "wait for the other git command; if none is running, delete that lock file"
        return OxError("locked", message.partition("\n")[0], fix=fix)
    return OxError("git", f"git {command} failed: {message}", fix="put right what git reports, and try again")
