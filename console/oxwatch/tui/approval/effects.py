"""What a request would do, the harm first."""

from dataclasses import dataclass

from rich.text import Text

from oxkit.changes import name_of
from oxkit.preview import Kind, LostFile, Preview, PreviewedChange, Push, Undo
from oxwatch.client.events import SHELL
from oxwatch.supervisor.records import Request
from oxwatch.tui.approval.wording import brief, can_grant
from oxwatch.tui.drawing.changes import commit_move, ref_moves, seal_word, size_of
from oxwatch.tui.drawing.columns import Column
from oxwatch.tui.drawing.text import BLANK, Paragraph, labelled, line, plain, say, spaced, subject, with_code
from oxwatch.tui.drawing.times import ago
from oxwatch.tui.drawing.values import fields
from oxwatch.tui.sources.changes import moment_of

_KINDS: dict[Kind, tuple[str, str]] = {
    "lost": ("✗ LOST", "harm"),
    "files": ("✗ LOST", "harm"),
    "rewritten": ("~ rewritten", "warn"),
    "sent": ("+ sent", "good"),
}
_LABEL = 11


@dataclass(frozen=True)
class PreviewRow:
    """A row of a request's preview: a change or a file, and what would happen to it.

    A row with no item stands for those that the preview left out.
    """

    kind: Kind
    item: PreviewedChange | LostFile | None
    count: int = 0
    """On a kind's first row, how many there are; on a row with no item, how many more."""


def effects_of(preview: Preview) -> list[PreviewRow]:
    """Return a preview's rows: what is lost, then what is rewritten, then what is sent."""
    effects = []
    for kind in _KINDS:
        items, total = getattr(preview, kind), preview.total(kind)
        effects += [PreviewRow(kind, item, 0 if number else total) for number, item in enumerate(items)]
        if more := preview.unlisted(kind):
            effects.append(PreviewRow(kind, None, more))
    return effects


def effect_columns(preview: Preview, width: int) -> list[Column]:
    label = max(
        len(f"{_KINDS[kind][0]} {preview.total(kind)}")
        for kind in _KINDS
        if preview.total(kind) or kind == "lost"
    )
    ids = [
        Column("EFFECT", label),
        Column("CHANGE", 10 if preview.files else 8),
        Column("BY", 8 if width < 90 else 14),
    ]
    return [*ids, *[Column("WHEN", 8)] * (width >= 90), Column("WHAT"), Column("SIZE", 11, right=True)]


def effect_cells(effect: PreviewRow, now: float) -> dict[str, Text]:
    word, style = _KINDS[effect.kind]
    item = effect.item
    if item is None:
        return {"WHAT": plain(f"… and {effect.count:,} more", style)}
    label = plain(f"{word} {effect.count}" if effect.count else word[0], style)
    if isinstance(item, LostFile):
        return {
            "EFFECT": label,
            "CHANGE": plain(item.status, "muted"),
            "WHAT": plain(item.path),
            "SIZE": size_of(item),
        }
    if effect.kind == "rewritten" and item.same_patch is not None:
        remark = plain("same patch", "muted") if item.same_patch else plain("new patch", "warn")
    else:
        remark = seal_word(item.seal) if effect.kind == "sent" else size_of(item)
    return {
        "EFFECT": label,
        "CHANGE": plain(item.short, "accent"),
        "BY": plain(item.seal.via or item.author.name),
        "WHEN": plain(ago(moment, now) if (moment := moment_of(item.time)) else "", "muted"),
        "WHAT": plain(subject(item.description), "strong" if effect.kind == "lost" else ""),
        "SIZE": remark,
    }


def title(request: Request, preview: Preview) -> Text:
    """Draw a request's headline: its harm, and its action."""
    action, harm = brief(request)
    if isinstance(preview, Push) and request.tool != SHELL:
        verb = "FORCE PUSH" if preview.force else "PUSH"
        what = spaced(
            (f"{verb} {preview.remote}/{preview.bookmark}", "strong"),
            commit_move(preview.before, preview.after),
        )
    elif isinstance(preview, Undo) and request.tool != SHELL:
        what = line((f"UNDO {preview.operation.kind}", "strong"))
    else:
        what = line((f"SHELL {action}" if request.tool == SHELL else request.tool, "strong"))
    return spaced((f" {harm} ", "chip.bad") if harm else None, what)


def asker(request: Request, place: str) -> str:
    """Say which agent made a request, and in which worktree."""
    who = name_of(request.identity, request.agent) if request.identity else request.agent
    return f"{who}, worktree {place}."


def terms(request: Request, preview: Preview, now: float) -> list[Paragraph]:
    """Draw the details of a request: its notes, moved refs, arguments, rule and conditions."""
    drawn = labelled(
        "! note", [plain(note, "warn") for note in (request.warning, request.note) if note], _LABEL, "warn"
    )
    if isinstance(preview, Undo):
        operation = preview.operation
        moment = moment_of(operation.time)
        whose = name_of(operation.signer, operation.via) or "someone with no identity"
        own = operation.via == request.agent
        by = line(
            f"{operation.kind} by ",
            (whose, "" if own else "warn"),
            (f", {ago(moment, now)}" if moment else "", "muted"),
        )
        what = spaced(((operation.change_id or "")[:8], "accent"), subject(operation.description))
        foreign = [] if own else [plain(f"! This was not {request.agent}'s own operation.", "warn")]
        drawn += labelled("reverts", [by, what, *foreign], _LABEL)
    if preview.target:
        drawn += labelled("aimed at", [plain(preview.target, "strong")], _LABEL)
    if preview.script:
        drawn += labelled("found in", [plain(preview.script), plain(preview.command or "")], _LABEL)
    drawn += labelled("moves", ref_moves(preview.refs), _LABEL)
    # The headline names the worktree, so `cwd` is shown only if it is another folder.
    at_root = request.tool == SHELL and request.arguments.get("cwd") == request.worktree
    arguments = {name: value for name, value in request.arguments.items() if not (at_root and name == "cwd")}
    drawn += labelled("arguments", fields(arguments) or [say(("none", "muted"))], _LABEL)
    drawn += labelled("held by", [plain(request.rule)], _LABEL)
    if can_grant(request):
        kind = f"lets this session repeat `{request.kind}` unasked, while nothing is lost for good"
        drawn += labelled("S also", [with_code(kind)], _LABEL)
    return [*drawn, BLANK, say(_conditions(request, preview))]


def _conditions(request: Request, preview: Preview) -> str:
    """Return the sentence that says under which conditions an approved call runs."""
    if request.preview is None:
        return "This tool gives no preview. It runs once, with exactly these arguments."
    if request.tool == SHELL:
        return "What it would lose is checked again when you approve. The whole command line then runs."
    if isinstance(preview, Push) and preview.before:
        kept = " That commit is kept locally." if preview.kept else ""
        return f"Runs only if {preview.remote}/{preview.bookmark} is still {preview.before[:7]}.{kept}"
    return "Runs only if these refs have not moved."
