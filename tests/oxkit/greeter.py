"""A small declared program for the tests."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from oxkit import App, Context, Effect, Option, OxError
from oxkit.cli import main
from oxkit.settings import ConfigFile


def config(cwd):
    path = cwd / "greeter.json"
    return [ConfigFile(path.name, json.loads(path.read_text()))] if path.exists() else []


app = App("greeter", "Greets.", groups={"door": "Doors."}, mcp_flag=True, config=config)


@dataclass(frozen=True)
class Greeting:
    said_to: list[str] = field(metadata={"alias": "saidTo"})
    times: int
    tone: str | None = None


@app.command("greet", tool="greet", show=lambda g: " ".join(g.said_to), examples=["greeter greet you"])
def greet(
    ctx: Context,
    names: Annotated[Sequence[str], Option("Whom to greet.", positional=True)] = (),
    times: Annotated[int, Option("How often.", short="-n", minimum=1, setting=True)] = 1,
    tone: Annotated[Literal["warm", "cold"] | None, Option("In which tone.")] = None,
    break_: Annotated[bool, Option("Fail the gate.")] = False,
) -> Greeting:
    """Greet people."""
    ctx.progress(1, 2, "half way")
    greeting = Greeting(list(names), times, tone)
    if break_:
        raise OxError("gate", "too rude", fix="be kind", data=greeting)
    return greeting


@app.command("door slam", tool="slam", effect=Effect.DESTRUCTIVE)
def slam(ctx: Context, door: Annotated[str, Option("Which.", positional=True)]) -> Greeting:
    """Fail as a bug would."""
    raise KeyError(door)


if __name__ == "__main__":
    main(app)
