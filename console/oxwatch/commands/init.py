"""`oxwatch init`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from oxkit import Context, Effect, Option
from oxkit.errors import usage_error
from oxkit.output import display
from oxkit.text import literal, literal_block
from oxwatch.agents import NAMES
from oxwatch.app import app

if TYPE_CHECKING:
    from oxwatch.onboarding.steps import Step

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


def _show(setup: Setup) -> str:
    declined = sum(not step.applied for step in setup.steps)
    if declined:
        return f"{declined} of {len(setup.steps)} steps left out. `oxwatch doctor` says what is missing."
    state = "Set up" if setup.steps else "Already set up"
    numbered = (f"  {number}. {line}" for number, line in enumerate(setup.next, 1))
    return "\n".join([f"{state} for {', '.join(setup.clients)}. Next:", *numbered])


@app.command(
    "init",
    effect=Effect.WRITE,
    show=_show,
    examples=["oxwatch init claude", "oxwatch init codex gemini --yes"],
)
def init(
    ctx: Context,
    clients: Annotated[Sequence[ClientName], Option(_CLIENTS, positional=True, metavar="CLIENT")] = (),
    yes: Annotated[bool, Option("Make every edit without asking.", short="-y")] = False,
    keep_prompts: Annotated[bool, Option("Leave the client asking about each of our tools.")] = False,
) -> Setup:
    """Connect your agents to oxwatch in this repository.

    Makes your identity and a delegation for each agent, adds a server named oxwatch to each client's
    config, and installs the shell hook in Claude Code. It shows each edit and asks, and is safe to repeat.
    """
    from oxwatch.client.repository import find_repository
    from oxwatch.onboarding.steps import chosen_clients, steps

    repository, chosen = find_repository(ctx.cwd), chosen_clients(clients)
    decided = []
    for step in steps(repository, chosen, allow=not keep_prompts):
        if not ctx.json:
            _present(step)
        if applied := yes or _confirm(ctx):
            step.apply()
        if not ctx.json:
            print()
        decided.append(Decided(step.purpose, applied, step.file))
    watch = "Run `oxwatch` in another terminal, and leave it open. `oxwatch doctor` checks the whole chain."
    return Setup([client.name for client in chosen], decided, [*(client.start for client in chosen), watch])


def _present(step: "Step") -> None:
    from rich.text import Text

    text = Text.assemble((literal(step.purpose), "bold"), "\n  ", literal(step.detail))
    for line in step.diff:
        text.append(f"\n  {literal_block(line)}", {"+": "green", "-": "red"}.get(line[0], "dim"))
    display(text)


def _confirm(ctx: Context) -> bool:
    while not ctx.json:
        print("Go ahead? [Y/n] ", end="", flush=True)
        if not (line := sys.stdin.readline()):
            print()
            break
        if (answer := line.strip().lower()) in ("", "y", "yes", "n", "no"):
            return not answer.startswith("n")
    raise usage_error("nobody is there to confirm the edits", fix="run it in a terminal, or pass --yes")
