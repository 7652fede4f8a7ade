"""The real console under Textual's pilot, read as a person reads it: by what is on the screen."""

import asyncio
import re
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass

from textual import events
from textual.pilot import Pilot

from oxwatch.client.repository import find_repository
from oxwatch.tui.app import ConsoleApp

SMALL, ROOMY, WIDE = (80, 24), (120, 40), (200, 50)


@dataclass
class Screen:
    app: ConsoleApp
    pilot: Pilot

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def selected(self):
        """The rows that have a cursor."""
        return "\n".join(line for line in self.lines if "▸" in line)

    async def until(self, condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            assert self.app._exception is None, self.app._exception
            assert time.monotonic() < deadline, f"it never happened; the screen is:\n{self.text}"
            await asyncio.sleep(0.03)
        return value

    async def shows(self, *texts):
        """Any run of white space matches any other, since a temporary path decides where a line wraps."""

        def all_there():
            shown = re.sub(r"\s+", " ", self.text)
            return all(re.sub(r"\s+", " ", text) in shown for text in texts)

        await self.until(all_there)

    async def hides(self, text):
        await self.until(lambda: text not in self.text)

    async def selects(self, text):
        await self.until(lambda: text in self.selected)

    async def press(self, *keys):
        """All at once, as a terminal delivers keys that were typed ahead."""
        now = time.monotonic()
        for key in keys:
            name = {"/": "slash", "?": "question_mark", " ": "space"}.get(key, key)
            event = events.Key(name, key if len(key) == 1 else None)
            event.time = now
            self.app.post_message(event)
        await self.settle()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def click(self, text, times=1):
        await self.settle()
        y = next(y for y, line in enumerate(self.lines) if text in line)
        await self.pilot.click(offset=(self.lines[y].index(text), y), times=times)
        await self.settle()

    async def settle(self):
        """Until what was sent has been handled and drawn."""
        drawn = asyncio.Event()
        self.app.call_later(lambda: self.app.screen.call_after_refresh(drawn.set))
        await self.until(lambda: drawn.is_set() or self.app._exit)

    async def armed(self):
        await self.until(lambda: " A  approve once" in self.text)

    async def filter(self, text):
        await self.press("/", "ctrl+u", *text, "enter")


@asynccontextmanager
async def console(worktree, size=ROOMY, **options):
    app = ConsoleApp(find_repository(worktree), **options)
    async with app.run_test(size=size) as pilot:
        screen = Screen(app, pilot)
        await screen.until(lambda: app.state.supervision.status or app.state.supervision.lost)
        yield screen
