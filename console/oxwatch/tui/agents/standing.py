"""An agent's status, as one word and as sentences."""

from rich.text import Text

from oxkit.durations import format_duration
from oxkit.text import count
from oxwatch.supervisor.records import AgentRow
from oxwatch.tui.drawing.text import plain
from oxwatch.tui.drawing.times import stopwatch

STANDINGS = {
    "held": ("◆", "warn"),
    "asking": ("?", "warn"),
    "no-hook": ("!", "warn"),
    "hook-unknown": ("?", "warn"),
    "conflict": ("!", "bad"),
    "failing": ("!", "bad"),
    "paused": ("‖", "accent"),
    "working": ("●", "accent"),
    "idle": ("", "muted"),
    "landed": ("✓", "good"),
    "reverted": ("", "muted"),
    "discarded": ("", "muted"),
    "ended": ("", "muted"),
}
"""Each word's sign and style, the most urgent first."""
_STUCK = ("no-hook", "hook-unknown", "conflict", "failing")


def status_name(row: AgentRow) -> str:
    """Return an agent's status word. If it is stuck, the reason takes the place of `working` or `idle`."""
    stuck = next((need for need in row.needs if need in _STUCK), None)
    return stuck if stuck and row.status in ("working", "idle") else row.shown_status[0]


def status_text(row: AgentRow, now: float, *, timed: bool = True) -> str:
    """Format an agent's status with its sign and, if `timed`, how long it has lasted."""
    word, age = status_name(row), now - row.shown_status[1]
    if word in ("no-hook", "hook-unknown"):
        return row.hook_status
    if word == "working" and row.subagents:
        return f"● {count(row.subagents, 'subagent')}"
    if word == "working" and row.stopped and row.background:
        return f"● {row.background} background"
    if word == "failing":
        detail = f"\N{MULTIPLICATION SIGN}{row.failures}"
    elif word == "conflict" or not timed:
        detail = ""
    elif word == "held" and age < 3600:
        detail = stopwatch(age)
    else:
        detail = format_duration(age) if age >= 60 else ""
    return f"{STANDINGS[word][0]} {word} {detail}".strip()


def status_word(row: AgentRow, now: float, *, timed: bool = True) -> Text:
    """Draw an agent's status in its colour."""
    return plain(status_text(row, now, timed=timed), STANDINGS[status_name(row)][1])


def some_of(names: list[str]) -> str:
    """Name the first item and count the rest, as in `a.py and 2 more`."""
    return names[0] + (f" and {count(len(names) - 1, 'more', 'more')}" if len(names) > 1 else "")


def stuck_on(row: AgentRow) -> list[str]:
    """Return a phrase for each reason that an agent is stuck, to follow its name."""
    said = []
    if "no-hook" in row.needs:
        said.append("works unseen: its hook is not heard. Run `oxwatch doctor`")
    if "hook-unknown" in row.needs:
        said.append("has run no hook yet. If it has had a prompt, run `oxwatch doctor`")
    if "conflict" in row.needs:
        said.append(f"has a {row.operation or 'merge'} conflict in {some_of(row.conflicts)}")
    if "failing" in row.needs:
        said.append(f"has failed {row.failures} times at `{row.failing}`")
    return said
