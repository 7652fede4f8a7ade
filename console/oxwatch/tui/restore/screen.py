"""The view in which one rewind or revert is previewed, and then done or left."""

from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical

from oxkit import OxError
from oxkit.text import count
from oxwatch.checkpoints.records import FileDiff, Plan, PlannedFile, Target
from oxwatch.checkpoints.wording import counts, undo_hint
from oxwatch.supervisor.records import Call
from oxwatch.tui.changes.revealing import REVEAL_KEY, may_reveal, reveal_hint
from oxwatch.tui.drawing.diffs import file_diff
from oxwatch.tui.drawing.text import Paragraph, line, plain, say, wrapped
from oxwatch.tui.frame.previewing import PreviewScreen
from oxwatch.tui.frame.screen import Hints
from oxwatch.tui.restore import effects
from oxwatch.tui.sources.fleet import Fleet
from oxwatch.tui.sources.state import State
from oxwatch.tui.widgets.keys import key
from oxwatch.tui.widgets.page import Page
from oxwatch.tui.widgets.rows import Rows


def target_of(action: Literal["rewind", "revert"], call: Call) -> Target | str:
    """Return the target for rewinding or reverting a call, or a sentence that says why it has none."""
    if call.read_only:
        return f"Call {call.id} only read, so it has no checkpoint. Choose one that may have written."
    return Target(action, (call.id,))


class RestoreScreen(PreviewScreen[Plan]):
    """The screen that previews a rewind or a revert, and carries it out on `A`.

    The preview changes only when the user presses a key, and `A` then has to wait again.
    """

    NAME = "Rewind and revert"
    PREVIEWING = "Looking at every file…"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("A", "apply", "Go ahead; it works after a moment with no key"),
        key("enter", "diff", "Show the selected file's diff"),
        key("space", "take_or_leave", "In a revert, take the selected file or leave it"),
        REVEAL_KEY,
        key("r", "preview", "Preview it again"),
        key("escape", "back", "Cancel"),
    ]

    def __init__(self, fleet: Fleet, state: State, target: Target) -> None:
        super().__init__(fleet, state, target.action)
        self._target = target
        self._files: dict[str, FileDiff] = {}
        self._unsure: dict[str, FileDiff] = {}
        self._reveal = False
        self._effects = Rows[effects.PlanRow](
            "Effect",
            lambda width: effects.effect_columns(self.plan, width),
            self._cells,
            self._redraw_detail,
            id="effects",
        )
        self._effects.titled = False
        self._warnings = Page("Mind", id="warnings")
        self._detail = Page("Diff", id="detail")
        self._review = Vertical(self._warnings, self._effects, self._detail, id="review")

    def compose_body(self) -> ComposeResult:
        yield self.headline
        yield self._review

    def _cells(self, effect: effects.PlanRow) -> dict[str, Text]:
        return effects.effect_cells(effect, self._file(effect))

    def _file(self, effect: effects.PlanRow | None) -> FileDiff | None:
        """Return the diff of a row's file, if the plan has one."""
        if isinstance(effect, effects.Staying):
            return self._unsure.get(effect.path)
        return self._files.get(effect.path) if isinstance(effect, PlannedFile) else None

    @property
    def _zoomed(self) -> bool:
        return self._review.has_class("-zoomed")

    def take_focus(self) -> None:
        listed = self._effects if self._effects.items else self._warnings
        self.set_focus(self._detail if self._zoomed else listed)

    def action_take_or_leave(self) -> None:
        """Include the selected file in the revert, or leave it out, and preview again."""
        if self.stage == "ready" and (target := effects.toggled(self._target, self._effects.selected)):
            self._target = target
            self.preview_in_place()

    def action_reveal(self) -> None:
        """Show the secrets in the diffs, or mask them again."""
        if self.stage == "ready" and (self._reveal or may_reveal(self, self.state.repository)):
            self._reveal = not self._reveal
            self.preview_in_place()

    async def fetch_plan(self) -> tuple[Plan, list[Paragraph]]:
        plan = await self.state.control.checkpoints.plan(self._target, reveal=self._reveal)
        return plan, effects.warnings(plan)

    def fill(self, plan: Plan | None, paragraphs: list[Paragraph]) -> None:
        """Fill the screen from a plan, keeping the cursor on its path."""
        self._files = {file.path: file for file in plan.diff.files} if plan else {}
        self._unsure = {file.path: file for file in plan.diff.unsure} if plan else {}
        listed, was = effects.effects_of(plan) if plan else [], getattr(self._effects.selected, "path", None)
        places = [n for n, each in enumerate(listed) if was and getattr(each, "path", None) == was]
        unlisted = plan.diff.total_files - len(plan.files) if plan else 0
        self._effects.styles.height = len(listed) + 2
        self._effects.show(listed, max(places, default=0))
        self._effects.set_footnote(f"and {count(unlisted, 'more file')}" if unlisted > 0 else "")
        self._warnings.show(paragraphs)
        self._warnings.set_class(not paragraphs, "-absent")
        self._review.set_class(not listed, "-bare").remove_class("-zoomed")
        self._redraw_detail()

    def _redraw_detail(self) -> None:
        file = self._file(self._effects.selected)
        stays = isinstance(self._effects.selected, effects.Staying)
        self._detail.set_title(
            f"From what is there now, to what {'would be if taken' if stays else 'will be'}"
        )
        self._detail.show(file_diff(file) if file else [say(("There is no diff to show for this.", "muted"))])

    def describe(self, plan: Plan, width: int) -> list[Text]:
        title = effects.title(plan, self.fleet.now())
        title = line(title, (f", in {self.state.name}" * self.fleet.everywhere, "muted"))
        return [*wrapped([Paragraph(title)], width, 3), *wrapped([Paragraph(effects.counts(plan))], width, 2)]

    def obstacle(self, plan: Plan) -> Text | None:
        if plan.conflicts:
            return plain(
                "Later edits overlap these. Nothing was changed; a rewind would take both back.", "bad"
            )
        if plan.empty and plan.left:
            return plain("None of these changes is known to be the agent's. Space takes one.", "warn")
        return plain(f"There is nothing to {plan.target.action}.", "warn") if plan.empty else None

    def undo_hint(self, plan: Plan) -> str:
        return undo_hint(plan)

    def hints(self) -> Hints:
        if self._zoomed:
            return [("escape", "back"), ("j", "scroll")]
        if not (self.plan and self._effects.items):
            return []
        return [
            *[("space", "take or leave")] * (self._target.action == "revert"),
            ("enter", "diff"),
            *reveal_hint(self.plan.diff, revealed=self._reveal),
            ("tab", "pane"),
        ]

    def applying_status(self, plan: Plan) -> str:
        return "Putting the files back…"

    def stale_status(self, error: OxError) -> str:
        return "! Stale: the files have changed since this preview. Nothing was changed."

    async def carry_out(self, plan: Plan) -> Text:
        done = await self.state.control.checkpoints.apply(plan)
        undoing = "discard it again" if done.undoes_discard else f"rewind call {done.call}"
        return line(("✓ Done.", "good"), f" It {', '.join(counts(done))}. To take that back, {undoing}.")

    def on_rows_opened(self) -> None:
        self.action_diff()

    def action_diff(self) -> None:
        """Let the selected file's diff fill the screen, or go back."""
        if self._effects.items:
            self._review.toggle_class("-zoomed")
            self.take_focus()
            self.redraw()

    async def action_back(self) -> None:
        if self._zoomed:
            self.action_diff()
        else:
            await super().action_back()
