"""What a rewind or a revert would do, the harm first."""

from rich.text import Text

from oxkit.text import count
from oxwatch.checkpoints.records import FileDiff, Obstacle, Plan, PlannedFile, RefEffect
from oxwatch.checkpoints.wording import move_line
from oxwatch.tui.drawing.columns import Column
from oxwatch.tui.drawing.diffs import file_size
from oxwatch.tui.drawing.text import Paragraph, line, plain, say, spaced, with_code
from oxwatch.tui.drawing.times import ago

Effect = PlannedFile | RefEffect

_ACTIONS = {
    "restore": ("+ restores", "good"),
    "revert": ("~ reverts", "warn"),
    "remove": ("- removes", "bad"),
}
_OBSTACLES_SHOWN = 50


def title(plan: Plan, now: float) -> Text:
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
    files = {"remove": plan.removes, "revert": plan.reverts, "restore": plan.restores}
    return spaced(
        *((f"{_ACTIONS[kind][0]} {count(n, 'file')}", _ACTIONS[kind][1]) for kind, n in files.items() if n),
        (f"→ moves {count(len(plan.refs), 'ref')}", "accent") if plan.refs else None,
        (f"{count(plan.staged, 'path')} in the index", "muted") if plan.staged else None,
        (count(plan.folders, "folder"), "muted") if plan.folders and not plan.files else None,
        gap="   ",
    )


def warnings(plan: Plan) -> list[Paragraph]:
    def listed(label: str, obstacles: list[Obstacle], style: str) -> list[Paragraph]:
        shown, more = obstacles[:_OBSTACLES_SHOWN], len(obstacles) - _OBSTACLES_SHOWN
        drawn = [Paragraph(line((o.path, "strong"), f": {o.reason}"), plain(label, style)) for o in shown]
        return drawn + [say((f"{label}and {more:,} more", style))] * (more > 0)

    return [
        *listed("✗ conflict  ", plan.conflicts, "harm"),
        *listed("! not restored  ", plan.not_restored, "warn"),
        *(Paragraph(with_code(note), plain("! ", "warn")) for note in plan.notes),
    ]


def effects_of(plan: Plan) -> list[Effect]:
    """What takes back the human's own work, or reaches a remote, comes first."""
    effects: list[Effect] = [*plan.files, *plan.refs]
    return sorted(effects, key=lambda each: not (each.yours or (isinstance(each, RefEffect) and each.remote)))


def effect_columns(width: int) -> list[Column]:
    return [Column("EFFECT", 10), Column("WHAT"), Column("SIZE", 11, right=True)]


def effect_cells(effect: Effect, file: FileDiff | None) -> dict[str, Text]:
    if isinstance(effect, RefEffect):
        yours = ("moved by you since", "harm") if effect.yours else None
        return {"EFFECT": plain("→ moves", "accent"), "WHAT": spaced(move_line(effect), yours)}
    yours = ("edited by you since", "harm") if effect.yours else None
    return {
        "EFFECT": plain(*_ACTIONS[effect.action]),
        "WHAT": spaced(effect.path, yours),
        "SIZE": file_size(file) if file else Text(),
    }
