"""The view in which one request is decided."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from time import monotonic
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.timer import Timer

from oxkit import OxError
from oxkit.text import literal
from oxwatch.supervisor.records import Request
from oxwatch.supervisor.states import RequestState
from oxwatch.tui.approval import effects, wording
from oxwatch.tui.approval.arming import BURST_SECONDS, QUIET_SECONDS, Arming
from oxwatch.tui.approval.diffs import Diffs
from oxwatch.tui.clipboard import as_json, copy
from oxwatch.tui.drawing.text import (
    Paragraph,
    clickable,
    key_hint,
    line,
    plain,
    spaced,
    spread,
    with_code,
    wrapped,
)
from oxwatch.tui.frame.screen import Frame, Hints
from oxwatch.tui.sources.state import State
from oxwatch.tui.widgets.band import Band
from oxwatch.tui.widgets.keys import key
from oxwatch.tui.widgets.page import Page
from oxwatch.tui.widgets.prompt import Prompt
from oxwatch.tui.widgets.rows import Rows


class ApprovalScreen(Frame):
    """Bound for life to the request and the preview that it was opened with."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("A", "approve", "Approve once; it works after a moment with no key"),
        key("d,x", "deny", "Deny with a reason, or revoke an unused approval"),
        key("n", "next", "Open the next request"),
        key("enter", "diff", "Show the selected change's diff"),
        key("y", "copy", "Copy the request, or a nudge for its agent"),
        key("escape", "back", "Decide later"),
    ]

    def __init__(self, state: State, request: Request) -> None:
        super().__init__(state)
        self.request, self.reviewing = request, request.id
        self.arming = Arming()
        self._preview = wording.preview_of(request)
        self._arming_timer: Timer | None = None
        self._remark = Text()
        self._decided_in: RequestState | None = None
        """The state in which a decision was sent; no second one can be, until that has changed."""
        self._answer: Callable[[str], None] = self._deny
        self._prompt = Prompt(self._answered, self._close_prompt)
        self._headline = Band(self._draw_headline, id="headline")
        self._decision = Band(self._draw_decision, id="decision")
        self._effects = Rows[effects.Effect](
            "Effect",
            partial(effects.effect_columns, self._preview),
            lambda effect: effects.effect_cells(effect, state.now()),
            self.redraw,
            id="effects",
        )
        self._effects.titled = False
        self._effects.items = effects.effects_of(self._preview)
        self._effects.styles.height = len(self._effects.items) + 2
        self._terms = Page(request.tool, id="terms")
        self._terms.show(effects.terms(request, self._preview, state.now()))
        self._detail = Page("Diff", id="detail")
        self._diffs = Diffs(Path(request.worktree), state.changed)
        self._review = Vertical(self._effects, self._terms, self._detail, id="review")
        self._review.set_class(not self._effects.items, "-bare")

    def compose_body(self) -> ComposeResult:
        yield self._headline
        yield self._review

    def compose_foot(self) -> ComposeResult:
        yield self._decision
        yield self._prompt

    def on_mount(self) -> None:
        self._take_focus()
        self.run_worker(self._diffs.task.serve())

    def on_screen_resume(self) -> None:
        self.call_after_refresh(self._painted)

    def on_screen_suspend(self) -> None:
        self.arming.hidden()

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
        self._arming_timer = self.set_timer(QUIET_SECONDS + 0.02, self._decision.redraw)
        self._decision.redraw()

    @property
    def _live(self) -> Request | None:
        live = self.state.supervision.requests.get(self.request.id)
        return live if live and live.digest == self.request.digest else None

    def _is(self, *states: RequestState) -> bool:
        """False whenever no decision can be sent."""
        live = self._live
        return bool(
            live
            and live.state in states
            and self.state.supervision.connected
            and live.state is not self._decided_in
        )

    @property
    def _zoomed(self) -> bool:
        return self._review.has_class("-zoomed")

    def redraw(self) -> None:
        super().redraw()
        self._headline.redraw()
        self._decision.redraw()
        if (effect := self._effects.selected) and (self._zoomed or not self.compact):
            title, paragraphs = self._diffs.of(effect.item)
            self._detail.entitle(title)
            self._detail.show(paragraphs)

    def tick(self) -> None:
        super().tick()
        self._headline.redraw()

    def hints(self) -> Hints:
        others = any(request.id != self.request.id for request in self.state.supervision.waiting)
        return [
            *[("escape", "back")] * self._zoomed,
            *[("enter", "diff")] * bool(self._effects.items and not self._zoomed),
            *[("n", "next request")] * others,
            *[("tab", "pane")] * bool(self._effects.items and not self._zoomed),
            ("y", "copy"),
        ]

    def _draw_headline(self, width: int) -> list[Text]:
        queue = [request.id for request in self.state.supervision.waiting]
        place = f", {queue.index(self.request.id) + 1} of {len(queue)}" if self.request.id in queue else ""
        number = plain(f"request {self.request.id}{place}", "muted")
        live = self._live
        waits = (
            wording.patience(live, self.state.now()) if live and live.state is RequestState.PENDING else ""
        )
        title, asker = effects.title(self.request, self._preview), plain(effects.asker(self.request))
        if not self.compact and title.cell_len + number.cell_len + 2 <= width:
            return [
                spread(title, number, width),
                spread(spaced(asker, (waits, "muted"), gap=" "), Text(), width),
            ]
        return [*wrapped([Paragraph(title)], width, 3), spread(asker, number, width), plain(waits, "muted")]

    def _draw_decision(self, width: int) -> list[Text]:
        return [
            text for said in (self._status(), self._keys()) for text in wrapped([Paragraph(said)], width, 4)
        ]

    def _status(self) -> Text:
        supervision, live = self.state.supervision, self._live
        if live and live.state is not RequestState.PENDING:
            return wording.standing(live, supervision.outcomes.get(live.id))
        if not supervision.connected:
            return plain("Deciding is off until the supervisor is back.", "bad")
        if live is None:
            return plain(
                "- This request has ended, or its preview has. Nothing here can be approved.", "warn"
            )
        return self._remark

    def _keys(self) -> Text:
        if self._prompt.display:
            verb = "denies" if self._answer == self._deny else "approves"
            return spaced(key_hint("Enter", verb), key_hint("Esc", "cancels"), gap="    ")
        later = clickable(
            key_hint("Esc", "later" if self._is(RequestState.PENDING) else "back"), "screen.back"
        )
        if self._is(RequestState.APPROVED):
            return spaced(clickable(key_hint("x", "revoke"), "screen.deny"), later, gap="    ")
        if not self._is(RequestState.PENDING):
            return later
        name = self._preview.name_to_type
        label = f" approve once (then type: {name})" if name else " approve once"
        # Only this key has no click. The two forms are equally wide, so that arming moves nothing.
        armed = self.arming.armed(monotonic())
        approve = line((" A ", "chip.warn"), (label, "strong")) if armed else plain(f"(A){label}", "muted")
        return spaced(
            approve, clickable(key_hint("d", "deny with a reason"), "screen.deny"), later, gap="    "
        )

    def _remark_that(self, text: str, style: str = "warn") -> None:
        self._remark = with_code(text, style)
        self._decision.redraw()

    def action_approve(self) -> None:
        if not self._is(RequestState.PENDING):
            return
        if not self.arming.spend():
            self._remark_that("Not approved: A works after a moment with no key. Press it again.")
        elif name := self._preview.name_to_type:
            self._ask(self._confirm, f"Type {name} to approve:", "", pasting=False)
        else:
            self._send(self._approve_unless_pasted)

    async def _approve_unless_pasted(self) -> None:
        await asyncio.sleep(2 * BURST_SECONDS)
        # Keys that were read meanwhile may still be queued.
        if self.app.call_later((handled := asyncio.Event()).set):
            await handled.wait()
        if self.arming.burst:
            raise OxError("pasted", "Not approved: that A came with other keys", fix="press it alone")
        await self._approve()

    def _confirm(self, typed: str) -> None:
        if not self._preview.is_confirmed_by(typed):
            self._remark_that(f"Not approved: that is not {self._preview.name_to_type}.")
            return
        self._close_prompt()
        if self._is(RequestState.PENDING):
            self._send(partial(self._approve, typed))

    async def _approve(self, typed: str = "") -> None:
        await self.state.control.approve(self.request.id, self.request.digest, typed)

    def action_deny(self) -> None:
        if self._is(RequestState.PENDING):
            self._ask(self._deny, "Reason:", f"{self.request.agent} reads this; it may be empty")
        elif self._is(RequestState.APPROVED):
            self._send(partial(self.state.control.deny, self.request.id, wording.REVOKED))

    def _deny(self, reason: str) -> None:
        self._close_prompt()
        if self._is(RequestState.PENDING, RequestState.APPROVED):
            self._send(partial(self.state.control.deny, self.request.id, reason.strip() or None))

    def _send(self, decide: Callable[[], Awaitable[object]]) -> None:
        app = self.app

        async def send() -> None:
            try:
                await decide()
            except OxError as error:
                self._decided_in = None
                self._remark_that(f"{error.message}; {error.fix}.", "bad")
                if not self.is_attached:
                    app.notify(literal(error.message), severity="error", markup=False)

        self._decided_in = self._live.state if self._live else None
        self._remark_that("Sending your decision…", "muted")
        # The application's worker, since a decision that was made holds when the user leaves this view.
        app.run_worker(send())

    def _ask(
        self, answer: Callable[[str], None], label: str, placeholder: str, *, pasting: bool = True
    ) -> None:
        self._answer, self.footer.display = answer, False
        self._prompt.open(label, placeholder, pasting=pasting)
        self._remark_that("")

    def on_descendant_focus(self) -> None:
        if self._prompt.display and self.focused is not self._prompt.entry:
            self._close_prompt()

    def _answered(self, text: str) -> None:
        self._answer(text)

    def _close_prompt(self) -> None:
        self._take_focus()
        self._prompt.display, self.footer.display = False, True
        self._remark_that("")

    def _take_focus(self) -> None:
        self.set_focus(
            self._detail if self._zoomed else self._effects if self._effects.items else self._terms
        )

    def on_rows_opened(self) -> None:
        self.action_diff()

    def action_diff(self) -> None:
        if self._effects.items:
            self._review.toggle_class("-zoomed")
            self._take_focus()
            self.redraw()

    async def action_back(self) -> None:
        if self._zoomed:
            self.action_diff()
        else:
            await self.app.pop_screen()

    async def action_next(self) -> None:
        others = [request.id for request in self.state.supervision.waiting if request.id != self.request.id]
        if others:
            following = next((id for id in others if id > self.request.id), others[0])
            await self.app.run_action(f"open_request({following})")
        else:
            self.flash("No other request is waiting.")

    def action_copy(self) -> None:
        if (live := self._live) and live.state is RequestState.APPROVED:
            copy(self.app, wording.nudge(live))
            self.flash(f"Copied a nudge: paste it to {live.agent}.", "good")
        else:
            copy(self.app, as_json(self.request))
            self.flash("Copied the request.", "good")
