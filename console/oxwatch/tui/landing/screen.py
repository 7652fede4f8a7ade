"""The view in which one landing or discard is previewed, and then done or left."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from oxwatch.supervisor.landing import wording
from oxwatch.supervisor.landing.records import Landing, Wish
from oxwatch.tui.drawing.text import Paragraph, line, plain, wrapped
from oxwatch.tui.frame.previewing import PreviewScreen
from oxwatch.tui.frame.screen import Hints
from oxwatch.tui.landing import effects
from oxwatch.tui.sources.fleet import Fleet
from oxwatch.tui.sources.state import State
from oxwatch.tui.widgets.keys import key
from oxwatch.tui.widgets.page import Page


class LandingScreen(PreviewScreen[Landing]):
    """The screen that previews a landing or a discard, and carries it out on `A`.

    `A` is off until a landing's tests have run. Leaving the screen stops them.
    """

    NAME = "Land and discard"
    PREVIEWING = "Looking at the branch and its files…"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("A", "apply", "Go ahead; it works after a moment with no key"),
        key("r", "preview", "Preview it again"),
        key("escape", "back", "Cancel"),
    ]

    def __init__(self, fleet: Fleet, state: State, wish: Wish) -> None:
        super().__init__(fleet, state, wish.action)
        self._wish = wish
        self._page = Page("Preview", id="review")

    def compose_body(self) -> ComposeResult:
        yield self.headline
        yield self._page

    def take_focus(self) -> None:
        self.set_focus(self._page)

    def hints(self) -> Hints:
        return [("j", "scroll")]

    async def fetch_plan(self) -> tuple[Landing, list[Paragraph]]:
        """Ask the supervisor for the plan, and show it while a landing's tests run."""
        landing = self.state.control.landing
        plan = await landing.preview(self._wish)
        if plan.needs_tests:
            self.remark = plain("Testing the merged tree in a copy… Leaving stops the tests.", "accent")
            self.show_plan(plan, effects.paragraphs(plan))
            plan = await landing.test(self._wish)
        return plan, effects.paragraphs(plan)

    def fill(self, plan: Landing | None, paragraphs: list[Paragraph]) -> None:
        self._page.show(paragraphs)

    def describe(self, plan: Landing, width: int) -> list[Text]:
        title = line(effects.title(plan), (f", in {self.state.name}" * self.fleet.everywhere, "muted"))
        effect = [] if plan.blockers else [Paragraph(plain(wording.effect(plan)))]
        return [*wrapped([Paragraph(title)], width, 3), *wrapped(effect, width, 3)]

    def obstacle(self, plan: Landing) -> Text | None:
        return plain("Nothing was changed.", "muted") if plan.blockers or plan.is_empty else None

    @property
    def offers_retry(self) -> bool:
        """Whether `r` is among the deciding keys. It is for a blocked plan too, since blockers get mended."""
        return self.stage in ("ready", "failed") and not self.can_apply

    def undo_hint(self, plan: Landing) -> str:
        return "You can rewind this."

    def applying_status(self, plan: Landing) -> str:
        return "Merging…" if plan.into else "Saving and removing the worktree…"

    async def carry_out(self, plan: Landing) -> Text:
        done = await self.state.control.landing.apply(plan)
        if done.action == "discard":
            self.state.worktrees.forget(done.worktree)
        return line(
            ("✓ Done:", "good"), f" {wording.result(done)}. To take that back, rewind call {done.call}."
        )
