"""The view in which one request is decided."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical

from oxkit import OxError
from oxwatch.supervisor.records import Request
from oxwatch.supervisor.states import RequestState
from oxwatch.tui.agents.terminals import go_to_terminal
from oxwatch.tui.approval import effects, prompts, wording
from oxwatch.tui.approval.diffs import Diffs
from oxwatch.tui.clipboard import as_json, copy
from oxwatch.tui.drawing.text import (
    Paragraph,
    clickable,
    key_hint,
    plain,
    spaced,
    spread,
    wrapped,
)
from oxwatch.tui.frame.armed import ArmedScreen
from oxwatch.tui.frame.screen import Hints
from oxwatch.tui.sources.fleet import Fleet
from oxwatch.tui.sources.state import State
from oxwatch.tui.widgets.band import Band
from oxwatch.tui.widgets.keys import key
from oxwatch.tui.widgets.page import Page
from oxwatch.tui.widgets.rows import Rows


class ApprovalScreen(ArmedScreen):
    """The screen on which the user approves, denies or answers one request.

    It stays bound to the request and the preview with which it was opened.
    """

    NAME = "Approval"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("A", "approve", "Approve once, or answer a question; it works after a moment with no key"),
        key("S", "approve('S')", "Approve, and let the session repeat this kind of call"),
        key("d,x", "deny", "Deny with a reason, or revoke an unused approval"),
        key("J", "terminal", "Go to the agent's own terminal"),
        key("n", "next", "Open the next request"),
        key("enter", "diff", "Show the selected change's diff"),
        key("y", "copy", "Copy the request, or a nudge for its agent"),
        key("escape", "back", "Decide later"),
    ]

    def __init__(self, fleet: Fleet, state: State, request: Request) -> None:
        super().__init__(fleet)
        self.state, self.request, self.reviewing = state, request, (state, request.id)
        self._preview = wording.preview_of(request)
        self._decided_in: RequestState | None = None
        """The state in which a decision was sent; no second one can be, until that has changed."""
        self._headline = Band(self._draw_headline, id="headline")
        self._effects = Rows[effects.PreviewRow](
            "Effect",
            partial(effects.effect_columns, self._preview),
            lambda effect: effects.effect_cells(effect, state.now()),
            self.redraw,
            id="effects",
        )
        self._effects.titled = False
        self._effects.items = effects.effects_of(self._preview)
        self._effects.styles.height = len(self._effects.items) + 2
        self._terms = Page("question" if request.questions else request.tool, id="terms")
        is_prompt = request.source == "client"
        self._terms.show(
            prompts.prompt_terms(request) if is_prompt else effects.terms(request, self._preview, state.now())
        )
        self._detail = Page("Diff", id="detail")
        self._diffs = Diffs(Path(request.worktree), state.changed)
        self._review = Vertical(self._effects, self._terms, self._detail, id="review")
        self._review.set_class(not self._effects.items, "-bare")

    def compose_body(self) -> ComposeResult:
        yield self._headline
        yield self._review

    def on_mount(self) -> None:
        self.take_focus()
        self.run_worker(self._diffs.task.serve())

    @property
    def _live(self) -> Request | None:
        """The request as it is now, or None if it is gone or its preview has changed."""
        live = self.state.supervision.requests.get(self.request.id)
        return live if live and live.digest == self.request.digest else None

    def _is(self, *states: RequestState) -> bool:
        """Tell whether the request is in one of these states, and a decision can be sent now."""
        live = self._live
        return bool(
            live
            and live.state in states
            and not live.is_for_terminal
            and self.state.supervision.connected
            and live.state is not self._decided_in
        )

    @property
    def _zoomed(self) -> bool:
        return self._review.has_class("-zoomed")

    def redraw(self) -> None:
        super().redraw()
        self._headline.redraw()
        if (effect := self._effects.selected) and (self._zoomed or not self.compact):
            title, paragraphs = self._diffs.of(effect.item)
            self._detail.set_title(title)
            self._detail.show(paragraphs)

    def tick(self) -> None:
        super().tick()
        self._headline.redraw()

    def hints(self) -> Hints:
        others = any(each.key != self.reviewing for each in self.fleet.waiting)
        return [
            *[("escape", "back")] * self._zoomed,
            *[("enter", "diff")] * bool(self._effects.items and not self._zoomed),
            *[("n", "next request"), ("L", "list")] * others,
            *[("tab", "pane")] * bool(self._effects.items and not self._zoomed),
            *[("J", "its terminal")] * (self.request.source == "client"),
            ("y", "copy"),
        ]

    def _draw_headline(self, width: int) -> list[Text]:
        queue = [each.key for each in self.fleet.waiting]
        place = f", {queue.index(self.reviewing) + 1} of {len(queue)}" if self.reviewing in queue else ""
        number = plain(f"request {self.request.id}{place}", "muted")
        live = self._live
        waits = (
            wording.waiting_time(live, self.state.now())
            if live and live.state is RequestState.PENDING
            else ""
        )
        is_prompt = self.request.source == "client"
        title = (
            prompts.prompt_title(self.request) if is_prompt else effects.title(self.request, self._preview)
        )
        asker = plain(effects.asker(self.request, self.fleet.place(self.state, self.request.worktree)))
        if not self.compact and title.cell_len + number.cell_len + 2 <= width:
            return [
                spread(title, number, width),
                spread(spaced(asker, (waits, "muted"), gap=" "), Text(), width),
            ]
        return [*wrapped([Paragraph(title)], width, 3), spread(asker, number, width), plain(waits, "muted")]

    def status_line(self) -> Text:
        supervision, live = self.state.supervision, self._live
        if live and live.state is not RequestState.PENDING:
            return wording.outcome(live, supervision.outcomes.get(live.id))
        if not supervision.connected:
            return plain("Deciding is off until the supervisor is back.", "bad")
        if live is None:
            return plain(
                "- This request has ended, or its preview has. Nothing here can be approved.", "warn"
            )
        if live.is_for_terminal:
            return plain(f"Only {live.agent}'s own terminal can answer this.", "warn")
        return self.remark or wording.recovery(self._preview)

    def deciding_keys(self) -> Text:
        if self.prompt.display:
            verb = (
                "denies" if self.answer == self._deny else "answers" if self.request.questions else "approves"
            )
            return spaced(key_hint("Enter", verb), key_hint("Esc", "cancels"), gap="    ")
        later = clickable(
            key_hint("Esc", "later" if self._is(RequestState.PENDING) else "back"), "screen.back"
        )
        if self._is(RequestState.APPROVED):
            return spaced(clickable(key_hint("x", "revoke"), "screen.deny"), later, gap="    ")
        if (live := self._live) and live.state is RequestState.PENDING and live.is_for_terminal:
            return spaced(clickable(key_hint("J", "go there"), "screen.terminal"), later, gap="    ")
        if not self._is(RequestState.PENDING):
            return later
        name = self._preview.name_to_type
        verb = "answer" if self.request.questions else "approve once"
        return spaced(
            self.armed_key("A", f"approve once (then type: {name})" if name else verb),
            self.armed_key("S", "for the session") if wording.can_grant(self.request) else None,
            clickable(key_hint("d", "deny with a reason"), "screen.deny"),
            later,
            gap="    ",
        )

    def action_approve(self, key: str = "A") -> None:
        """Approve once for `A`, or for the session for `S`, after asking for any answer or name."""
        if not (self._is(RequestState.PENDING) and self.is_deliberate(key, "Not approved")):
            return
        if key == "S" and not wording.can_grant(self.request):
            self.show_remark("Not approved: this can be approved only once, with A.")
        elif self.request.questions:
            self._ask_question([])
        elif name := self._preview.name_to_type:
            self._ask(partial(self._confirm, key), f"Type {name} to approve:", "", pasting=False)
        else:
            self._send(partial(self._approve_unless_pasted, key))

    def _ask_question(self, answers: list[str]) -> None:
        """Ask for the next answer, and send them all after the last."""
        questions = self.request.questions or []

        def take(typed: str) -> None:
            if not typed.strip():
                return
            given = [*answers, prompts.chosen(questions[len(answers)], typed)]
            if len(given) < len(questions):
                self._ask_question(given)
                return
            self.close_prompt()
            if self._is(RequestState.PENDING):
                self._send(partial(self.state.control.answer, self.request.id, self.request.digest, given))

        label = f"Answer {len(answers) + 1} of {len(questions)}:" if len(questions) > 1 else "Answer:"
        self._ask(take, label, "a choice's letter, or your own words", pasting=False)

    def action_terminal(self) -> None:
        if row := next(
            (r for r in self.state.supervision.sessions if r.name == self.request.caller_name), None
        ):
            self.attempt(go_to_terminal(row))

    async def _approve_unless_pasted(self, key: str) -> None:
        await self.refuse_if_pasted(key, "Not approved")
        await self._approve(key)

    def _confirm(self, key: str, typed: str) -> None:
        """Approve if the user has typed the name that the preview asks for."""
        if not self._preview.is_confirmed_by(typed):
            self.show_remark(f"Not approved: that is not {self._preview.name_to_type}.")
            return
        self.close_prompt()
        if self._is(RequestState.PENDING):
            self._send(partial(self._approve, key, typed))

    async def _approve(self, key: str, typed: str = "") -> None:
        await self.state.control.approve(self.request.id, self.request.digest, typed, for_session=key == "S")

    def action_deny(self) -> None:
        """Ask for a reason and deny the request, or revoke its unused approval."""
        if self._is(RequestState.PENDING):
            self._ask(self._deny, "Reason:", f"{self.request.agent} reads this; it may be empty")
        elif self._is(RequestState.APPROVED):
            self._send(partial(self.state.control.deny, self.request.id, wording.REVOKED))

    def _deny(self, reason: str) -> None:
        self.close_prompt()
        if self._is(RequestState.PENDING, RequestState.APPROVED):
            self._send(partial(self.state.control.deny, self.request.id, reason.strip() or None))

    def _send(self, decide: Callable[[], Awaitable[object]]) -> None:
        """Send a decision to the supervisor in the background, and show any error."""
        app = self.app

        async def send() -> None:
            try:
                await decide()
            except OxError as error:
                self._decided_in = None
                self.show_failure(app, error)

        self._decided_in = self._live.state if self._live else None
        self.show_remark("Sending your decision…", "muted")
        # The application's worker, since a decision that was made holds when the user leaves this view.
        app.run_worker(send())

    def _ask(
        self, answer: Callable[[str], None], label: str, placeholder: str, *, pasting: bool = True
    ) -> None:
        """Open a text prompt, and clear the last message."""
        self.ask(label, placeholder, answer, pasting=pasting)
        self.show_remark("")

    def hide_prompt(self) -> None:
        super().hide_prompt()
        self.show_remark("")

    def take_focus(self) -> None:
        self.set_focus(
            self._detail if self._zoomed else self._effects if self._effects.items else self._terms
        )

    def on_rows_opened(self) -> None:
        self.action_diff()

    def action_diff(self) -> None:
        """Let the selected row's diff fill the screen, or go back."""
        if self._effects.items:
            self._review.toggle_class("-zoomed")
            self.take_focus()
            self.redraw()

    async def action_back(self) -> None:
        if self._zoomed:
            self.action_diff()
        else:
            await self.app.pop_screen()

    async def action_next(self) -> None:
        """Open the next waiting request."""
        if others := [each for each in self.fleet.waiting if each.key != self.reviewing]:
            following = next((e for e in others if e.request.created >= self.request.created), others[0])
            await self.open_request(*following.key)
        else:
            self.flash("No other request is waiting.")

    def action_copy(self) -> None:
        if (live := self._live) and live.state is RequestState.APPROVED:
            copy(self.app, wording.nudge(live))
            self.flash(f"Copied a nudge: paste it to {live.agent}.", "good")
        else:
            copy(self.app, as_json(self.request))
            self.flash("Copied the request.", "good")
