"""A working afternoon on the real servers, for the snapshots and the screenshots.

It is the demo's project and script, with two more agents in worktrees of their own.
"""

import time
from contextlib import AsyncExitStack, asynccontextmanager

from oxwatch.demo import project
from oxwatch.demo.stage import Stage
from tests.support.gateway import plain_agent, serving, until
from tests.support.programs import commit_file, run

TAX = '''\
"""Sales tax, in cents."""

RATES = {"standard": 20, "reduced": 5}
FREE_BELOW = 1500


def tax(cents, band="standard"):
    if cents < FREE_BELOW:
        return 0
    return cents * RATES[band] // 100


def refund(cents, days):
    """The tax comes back too, for a month."""
    if days > 30:
        return cents
    return cents + tax(cents)
'''
TAX_TESTS = """\
import unittest

from billing.tax import tax


class TaxTest(unittest.TestCase):
    def test_the_standard_rate(self):
        self.assertEqual(tax(10000), 2000)

    def test_small_amounts_are_free(self):
        self.assertEqual(tax(100), 0)
"""


async def succeed(agent, tool, **arguments):
    result = await agent.call(tool, **arguments)
    assert not result.get("isError"), result
    return result.get("structuredContent")


async def commit(agent, message, **what):
    """In a second of its own, since that is what orders the commits of different branches."""
    second = int(time.time())
    await until(lambda: int(time.time()) > second)
    await succeed(agent, "oxy_commit", message=message, **what)


def prepare(stage):
    stage.build()
    stage.oxy("identity", "delegate", "codex", "--path=billing/**", "--path=tests/**", "--bookmark=tax")
    stage.oxy("identity", "delegate", "gemini", "--path=docs/**", "--bookmark=docs", "--expires=150m")
    stage.write({"billing/tax.py": TAX, "tests/test_tax.py": TAX_TESTS})
    stage.oxy("commit", "--message=Charge sales tax", "--all")
    for name in ("tax", "docs"):
        stage.git("worktree", "add", "-b", name, stage.folder / name)
    hooked = run("oxwatch", "init", "claude", "--yes", cwd=stage.repository)
    assert hooked.returncode == 0, hooked.stderr


def commit_as_a_stranger(stage):
    """Sealed with a key that nobody here trusts, on top of a commit with no seal."""
    docs, home = stage.folder / "docs", {"OXY_HOME": stage.folder / "stranger"}
    commit_file(docs, "docs/refunds.md", "Refunds take five days.\n", "Describe refunds")
    (docs / "docs/refunds.md").write_text("Refunds take three days.\n")
    for command in (
        ["identity", "create", "--name=Contractor", "--email=contractor@example.com"],
        ["commit", "--message=Shorten the refund time", "--all"],
    ):
        done = run("oxy", *command, cwd=docs, env=home)
        assert done.returncode == 0, done.stderr


@asynccontextmanager
async def afternoon(stage: Stage):
    """Ends with a forced push that waits. The environment must be the stage's."""
    prepare(stage)
    async with AsyncExitStack() as stack:
        served = await stack.enter_async_context(serving(stage.repository, "--hold", 600))
        places = {"claude": stage.repository, "codex": stage.folder / "tax", "gemini": stage.folder / "docs"}
        claude, codex, gemini = [
            await stack.enter_async_context(plain_agent(place, name)) for name, place in places.items()
        ]

        await succeed(gemini, "oxy_status")
        (places["gemini"] / "docs").mkdir()
        (places["gemini"] / "docs/retries.md").write_text("A failed payment is tried five times.\n")
        await succeed(gemini, "oxy_commit", message="Explain retries", all=True)
        undo = gemini.call("oxy_undo")
        await served.control.deny((await served.next_request()).id, "Keep it; the text is right")
        await undo
        commit_as_a_stranger(stage)

        await succeed(claude, "oxmutate_run")
        for tool in ("oxy_status", "oxy_log", "oxy_bookmarks"):
            await succeed(claude, tool)
        stage.write({project.SOURCE: project.CAPPED})
        await succeed(claude, "oxy_diff")
        await commit(claude, "Cap the retry delay", paths=[project.SOURCE])

        await succeed(codex, "oxy_blame", path="billing/tax.py")
        await succeed(codex, "oxy_cat", path="billing/tax.py")
        (places["codex"] / "billing/tax.py").write_text(
            TAX.replace('"reduced": 5', '"reduced": 5, "zero": 0')
        )
        await succeed(codex, "oxy_diff")
        await commit(codex, "Add the zero rate", all=True)

        stage.write({project.TESTS: project.STRONGER_TESTS})
        await succeed(claude, "oxmutate_run")
        await succeed(claude, "oxmutate_survivors", detail=True)
        await commit(claude, "Test the retry limits", paths=[project.TESTS])
        await claude.call("oxy_push")
        claude.call("oxy_push", remote="origin", bookmark="retry", force=True)
        await served.next_request()
        yield served


async def _calls(screen):
    await screen.press("1", "G")
    await screen.selects("◆ held")
    await screen.press("k", "k")
    await screen.shows(
        "score ", "log ✓ verified", *["+ def test_the_delay_doubles"] * (not screen.app.frame.compact)
    )


async def _seals(screen):
    await screen.press("2")
    await screen.shows("✗ untrusted", "trusted by", "match pinned checkpoints", " 16 ")
    await screen.click("✗ untrusted")
    await screen.shows("why ", *["Refunds take"] * (not screen.app.frame.compact))


async def _survivors(screen):
    await screen.press("3")
    await screen.shows("cents <= FREE_BELOW")
    await screen.click("cents <= FREE_BELOW")
    await screen.shows("+ if cents <= FREE_BELOW")


async def _approval(screen):
    await screen.press("a")
    await screen.shows("✗ LOST 1", *["status == 429"] * (not screen.app.frame.compact))
    await screen.armed()


TOUR = {"calls": _calls, "seals": _seals, "survivors": _survivors, "approval": _approval}
"""Each takes a console from anywhere to a telling moment of one view."""
