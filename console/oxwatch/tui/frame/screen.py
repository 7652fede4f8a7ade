"""The screen that the views and the approval view both stand in."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.timer import Timer

from oxwatch.tui.drawing.text import (
    Paragraph,
    clickable,
    fit,
    key_hint,
    line,
    spaced,
    spread,
    with_code,
    wrapped,
)
from oxwatch.tui.frame.header import agents_row, title_row, waiting_row
from oxwatch.tui.sources.state import State
from oxwatch.tui.widgets.band import Band
from oxwatch.tui.widgets.keys import key, key_name

Hints = Sequence[tuple[str, str]]
"""Keys and their labels, the most needed first."""

_FLASH_SECONDS = 5


class Frame(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        key("1", "view(0)", "Show the calls"),
        key("2", "view(1)", "Show the seals"),
        key("3", "view(2)", "Show the survivors"),
        key("a", "review", "Review the oldest request"),
        key("tab", "app.focus_next"),
        key("shift+tab", "app.focus_previous"),
        key("question_mark", "app.help", "Show the keys"),
        key("q", "app.quit", "Quit; agents keep working"),
    ]

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.view_number: int | None = None
        self.reviewing: int | None = None
        self._flash: Text | None = None
        self._flash_timer: Timer | None = None
        self._top = (
            Band(lambda width: [title_row(state, self.view_number, width)], id="title"),
            Band(lambda width: [agents_row(state, self.compact, width)], id="agents"),
            Band(lambda width: [waiting_row(state, self.reviewing, width)], id="waiting"),
        )
        self._notices = Band(self._draw_notices, id="notices")
        self.footer = Band(self._draw_footer, id="footer")

    @property
    def compact(self) -> bool:
        return self.app.size.width < 100 or self.app.size.height < 30

    def compose(self) -> ComposeResult:
        yield from self._top
        with Vertical(id="body"):
            yield from self.compose_body()
        yield self._notices
        yield from self.compose_foot()
        yield self.footer

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def compose_foot(self) -> ComposeResult:
        raise NotImplementedError

    def hints(self) -> Hints:
        raise NotImplementedError

    def on_mount(self) -> None:
        self._choose_layout()

    def on_resize(self) -> None:
        self._choose_layout()
        self.call_after_refresh(self.redraw)

    def on_screen_resume(self) -> None:
        self.redraw()

    def on_descendant_focus(self) -> None:
        self.footer.redraw()

    def _choose_layout(self) -> None:
        self.set_class(self.compact, "-compact")
        self.set_class(not self.compact and self.app.size.width >= 170, "-wide")

    def redraw(self) -> None:
        """The state has changed."""
        for band in (*self._top, self._notices, self.footer):
            band.redraw()

    def tick(self) -> None:
        """A second has passed."""
        for band in (*self._top[1:], self._notices):
            band.redraw()

    def flash(self, message: str, style: str = "") -> None:
        """In the footer, where it covers nothing, until the next key."""
        self.end_flash()
        self._flash = with_code(message, style)
        self._flash_timer = self.set_timer(_FLASH_SECONDS, self.end_flash)
        self.footer.redraw()

    def end_flash(self) -> None:
        if self._flash_timer:
            self._flash_timer.stop()
            self._flash = self._flash_timer = None
            self.footer.redraw()

    async def action_review(self) -> None:
        supervision = self.state.supervision
        oldest = next(iter(supervision.waiting or supervision.unused), None)
        if oldest is None:
            self.flash("Nothing is waiting for you.")
        elif oldest.id != self.reviewing:
            await self.app.run_action(f"open_request({oldest.id})")

    async def action_view(self, number: int) -> None:
        await self.app.run_action(f"open_view({number})")

    def _draw_notices(self, width: int) -> list[Text]:
        status = self.state.supervision.status
        troubles = [
            (status.config_problem, " The last good rules hold."),
            (status.journal_problem, ""),
        ] if status else []  # fmt: skip
        paragraphs = [
            Paragraph(with_code(said, style), line((label, "harm")), fill="band.bad")
            for trouble, effect in troubles
            if trouble
            for label, said, style in (
                (" ! ", f"{trouble.message.rstrip('.')}.{effect}", "bad"),
                ("   ", f"fix: {trouble.fix}", ""),
            )
        ]
        if narration := self.state.guide and self.state.guide():
            paragraphs.append(Paragraph(with_code(narration), line((" » ", "key")), fill="cursor"))
        return wrapped(paragraphs, width, 7)

    def _draw_footer(self, width: int) -> list[Text]:
        if self._flash:
            return [fit(self._flash, width)]
        always = _hints([("question_mark", "help"), ("q", "quit")])
        hints = list(self.hints())
        while _hints(hints).cell_len + always.cell_len + 3 > width and hints:
            hints.pop()
        return [spread(_hints(hints), always, width)]


def _hints(hints: Hints) -> Text:
    return spaced(
        *(clickable(key_hint(key_name(name), label), f"app.simulate_key({name!r})") for name, label in hints),
        gap="   ",
    )
