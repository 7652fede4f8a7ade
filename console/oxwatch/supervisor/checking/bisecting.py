"""Finds the call after which any command fails, for `oxwatch bisect`."""

import os
import time
from collections.abc import Callable, Mapping

from oxkit import Exit, OxError
from oxwatch import limits
from oxwatch.checkpoints import calls, work
from oxwatch.checkpoints.store import reading
from oxwatch.client.repository import Repository
from oxwatch.supervisor.checking.history import History
from oxwatch.supervisor.checking.tracing import Search
from oxwatch.supervisor.checking.trials import Oxmutate, StateVerdict, Status
from oxwatch.supervisor.masking import mask
from oxwatch.supervisor.records import Bisection

_LISTED_FILES = 100


def checkpoints_to_search(
    repository: Repository, session: str | None, since: float | None
) -> tuple[str, int, int | None]:
    """Return the worktree, the first checkpoint and, for a session, the last one."""
    root = os.path.realpath(repository.worktree)
    with reading(repository) as store:
        if session:
            spans = work.spans_of_session(store, work.whole_session_id(store, session), None, root)
            spans = work.by_tree(spans)[0]
        else:
            spans = calls.spans(store, "tree = ?", store.tree_at(root))
        if not (spans := [span for span in spans if span.facts.started >= (since or 0)]):
            fix = "run it in the worktree where the agent worked, or look further back"
            raise OxError("no-checkpoint", "no call here has a checkpoint in that time", fix=fix)
        ends = [span.after for span in spans if span.after is not None]
        end = max(ends) if session and len(ends) == len(spans) else None
        return store.root_of(spans[0].tree), min(span.before for span in spans), end


class Bisector:
    """Runs a shell command on copies of a history's states. Exit code 125 skips a state."""

    def __init__(
        self,
        history: History,
        command: str,
        environment: Mapping[str, str],
        seconds: float,
        hear: Callable[[str], None],
    ) -> None:
        self._history, self._seconds, self._hear = history, seconds, hear
        options = ["--whole", f"--test-command={command}"]
        self._oxmutate = Oxmutate(history.worktree, environment, seconds, options)
        self._results: dict[int, StateVerdict] = {}

    async def find(self, last: int) -> Bisection:
        """Search the states up to `last`, in which the command must fail."""
        if (now := await self._result_in(last)).status == "unknown":
            message = f"the command could not be run, or did not end in time\n{mask(now.message)}".strip()
            fix = "check that it runs in the worktree, or raise --max-time"
            raise OxError("command", message, fix=fix, code=Exit.PROJECT)
        if now.status == "passed":
            when = "now" if last == self._history.last else "after that session's last call"
            raise OxError("passes", f"the command passes {when}", fix="give a command that fails")
        search = Search(await self._state_that_passes(last), last, now.message, self._result_in)
        await search.narrow()
        author = self._history.author_between(search.good, search.bad)
        steps = self._history.steps[search.good : search.bad]
        files = sorted({change.key for step in steps for change in step.changes})[:_LISTED_FILES]
        output = mask(self._results[search.bad].message)[-limits.FAILURE_CHARACTERS :]
        runs = self._oxmutate.test_runs
        return Bisection(author.call, author.agent, author.session, list(author.calls), files, output, runs)

    async def _state_that_passes(self, last: int) -> int:
        """Try the oldest state. If it fails there, go back from the newest in growing steps."""
        for state in (0, *(last - 2**power for power in range(last.bit_length()))):
            if (await self._result_in(state)).status == "passed":
                return state
        message = f"the command failed on all {len(self._results)} checkpoints tried, the oldest among them"
        raise OxError("never-passed", message, fix="look further back, or use `git bisect` for older commits")

    async def _result_in(self, state: int) -> StateVerdict:
        """Run the command on one state, once, and return whether it passed."""
        if state not in self._results:
            self._oxmutate.deadline = time.monotonic() + self._seconds
            trial = await self._oxmutate.run_tests(self._history, state)
            failure = next(iter(trial.failures.values()), None)
            status: Status = (
                "unknown" if trial.outcome != "ran" else "passed" if failure is None else "failed"
            )
            self._results[state] = StateVerdict(status, failure or trial.output)
            self._hear(
                f"checkpoint {state} of {self._history.last}: {'skipped' if status == 'unknown' else status}"
            )
        return self._results[state]
