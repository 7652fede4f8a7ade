"""Requests and calls as plain lines, for the commands that print them."""

import json
import os
import time
from collections.abc import Iterator
from typing import Any

from oxkit.durations import format_duration
from oxkit.text import literal
from oxwatch.supervisor.records import Call, Json, Request
from oxwatch.supervisor.states import RequestState

_WHAT_COLUMNS = 100


def describe_request(request: Request) -> str:
    """The harm first. Nothing is cut: a value is on one line, with its control characters escaped."""
    rows = [
        *([("note", request.note)] if request.note else []),
        *_effects(request.preview or {}),
        ("agent", f"{request.identity or request.agent}, in {request.worktree}"),
        ("tool", request.tool),
        *(("argument", f"{name} = {_json(value)}") for name, value in request.arguments.items()),
        ("held by", request.rule),
        ("state", _standing(request)),
    ]
    lines = [f"request {request.id}: {request.summary}", *(f"  {label:<10} {text}" for label, text in rows)]
    return "\n".join(map(literal, lines))


def _standing(request: Request) -> str:
    expires = f"expires at {time.strftime('%H:%M', time.localtime(request.expires))}"
    if request.state is RequestState.APPROVED:
        return f"approved, NOT RUN until {request.agent} calls again; {expires}"
    if request.caller_waits_until is None:
        return f"pending; no caller waits, so it would run when {request.agent} calls again; {expires}"
    left = format_duration(request.caller_waits_until - time.time())
    return f"pending; {request.agent} waits {left} more; {expires}"


def _effects(preview: Json) -> Iterator[tuple[str, str]]:
    files = [f"{file.get('path')} ({file.get('status')})" for file in preview.get("files") or []]
    yield from _changes(preview, "lost", "LOST")
    yield from _listed("LOST file", files, preview.get("files_total"))
    yield from _changes(preview, "rewritten", "rewritten")
    yield from _changes(preview, "sent", "sent")
    if operation := preview.get("operation"):
        via = f" via {operation['via']}" if operation.get("via") else ""
        yield "undoes", f"{operation.get('description')}, by {operation.get('signer')}{via}"
    moves = preview.get("refs") or []
    if "remote" in preview and "after" in preview:
        moves = [{**preview, "ref": f"{preview['remote']}/{preview.get('bookmark')}"}]
    for move in moves:
        before, after = ((move.get(side) or "nothing")[:10] for side in ("before", "after"))
        yield "moves", f"{move.get('ref')}  {before} -> {after}"
    for note in preview.get("notes") or []:
        yield "note", note


def _changes(preview: Json, key: str, label: str) -> Iterator[tuple[str, str]]:
    lines = []
    for change in preview.get(key) or []:
        title = change.get("description", "").partition("\n")[0]
        lines.append(f"{change.get('commit_id', '')[:10]}  {_person(change.get('author'))}  {title}")
    return _listed(label, lines, preview.get("totals", {}).get(key))


def _listed(label: str, lines: list[str], total: int | None) -> Iterator[tuple[str, str]]:
    for line in lines:
        yield label, line
    if total and total > len(lines):
        yield label, f"and {total - len(lines):,} more"


def _person(author: Any) -> str:
    return str(author.get("name") if isinstance(author, dict) else author)


def tabulate_calls(calls: list[Call]) -> str:
    table = [("ID", "TIME", "AGENT", "WORKTREE", "TOOL", "STATE", "TOOK", "WHAT"), *map(_call_row, calls)]
    widths = [max(len(row[column]) for row in table) for column in range(len(table[0]))]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _call_row(call: Call) -> tuple[str, ...]:
    started = time.localtime(call.started)
    when = time.strftime("%H:%M:%S" if started[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M", started)
    seconds = (call.ended or time.time()) - call.started
    took = f"{seconds:.1f}s" if seconds < 60 else format_duration(seconds)
    what = _clipped(" ".join(f"{name}={_json(value)}" for name, value in call.arguments.items()))
    what += f"  ({_clipped(call.reason)})" if call.reason else ""
    cells = (
        call.id,
        when,
        call.agent,
        os.path.basename(call.worktree),
        call.tool,
        call.state,
        took,
        what.strip(),
    )
    return tuple(literal(str(cell)) for cell in cells)


def _clipped(text: str) -> str:
    return text if len(text) <= _WHAT_COLUMNS else text[: _WHAT_COLUMNS - 1] + "…"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
