"""One change with its patch, from oxy."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from oxkit.preview import PreviewedChange
from oxwatch.programs import ask_later
from oxwatch.tui.sources.programs import record


@dataclass(frozen=True)
class Shown(PreviewedChange):
    patch: str | None = None
    truncated: bool | None = None


def moment_of(time: str | None) -> float | None:
    try:
        return datetime.fromisoformat(time or "").timestamp()
    except (ValueError, OverflowError):
        # A commit's date is whatever its author wrote.
        return None


async def show_change(worktree: Path, commit_id: str) -> Shown:
    return record(Shown, await ask_later("oxy", worktree, "show", "--", commit_id))
