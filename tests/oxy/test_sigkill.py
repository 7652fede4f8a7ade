"""SIGKILL at any moment leaves a sound repository, which the next command can use."""

import subprocess
import sys

import pytest

from oxy.git import Repository
from oxy.operations.lock import write_lock
from tests.support import killing
from tests.support.workspace import Workspace


@pytest.fixture
def work(fresh):
    """Two sealed commits, an edit to commit, and a partly staged file that must come to no harm."""
    fresh.commit("first")
    fresh.commit("second")
    fresh.write("partly", "staged\n")
    fresh.git("add", "partly")
    fresh.write("partly", "staged\nand not\n")
    fresh.write("new", "work\n")
    return fresh


def survived(work):
    """Checks the repository, and gives the descriptions on its branch."""
    # A git that was moving refs when oxy died holds the lock until it has finished.
    with write_lock(Repository.open(work.path)):
        changes = work.oxy("log")
    assert {change.seal.status for change in changes} == {"good"}
    work.git("fsck", "--strict", "--no-dangling")
    work.oxy("tlog verify")
    assert (work.git("show", ":partly"), work.read("partly")) == ("staged", "staged\nand not\n")
    assert (work.read("new"), work.read("second")) == ("work\n", "text\n")
    assert "started" not in {operation.state for operation in work.oxy("op log")}
    # The op log agrees with the branch about what happened.
    assert work.oxy("undo", dry_run=True).operation.description == changes[0].description
    assert work.commit("afterwards").seal.status == "good"
    return tuple(change.description for change in changes)


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [(["commit", "-m", "New", "new"], ("New", "Write second", "Write first")), (["undo"], ("Write first",))],
)
def test_at_each_step(work, tmp_path, arguments, outcome):
    command = [sys.executable, "-P", killing.__file__, work.path, tmp_path / "copies", *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    copies = sorted((tmp_path / "copies").iterdir(), key=lambda path: int(path.name))
    outcomes = [survived(Workspace(copy)) for copy in copies]
    assert set(outcomes[:-1]) == {("Write second", "Write first"), outcome}


@pytest.mark.parametrize(
    ("hook", "condition", "lands"),
    [
        ("pre-commit", "true", False),
        ("reference-transaction", 'grep -q refs/heads/main && [ "$1" = prepared ]', True),
        ("post-commit", "true", True),
    ],
)
def test_inside_a_hook(work, hook, condition, lands):
    work.hook(hook, f'if {condition}; then rm "$0"; kill -9 -$(cat .git/oxy-pid); fi')
    start = 'echo $$ >.git/oxy-pid; exec "$0" -P -m oxy commit -m New new'
    done = subprocess.run(
        ["sh", "-c", start, sys.executable], cwd=work.path, start_new_session=True, check=False
    )
    assert done.returncode == -9
    assert ("New" in survived(work)) == lands
