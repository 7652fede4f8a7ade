"""Where a repository keeps its supervisor's files. The bridge and the hook import this, so it stays light."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple, NoReturn

POINTER_VERSION = 1

_AGENT_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_REDIRECTS_GIT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")


def fail(kind: str, message: str, fix: str, code: int = 3) -> NoReturn:
    """Raise an OxError. Importing it would double the start-up time of a path that does not fail."""
    from oxkit import Exit, OxError

    raise OxError(kind, message, fix=fix, code=Exit(code))


class Pointer(NamedTuple):
    """What a running supervisor says of itself. It outlives one that was killed."""

    pid: int
    sockets: Path

    @property
    def agent_socket(self) -> Path:
        return self.sockets / "agent"

    @property
    def control_socket(self) -> Path:
        return self.sockets / "control"


class Repository(NamedTuple):
    worktree: Path
    common: Path
    """Git's common directory, which all worktrees share."""

    @property
    def state(self) -> Path:
        return self.common / "oxwatch"

    @property
    def journal(self) -> Path:
        # In a folder of its own, so that its writes do not wake the watcher of config.toml.
        return self.state / "journal" / "calls.sqlite3"

    @property
    def log(self) -> Path:
        """The stderr of a supervisor that was started in the background."""
        return self.state / "supervisor.log"

    @property
    def config_files(self) -> tuple[Path, Path]:
        return Path.home() / ".config/oxwatch/config.toml", self.state / "config.toml"

    def make_state(self) -> Path:
        self.state.mkdir(mode=0o700, exist_ok=True)
        self.state.chmod(0o700)
        return self.state

    def pointer(self) -> Pointer | None:
        try:
            written = json.loads((self.state / "supervisor.json").read_bytes())
            if written["version"] > POINTER_VERSION:
                message = "a newer oxwatch has supervised this repository"
                fail(
                    "newer",
                    message,
                    f"upgrade oxwatch, or stop that one and delete {self.state}/supervisor.json",
                )
            pointer = Pointer(written["pid"], Path(written["sockets"]))
            # A copied repository brings the original's pointer, and anyone may reuse a name under /tmp.
            ours = written["common"] == str(self.common) and pointer.sockets.lstat().st_uid == os.getuid()
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return pointer if ours else None

    def point_to(self, pointer: Pointer) -> None:
        written = {"version": POINTER_VERSION, "common": str(self.common), **pointer._asdict()}
        draft = self.state / "supervisor.json.new"
        draft.write_text(json.dumps(written, default=str))
        draft.replace(self.state / "supervisor.json")

    def drop_pointer(self) -> None:
        (self.state / "supervisor.json").unlink(missing_ok=True)

    def worktrees(self) -> list[Path]:
        """Those that exist, the main one first."""
        records = _git(self.worktree, "worktree", "list", "--porcelain", "-z").split("\0")
        listed = [Path(line.removeprefix("worktree ")) for line in records if line.startswith("worktree ")]
        found = [path.resolve() for path in listed if (path / ".git").exists()]
        # Git lists a submodule's main worktree as its git directory.
        return found if self.worktree in found else [self.worktree, *found]


def find_repository(folder: str | Path) -> Repository:
    """The repository around a folder."""
    # MCP configuration files pass `~` on unexpanded.
    folder = os.path.expanduser(folder)
    if not os.path.isdir(folder):
        fail("usage", f"{folder} is not a folder", "name a folder in a git repository", code=2)
    found = _git(folder, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
    worktree, _, common = found.removesuffix("\n").partition("\n/")
    return Repository(Path(worktree), Path("/", common).resolve())


def check_agent_name(name: str) -> str:
    if not _AGENT_NAME.fullmatch(name):
        fix = "use up to 64 lower-case letters, digits, `-` and `_`, starting with a letter or digit"
        fail("usage", f"{name!r:.80} is not an agent's name", fix, code=2)
    return name


def agent_home(name: str) -> Path:
    """The agent's `OXY_HOME`."""
    return Path.home() / ".oxy-agents" / check_agent_name(name)


def plain_environment() -> dict[str, str]:
    """Ours, without the variables that would point git at another repository."""
    return {name: value for name, value in os.environ.items() if name not in _REDIRECTS_GIT}


def _git(folder: str | Path, *arguments: str) -> str:
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=plain_environment(),
            check=False,
        )
    except FileNotFoundError:
        fail("no-git", "git is not installed", "install git 2.39 or later, and put it on PATH")
    if done.returncode:
        said = os.fsdecode(done.stderr).strip().removeprefix("fatal: ")
        message = f"{os.path.abspath(folder)} is not in a git repository's work tree (git: {said})"
        fail("no-repository", message, "run this inside a repository, or start one with `git init`")
    return os.fsdecode(done.stdout)
