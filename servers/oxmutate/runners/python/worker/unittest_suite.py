"""Run a suite as `python -m unittest` does, a test at a time."""

from __future__ import annotations

import os
import sys
import unittest
from collections.abc import Iterator
from typing import Any

from .messages import FAILED, NO_MEMORY, NO_TESTS, PASSED, SKIPPED
from .session import Session


def run_unittest(session: Session) -> str:
    class Runner(unittest.TextTestRunner):
        def run(self, test: Any) -> Any:
            return super().run(driven(session, test))

    if session.setup.pause_early:
        session.pause()
    sys.argv = ["python -m unittest", *session.setup.arguments]
    program = unittest.main(module=None, testRunner=Runner, exit=False)
    return PASSED if program.result.wasSuccessful() else FAILED


def driven(session: Session, suite: Any, holds_unseen_state: bool = False) -> Any:
    """What a test runner is given in place of the suite."""
    session.pause()
    tests = [each for each in _flatten(suite) if _name(each) not in session.order.left_out]
    if not tests:
        session.end(NO_TESTS)
    return lambda result: session.drive(UnittestSuite(tests, result, holds_unseen_state))


class UnittestSuite:
    def __init__(self, tests: list[Any], result: Any, holds_unseen_state: bool) -> None:
        self._tests, self._result, self._holds_unseen_state = tests, result, holds_unseen_state
        # So that no suite of one takes itself for the whole, and tears down its class and module.
        result._testRunEntered = True
        result.failfast = False

    def __len__(self) -> int:
        return len(self._tests)

    def name(self, index: int) -> str:
        return _name(self._tests[index])

    def selector(self, index: int) -> str:
        return str(self._tests[index].id()) if hasattr(self._tests[index], "id") else ""

    def fixtures(self) -> list[object] | None:
        return None if self._holds_unseen_state else [sys.stdin, sys.stdout, sys.stderr]

    def run(self, index: int, following: int | None, quick: bool) -> str:
        result = self._result
        faults, errors, skips = self._faults(), len(result.errors), len(result.skipped)
        unittest.TestSuite([self._tests[index]]).run(result)
        if following is None:
            self.tear_down()
        if any(text.rstrip().endswith("MemoryError") for _, text in result.errors[errors:]):
            return NO_MEMORY
        return FAILED if self._faults() > faults else SKIPPED if len(result.skipped) > skips else PASSED

    def tear_down(self) -> None:
        self._result._testRunEntered = False
        unittest.TestSuite().run(self._result)
        self._result._previousTestClass = None

    def prepare(self) -> None:
        pass

    def bundles(self) -> list[str]:
        return []

    def _faults(self) -> int:
        return len(self._result.errors) + len(self._result.failures) + len(self._result.unexpectedSuccesses)


def _flatten(test: Any) -> Iterator[Any]:
    """A suite of another class may run its tests in its own way, and so stays whole."""
    if type(test) is unittest.TestSuite:
        for each in test:
            yield from _flatten(each)
    else:
        yield test


def _name(test: Any) -> str:
    module = type(test).__module__
    if not hasattr(test, "id"):
        return f"::{type(test).__name__}"
    filename = getattr(sys.modules.get(module), "__file__", None) or ""
    if not filename.startswith(_ROOT):
        return f"::{test.id()}"
    return f"{filename[len(_ROOT) :]}::{test.id().removeprefix(f'{module}.').replace('.', '::')}"


_ROOT = f"{os.getcwd()}/"
