"""`oxwatch hook`. The entry point runs it directly; this declares it for help and for unusual spellings."""

from typing import Annotated

from oxkit import Context, Option
from oxwatch.app import app
from oxwatch.commands.init import ClientName


@app.command("hook", examples=["oxwatch hook claude --agent claude"])
def hook(
    ctx: Context,
    client: Annotated[ClientName, Option("Whose event is on stdin.", positional=True)],
    agent: Annotated[
        str | None, Option("The agent's name in the queue; by default, the client's.", metavar="NAME")
    ] = None,
) -> None:
    """Record one of an agent's events, and hold a destructive call for approval.

    `oxwatch init` installs it in each client. It never answers `allow`.
    """
    from oxwatch.hook.main import main

    raise SystemExit(main(client, agent))
