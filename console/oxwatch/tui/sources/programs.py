"""Ask oxy, oxmutate and git, as a person would on the command line."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from oxkit import git
from oxkit.errors import explain
from oxkit.shapes import decode
from oxwatch.programs import answer_of, command_line

T = TypeVar("T")

_PATCH_LIMIT = 256 * 1024
_STOP_SECONDS = 10


async def ask(program: str, cwd: Path, *arguments: str, hear: Callable[[str], None] | None = None) -> Any:
    """What the program's `--json` printed. `hear` gets each line of its stderr."""
    command = command_line(program, "--json", *arguments)
    output, complaint = await _run(command, cwd, hear)
    return answer_of(program, output, complaint, f"run `{program} {arguments[0]}` in {cwd} to see why")


async def uncommitted(worktree: Path, path: str, *, tracked: bool) -> str:
    """The patch that discarding a file's edits would lose. Neither command rewrites the index."""
    command, *compared = (
        ["diff-index", "HEAD", "--"] if tracked else ["diff", "--no-index", "--", "/dev/null"]
    )
    options = ["--patch", "--no-color", "--no-ext-diff", "--no-textconv"]
    arguments = ["--literal-pathspecs", "-c", "core.quotePath=false", command, *options, *compared, path]

    def read() -> bytes:
        with git.start(worktree, arguments, stderr=git.DEVNULL) as running:
            assert running.stdout
            return running.stdout.read(_PATCH_LIMIT)

    output = await asyncio.to_thread(read)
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
    command: Sequence[str], cwd: Path, hear: Callable[[str], None] | None = None
) -> tuple[bytes, str]:
    """Its stdout, and the last line of its stderr."""
    try:
        # In a session of its own, it can neither draw on the console's terminal nor prompt there.
        child = await asyncio.create_subprocess_exec(
            *command,
            cwd=cwd,
            env=git.environment(),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
            limit=2**24,
        )
    except (OSError, ValueError) as failure:
        raise explain(failure) from None

    async def listen() -> str:
        assert child.stderr
        last = ""
        async for said in child.stderr:
            last = said.decode(errors="replace").strip()
            if hear:
                hear(last)
        return last

    assert child.stdout
    try:
        output, complaint, _ = await asyncio.gather(child.stdout.read(), listen(), child.wait())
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
