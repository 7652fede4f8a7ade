"""What the four views have in common."""

from collections.abc import Sequence
from typing import Any, ClassVar, cast

from textual.containers import Vertical

from oxkit import OxError
from oxwatch.tui.clipboard import copy
from oxwatch.tui.drawing.text import BLANK, Paragraph, failure, say, with_code
from oxwatch.tui.frame.screen import Frame, Hints
from oxwatch.tui.query import Query, parse_query
from oxwatch.tui.sources.fleet import Fleet
from oxwatch.tui.sources.state import State
from oxwatch.tui.widgets.page import Page
from oxwatch.tui.widgets.rows import Rows


class View(Vertical):
    """A list that can be filtered, and more about its selected row. Zoomed, that has the view to itself."""

    NAME: ClassVar[str]
    FILTER_KEYS: ClassVar[Sequence[str]]
    FILTER_EXAMPLE: ClassVar[str]
    rows: Rows[Any]

    def __init__(self, fleet: Fleet) -> None:
        super().__init__()
        self.fleet = fleet
        self.filter_text = ""
        self.filter = Query()
        self.filter_error: OxError | None = None

    @property
    def frame(self) -> Frame:
        return cast(Frame, self.screen)

    @property
    def zoomed(self) -> bool:
        return self.has_class("-zoomed")

    def redraw(self) -> None:
        raise NotImplementedError

    def hints(self) -> Hints:
        raise NotImplementedError

    async def action_open(self) -> None:
        raise NotImplementedError

    def tick(self) -> None:
        """A second has passed."""

    def set_in_sight(self, in_sight: bool) -> None:
        self.display = in_sight

    def filter_start(self) -> str:
        return self.filter_text

    def set_filter(self, text: str) -> None:
        self.filter_text = text.strip()
        try:
            self.filter_changed(parse_query(text, self.FILTER_KEYS))
            self.filter_error = None
        except OxError as error:
            self.filter_error = error

    def filter_changed(self, query: Query) -> None:
        self.filter = query

    def list_title(self, name: str) -> str:
        return f"{name}  / {self.filter_text}" if self.filter_text else name

    def no_match(self, total: int) -> list[Paragraph]:
        if self.filter_error:
            return [*failure(self.filter_error), BLANK, say(("Esc clears.", "muted"))]
        return [say((f"0 of {total:,} match.", "strong"), " Esc clears.")]

    def action_zoom(self) -> None:
        if self.rows.items or self.zoomed:
            self.toggle_class("-zoomed")
            self.take_focus()
            self.frame.redraw()

    def take_focus(self) -> None:
        raise NotImplementedError

    async def on_rows_opened(self) -> None:
        await self.action_open()

    def copy(self, text: str, what: str) -> None:
        copy(self.app, text)
        self.frame.flash(f"Copied {what}.", "good")


class RepositoryView(View):
    """A view of one repository, with a page of detail."""

    def __init__(self, fleet: Fleet, state: State) -> None:
        super().__init__(fleet)
        self.state = state
        self.detail = Page(id="detail")

    @property
    def shows_detail(self) -> bool:
        return self.zoomed or not self.frame.compact

    def list_title(self, name: str) -> str:
        return super().list_title(f"{name} in {self.state.name}" if self.fleet.everywhere else name)

    def take_focus(self) -> None:
        self.screen.set_focus(self.detail if self.zoomed else self.rows)


def empty(headline: str, advice: str) -> list[Paragraph]:
    return [say((headline, "strong"), " ", with_code(advice))]
