"""`oxwatch init`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from oxkit import Context, Effect, Option, OxError
from oxkit.errors import usage_error
from oxkit.output import display
from oxkit.text import literal, literal_block
from oxwatch.agents import NAMES
from oxwatch.app import app

if TYPE_CHECKING:
    from oxwatch.onboarding.steps import SetupStep

    ClientName = str
else:
    ClientName = Literal[NAMES]

_CLIENTS = f"{', '.join(NAMES[:-1])} or {NAMES[-1]}. By default, each one that is installed."


@dataclass(frozen=True)
class Decided:
    purpose: str
    applied: bool
    file: str | None = None


@dataclass(frozen=True)
class Setup:
    clients: list[str]
    steps: list[Decided]
    next: list[str]
    removed: bool = False


def _show(setup: Setup) -> str:
    """Say what `init` set up or removed, and what to do next."""
    if declined := sum(not step.applied for step in setup.steps):
        hint = "" if setup.removed else " `oxwatch doctor` says what is missing."
        return f"{declined} of {len(setup.steps)} steps left out.{hint}"
    if setup.removed:
        heading = "Removed." if setup.steps else "Nothing to remove."
    else:
        heading = f"{'Set up' if setup.steps else 'Already set up'} for {', '.join(setup.clients)}. Next:"
    return "\n".join([heading, *(f"  {number}. {line}" for number, line in enumerate(setup.next, 1))])


@app.command(
    "init",
    effect=Effect.WRITE,
    show=_show,
    examples=[
        "oxwatch init claude",
        "oxwatch init codex gemini --yes",
        "oxwatch init codex --user",
        "oxwatch init --remove",
    ],
)
def init(
    ctx: Context,
    clients: Annotated[Sequence[ClientName], Option(_CLIENTS, positional=True, metavar="CLIENT")] = (),
    yes: Annotated[bool, Option("Make every edit without asking.", short="-y")] = False,
    keep_prompts: Annotated[bool, Option("Leave the client asking about our read-only tools too.")] = False,
    check_finish: Annotated[bool, Option("Also check an agent's work with the tests when it stops.")] = False,
    user: Annotated[
        bool, Option("Supervise these clients in every repository, not only in this one.")
    ] = False,
    diff: Annotated[bool, Option("Show each edit line by line.")] = False,
    remove: Annotated[
        bool, Option("Take out what init put in, for every client unless you name some.")
    ] = False,
) -> Setup:
    """Connect your agents to oxwatch in this repository.

    Makes your identity and a delegation for each agent, and adds oxwatch's hooks and server to each client's
    config. It names each file and asks, and is safe to repeat.
    """
    from oxwatch.agents.config.client_wirings import wiring_for
    from oxwatch.client.repository import Repository, find_repository
    from oxwatch.onboarding.clients import coverage
    from oxwatch.onboarding.finish import finish_step
    from oxwatch.onboarding.removal import removal_steps, what_stays
    from oxwatch.onboarding.steps import chosen_clients, steps

    if remove and (keep_prompts or check_finish):
        raise usage_error("--remove sets nothing up", fix="leave out --keep-prompts and --check-finish")
    chosen = chosen_clients(clients or (NAMES if remove else ()))
    try:
        repository, in_repository = find_repository(ctx.cwd), True
    except OxError:
        if not user:
            raise
        repository, in_repository = Repository(str(ctx.cwd), str(ctx.cwd / ".git")), False
    names, wirings = (
        [client.name for client in chosen],
        [wiring_for(repository, client, user) for client in chosen],
    )
    if remove:
        decided = [_offer_step(ctx, step, yes, diff) for step in removal_steps(wirings)]
        stays = ["Repositories in which `init` ran stay supervised."] if user else what_stays(repository)
        return Setup(names, decided, stays, removed=True)

    decided = [_offer_step(ctx, step, yes, diff) for step in steps(wirings, not keep_prompts, in_repository)]
    # It slows every stop, so it takes a plain yes to this very question.
    is_offered = bool(decided) and not (yes or ctx.json)
    if (
        in_repository
        and (check_finish or is_offered)
        and (step := finish_step(repository, insist=check_finish))
    ):
        finish = _offer_step(ctx, step, yes, diff, optional=not check_finish)
        decided += [finish] if finish.applied or check_finish else []
    gaps = [each for each in coverage(repository) if each.missing] if in_repository else []
    elsewhere = [f"To supervise another worktree, {each.fix}." for each in gaps]
    watch = "Run `oxwatch` in another terminal, and leave it open. `oxwatch doctor` checks the whole chain."
    return Setup(names, decided, [*(client.start for client in chosen), *elsewhere, watch])


def _offer_step(ctx: Context, step: "SetupStep", yes: bool, diff: bool, optional: bool = False) -> Decided:
    """Show one step of the set-up, ask unless `yes`, apply it if accepted, and return the outcome."""
    if not ctx.json:
        from rich.text import Text

        display(Text.assemble((literal(step.purpose), "bold"), ": ", literal(step.detail)))
        if diff:
            _show_diff(step)
    if applied := yes or _confirm(ctx, step, optional):
        step.apply()
    return Decided(step.purpose, applied, step.file)


def _show_diff(step: "SetupStep") -> None:
    from rich.text import Text

    for line in step.diff:
        display(Text(f"  {literal_block(line)}", {"+": "green", "-": "red"}.get(line[0], "dim")))


def _confirm(ctx: Context, step: "SetupStep", optional: bool) -> bool:
    """Ask whether to apply a step. With nobody there, an optional one is declined and any other raises."""
    while not ctx.json:
        hint = " (d shows the diff)" if step.diff else ""
        print(f"Go ahead?{hint} {'[y/N]' if optional else '[Y/n]'} ", end="", flush=True)
        if not (line := sys.stdin.readline()):
            print()
            break
        if (answer := line.strip().lower()) in ("", "y", "yes", "n", "no"):
            return answer.startswith("y") or not (answer or optional)
        if answer == "d":
            _show_diff(step)
    if optional:
        return False
    raise usage_error("nobody is there to confirm the edits", fix="run it in a terminal, or pass --yes")
