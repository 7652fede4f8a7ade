import asyncio
import itertools

import pytest

from oxkit import OxError
from oxkit.preview import Preview
from oxwatch import limits
from oxwatch.supervisor.gate.admission import Proposal
from oxwatch.supervisor.journal import history
from oxwatch.supervisor.policy import Action, built_in
from oxwatch.supervisor.records import Caller
from tests.support.gateway import configure, marks, until
from tests.support.supervisor import HOLD, driven


async def test_a_held_call_runs_once_on_approval_and_delays_no_other(gate, repo):
    call, request = await gate.held("toy_mark", name="a")
    assert (await gate.call("toy_echo", text="hi"))["content"][0]["text"] == "hi"
    assert (marks(repo), gate.states()) == ([], ["held", "succeeded"])
    assert request.caller_waits_until == gate.clock.now() + HOLD

    await gate.approve(request)
    assert (await call)["structuredContent"] == {"name": "a"}
    assert (marks(repo), gate.state_of(request)) == (["a"], "used")
    assert history.request(gate.journal.path, request.id).decided_by == "Dev"

    _, again = await gate.held("toy_mark", name="a")
    assert again.id != request.id
    assert again.note == "The last identical request already ran 0s ago (succeeded)."
    assert marks(repo) == ["a"]


async def test_nothing_runs_for_an_abandoned_call_until_the_agent_calls_again(gate, repo):
    call, request = await gate.held("toy_mark", name="a", force=True)
    gate.wait(HOLD)
    told = str(await call)
    for phrase in (
        "waiting for approval",
        "not executed",
        "call again with the same arguments",
        "no other route",
    ):
        assert phrase in told
    assert "oxwatch" not in told

    assert (await gate.approve(request)).caller_waits_until is None
    await gate.call("toy_echo")
    assert marks(repo) == []
    # The order of keys is no difference.
    assert (await gate.call("toy_mark", force=True, name="a"))["structuredContent"] == {"name": "a"}
    assert (marks(repo), gate.states()) == (["a"], ["deferred", "succeeded", "succeeded"])


@pytest.mark.parametrize(
    "difference", [{"agent": "codex"}, {"name": "b"}, {"force": False}, {"worktree": "/tmp"}]
)
async def test_an_approval_serves_only_the_identical_call(gate, repo, difference):
    request = await gate.deferred("toy_mark", name="a")
    await gate.approve(request)
    _, other = await gate.held("toy_mark", **{"name": "a", **difference})
    assert (other.state, gate.state_of(request), marks(repo)) == ("pending", "approved", [])


async def test_identical_calls_join_one_request_and_only_the_newest_runs(gate, repo):
    first, request = await gate.held("toy_mark")
    second, joined = await gate.held("toy_mark")
    assert joined.id == request.id
    await gate.approve(request)
    assert "structuredContent" in await second
    assert (await first).kind == "duplicate"
    assert (marks(repo), gate.states()) == (["mark"], ["refused", "succeeded"])


async def test_a_request_is_withdrawn_when_its_last_caller_leaves(gate, repo):
    first, request = await gate.held("toy_mark")
    second, _ = await gate.held("toy_mark")
    for call, state in ((second, "pending"), (first, "withdrawn")):
        call.cancel()
        await asyncio.wait([call])
        assert gate.state_of(request) == state
    with pytest.raises(OxError, match="already withdrawn"):
        await gate.approve(request)
    assert (marks(repo), gate.states()) == ([], ["cancelled", "cancelled"])


async def test_a_caller_who_leaves_in_the_instant_of_approval_runs_nothing(gate, repo):
    call, request = await gate.held("toy_mark")
    await gate.approve(request)
    call.cancel()
    await asyncio.wait([call])
    assert (gate.state_of(request), gate.states(), marks(repo)) == ("withdrawn", ["cancelled"], [])


async def test_a_denial_is_heard_once_even_across_a_restart(repo):
    async with driven(repo) as gate:
        call, request = await gate.held("toy_mark")
        gate.deny(request, "not today")
        assert "denied by the user: not today" in str(await call)
        request = await gate.deferred("toy_mark")
        assert "was denied" in request.note
        gate.deny(request, "nor tomorrow")
    async with driven(repo) as gate:
        assert "nor tomorrow" in str(await gate.call("toy_mark"))
        await gate.held("toy_mark")
        assert gate.states() == ["denied", "deferred", "denied", "held"]
    assert marks(repo) == []


async def test_an_unused_approval_can_be_revoked(gate, repo):
    request = await gate.deferred("toy_mark")
    await gate.approve(request)
    gate.deny(request, "changed my mind")
    assert "changed my mind" in str(await gate.call("toy_mark"))
    assert marks(repo) == []


async def test_of_two_deciders_one_wins_and_the_other_is_told(gate, repo):
    call, request = await gate.held("toy_mark")
    with pytest.raises(OxError, match="not the one that you were shown"):
        await gate.approvals.approve(request.id, "another preview", "Dev")
    outcomes = await asyncio.gather(gate.approve(request), gate.approve(request), return_exceptions=True)
    assert [each.kind if isinstance(each, OxError) else "won" for each in outcomes] == ["won", "decided"]
    await call
    with pytest.raises(OxError, match=r"has run \(decided by Dev\)"):
        gate.deny(request)
    with pytest.raises(OxError, match="no request 99"):
        gate.approvals.deny(99, None, "Dev")
    assert marks(repo) == ["mark"]


@pytest.mark.parametrize("clock", ["wall", "elapsed"], ids=["after sleep", "with the clock set back"])
async def test_requests_and_approvals_expire_by_either_clock(gate, repo, clock):
    def jump(seconds):
        setattr(gate.clock, clock, getattr(gate.clock, clock) + seconds)

    request = await gate.deferred("toy_mark")
    jump(3600 - HOLD - 1)
    assert gate.state_of(request) == "pending"
    jump(1)
    assert gate.state_of(request) == "expired"

    call, request = await gate.held("toy_mark")
    jump(HOLD)
    await gate.approve(request)
    assert (await call).kind == "deferred"
    jump(299)
    assert gate.state_of(request) == "approved"
    jump(1)
    _, again = await gate.held("toy_mark")
    assert (gate.state_of(request), again.state, marks(repo)) == ("expired", "pending", [])


async def test_a_rule_added_while_a_call_is_held_stops_it(gate, repo):
    call, request = await gate.held("toy_mark")
    configure(repo, '[[rules]]\ntool = "toy_mark"\naction = "deny"\nreason = "frozen"\n')
    with pytest.raises(OxError, match="policy: frozen"):
        await gate.approve(request)
    assert ((await call).kind, marks(repo)) == ("stale", [])


async def test_open_requests_are_limited_for_each_agent(gate):
    for number in range(limits.OPEN_REQUESTS_PER_AGENT):
        gate.call("toy_mark", name=str(number))
    await until(lambda: len(gate.approvals.open_requests()) == limits.OPEN_REQUESTS_PER_AGENT)
    assert (await gate.call("toy_mark", name="one more")).kind == "limit"
    await gate.held("toy_mark", name="0")
    await gate.held("toy_mark", name="one more", agent="codex")


async def test_a_started_write_outlives_its_caller_and_a_read_does_not(gate, repo, tmp_path):
    release = tmp_path / "release"
    write, request = await gate.held("toy_mark", until=str(release))
    await gate.approve(request)
    read = gate.call("toy_echo", until=str(release))
    await until(lambda: gate.states() == ["running", "running"] and marks(repo))
    write.cancel()
    read.cancel()
    await until(lambda: gate.states() == ["running", "cancelled"])
    release.touch()
    await until(lambda: gate.states() == ["succeeded", "cancelled"])


@pytest.mark.parametrize(
    "arguments",
    [
        {"force": "yes"},
        {"force": 1},
        {"forse": True},
        {"name": None},
        {"weight": float("nan")},
        {"force": "x" * 10**6},
    ],
)
async def test_arguments_are_checked_before_anyone_is_asked(gate, arguments):
    refusal = await gate.call("toy_mark", **arguments)
    assert (refusal.kind, len(str(refusal)) < 1000) == ("usage", True)
    assert (gate.states(), gate.approvals.open_requests()) == (["refused"], [])


@pytest.mark.parametrize("name", ["toy_nothing", "nothing", "shell", "oxy_undo"])
async def test_an_unknown_tool_is_refused_and_journalled(gate, name):
    assert (await gate.call(name)).kind == "no-tool"
    assert [(call.tool, call.state) for call in gate.calls()] == [(name, "refused")]


class Shell:
    """A command whose preview the test can move."""

    def __init__(self, gate, **harm):
        self.harm = harm
        self.gate, self.expect, self.ids = gate, "first", itertools.count(gate.journal.newest + 1)

    async def run(self):
        async def preview():
            return Preview.from_json({"summary": "reset", "expect": self.expect, **self.harm})

        id, asking = next(self.ids), built_in(Action.ASK, "a test")
        proposal = Proposal(
            Caller("claude", "/w"), "shell", {"command": "git reset"}, asking, preview=preview
        )
        held = self.gate.gate.admit(proposal, self.gate.gate.deadline(20))
        task = asyncio.ensure_future(asyncio.gather(held, return_exceptions=True))
        await until(lambda: self.gate.journal.newest == id)
        return task, self.gate.approvals.request(self.gate.calls()[-1].request)


async def test_a_preview_that_moves_makes_its_request_stale(gate):
    shell = Shell(gate)
    waiting, request = await shell.run()
    shell.expect = "second"
    with pytest.raises(OxError, match="stale"):
        await gate.approve(request)
    assert (await waiting)[0].kind == "stale"

    # A new preview replaces a pending request.
    waiting, request = await shell.run()
    shell.expect = "third"
    newer, replacement = await shell.run()
    assert ((await waiting)[0].kind, gate.state_of(request)) == ("stale", "stale")

    # An approval does not carry over to a new preview.
    gate.wait(20)
    assert (await newer)[0].kind == "deferred"
    await gate.approve(replacement)
    shell.expect = "fourth"
    late, _ = await shell.run()
    assert ((await late)[0].kind, gate.state_of(replacement)) == ("stale", "stale")
    assert "succeeded" not in gate.states()


async def test_a_request_with_another_preview_is_not_called_a_repeat(gate):
    shell = Shell(gate)
    waiting, request = await shell.run()
    await gate.approve(request)
    await waiting
    shell.expect = "a teammate pushed"
    waiting, request = await shell.run()
    assert request.note is None
    gate.deny(request)
    await waiting


async def test_the_console_cannot_approve_a_loss_on_a_remote_without_its_name(gate):
    waiting, request = await Shell(gate, confirm="retry").run()
    for typed in ("", "main"):
        with pytest.raises(OxError, match="type retry"):
            await gate.approvals.approve(request.id, request.digest, "Dev", typed)
    assert gate.state_of(request) == "pending"
    await gate.approvals.approve(request.id, request.digest, "Dev", "retry")
    await waiting
    assert gate.states() == ["running"]
