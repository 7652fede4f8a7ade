"""Start git in a known environment, and say why it failed."""

import os
import shutil
import subprocess
import threading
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

LOCK_VARIABLE = "OXY_LOCK_HOLDER"


class _Holding(threading.local):
    """The write lock that this thread holds, which its children have to know about."""

    descriptors: tuple[int, ...] = ()
    token: str = ""


holding = _Holding()


@lru_cache(maxsize=4)
def _program(search_path: str | None) -> str:
    if found := shutil.which("git", path=search_path):
        return found
    raise OxError("no-git", "git is not on PATH", fix="install git 2.39 or later", code=Exit.PROJECT)


def environment(extra: Env = None) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCAL}
    return {**inherited, **_FIXED, LOCK_VARIABLE: holding.token, **(extra or {})}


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
    return subprocess.Popen(
        [_program(os.environ.get("PATH")), *args],
        cwd=cwd,
        env=environment(env),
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


def with_hooks(
    cwd: Path,
    args: Sequence[str],
    *,
    input: bytes = b"",
    env: Env = None,
    own_session: bool = False,
    pass_fds: Sequence[int] = (),
) -> subprocess.CompletedProcess[bytes]:
    """For a command that may run hooks. The end of all that it printed comes back as `stderr`.

    With `own_session` git finishes even if oxy's process group is killed, and so leaves no lock file.
    """
    # A pipe would stay open for as long as anything that a hook left running.
    with _as_stdin(input) as given, TemporaryFile() as output:
        with start(
            cwd,
            args,
            env=env,
            stdin=given,
            stdout=output,
            stderr=output,
            own_session=own_session,
            pass_fds=pass_fds,
        ) as git:
            git.wait()
        return subprocess.CompletedProcess(args, git.returncode, b"", tail(output))


@contextmanager
def _as_stdin(input: bytes) -> Iterator[int | IO[bytes]]:
    if not input:
        yield subprocess.DEVNULL
        return
    with TemporaryFile() as file:
        file.write(input)
        file.seek(0)
        yield file


def tail(output: IO[bytes]) -> bytes:
    output.seek(max(0, output.seek(0, os.SEEK_END) - 2 * _MESSAGE_LIMIT))
    return output.read()


@contextmanager
def stream(cwd: Path, args: Sequence[str], *, input: bytes = b"", env: Env = None) -> Iterator[IO[bytes]]:
    """git's output, to be read as far as the caller likes. Leaving early stops git."""
    # Files, unlike pipes, cannot fill up while the caller reads something else.
    with _as_stdin(input) as given, TemporaryFile() as errors:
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
            raise failure(args, tail(errors))


def records(output: IO[bytes]) -> Iterator[str]:
    """The fields of `-z` output, as they arrive."""
    rest = b""
    while chunk := output.read(65_536):
        *whole, rest = (rest + chunk).split(b"\0")
        yield from map(os.fsdecode, whole)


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
