"""Lines and paragraphs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice, pairwise

from rich.cells import chop_cells
from rich.console import Console
from rich.style import Style
from rich.text import Text

from oxkit import OxError
from oxkit.text import literal, literal_block

Piece = str | Text | tuple[str, str]

_MEASURE = Console()


def plain(text: str, style: str = "") -> Text:
    return Text(literal(text), style)


def line(*pieces: Piece) -> Text:
    """Joins strings, (string, style) pairs and finished text. Every string stays literal."""
    joined = Text()
    for piece in pieces:
        if isinstance(piece, Text):
            joined.append_text(piece)
        elif isinstance(piece, str):
            joined.append(literal(piece))
        else:
            joined.append(literal(piece[0]), piece[1])
    return joined


def spaced(*pieces: Piece | None, gap: str = "  ") -> Text:
    """Leaves out the empty pieces."""
    texts = (line(piece) for piece in pieces if piece)
    return line((gap, "muted")).join(text for text in texts if text)


def lines_of(text: str) -> list[str]:
    return literal_block(text).expandtabs(4).removesuffix("\n").split("\n")


def subject(description: str) -> str:
    return description.strip().partition("\n")[0].rstrip()


def fit(text: Text, width: int, *, right: bool = False) -> Text:
    """Exactly `width` cells, with an ellipsis where something was cut."""
    if width <= 0:
        return Text()
    # Twice the width leaves room for combining marks, and keeps a huge value from being measured.
    fitted = line(text[: 2 * width + 1] if len(text) > 2 * width + 1 else text)
    if right:
        fitted.pad_left(max(0, width - fitted.cell_len))
    fitted.truncate(width, overflow="ellipsis", pad=True)
    return fitted


def spread(left: Text, right: Text, width: int) -> Text:
    """One line with `right` at its end; `left` gives way."""
    return line(fit(left, width - right.cell_len - 2), "  ", right) if right else fit(left, width)


def first_that_fits(width: int, *choices: Text) -> Text:
    return next((choice for choice in choices if choice.cell_len <= width), choices[-1])


def path_tail(path: str, width: int) -> str:
    """A long path loses its start, since its end tells it from its neighbours."""
    path = literal(path)
    return path if len(path) <= width else "…" + path[len(path) - width + 1 :]


def key_hint(key: str, label: str) -> Text:
    return line((key, "key"), " ", (label, "muted"))


def clickable(text: Text, action: str) -> Text:
    """`action` is never built from outside text."""
    text.stylize(Style(meta={"@click": action}))
    return text


def with_code(sentence: str, style: str = "") -> Text:
    """What stands between backticks is picked out."""
    text = plain(sentence, style)
    text.highlight_regex(r"`[^`]+`", "accent")
    return text


def bar(fraction: float, width: int, style: str) -> Text:
    filled = round(fraction * width)
    return line(("━" * filled, style), ("─" * (width - filled), "faint"))


@dataclass(frozen=True)
class Paragraph:
    """Text that wraps beside its label, and so is never cut."""

    body: Text = field(default_factory=Text)
    """With line breaks in it, it is verbatim and has no styles."""
    label: Text = field(default_factory=Text)
    hanging: Text | None = None
    """What stands in the label's place on later lines; spaces by default."""
    verbatim: bool = False
    """Breaks at the edge instead of between words."""
    fill: str = ""
    """A style for the whole width of its lines."""

    def wrap(self, width: int) -> Iterator[Text]:
        indent = self.label.cell_len
        for number, part in enumerate(self._parts(max(8, width - indent))):
            row = line(self.label if number == 0 else self.hanging or " " * indent, part)
            if self.fill:
                row = fit(row, width)
                row.style = self.fill
            yield row

    def _parts(self, room: int) -> Iterable[Text]:
        text = self.body.plain
        if "\n" in text:
            rows = text.split("\n")
            return (Text(row[a:b]) for row in rows for a, b in pairwise([0, *_breaks(row, room), len(row)]))
        if len(text) * 2 <= room or (len(text) <= room and text.isascii()):
            return [self.body]
        if not self.verbatim:
            return self.body.wrap(_MEASURE, room, overflow="fold")
        return self.body.divide(_breaks(text, room))


def _breaks(text: str, room: int) -> list[int]:
    """Offsets rather than rich's pieces, which leave out a combining mark that stands alone."""
    return list(accumulate(map(len, chop_cells(text, room))))[:-1]


def wrapped(paragraphs: Iterable[Paragraph], width: int, limit: int | None = None) -> list[Text]:
    """A last line that `limit` cuts short ends with an ellipsis."""
    lines = list(
        islice((text for paragraph in paragraphs for text in paragraph.wrap(width)), limit and limit + 1)
    )
    if limit and len(lines) > limit:
        lines[limit - 1 :] = [fit(line(lines[limit - 1], " " * width), width)]
    return lines


BLANK = Paragraph()


def say(*pieces: Piece) -> Paragraph:
    return Paragraph(line(*pieces))


def labelled(
    label: str, values: Sequence[Text | Paragraph], width: int, style: str = "muted"
) -> list[Paragraph]:
    """The label stands once, beside the first value."""
    paragraphs = []
    for number, value in enumerate(values):
        margin = fit(plain("" if number else label, style), width)
        inner = value if isinstance(value, Paragraph) else Paragraph(value)
        hanging = inner.hanging and line(" " * width, inner.hanging)
        paragraphs.append(
            Paragraph(inner.body, line(margin, inner.label), hanging, inner.verbatim, inner.fill)
        )
    return paragraphs


def problem(message: str, fix: str | None = None) -> list[Paragraph]:
    said = labelled("✗ error", [Text(text) for text in lines_of(message)], 9, "harm")
    return said + labelled("  fix", [with_code(fix)] if fix else [], 9)


def failure(error: OxError) -> list[Paragraph]:
    return problem(error.message, error.fix)
