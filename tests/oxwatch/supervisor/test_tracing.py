"""The search for the state in which a test began to fail. Each letter is the result in one state."""

import pytest

from oxwatch.supervisor.checking.tracing import Search
from oxwatch.supervisor.checking.trials import StateVerdict

RESULTS = {
    ".": StateVerdict("passed"),
    "X": StateVerdict("failed", "today's"),
    "o": StateVerdict("failed", "other"),
    "?": StateVerdict("unknown"),
}


async def search(states):
    tried = set()

    async def result_in(state):
        tried.add(state)
        return RESULTS[states[state]]

    found = Search(0, len(states) - 1, "today's", result_in)
    await found.narrow()
    return found.good, found.bad, len(tried)


async def test_any_of_fifty_calls_is_found_in_six_runs():
    for guilty in range(1, 51):
        good, bad, runs = await search("." * guilty + "X" * (51 - guilty))
        assert (good, bad) == (guilty - 1, guilty)
        assert runs <= 6


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("..ooooo..XX", (8, 9)),
        ("..ooooooXXX", (1, 2)),
        ("..?????..XX", (8, 9)),
        ("...???XXXXX", (2, 6)),
        (".X???XXXXXX", (0, 1)),
    ],
)
async def test_a_mended_failure_is_not_blamed_and_what_cannot_run_gives_a_range(states, expected):
    assert (await search(states))[:2] == expected
