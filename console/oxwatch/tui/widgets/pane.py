"""A bordered, scrolling part of a view."""

from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView

from oxkit.text import literal


class Pane(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = False

    def __init__(self, title: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self._heading = self._note = ""
        self.entitle(title)

    @property
    def room(self) -> int:
        """The scrollbar's column is always set aside, so that its arrival moves nothing."""
        return max(1, self.size.width - 1)

    @property
    def in_focus(self) -> bool:
        """`has_focus` changes only after a message, and the next key may come first."""
        return self.screen.focused is self

    def set_length(self, lines: int) -> None:
        """Assigning `virtual_size` would lay out the whole screen again, which only a growing pane needs."""
        if (size := Size(0, lines)) != self.virtual_size:
            self.set_reactive(Pane.virtual_size, size)
            self._scroll_update(size)

    def entitle(self, title: str) -> None:
        if title != self._heading:
            # A border's title is read as markup unless it is Content.
            self._heading, self.border_title = title, Content(literal(title))

    def annotate(self, note: str) -> None:
        if note != self._note:
            self._note, self.border_subtitle = note, Content(literal(note))
