import shutil

from oxwatch.tui.sources.disk import watch
from tests.support.console import SMALL, console
from tests.support.gateway import configure, serving
from tests.support.programs import commit_file, git
from tests.support.reports import write_report

TESTS = """\
import unittest
from age import adult

class Age(unittest.TestCase):
    def test_far_from_the_limit(self):
        self.assertEqual([adult(5), adult(50)], [False, True])
"""
AT_THE_LIMIT = """
    def test_at_the_limit(self):
        self.assertTrue(adult(18))
"""


async def test_a_survivor_is_run_read_copied_and_checked_again(clone):
    configure(clone, toy=None)
    commit_file(clone, "age.py", "def adult(age):\n    return age >= 18\n")
    commit_file(clone, "test_age.py", TESTS)
    async with serving(clone), console(clone, SMALL) as screen:
        await screen.press("3")
        await screen.shows("No mutation report. `R` runs one.")
        await screen.press("R", "q")
        await screen.shows("The mutation run that you started will stop")
        await screen.press("escape")
        await screen.shows("2 survived EqualityOperator age > 18")
        await screen.filter("mutator:equality")
        await screen.shows(
            "2 - return age >= 18", "2 + return age > 18", "fix: assert the behaviour", "hint "
        )
        # The report is there before its run has ended, and until then no other starts.
        await screen.until(
            lambda: "score " in screen.lines[0] and not screen.app.fleet.current.mutation.progress
        )

        await screen.press(" ", "y")
        await screen.shows("1 marked", "Copied 1 survivor")
        assert all(
            part in screen.app.clipboard for part in ("age.py:2", "- age >= 18", "+ age > 18", "hint:")
        )

        (clone / "test_age.py").write_text(TESTS + AT_THE_LIMIT)
        await screen.press("r")
        await screen.shows("1 now killed, 0 left")
        await screen.hides("age > 18")
        await screen.shows(" → ")

        (clone / "test_age.py").write_text(TESTS.replace("False, True", "True, False"))
        await screen.press("R")
        await screen.shows("✗ error", "fix ", "The mutation run failed")


async def test_reports_follow_the_disk_in_any_worktree(clone, tmp_path):
    configure(clone, toy=None)
    other = tmp_path / "other"
    git(clone, "worktree", "add", "-q", other)
    async with serving(clone), console(clone) as screen:
        await screen.press("3")
        await screen.shows("No mutation report.")
        report = write_report(other, {"few.py": 2, "[b]many*.py": 450})
        await screen.shows("worktree other", "survived 452", "1 of 450", r"# [/x]\u202e")
        assert screen.text.index("[b]many*.py") < screen.text.index("few.py")

        await screen.press("G")
        await screen.selects("changed449x")
        await screen.filter("changed431x")
        await screen.shows("1 of 1", "432 + changed431x")
        await screen.filter("file:few mutator:bool")
        await screen.shows("few.py:1", "1 of 1", "1 file")
        await screen.filter("file:few nothing")
        await screen.shows("0 of 2 match. Esc clears.")
        await screen.press("escape")

        (other / "few.py").write_text("rewritten = True\n")
        await screen.shows("few.py stale", "stale: as it was in the report", "1 - size0 = 0 > limit")

        report.write_text('{"schemaVersion": "2", "fil')
        await screen.shows("✗ error", "fix ")
        await screen.press("1")
        await screen.hides("✗ error")
        shutil.rmtree(other / "reports")
        await screen.press("3")
        await screen.shows("No mutation report.")
        write_report(other, {"few.py": 3})
        await screen.shows("survived 3")

        await screen.press("w")
        await screen.shows("Worktree", "Enter chooses")
        await screen.press("k", "enter")
        await screen.shows("worktree clone", "No mutation report.")


async def test_a_broken_report_that_is_deleted_before_it_is_watched_is_seen_to_be_gone(clone, monkeypatch):
    configure(clone, toy=None)
    write_report(clone, {"few.py": 1}).write_text("{")

    async def watch_too_late(*arguments):
        shutil.rmtree(clone / "reports", ignore_errors=True)
        await watch(*arguments)

    monkeypatch.setattr("oxwatch.tui.sources.mutation.watch", watch_too_late)
    async with serving(clone), console(clone) as screen:
        await screen.press("3")
        await screen.shows("No mutation report.")
