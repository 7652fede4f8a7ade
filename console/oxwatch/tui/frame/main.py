"""The screen with the three views."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Input

from oxwatch.tui.calls.view import CallsView
from oxwatch.tui.frame.screen import Frame, Hints
from oxwatch.tui.frame.view import View
from oxwatch.tui.seals.view import SealsView
from oxwatch.tui.sources.state import State
from oxwatch.tui.survivors.view import SurvivorsView
from oxwatch.tui.widgets.keys import key
from oxwatch.tui.widgets.prompt import Prompt


class MainScreen(Frame):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "filter", "Filter the list"),
        key("escape", "back", "Go back, or clear the filter"),
    ]

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.calls = CallsView(state, self._to_change)
        self.seals = SealsView(state, self._to_call)
        self.views: tuple[View, ...] = (self.calls, self.seals, SurvivorsView(state))
        self.view_number = 0
        self._came_from: int | None = None
        self._prompt = Prompt(self._close_filter, lambda: self._close_filter(""))

    @property
    def view(self) -> View:
        return self.views[self.view_number or 0]

    def compose_body(self) -> ComposeResult:
        yield from self.views

    def compose_foot(self) -> ComposeResult:
        yield self._prompt

    def on_mount(self) -> None:
        self.show_view(0)

    def on_resize(self) -> None:
        self.call_after_refresh(self._mend_focus)

    def _mend_focus(self) -> None:
        """A smaller screen may have no room for the pane that had it."""
        if self.focused not in self.focus_chain:
            self.view.take_focus()

    def show_view(self, number: int, came_from: int | None = None) -> None:
        self._hide_prompt()
        self.view_number, self._came_from = number, came_from
        for view in self.views:
            view.set_in_sight(view is self.view)
        self.view.take_focus()
        self.redraw()

    def redraw(self) -> None:
        self.view.redraw()
        super().redraw()

    def tick(self) -> None:
        super().tick()
        self.view.tick()

    def hints(self) -> Hints:
        if self.view.zoomed or self._came_from is not None:
            return [("escape", "back"), *self.view.hints()]
        return [("escape", "clear the filter")] * bool(self.view.filter_text) + list(self.view.hints())

    def action_back(self) -> None:
        if self.view.zoomed and self._came_from is None:
            self.view.action_zoom()
        elif self._came_from is not None:
            self.view.remove_class("-zoomed")
            self.show_view(self._came_from)
        elif self.view.filter_text:
            self._close_filter("")
        else:
            self.view.take_focus()

    def action_filter(self) -> None:
        start = self.view.filter_start()
        self.view.remove_class("-zoomed")
        self.footer.display = False
        self._prompt.open("/", self.view.FILTER_EXAMPLE, value=start)

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._prompt.display:
            self.view.set_filter(event.input.value)
            self.redraw()

    def on_descendant_focus(self) -> None:
        if self._prompt.display and self.focused is not self._prompt.entry:
            self._hide_prompt()

    def _close_filter(self, text: str) -> None:
        self.view.set_filter(text)
        self.view.take_focus()
        self._hide_prompt()
        self.redraw()

    def _hide_prompt(self) -> None:
        self._prompt.display, self.footer.display = False, True

    def _to_change(self, change_id: str) -> None:
        self.seals.seek(change_id)
        self.show_view(1, came_from=0)

    def _to_call(self, call_id: int) -> None:
        self.calls.seek(call_id)
        self.show_view(0, came_from=1)
