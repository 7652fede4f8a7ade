"""`oxwatch [DIR]`."""

from typing import Annotated

from oxkit import Context, Effect, Option
from oxwatch.app import app


@app.command("console", effect=Effect.WRITE, examples=["oxwatch", "oxwatch ~/work/billing"])
def console(
    ctx: Context,
    dir: Annotated[str, Option("A folder in the repository.", positional=True)] = ".",
) -> None:
    """Watch agents work and decide on their requests. This is what plain `oxwatch` runs.

    It starts the repository's supervisor, or attaches to the one that runs. Press ? for the keys.
    """
    from oxwatch.tui.launch import open_console

    open_console(ctx.cwd / dir)
