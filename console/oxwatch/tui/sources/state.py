"""Everything that the console draws."""

from collections.abc import Callable, Coroutine
from functools import lru_cache
from pathlib import Path
from typing import Any

from oxwatch.client.repository import Repository
from oxwatch.control.client import Control
from oxwatch.onboarding.clients import has_shell_hook
from oxwatch.supervisor.records import Agent, Update
from oxwatch.supervisor.states import CallState
from oxwatch.tui.sources.feed import Feed
from oxwatch.tui.sources.mutation import Mutation
from oxwatch.tui.sources.sealing import Sealing
from oxwatch.tui.sources.supervision import Supervision


class State:
    """Its parts call `changed` whenever there may be something new to draw."""

    def __init__(
        self,
        repository: Repository,
        clock: Callable[[], float],
        changed: Callable[[], None],
        guide: Callable[[], str] | None,
    ) -> None:
        self.repository, self.now, self.changed = repository, clock, changed
        self.guide = guide
        self.control = Control(repository, "console")
        self.supervision = Supervision(self.control, clock)
        self.feed = Feed(self.control, changed)
        self.sealing = Sealing(self.control, clock, changed)
        self.mutation = Mutation(repository, changed)

    def tasks(self) -> list[Coroutine[Any, Any, None]]:
        """These run for as long as the console does."""
        tasks = (*self.feed.tasks, *self.sealing.tasks, *self.mutation.tasks)
        return [
            self.supervision.follow(self._hear, self.changed),
            self.sealing.follow(),
            self.mutation.follow(),
            *(task.serve() for task in tasks),
        ]

    def lacks_hook(self, agent: Agent) -> bool:
        return not _has_hook(agent.worktree, agent.name, int(self.now() // 30))

    def _hear(self, update: Update) -> None:
        self.feed.hear(update)
        if update.snapshot or any(call.change for call in update.calls):
            self.sealing.link()
        for call in update.calls:
            if call.tool == "oxmutate_run" and call.state is CallState.SUCCEEDED and not update.snapshot:
                self.mutation.ran_in(Path(call.worktree))


@lru_cache(256)
def _has_hook(worktree: str, agent: str, period: int) -> bool:
    """`period` makes the answer lapse."""
    return has_shell_hook(Path(worktree), agent)
