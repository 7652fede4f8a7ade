"""`oxwatch [DIR]`."""

from typing import Annotated

from oxkit import Context, Effect, Option
from oxkit.errors import usage_error
from oxwatch.app import app


@app.command("console", effect=Effect.WRITE, examples=["oxwatch", "oxwatch ~/work/billing", "oxwatch --all"])
def console(
    ctx: Context,
    dir: Annotated[str, Option("A folder in the repository.", positional=True)] = ".",
    all: Annotated[bool, Option("Every repository whose supervisor runs, from any folder.")] = False,
) -> None:
    """Watch agents work and decide on their requests. This is what plain `oxwatch` runs.

    It starts the repository's supervisor, or attaches to the one that runs. Press ? for the keys.
    """
    from oxwatch.tui.launch import open_console

    if all and dir != ".":
        raise usage_error("--all takes no folder", fix="leave out the folder, or --all")
    open_console(None if all else ctx.cwd / dir)
