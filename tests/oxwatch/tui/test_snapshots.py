"""Each view, drawn from the real servers, against a stored screen. UPDATE_SNAPSHOTS=1 writes those anew."""

import os
import re
import sys
import time
from pathlib import Path

import pytest
from textual.color import Color
from textual.command import CommandList

from oxwatch.demo.stage import Stage
from oxwatch.tui.preferences import saved_theme
from tests.support.console import ROOMY, SMALL, WIDE, console
from tests.support.scene import TOUR, afternoon

STORED = Path(__file__).with_name("snapshots")

# What differs from run to run. Each gives way to a mask of its own width, so that columns still count.
_VARYING = (
    r"\b[k-z]{8}\b",
    r"(?<=SHA256:)\S+(?<![,…])",
    r"\b[0-9a-f]{7}\b",
    r"\b\d{4}-\d\d-\d\d\b",
    r"\b\d+:\d\d(:\d\d)?\b",
    r"just now|\dm ago  ",
)


def steady(text):
    # Text shows only the tip of a scrollbar, the rest being colour.
    text = re.sub("[▁-▇]", " ", text)
    # The clock stands at the scene's start, so the agent's patience grows with the time that the scene took.
    text = re.sub(r"waits \d+m more(.*?) *(?=request \d|$)", r"waits #m more\1", text, flags=re.MULTILINE)
    for pattern in _VARYING:
        text = re.sub(pattern, lambda match: "#" * len(match[0]), text)
    # How long a call took stands at the right of a column of five.
    return re.sub(r" +\d[\d.]*(?:ms|s|m)(?= │)", lambda match: "#####".rjust(len(match[0])), text) + "\n"


@pytest.fixture
def midday():
    """A time zone in which the date does not change during the test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", f"ZONE{time.gmtime().tm_hour - 12:+}")
        time.tzset()
        yield
    time.tzset()


async def matches_stored(screen, name):
    path = STORED / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(steady(screen.text), encoding="utf-8")
    await screen.until(lambda: steady(screen.text) == path.read_text(encoding="utf-8"))


@pytest.mark.timeout(600)
async def test_every_view_at_each_size_and_in_the_light_theme(tmp_path, monkeypatch, midday):
    stage = Stage(tmp_path.resolve())
    monkeypatch.setenv("HOME", str(stage.home))
    monkeypatch.setenv("PATH", stage.environment()["PATH"])
    monkeypatch.setenv("OXMUTATE_PYTHON", sys.executable)
    async with afternoon(stage) as served:
        start = (await served.control.call(1)).call.started
        # The clock stands at the scene's start, so that nothing looks older on a slow machine.
        async with console(stage.repository, clock=lambda: start) as screen:
            for width, height in (SMALL, ROOMY, WIDE):
                await screen.pilot.resize_terminal(width, height)
                for view in ("calls", "survivors") if (width, height) == WIDE else TOUR:
                    await TOUR[view](screen)
                    await matches_stored(screen, f"{view}-{width}x{height}")

            def paper():
                return Color.from_rich_color(next(iter(screen.strips[-4])).style.bgcolor).brightness

            assert paper() < 0.2
            await screen.press("ctrl+p")
            await screen.shows("Search for commands")
            await screen.press(*"use the light")
            await screen.shows("use the light")
            hits = screen.app.screen.query_one(CommandList)
            await screen.until(
                lambda: (hit := hits.highlighted_option) and hit.hit.text == "Use the light theme"
            )
            await screen.press("enter")
            await screen.until(lambda: screen.app.screen is screen.app.frame and paper() > 0.8)
            assert saved_theme() == "oxwatch-light"
