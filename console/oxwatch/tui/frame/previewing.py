"""The base of the screens that preview a plan, and then carry it out."""

from typing import Generic, Literal, TypeVar

from rich.text import Text

from oxkit import OxError
from oxwatch.tui.drawing.text import Paragraph, clickable, failure, key_hint, plain, spaced
from oxwatch.tui.frame.armed import ArmedScreen
from oxwatch.tui.sources.fleet import Fleet
from oxwatch.tui.sources.state import State
from oxwatch.tui.widgets.band import Band

PlanT = TypeVar("PlanT")


class PreviewScreen(ArmedScreen, Generic[PlanT]):
    """Fetches a plan from the supervisor, shows it, and carries it out when `A` is pressed deliberately.

    `stage` goes from `previewing` to `ready`, and on `A` to `applying` and `done`. After `failed`, `r`
    previews again. A subclass fetches, draws and applies its own kind of plan.
    """

    PREVIEWING: str
    """The status while the plan is fetched."""

    def __init__(self, fleet: Fleet, state: State, action: str) -> None:
        """`action` is the word beside `A`, such as `land`."""
        super().__init__(fleet)
        self.state, self._action = state, action
        self.plan: PlanT | None = None
        self.stage: Literal["previewing", "ready", "applying", "done", "failed"] = "failed"
        self.headline = Band(self._draw_headline, id="headline")

    async def fetch_plan(self) -> tuple[PlanT, list[Paragraph]]:
        """Ask the supervisor for the plan, and return it with the text to show."""
        raise NotImplementedError

    def fill(self, plan: PlanT | None, paragraphs: list[Paragraph]) -> None:
        """Put a plan and its text into the widgets. With no plan, the text is empty or an error."""
        raise NotImplementedError

    def describe(self, plan: PlanT, width: int) -> list[Text]:
        """Draw the headline of a plan."""
        raise NotImplementedError

    def obstacle(self, plan: PlanT) -> Text | None:
        """Return the status that is shown if the plan cannot be carried out, or None if it can."""
        raise NotImplementedError

    def undo_hint(self, plan: PlanT) -> str:
        """Say how the plan could be taken back afterwards."""
        raise NotImplementedError

    def applying_status(self, plan: PlanT) -> str:
        """Return the status while the plan is carried out."""
        raise NotImplementedError

    async def carry_out(self, plan: PlanT) -> Text:
        """Have the supervisor carry out the plan, and return the status that says what was done."""
        raise NotImplementedError

    def stale_status(self, error: OxError) -> str:
        """Return the status for a plan that was refused, because things changed after its preview."""
        return f"! Stale: {error.message}; {error.fix}."

    @property
    def can_apply(self) -> bool:
        is_ready = self.stage == "ready" and self.state.supervision.connected
        return is_ready and self.plan is not None and self.obstacle(self.plan) is None

    @property
    def offers_retry(self) -> bool:
        """Whether `r` is among the deciding keys."""
        return self.stage == "failed"

    def on_mount(self) -> None:
        self.action_preview()

    def action_preview(self) -> None:
        if self.stage in ("ready", "failed"):
            self.stage = "previewing"
            self.show_plan(None, [])
            self.preview_in_place()

    def preview_in_place(self) -> None:
        """Fetch a new plan, and leave the screen as it is until that comes. `A` is off meanwhile."""
        self.stage = "previewing"
        self.show_remark(self.PREVIEWING, "muted")
        self.run_worker(self._preview())

    async def _preview(self) -> None:
        try:
            plan, paragraphs = await self.fetch_plan()
        except OxError as error:
            self.stage, self.remark = "failed", plain("Nothing was changed.", "muted")
            self.show_plan(None, failure(error))
        else:
            self.stage, self.remark = "ready", Text()
            self.arm_once_drawn()
            self.show_plan(plan, paragraphs)

    def show_plan(self, plan: PlanT | None, paragraphs: list[Paragraph]) -> None:
        self.plan = plan
        self.fill(plan, paragraphs)
        self.take_focus()
        self.redraw()

    def redraw(self) -> None:
        super().redraw()
        self.headline.redraw()

    def _draw_headline(self, width: int) -> list[Text]:
        if self.plan is None:
            return [plain(self._action.upper(), "strong")]
        return self.describe(self.plan, width)

    def status_line(self) -> Text:
        if self.stage != "ready" or self.plan is None:
            return self.remark
        if not self.state.supervision.connected:
            return plain("This is off until the supervisor is back.", "bad")
        return self.obstacle(self.plan) or self.remark or plain(self.undo_hint(self.plan), "muted")

    def deciding_keys(self) -> Text:
        return spaced(
            self.armed_key("A", self._action) if self.can_apply else None,
            clickable(key_hint("r", "preview again"), "screen.preview") if self.offers_retry else None,
            clickable(key_hint("Esc", "cancel" if self.can_apply else "back"), "screen.back"),
            gap="    ",
        )

    def action_apply(self) -> None:
        if self.can_apply and self.plan and self.is_deliberate("A", "Not done"):
            self.stage = "applying"
            self.show_remark(self.applying_status(self.plan), "muted")
            # The application's worker, since it goes on when the user leaves this view.
            self.app.run_worker(self._apply(self.plan))

    async def _apply(self, plan: PlanT) -> None:
        """Carry out the plan unless the key was pasted, and show the result."""
        app = self.app
        try:
            await self.refuse_if_pasted("A", "Not done")
            self.remark = await self.carry_out(plan)
        except OxError as error:
            self.stage = "ready" if error.kind == "pasted" else "failed"
            self.show_failure(app, error, self.stale_status(error) if error.kind == "stale" else None)
        else:
            self.stage = "done"
            self.decision.redraw()

    async def action_back(self) -> None:
        await self.app.pop_screen()
