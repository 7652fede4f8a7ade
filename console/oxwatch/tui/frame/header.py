"""The three rows that top every view. They are always three, so that nothing below them ever moves."""

from collections import Counter
from dataclasses import replace

from rich.text import Text

from oxkit import OxError
from oxkit.oxmutate_results import Scores
from oxkit.text import count
from oxwatch.supervisor.records import AgentRow
from oxwatch.tui.agents.standing import STANDINGS, status_name, status_word
from oxwatch.tui.approval.wording import brief
from oxwatch.tui.drawing.text import clickable, fit, key_hint, line, plain, spaced, spread
from oxwatch.tui.drawing.times import stopwatch, time_of_day
from oxwatch.tui.sources.fleet import Fleet, QueuedRequest
from oxwatch.tui.sources.mutation import trend_of
from oxwatch.tui.sources.state import State

VIEWS = ("Calls", "Seals", "Survivors", "Agents")
CALLS, SEALS, SURVIVORS, AGENTS = range(len(VIEWS))

_NAMED_AGENTS = 5


def title_row(fleet: Fleet, view: int | None, width: int) -> Text:
    """Draw the first row: the project's name, the views' tabs, the log's state and the mutation score."""
    narrow = width <= 90
    tabs = line(*(_tab(number, name, number == view) for number, name in enumerate(VIEWS)))
    if fleet.current and (not fleet.everywhere or view not in (AGENTS, None)):
        name = plain(
            fleet.current.name if fleet.everywhere else fleet.current.repository.worktree.name, "muted"
        )
        score = _score(fleet.current)
        standing = spaced(_log(fleet.current, narrow and bool(score)), score, gap="  " if narrow else "   ")
    else:
        altered = [state.name for state in fleet.states if state.sealing.altered]
        name, standing = Text(), plain(count(len(fleet.states), "repository", "repositories"), "muted")
        standing = line((f" ✗ LOG ALTERED in {altered[0]:.10} ", "chip.bad")) if altered else standing
    room = width - tabs.cell_len - standing.cell_len - len("oxwatch") - (3 if narrow else 4)
    project = line(fit(name, min(name.cell_len, room - 1)), " ") if room > 5 and name else Text()
    return spread(line(("oxwatch", "strong"), " " if narrow else "  ", project, tabs), standing, width)


def _tab(number: int, name: str, current: bool) -> Text:
    """Draw a view's clickable tab."""
    text = (
        line((f" {number + 1} {name} ", "chip"))
        if current
        else line(" ", key_hint(str(number + 1), name), " ")
    )
    return clickable(text, f"screen.view({number})")


def _log(state: State, narrow: bool) -> Text:
    """Draw the transparency log's state for the title row."""
    sealing = state.sealing
    if sealing.altered:
        return clickable(line((" ✗ LOG ALTERED ", "chip.bad")), f"screen.view({SEALS})")
    if isinstance(sealing.log, OxError):
        return line(("log ", "muted"), ("! unchecked", "warn"))
    if sealing.log is None or not sealing.log.logs:
        return plain("log empty" if sealing.log else "log …", "muted")
    return line(("log ", "muted"), ("✓ ok" if narrow else "✓ verified", "good"))


def _score(state: State) -> Text:
    """Draw the mutation score, and its change since the first run."""
    score = state.mutation.score
    if not isinstance(score, Scores) or score.score is None:
        return Text()
    trend = trend_of(score)
    gain = trend[-1] - trend[0]
    change = line((f" {gain:+}", "good" if gain > 0 else "bad")) if gain else ""
    return line(("score ", "muted"), (f"{trend[-1]}%", "strong"), change)


def agents_row(fleet: Fleet, named: bool, width: int) -> Text:
    """Draw the second row: each agent if `named` and there is room, or else a count for each status."""
    if not fleet.everywhere:
        supervision = fleet.states[0].supervision
        if supervision.lost:
            since = f" since {time_of_day(supervision.lost_since)}, retrying. Deciding is off."
            return fit(line((" DISCONNECTED ", "chip.bad"), (since, "bad")), width)
        if supervision.status is None:
            return plain("Starting the supervisor…", "muted")
    listed = fleet.agents
    agents = [(s, row) for s, row in listed if isinstance(row, AgentRow) and s.supervision.is_present(row)]
    gaps = sum(not isinstance(row, AgentRow) for _, row in listed)
    unwatched = _warning(f"{count(gaps, 'worktree')} with no hook") if gaps else None
    if not agents:
        return fit(spaced(("No agent is at work.", "muted"), unwatched, gap="   "), width)
    if named and len(agents) <= _NAMED_AGENTS:
        text = spaced(*(_agent(fleet, state, row) for state, row in agents), unwatched, gap="    ")
        if text.cell_len <= width:
            return text
    standings = Counter(status_name(_without_hook_need(row)) for _, row in agents)
    unhooked = sum(state.lacks_hook(row) for state, row in agents)
    parts = [
        plain(count(len(agents), "agent"), "strong"),
        *(
            plain(f"{sign} {standings[word]} {word}".strip(), style)
            for word, (sign, style) in STANDINGS.items()
            if standings[word]
        ),
        _warning(f"{unhooked} with no shell hook") if unhooked else None,
        unwatched,
    ]
    roomy = spaced(*parts, gap="   ")
    return fit(roomy if roomy.cell_len <= width else spaced(*parts), width)


def _without_hook_need(row: AgentRow) -> AgentRow:
    """Return the row without the needs about its hook, which the header shows apart from the status."""
    return replace(row, needs=[need for need in row.needs if need not in ("no-hook", "hook-unknown")])


def _warning(text: str) -> Text:
    return line(("! ", "warn"), (text, "muted"))


def _agent(fleet: Fleet, state: State, row: AgentRow) -> Text:
    """Draw an agent's name, worktree and status for the header."""
    unhooked = line((", ", "muted"), _warning("no shell hook")) if state.lacks_hook(row) else ""
    place = fleet.place(state, row.worktree)
    doing = status_word(_without_hook_need(row), fleet.now(), timed=row.status in ("idle", "asking"))
    return line((row.agent, "strong"), " ", (place, "muted"), " ", doing, unhooked)


def waiting_row(fleet: Fleet, reviewing: tuple[State, int] | None, width: int) -> Text:
    """Draw the third row: the oldest waiting request, or else an approval that has not been used.

    `reviewing` is the request whose screen is open.
    """
    if waiting := fleet.waiting:
        first, request = waiting[0], waiting[0].request
        chip = (f" ◆ {len(waiting)} WAITING ", "chip.warn")
        action, harm = brief(request)
        age = stopwatch(fleet.now() - request.created)
        # On a narrow screen the action matters more than its age.
        tail = line(
            (f", {harm}" if harm else "", "harm"), ("" if harm and width <= 90 else f"  {age}", "muted")
        )
        listing = (
            key_hint("L", "list") if len(waiting) > 1 and (width > 90 or first.key == reviewing) else None
        )
        head = line(
            chip,
            " " if width <= 90 else "  ",
            _asker(fleet, first),
            " " if request.source == "client" else ": ",
        )
        return _banner(head, action, tail, spaced(_review(first, reviewing), listing), width)
    if unused := fleet.unused:
        chip = (f" ◇ {len(unused)} APPROVED ", "chip")
        said = line("NOT RUN until ", _asker(fleet, unused[0]), " calls again.")
        return _banner(line(chip, "  "), said, Text(), _review(unused[0], reviewing), width)
    connected = any(state.supervision.connected for state in fleet.states)
    return plain("Nothing is waiting for you." if connected else "", "muted")


def _asker(fleet: Fleet, queued: QueuedRequest) -> Text:
    """Draw which agent made a request, and in which worktree."""
    state, request = queued
    return line((request.agent, "strong"), (f" in {fleet.place(state, request.worktree)}", "muted"))


def _review(queued: QueuedRequest, reviewing: tuple[State, int] | None) -> Text:
    """Return the hint for the review key, or nothing if this request is open already."""
    return key_hint("a", "review") if queued.key != reviewing else Text()


def _banner(head: Text, action: str | Text, tail: Text, hint: Text, width: int) -> Text:
    """Lay out the clickable banner of a request. Its start is cut first, so that the harm in `tail` shows."""
    hint = line(hint, " ") if hint else hint
    said = line(head, action)
    said = fit(said, min(said.cell_len, max(14, width - tail.cell_len - hint.cell_len - 2)))
    banner = spread(line(said, tail), hint, width)
    banner.style = "band.warn"
    return clickable(banner, "screen.review")
