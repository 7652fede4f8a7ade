import pytest

from tests.support.programs import clone_with_remote


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    """The developer's own terminal must not choose the theme."""
    for name in ("NO_COLOR", "COLORFGBG", "TEXTUAL_THEME", "VISUAL", "EDITOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLORTERM", "truecolor")


@pytest.fixture(autouse=True)
def lasting_flashes(monkeypatch):
    """A message stays until the next key, however long the test takes to look."""
    monkeypatch.setattr("oxwatch.tui.frame.screen._FLASH_SECONDS", 600)


@pytest.fixture
def clone(tmp_path):
    return clone_with_remote(tmp_path)[0]
