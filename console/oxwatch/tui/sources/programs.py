"""What the console makes of git's and oxmutate's answers."""

import asyncio
import re
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from oxkit import git
from oxkit.shapes import decode

T = TypeVar("T")

_PATCH_LIMIT = 256 * 1024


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
