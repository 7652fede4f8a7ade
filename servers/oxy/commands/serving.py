"""`oxy mcp`."""

import os
from typing import Annotated

from oxkit import Context, Effect, Exit, Option, OxError
from oxkit.text import literal
from oxy import bounds
from oxy.app import app
from oxy.commands import declare
from oxy.git import Repository
from oxy.seals.signer import identity_line

_GUIDE = """
That is who your changes are sealed as. These tools work on the git repository at {root}; \
paths are relative to that folder. A change is a commit, named by a change id that survives `amend` and \
`describe`; `@` is the current one, and a bookmark is a branch. `commit` and `amend` need `paths`, or \
`all: true`. A result stops at 256 KiB."""


@app.command(
    "mcp",
    effect=Effect.WRITE,
    examples=["OXY_HOME=~/.oxy-agents/claude oxy mcp ~/development/myproject", "oxy mcp --allow-destructive"],
)
def mcp(
    ctx: Context,
    dir_: Annotated[str, Option("The repository's root.", positional=True)] = ".",
    allow_destructive: Annotated[bool, Option("Offer `undo`, and let `push` take `force`.")] = False,
) -> None:
    """Serve the repository to an agent as MCP tools, on stdio.

    Changes are sealed with the identity in OXY_HOME.
    """
    # MCP configuration files pass `~` on unexpanded.
    folder = (ctx.cwd / os.path.expanduser(dir_)).resolve()
    root = Repository.open(folder).root
    if not folder.samefile(root):
        message = f"{folder} is not a repository's root"
        raise OxError("no-repository", message, fix=f"run `oxy mcp {root}`", code=Exit.PROJECT)
    from oxkit.mcp_server import serve

    serve(
        declare(),
        root,
        instructions=f"{identity_line()}\n{_GUIDE.format(root=literal(str(root)))}",
        allow_destructive=allow_destructive,
        withheld=() if allow_destructive else ("undo",),
        fit=bounds.fit,
    )
