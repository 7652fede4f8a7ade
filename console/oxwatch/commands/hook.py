"""`oxwatch hook`. The entry point runs it directly; this declares it for help and for unusual spellings."""

from typing import Annotated, Literal

from oxkit import Context, Option
from oxwatch.app import app


@app.command("hook", examples=["oxwatch hook claude --agent claude"])
def hook(
    ctx: Context,
    client: Annotated[Literal["claude"], Option("Whose event is on stdin.", positional=True)],
    agent: Annotated[
        str | None, Option("The agent's name in the queue; by default, the client's.", metavar="NAME")
    ] = None,
) -> None:
    """Hold an agent's destructive git and oxy shell commands for approval.

    `oxwatch init` installs it as the client's PreToolUse hook. It prints a denial, or nothing.
    """
    from oxwatch.hook.main import main

    raise SystemExit(main(client, agent))
