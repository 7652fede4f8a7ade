"""A screen whose key destroys something, and so works only when it is pressed deliberately."""

import asyncio
from time import monotonic

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.timer import Timer

from oxkit import OxError
from oxwatch.tui.drawing.text import Paragraph, line, plain, with_code, wrapped
from oxwatch.tui.frame.arming import BURST_SECONDS, QUIET_SECONDS, Arming
from oxwatch.tui.frame.screen import Frame
from oxwatch.tui.sources.fleet import Fleet
from oxwatch.tui.widgets.band import Band


class ArmedScreen(Frame):
    """Its last lines say how things stand, and offer the keys that decide."""

    def __init__(self, fleet: Fleet) -> None:
        super().__init__(fleet)
        self.arming = Arming()
        self.remark = Text()
        self.decision = Band(self._draw_decision, id="decision")
        self._arming_timer: Timer | None = None

    def standing(self) -> Text:
        raise NotImplementedError

    def deciding_keys(self) -> Text:
        raise NotImplementedError

    def compose_foot(self) -> ComposeResult:
        yield self.decision

    def redraw(self) -> None:
        super().redraw()
        self.decision.redraw()

    def on_screen_resume(self) -> None:
        self.arm_once_drawn()

    def on_screen_suspend(self) -> None:
        self.arming.hidden()

    def arm_once_drawn(self) -> None:
        self.arming.hidden()
        self.call_after_refresh(self._painted)

    def _painted(self) -> None:
        if self.app.screen is self:
            self.arming.painted(monotonic())
            self._await_quiet()

    def notice_input(self, event: events.Key | events.Paste) -> None:
        self.arming.input(event.key if isinstance(event, events.Key) else None, event.time)
        self._await_quiet()

    def _await_quiet(self) -> None:
        if self._arming_timer:
            self._arming_timer.stop()
        self._arming_timer = self.set_timer(QUIET_SECONDS + 0.02, self.decision.redraw)
        self.decision.redraw()

    def _draw_decision(self, width: int) -> list[Text]:
        said = (self.standing(), self.deciding_keys())
        return [text for each in said for text in wrapped([Paragraph(each)], width, 4)]

    def armed_key(self, key: str, label: str) -> Text:
        """It has no click. The two forms are equally wide, so that arming moves nothing."""
        if self.arming.armed(monotonic()):
            return line((f" {key} ", "chip.warn"), (f" {label}", "strong"))
        return plain(f"({key}) {label}", "muted")

    def remark_that(self, text: str, style: str = "warn") -> None:
        self.remark = with_code(text, style)
        self.decision.redraw()

    def is_deliberate(self, key: str, refusal: str) -> bool:
        if not (deliberate := self.arming.spend(key)):
            self.remark_that(f"{refusal}: {key} works after a moment with no key. Press it again.")
        return deliberate

    async def refuse_if_pasted(self, key: str, refusal: str) -> None:
        await asyncio.sleep(BURST_SECONDS)
        # Keys that were read meanwhile may still be queued.
        if self.app.call_later((handled := asyncio.Event()).set):
            await handled.wait()
        if self.arming.burst:
            raise OxError("pasted", f"{refusal}: that {key} came with other keys", fix="press it alone")
