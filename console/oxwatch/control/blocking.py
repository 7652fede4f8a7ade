"""One question to the supervisor, from a command that has no event loop."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from oxkit import OxError
from oxwatch.client.repository import Repository

if TYPE_CHECKING:
    from oxwatch.control.client import Control

T = TypeVar("T")


def ask(repository: Repository, question: Callable[["Control"], Awaitable[T]]) -> T | None:
    """None if no supervisor answers."""
    if repository.pointer() is None:
        return None
    import asyncio

    from oxwatch.control.client import Control

    async def asking() -> T:
        async with Control(repository) as control:
            return await question(control)

    try:
        return asyncio.run(asking())
    except OxError as error:
        if error.kind != "no-supervisor":
            raise
        return None
