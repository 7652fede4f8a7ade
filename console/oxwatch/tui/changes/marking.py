"""A session's diff, with its survivors marked on their lines."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.text import Text

from oxkit.text import count
from oxwatch.checkpoints.records import FileDiff
from oxwatch.supervisor.records import Survivor
from oxwatch.tui.drawing.columns import Column
from oxwatch.tui.drawing.diffs import DRAWN_LINES, file_diff, file_size
from oxwatch.tui.drawing.text import BLANK, Paragraph, line, path_tail, plain, say, with_code

_PER_LINE = 3
_SIGNS = {"added": ("+", "good"), "modified": ("~", "warn"), "deleted": ("-", "bad")}


@dataclass
class Marked:
    """Paragraphs, and where among them each file and each untested line begins."""

    paragraphs: list[Paragraph] = field(default_factory=list)
    files: dict[str, int] = field(default_factory=dict)
    untested: dict[tuple[str, int], int] = field(default_factory=dict)


def by_line(survivors: Sequence[Survivor]) -> dict[str, dict[int, list[Survivor]]]:
    found: defaultdict[str, dict[int, list[Survivor]]] = defaultdict(dict)
    for survivor in survivors:
        found[survivor.file].setdefault(survivor.line, []).append(survivor)
    return dict(found)


def mark(files: Sequence[FileDiff], survivors: dict[str, dict[int, list[Survivor]]]) -> Marked:
    marked = Marked()
    drawn = marked.paragraphs
    for file in files:
        drawn += [BLANK] * bool(drawn)
        marked.files[file.path] = start = len(drawn)
        notes = {number: _notes(here) for number, here in survivors.get(file.path, {}).items()}
        drawn += file_diff(file, notes, coloured=start < DRAWN_LINES // 3)
        places = {id(paragraph): n for n, paragraph in enumerate(drawn[start:], start)}
        for number, note in sorted(notes.items()):
            if id(note[0]) not in places:
                # The file has changed since it was checked, or its diff is cut.
                drawn.append(say((f"     line {number}, when it was checked:", "muted")))
                places[id(note[0])] = len(drawn)
                drawn += note
            marked.untested[file.path, number] = places[id(note[0])] - 1
    return marked


def _notes(survivors: list[Survivor]) -> list[Paragraph]:
    def note(survivor: Survivor) -> Text:
        becomes = f"{' '.join(survivor.replacement.split()):.200}"
        hint = with_code(" ".join(survivor.hint.split()))
        return line(("survives as ", "warn"), (becomes or "nothing", "strong"), ("  ", "muted"), hint)

    texts = [note(survivor) for survivor in survivors[:_PER_LINE]]
    if more := survivors[_PER_LINE:]:
        texts.append(plain(f"and {count(len(more), 'more survivor')} on this line", "muted"))
    return [Paragraph(text, plain("     ◆ ", "warn"), fill="band.warn") for text in texts]


def file_columns(size: int, *, untested: bool, picker: bool) -> list[Column]:
    return [
        Column("FILE"),
        Column("SIZE", size, right=True),
        *[Column("UNTESTED", 4)] * untested,
        *[Column("place", 11, right=True)] * picker,
    ]


def file_cells(file: FileDiff, untested: int, room: int) -> dict[str, Text]:
    return {
        "FILE": line(_SIGNS[file.status], " ", path_tail(file.path, max(2, room - 2))),
        "SIZE": file_size(file),
        "UNTESTED": plain(f"◆ {untested}" if untested else "", "warn"),
    }
