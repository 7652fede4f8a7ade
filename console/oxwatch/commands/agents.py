"""The `agents`, `pause`, `resume` and `tell` commands."""

import os
import time
from dataclasses import dataclass
from typing import Annotated

from oxkit import Context, Effect, Option
from oxkit.durations import format_duration
from oxkit.text import literal
from oxwatch.app import app
from oxwatch.client.launch import ensure_running
from oxwatch.client.repository import find_repository
from oxwatch.commands.asking import Everywhere, ask_each, ask_here
from oxwatch.control.agent_shells import refuse_agents
from oxwatch.control.verdicts import check_notes, verdict_of
from oxwatch.control.wording import tabulate
from oxwatch.session_ids import short_id
from oxwatch.supervisor.records import AgentRow

Name = Annotated[str, Option("An agent, or a session from `oxwatch agents`.", positional=True)]


@dataclass(frozen=True)
class Agents:
    agents: list[AgentRow]


def _show(result: Agents) -> str:
    """Format the agents as a table, with a line below it for each thing that needs the user."""
    if not result.agents:
        return "No agent is at work. Run `oxwatch init`, and start one."
    several = len({row.repository for row in result.agents}) > 1
    table = [("AGENT", "SESSION", "WHERE", "STATUS", "CHECK", "CHANGED", "TASK, OR WHAT IT LAST SAID")]
    notes = []
    for row in result.agents:
        where = [os.path.basename(row.repository)] * several + [os.path.basename(row.worktree), row.branch]
        changed = f"{row.files} +{row.insertions} -{row.deletions}" if row.files else ""
        status = f"{row.shown_status[0]} {format_duration(time.time() - row.shown_status[1])}"
        status = row.hook_status or status
        task = f'"{row.gist:.60}"' if row.gist else (row.task or "").partition("\n")[0][:60]
        place = " ".join(filter(None, dict.fromkeys(where)))
        check = verdict.words if (verdict := verdict_of(row)) else ""
        table.append((row.agent, short_id(row.session), place, status, check, changed, task))
        notes += [literal(f"! {row.agent} {short_id(row.session)}: {note}") for note in _notes(row)]
    return "\n".join([tabulate(table), *notes])


def _notes(row: AgentRow) -> list[str]:
    """Return a sentence for each reason why this agent needs the user, and for any forecast conflict."""
    said = {
        "held": f"request {row.request} waits for you; see `oxwatch pending`",
        "asking": f"its client asks: {row.asking}; see `oxwatch pending`",
        "no-hook": "its hook is not heard, so its calls are neither seen nor held; run `oxwatch doctor`",
        "hook-unknown": "its hook has not reported yet; if it has had a prompt, run `oxwatch doctor`",
        "conflict": f"{row.operation or 'a'} conflict in {', '.join(row.conflicts[:5])}",
        "failing": f"`{row.failing}` has failed {row.failures} times",
        "overlap": "; ".join(f"{each.agent} has changed {each.path} too" for each in row.overlaps[:3]),
        **check_notes(row),
    }
    return [said[need] for need in row.needs] + [row.forecast] * bool(row.forecast)


@app.command("agents", show=_show, examples=["oxwatch agents", "oxwatch agents --all --json"])
def agents(ctx: Context, all_: Everywhere = False) -> Agents:
    """List the agents' sessions, those that need you first."""
    # A supervisor with nothing to do exits, and the last day's sessions are still to be listed.
    if not all_ and (here := find_repository(ctx.cwd)).journal.exists():
        ensure_running(here)
    found = ask_each(ctx, all_, lambda control: control.agents())
    return Agents(sorted((row for _, rows in found for row in rows), key=lambda row: row.rank))


def _names(result: Agents) -> str:
    """Name the agents and sessions in a result, with commas between."""
    return literal(", ".join(f"{row.agent} {short_id(row.session)}".strip() for row in result.agents))


@app.command(
    "pause",
    effect=Effect.WRITE,
    show=lambda result: f"Paused {_names(result)}. A call that has started goes on; the next one waits.",
    examples=["oxwatch pause claude"],
)
def pause(ctx: Context, name: Name) -> Agents:
    """Make an agent's calls wait until you resume it.

    Past the hold time it is told to wait and repeat the call. Pausing an agent pauses its later sessions too.
    """
    return Agents(ask_here(ctx, lambda control: control.pause(name)))


@app.command(
    "resume",
    effect=Effect.WRITE,
    show=lambda result: f"Resumed {_names(result)}.".replace(" .", "."),
    examples=["oxwatch resume claude"],
)
def resume(ctx: Context, name: Name) -> Agents:
    """Let a paused agent go on. An agent cannot do this itself."""
    refuse_agents("resume an agent")
    return Agents(ask_here(ctx, lambda control: control.resume(name)))


def _show_told(result: Agents) -> str:
    """Say for each agent when it will get the message."""
    return "\n".join(
        literal(f"{row.agent} {short_id(row.session)}".strip() + f" {row.hears_when}.")
        for row in result.agents
    )


@app.command(
    "tell",
    effect=Effect.WRITE,
    show=_show_told,
    examples=['oxwatch tell claude "leave the migrations alone"'],
)
def tell(
    ctx: Context, name: Name, text: Annotated[str, Option("What it is to hear.", positional=True)]
) -> Agents:
    """Send an agent a message, which it hears once.

    An idle agent is woken if its client allows, and otherwise hears it with your next prompt. One that is at
    work hears it after its next call, or when it tries to stop.
    """
    refuse_agents("speak as the user")
    return Agents(ask_here(ctx, lambda control: control.tell(name, text)))
