"""The three rows that top every view. They are always three, so that nothing below them ever moves."""

from pathlib import Path

from rich.text import Text

from oxkit import OxError
from oxkit.durations import format_duration
from oxkit.text import count
from oxwatch.supervisor.records import Agent, Request
from oxwatch.tui.approval.wording import brief
from oxwatch.tui.drawing.text import clickable, first_that_fits, fit, key_hint, line, plain, spaced, spread
from oxwatch.tui.drawing.times import stopwatch, time_of_day
from oxwatch.tui.sources.mutation import Score
from oxwatch.tui.sources.state import State

VIEWS = ("Calls", "Seals", "Survivors")


def title_row(state: State, view: int | None, width: int) -> Text:
    tabs = line(*(_tab(number, name, number == view) for number, name in enumerate(VIEWS)))
    standing = spaced(_log(state), _score(state), gap="   " if width > 90 else "  ")
    room = width - tabs.cell_len - standing.cell_len - len("oxwatch") - (3 if width <= 90 else 4)
    name = plain(state.repository.worktree.name, "muted")
    project = line(fit(name, min(name.cell_len, room - 1)), " ") if room > 5 else Text()
    return spread(line(("oxwatch", "strong"), " " if width <= 90 else "  ", project, tabs), standing, width)


def _tab(number: int, name: str, current: bool) -> Text:
    text = (
        line((f" {number + 1} {name} ", "chip"))
        if current
        else line(" ", key_hint(str(number + 1), name), " ")
    )
    return clickable(text, f"screen.view({number})")


def _log(state: State) -> Text:
    sealing = state.sealing
    if sealing.altered:
        return clickable(line((" ✗ LOG ALTERED ", "chip.bad")), "screen.view(1)")
    if isinstance(sealing.log, OxError):
        return line(("log ", "muted"), ("! unchecked", "warn"))
    if sealing.log is None or not sealing.log.logs:
        return plain("log empty" if sealing.log else "log …", "muted")
    return line(("log ", "muted"), ("✓ verified", "good"))


def _score(state: State) -> Text:
    score = state.mutation.score
    if not isinstance(score, Score) or score.score is None:
        return Text()
    gain = score.trend[-1] - score.trend[0]
    change = line((f" {gain:+}", "good" if gain > 0 else "bad")) if gain else ""
    return line(("score ", "muted"), (f"{score.trend[-1]}%", "strong"), change)


def agents_row(state: State, compact: bool, width: int) -> Text:
    supervision = state.supervision
    if supervision.lost:
        since = f" since {time_of_day(supervision.lost_since)}, retrying. Deciding is off."
        return fit(line((" DISCONNECTED ", "chip.bad"), (since, "bad")), width)
    if supervision.status is None:
        return plain("Starting the supervisor…", "muted")
    agents = [
        agent for agent in supervision.status.agents if agent.connected or agent.waiting or agent.running
    ]
    if not agents:
        return plain("No agent is connected.", "muted")
    counted = _agent_counts(state, agents)
    if compact:
        return counted
    return first_that_fits(width, spaced(*(_agent(state, agent) for agent in agents), gap="    "), counted)


def _agent(state: State, agent: Agent) -> Text:
    if agent.waiting:
        doing = plain("◆ waiting", "warn")
    elif agent.running:
        doing = plain("● running", "accent")
    else:
        idle = state.now() - (agent.last_call or state.now())
        doing = plain(f"idle {format_duration(idle)}" if idle >= 60 else "idle", "muted")
    unhooked = (
        line((", ", "muted"), ("!", "warn"), (" no shell hook", "muted")) if state.lacks_hook(agent) else ""
    )
    return line((agent.name, "strong"), " ", (Path(agent.worktree).name, "muted"), " ", doing, unhooked)


def _agent_counts(state: State, agents: list[Agent]) -> Text:
    waiting = sum(bool(agent.waiting) for agent in agents)
    running = sum(bool(agent.running and not agent.waiting) for agent in agents)
    unhooked = sum(map(state.lacks_hook, agents))
    return spaced(
        (count(len(agents), "agent"), "strong"),
        (f"◆ {waiting} waiting", "warn") if waiting else None,
        (f"● {running} running", "accent") if running else None,
        line(("!", "warn"), (f" {unhooked} with no shell hook", "muted")) if unhooked else None,
        gap="   ",
    )


def waiting_row(state: State, reviewing: int | None, width: int) -> Text:
    """`reviewing` is the request whose view is open."""
    supervision = state.supervision
    if waiting := supervision.waiting:
        request = waiting[0]
        chip = (f" ◆ {len(waiting)} WAITING ", "chip.warn")
        action, harm = brief(request)
        tail = line(
            (f", {harm}" if harm else "", "harm"), "  ", (stopwatch(state.now() - request.created), "muted")
        )
        return _banner(
            line(chip, "  ", (request.agent, "strong"), ": ", action), tail, request, reviewing, width
        )
    if unused := supervision.unused:
        said = f"Approved, NOT RUN until {unused[0].agent} calls again."
        chip = (f" ◇ {len(unused)} APPROVED ", "chip")
        return _banner(line(chip, "  ", said), Text(), unused[0], reviewing, width)
    return plain("Nothing is waiting for you." if supervision.connected else "", "muted")


def _banner(head: Text, tail: Text, request: Request, reviewing: int | None, width: int) -> Text:
    """The head gives way, so that the harm in the tail always shows."""
    hint = line(key_hint("a", "review"), " ") if reviewing != request.id else Text()
    head = fit(head, min(head.cell_len, max(14, width - tail.cell_len - hint.cell_len - 2)))
    banner = spread(line(head, tail), hint, width)
    banner.style = "band.warn"
    return clickable(banner, "screen.review")
