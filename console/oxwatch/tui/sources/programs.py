"""Ask oxy, oxmutate and git, as a person would on the command line."""

import asyncio
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from oxkit import OxError
from oxkit.errors import explain
from oxkit.shapes import decode
from oxwatch.client.repository import plain_environment
from oxwatch.programs import command_line

T = TypeVar("T")

_PATCH_LIMIT = 256 * 1024
_STOP_SECONDS = 10


async def ask(program: str, cwd: Path, *arguments: str, hear: Callable[[str], None] | None = None) -> Any:
    """What the program's `--json` printed. `hear` gets each line of its stderr."""
    command = command_line(program, "--json", *arguments)
    output, complaint = await _run(command, cwd, hear)
    try:
        document = json.loads(output)
    except ValueError:
        fix = f"run `{program} {arguments[0]}` in {cwd} to see why"
        raise OxError("program", f"{program} gave no answer. {complaint}".strip(), fix=fix) from None
    if isinstance(document, dict) and (error := document.get("error")):
        raise OxError(error["kind"], error["message"], fix=error["fix"])
    return document


async def uncommitted(worktree: Path, path: str, *, tracked: bool) -> str:
    """The patch that discarding a file's edits would lose. Neither command rewrites the index."""
    compared = ["diff-index", "HEAD", "--"] if tracked else ["diff", "--no-index", "--", "/dev/null"]
    options = ["--patch", "--no-color", "--no-ext-diff", "--no-textconv"]
    git = ["git", "--literal-pathspecs", "-c", "core.quotePath=false"]
    output, _ = await _run([*git, compared[0], *options, *compared[1:], path], worktree, limit=_PATCH_LIMIT)
    cut = "\n(The rest is too long to show.)" if len(output) >= _PATCH_LIMIT else ""
    return output.decode(errors="replace") + cut


def record(shape: type[T], document: Any) -> T:
    """oxmutate's keys are in camel case."""
    return decode(shape, _snake_case(document))


def _snake_case(node: Any) -> Any:
    if isinstance(node, dict):
        return {_snake_key(key): _snake_case(value) for key, value in node.items()}
    return [_snake_case(item) for item in node] if isinstance(node, list) else node


@cache
def _snake_key(key: str) -> str:
    return re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", key)


async def _run(
    command: Sequence[str], cwd: Path, hear: Callable[[str], None] | None = None, limit: int | None = None
) -> tuple[bytes, str]:
    """Its stdout, and the last line of its stderr."""
    try:
        # In a session of its own, it can neither draw on the console's terminal nor prompt there.
        child = await asyncio.create_subprocess_exec(
            *command,
            cwd=cwd,
            env=plain_environment(),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
            limit=2**24,
        )
    except (OSError, ValueError) as failure:
        raise explain(failure) from None

    async def read() -> bytes:
        assert child.stdout
        output = bytearray()
        while chunk := await child.stdout.read(2**20):
            output += chunk if limit is None else chunk[: limit - len(output)]
        return bytes(output)

    async def listen() -> str:
        assert child.stderr
        last = ""
        async for said in child.stderr:
            last = said.decode(errors="replace").strip()
            if hear:
                hear(last)
        return last

    try:
        output, complaint, _ = await asyncio.gather(read(), listen(), child.wait())
    except asyncio.CancelledError:
        await _stop(child)
        raise
    return output, complaint


async def _stop(child: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        child.terminate()
        try:
            await asyncio.wait_for(child.communicate(), _STOP_SECONDS)
        except TimeoutError:
            child.kill()
