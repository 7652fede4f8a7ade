"""The second question of the check: did a change to the tests let a mutant escape that was caught before."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from oxwatch import limits
from oxwatch.supervisor.checking.history import Author, History
from oxwatch.supervisor.checking.tracing import Search
from oxwatch.supervisor.checking.trials import OutOfTime, Oxmutate, StateVerdict, scratch_folder
from oxwatch.supervisor.masking import mask_code
from oxwatch.supervisor.records import Json, TurnCheck, WeakenedTest

_SEARCH_SHARE = 0.6
"""The rest of the time is for tracing what it finds, and for the survivors."""


async def add_weakened(
    check: TurnCheck, oxmutate: Oxmutate, history: History, start: int, sessions: Sequence[str]
) -> TurnCheck:
    """Judge today's code with the tests of the state `start`, and trace each loss to its call."""
    with scratch_folder() as folder:
        if not await asyncio.to_thread(history.write_overlay, start, old := folder / "old"):
            return check.partial("the tests as they were before are no longer in the checkpoints")
        words = (f"--frozen-overlay={old}", "--only-weakened")
        ran = await oxmutate.mutate(folder / "report", *words, share=_SEARCH_SHARE)
    oracle = ran.get("frozenOracle") or {}
    of_tests = replace(history, steps=history.steps[start:]).only(set(oracle.get("swapped", ())).__contains__)
    hidden = [each for each in oracle.get("setAside", ()) if each.get("today") == "not-run"]
    losses = [*oracle.get("weakened", ())]
    try:
        losses = [*await _hidden_failures(oxmutate, history, start, of_tests, hidden), *losses]
    except OutOfTime:
        ran["complete"] = False
    authors: dict[str | None, Author] = {}
    weakened = []
    for loss in losses[: limits.LISTED_TESTS]:
        if (test := loss.get("test")) not in authors:
            authors[test] = await _who_weakened(oxmutate, of_tests, loss)
        author, replacement = authors[test], loss.get("replacement")
        where = (
            loss["file"],
            loss.get("line"),
            replacement and mask_code(replacement),
            test and mask_code(test),
        )
        own = author.session in sessions
        weakened.append(WeakenedTest(*where, author.call, author.agent, list(author.calls), own))
    check = replace(check, weakened=sorted(weakened, key=lambda each: not each.own))
    return check if ran["complete"] else check.partial("not every changed test could be judged in the time")


async def _hidden_failures(
    oxmutate: Oxmutate, history: History, start: int, of_tests: History, candidates: list[Json]
) -> list[Json]:
    """Of the old tests that fail on today's code and no longer run, return those that were only hidden.

    A test may also go for a good reason. One whose feature was removed fails on something other than an
    assertion, and one that was renamed has a new test beside it.
    """
    if not (files := sorted({each["file"] for each in candidates})):
        return []
    before = await oxmutate.run_tests(history, start, files)
    restored = await oxmutate.run_tests(of_tests, 0, files)
    today = await oxmutate.run_tests(history, history.last, files)
    has_new_tests = {file for test, file in today.files.items() if test not in before.files}

    def is_hidden(test: str, file: str) -> bool:
        if test not in before.files or test in before.failures or test not in restored.failures:
            return False
        is_assertion = re.search(
            r"AssertionError|^E +assert|expect\(|DID NOT RAISE", restored.failures[test], re.M
        )
        return test in today.files or (bool(is_assertion) and file not in has_new_tests)

    return [each for each in candidates if is_hidden(each["test"], each["file"])]


async def _who_weakened(oxmutate: Oxmutate, of_tests: History, loss: Json) -> Author:
    """Search for the first version of the tests in which the old test no longer sees the fault."""
    edit = partial(_write_mutant, Path(of_tests.worktree), loss) if "start" in loss else None

    async def escapes_in(state: int) -> StateVerdict:
        trial = await oxmutate.run_tests(of_tests, state, [loss["test"]], edit=edit, share=0.25)
        status = trial.result_of(loss["test"], loss.get("testFile")).status
        return StateVerdict("passed" if status == "failed" else "failed" if status == "passed" else "unknown")

    search = Search(0, of_tests.last, "", escapes_in)
    if loss.get("test"):
        with suppress(OutOfTime):
            await search.narrow()
    return of_tests.author_between(search.good, search.bad)


def _write_mutant(worktree: Path, mutant: Json, overlay: Path) -> None:
    source, path = (worktree / mutant["file"]).read_bytes(), overlay / mutant["file"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(source[: mutant["start"]] + mutant["replacement"].encode() + source[mutant["end"] :])
