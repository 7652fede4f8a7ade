import gc
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Without the last two, each commit, fetch and push starts two more processes, which find nothing to do.
GIT_CONFIG = """\
[user]
name = Test User
email = user@example.com
[init]
defaultBranch = main
[maintenance]
auto = false
[receive]
autogc = false
"""
LONGEST = ("test_interface.py", "test_reuse.py", "test_history_model.py", "test_snapshots.py")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since some test is always waiting."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return cores + 1


def pytest_collection_modifyitems(items):
    """So that no long test is left to run alone at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


def pytest_collection_finish():
    # Each full collection would walk all that the tests imported.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A fresh home and working folder for each test, so that none touches the developer's own files."""
    path = tmp_path_factory.mktemp("home")
    (path / ".gitconfig").write_text(GIT_CONFIG)
    desktop = ("SSH_AUTH_SOCK", "DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS")
    agents = ("GEMINI_CLI", "OPENCODE", "CURSOR_AGENT", "COPILOT_AGENT")
    for name in list(os.environ):
        if name.startswith(("GIT_", "OXY_", "OXMUTATE_", "OXWATCH_", "XDG_")) or name in (*desktop, *agents):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
    monkeypatch.setenv("HOME", str(path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    yield path
    # A hook starts a supervisor in the background, which would stay for as long as this process does.
    for entry in path.glob(".local/state/oxwatch/supervisors/*.json"):
        with suppress(OSError):
            pointer = Path(json.loads(entry.read_text())["common"], "oxwatch/supervisor.json")
            os.kill(json.loads(pointer.read_text())["pid"], signal.SIGTERM)
