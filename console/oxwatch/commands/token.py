"""The `token` command."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from oxkit import Context, Effect, Option
from oxkit.errors import usage_error
from oxkit.text import literal
from oxwatch.app import app
from oxwatch.client.repository import check_agent_name, find_repository


@dataclass(frozen=True)
class Holder:
    agent: str
    worktree: str
    created: float


@dataclass(frozen=True)
class TokenResult:
    token: str | None = None
    agent: str | None = None
    worktree: str | None = None
    revoked: bool | None = None
    tokens: list[Holder] | None = None


def _show(result: TokenResult) -> str:
    if result.tokens is None:
        # The token alone, so that `$(oxwatch token NAME)` works.
        return result.token or f"Revoked the token of {result.agent}."
    rows = [
        f"{each.agent:<16} {datetime.fromtimestamp(each.created):%Y-%m-%d %H:%M}  {literal(each.worktree)}"
        for each in result.tokens
    ]
    return "\n".join(rows) or "No tokens. Make one with `oxwatch token NAME`."


@app.command(
    "token",
    effect=Effect.WRITE,
    show=_show,
    examples=["oxwatch token claude", "oxwatch token --list", "oxwatch token claude --revoke"],
)
def token(
    ctx: Context,
    name: Annotated[str | None, Option("The agent.", positional=True)] = None,
    list_: Annotated[bool, Option("List the agents that have a token.")] = False,
    revoke: Annotated[bool, Option("Revoke the agent's token, and end its sessions.")] = False,
) -> TokenResult:
    """Make, list or revoke the bearer tokens of `serve --http`.

    A token lets one agent work in the worktree where it was made. It is shown once, and replaces that
    agent's last one.
    """
    from oxwatch.gateway.tokens import Tokens

    if list_ == (name is not None) or (list_ and revoke):
        raise usage_error("give an agent's name, or else --list", fix="for example: `oxwatch token claude`")
    repository = find_repository(ctx.cwd)
    tokens = Tokens(repository)
    if name is None:
        return TokenResult(tokens=[Holder(g.agent, g.worktree, g.created) for g in tokens.grants()])
    if revoke:
        tokens.revoke(check_agent_name(name))
        return TokenResult(agent=name, revoked=True)
    issued, replaced = tokens.issue(name)
    if replaced:
        ctx.warnings.append(f"the last token of {name} no longer works")
    return TokenResult(issued, name, str(repository.worktree))
