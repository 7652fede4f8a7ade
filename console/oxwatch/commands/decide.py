"""The `pending`, `approve` and `deny` commands."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from oxkit import Context, Effect, Option, OxError
from oxkit.text import literal
from oxwatch.app import app
from oxwatch.client.repository import find_repository
from oxwatch.control.blocking import ask
from oxwatch.control.wording import describe_request
from oxwatch.supervisor.records import Request, Status

if TYPE_CHECKING:
    from oxwatch.control.client import Control

RequestId = Annotated[
    int, Option("The request, from `oxwatch pending`.", positional=True, minimum=1, maximum=2**62)
]


@dataclass(frozen=True)
class Pending:
    pending: list[Request]


def _show_pending(result: Pending) -> str:
    if not result.pending:
        return "No request is waiting."
    how = "Decide with `oxwatch approve ID` or `oxwatch deny ID --reason TEXT`."
    return "\n\n".join([*map(describe_request, result.pending), how])


@app.command("pending", show=_show_pending, examples=["oxwatch pending"])
def pending(ctx: Context) -> Pending:
    """List the open requests, oldest first, with what each would do."""

    async def look(control: "Control") -> tuple[list[Request], Status]:
        return await control.requests(), await control.status()

    answer = ask(find_repository(ctx.cwd), look)
    if answer is None:
        ctx.warnings.append(
            "no supervisor is running; `oxwatch`, `oxwatch serve` or an agent's call starts one"
        )
        return Pending([])
    requests, status = answer
    if problem := status.config_problem:
        ctx.warnings.append(f"{problem.message}. The last good rules hold.\nfix: {problem.fix}")
    for problem in filter(None, (status.journal_problem, status.notify_problem)):
        ctx.warnings.append(f"{problem.message}\nfix: {problem.fix}")
    return Pending(requests)


def _show_approved(request: Request) -> str:
    if request.caller_waits_until is None:
        outcome = f"NOT RUN until {request.agent} calls again, which it must do within 5 minutes."
    else:
        outcome = "It runs now, once."
    return f"Approved request {request.id}: {literal(request.summary)}\n{outcome}"


@app.command("approve", effect=Effect.DESTRUCTIVE, show=_show_approved, examples=["oxwatch approve 413"])
def approve(ctx: Context, id: RequestId) -> Request:
    """Let a held call run, once.

    Its preview is checked again first: if what it touches has moved, the request is stale and nothing runs.
    """

    async def decide(control: "Control") -> Request:
        return await control.approve(id, (await control.request(id)).digest)

    return _decided(ctx, decide)


@app.command(
    "deny",
    effect=Effect.WRITE,
    show=lambda request: f"Denied request {request.id}: {literal(request.summary)}",
    examples=['oxwatch deny 413 --reason "rebase on origin/retry first"'],
)
def deny(
    ctx: Context,
    id: RequestId,
    reason: Annotated[str | None, Option("What the agent is told.", metavar="TEXT")] = None,
) -> Request:
    """Refuse a held call, or revoke an approval that has not been used."""
    return _decided(ctx, lambda control: control.deny(id, reason))


def _decided(ctx: Context, decide: Callable[["Control"], Awaitable[Request]]) -> Request:
    if request := ask(find_repository(ctx.cwd), decide):
        return request
    message = "no supervisor is running for this repository, so no request is open"
    raise OxError("no-supervisor", message, fix="have the agent call again, then see `oxwatch pending`")
