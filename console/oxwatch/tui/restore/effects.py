"""What a rewind or a revert would do, the harm first."""

from dataclasses import dataclass, replace

from rich.text import Text

from oxkit.text import count
from oxwatch.checkpoints.records import FileDiff, Obstacle, Plan, PlannedFile, RefEffect, Target
from oxwatch.checkpoints.wording import move_line, ownership_warning
from oxwatch.tui.drawing.columns import Column
from oxwatch.tui.drawing.diffs import file_size
from oxwatch.tui.drawing.text import Paragraph, line, plain, say, spaced, with_code
from oxwatch.tui.drawing.times import ago


@dataclass(frozen=True)
class Staying:
    """A path that a revert leaves as it is."""

    path: str
    reason: str
    can_be_taken: bool = True


PlanRow = PlannedFile | RefEffect | Staying

_ACTIONS = {
    "restore": ("+ restores", "good"),
    "revert": ("~ reverts", "warn"),
    "remove": ("- removes", "bad"),
}
_OBSTACLES_SHOWN = 50


def title(plan: Plan, now: float) -> Text:
    """Draw a plan's headline: its worst harm, and what it rewinds or reverts."""
    action, _, rest = plan.title.partition(" ")
    remote = next((move.remote for move in plan.refs if move.remote), None)
    harms = [
        "CANNOT BE DONE" if plan.conflicts else None,
        f"TAKES BACK your edits to {count(plan.yours, 'file')}" if plan.yours else None,
        f"PUSHES to {remote}" if remote else None,
    ]
    harm = next(filter(None, harms), None)
    said = line((f"{action.upper()} ", "strong"), with_code(rest), (f", {ago(plan.since, now)}", "muted"))
    return spaced((f" {harm} ", "chip.bad") if harm else None, said)


def counts(plan: Plan) -> Text:
    """Draw how many files a plan removes, reverts and restores, and how many refs it moves."""
    files = {"remove": plan.removes, "revert": plan.reverts, "restore": plan.restores}
    return spaced(
        *((f"{_ACTIONS[kind][0]} {count(n, 'file')}", _ACTIONS[kind][1]) for kind, n in files.items() if n),
        (f"→ moves {count(len(plan.refs), 'ref')}", "accent") if plan.refs else None,
        (f"{count(plan.staged, 'path')} in the index", "muted") if plan.staged else None,
        (f"? leaves {len(plan.left):,} that may be yours", "warn") if plan.left else None,
        (count(plan.folders, "folder"), "muted") if plan.folders and not plan.files else None,
        gap="   ",
    )


def warnings(plan: Plan) -> list[Paragraph]:
    """Draw a plan's conflicts, what it cannot restore, and its notes."""

    def listed(label: str, obstacles: list[Obstacle], style: str) -> list[Paragraph]:
        shown, more = obstacles[:_OBSTACLES_SHOWN], len(obstacles) - _OBSTACLES_SHOWN
        drawn = [Paragraph(line((o.path, "strong"), f": {o.reason}"), plain(label, style)) for o in shown]
        return drawn + [say((f"{label}and {more:,} more", style))] * (more > 0)

    return [
        *listed("✗ conflict  ", plan.conflicts, "harm"),
        *listed("! not restored  ", plan.not_restored * (plan.target.action == "rewind"), "warn"),
        *(Paragraph(with_code(note), plain("! ", "warn")) for note in plan.notes),
    ]


def effects_of(plan: Plan) -> list[PlanRow]:
    """List a plan's rows. What takes back the user's own work, or reaches a remote, comes first."""
    effects: list[PlannedFile | RefEffect] = [*(file for file in plan.files if not file.unsure), *plan.refs]
    effects.sort(key=lambda each: not (each.yours or (isinstance(each, RefEffect) and each.remote)))
    if plan.target.action == "rewind":
        return [*effects]
    # The unsure ones keep their places as they are taken and left.
    unsure: list[PlannedFile | Staying] = [file for file in plan.files if file.unsure]
    unsure += [Staying(each.path, each.reason) for each in plan.left]
    return [
        *effects,
        *(Staying(path, "left, as you chose") for path in plan.target.skip),
        *sorted(unsure, key=lambda each: each.path),
        *(Staying(each.path, f"stays: {each.reason}", can_be_taken=False) for each in plan.not_restored),
    ]


def toggled(target: Target, effect: PlanRow | None) -> Target | None:
    """Return the revert with this file included if it was left out, or left out if it was included.

    Return None if the row offers no such choice.
    """
    if target.action == "rewind" or not isinstance(effect, PlannedFile | Staying):
        return None
    if effect.path in (*target.skip, *target.also):
        skip, also = (tuple(p for p in paths if p != effect.path) for paths in (target.skip, target.also))
        return replace(target, skip=skip, also=also)
    if isinstance(effect, PlannedFile):
        return replace(target, skip=(*target.skip, effect.path))
    return replace(target, also=(*target.also, effect.path)) if effect.can_be_taken else None


def effect_columns(plan: Plan | None, width: int) -> list[Column]:
    if plan is None or plan.target.action == "rewind":
        return [Column("EFFECT", 10), Column("WHAT"), Column("SIZE", 11, right=True)]
    paths = [len(each.path) for each in plan.files] + [
        len(each.path) for each in plan.left + plan.not_restored
    ]
    name_width = min(max([24 if plan.refs else 12, *paths]), width * 2 // 5)
    return [Column("TAKEN", 3), Column("PATH", name_width), Column("SIZE", 9, right=True), Column("WHY")]


def effect_cells(effect: PlanRow, file: FileDiff | None) -> dict[str, Text]:
    size = file_size(file) if file else Text()
    if isinstance(effect, Staying):
        mark, style = ("[ ]", "warn") if effect.can_be_taken else (" -", "muted")
        return {
            "TAKEN": plain(mark, style),
            "PATH": plain(effect.path),
            "SIZE": size,
            "WHY": plain(effect.reason, style),
        }
    if isinstance(effect, RefEffect):
        yours = ("moved by you since", "harm") if effect.yours else None
        name, _, move = move_line(effect).rpartition(": ")
        return {
            "EFFECT": plain("→ moves", "accent"),
            "WHAT": spaced(move_line(effect), yours),
            "TAKEN": plain(" →", "accent"),
            "PATH": plain(name),
            "WHY": plain(f"moves {move}", "accent"),
        }
    action = {"restore": "comes back", "remove": "goes"}.get(effect.action)
    why = plain(", ".join(filter(None, [action, effect.reason])), "harm" if effect.unsure else "muted")
    return {
        "EFFECT": plain(*_ACTIONS[effect.action]),
        "WHAT": spaced(
            effect.path, (ownership_warning(effect), "harm") if ownership_warning(effect) else None
        ),
        "TAKEN": plain("[x]", "good"),
        "PATH": plain(effect.path),
        "SIZE": size,
        "WHY": why,
    }
