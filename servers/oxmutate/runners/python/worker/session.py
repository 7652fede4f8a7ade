"""One run of the suite, which pauses to be forked: before it loads a source, and again once it has collected.

Nothing before the first pause can depend on a mutant, so a fork from there is a fresh run with a head start.
"""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from os import _exit
from os import open as open_descriptor
from time import thread_time
from typing import NoReturn

from . import messages
from .footprints import Footprints
from .hangs import HangDetector
from .live import LiveCode
from .loader import Loader
from .messages import ADVANCE, COLLECT, PASSED, SHARE, SKIPPED, Order, Result, Setup, Step
from .quick_hashing import hash_passwords_quickly
from .server import Server
from .shared_process import SharedProcess
from .state import State
from .suite import Suite
from .watch import Watch, database_in_use

_GRACE_FOR_A_PROBE = 0.001
_MAX_GRACE_SECONDS = 3


class Session:
    """Controls one run of the suite inside a worker: it pauses, takes orders, runs tests and reports.

    `install` it, then start the test framework, which calls `drive` with its tests and at last `exit`.
    """

    def __init__(self, setup: Setup, channel: int) -> None:
        self.setup = setup
        self.order = Order()
        self.left_out: set[str] = set()
        self.has_leftovers = False
        self.after_fork: Callable[[], None] = lambda: None
        """What a fork of a server that has collected must do first."""
        self._server = Server(channel, setup.groups)
        self.footprints = Footprints()
        self.state = State([os.getcwd(), setup.temporary])
        self.loader = Loader(setup, self._before_load, self.footprints)
        self._watch = Watch(setup, self.loader, self.footprints, self.state)
        self._hangs = HangDetector(self.loader.root, self._time_out, lambda: not self._watch.has_spawned)
        self._running: tuple[Suite, int] | None = None
        self._left_state = True
        self._live = LiveCode(self.loader)
        self._paused = False
        self._position = 0
        self._pid = 0
        self._startup_seconds = 0.0
        self._result = Result(PASSED)
        self._steps: list[Step] = []
        self._unloadable: list[str] = []
        self._has_forgiven = False
        self._bundles: list[str] = []

    def install(self) -> None:
        """Install the hooks that load the project's code and watch its tests."""
        files = [getattr(module, "__file__", None) for module in sys.modules.values()]
        # A source is already loaded, perhaps by a .pth file. No fork could undo that, so give up.
        if any(file and self.loader.source_at(file) for file in files):
            _exit(0)
        self._server.forker.expect_open_files()
        self.footprints.install()
        self.state.install()
        self._hangs.install()
        self.loader.install()
        self._watch.install()

    def expect_capture(self) -> None:
        """Note that the test framework has opened the files that capture its output."""
        self._server.forker.expect_capture()

    def pause(self) -> None:
        """Pause as the cold server and take orders, the first time only. Returns in a fork that has one."""
        if self._paused:
            return
        self._paused = True
        self._startup_seconds = sum(os.times()[:4])
        self.state.leave_out_loaded_modules(self.loader.root)
        gc.freeze()
        self._serve(None, clean=not self.loader.read and not self._watch.shared)

    def _before_load(self, module: str, source: str) -> None:
        """Pause before a module is loaded, if it is the first source or the fork point that was ordered."""
        if source:
            self.pause()
        while self.order.until == module:
            self._settle(None)
            self._serve(None, clean=not self._watch.shared)
        self._watch.see_load(module, source)

    def drive(self, suite: Suite) -> None:
        """Run the tests that the order asks for. It returns only if the suite is to end as usual."""
        self.pause()
        if self.order.until:
            _exit(1)
        if self.setup.quick_hashing:
            hash_passwords_quickly(lambda: self.order.quick)
        self.state.subclasses = self.loader.asks_for_subclasses
        if self.order.action == COLLECT:
            suite.prepare()
            self._settle(suite)
            names = map(suite.name, range(len(suite)))
            in_order = self.order.order_digest in (None, messages.order_digest(names, self.order.renamed))
            self._serve(suite, clean=in_order and not self._watch.shared)
        order = self.order
        if order.observe:
            self._bundles = suite.bundles()
            self._steps.append(self._watch.step("", PASSED))
            if order.watch_state:
                self._state_has_changed(suite)
        tests = range(self._position, len(suite)) if order.tests is None else order.tests
        self._result = Result(PASSED, total=len(suite))
        if tests and tests[-1] >= len(suite):
            self.end(messages.UNSURE)
        self._run(suite, tests)
        if order.tests is not None and not (order.covering and self._left_state):
            self._finish(suite, self._result.outcome)

    def cannot_load(self, name: str, outcome: str) -> None:
        """Record that a test file failed to import, which ends the trial unless it is a dry run."""
        self.pause()
        if name not in self.left_out:
            self._unloadable.append(name)
            self._result = Result(outcome, name)
            if not self.order.observe:
                self.end(outcome)

    def exit(self, outcome: str) -> NoReturn:
        """Run the interpreter's shutdown steps, which a mutant can make hang, then report and exit."""
        if self._has_forgiven and outcome == messages.FAILED:
            outcome = PASSED
        if self._pid == os.getpid():
            threading._shutdown()  # type: ignore[attr-defined]
            atexit._run_exitfuncs()
        self.end(self._result.outcome if self._result.outcome != PASSED else outcome)

    def end(self, outcome: str) -> NoReturn:
        """Report the outcome and exit at once, with no teardown."""
        self._report(outcome)
        _exit(0)

    def _report(self, outcome: str) -> None:
        """Write the trial's result to the file that oxmutate reads."""
        # A test's own fork may come this way too.
        if self._pid != os.getpid():
            return
        self._watch.on = False
        self._hangs.stop()
        result = self._result._replace(
            outcome=messages.UNSURE if self._hangs.is_in_doubt else outcome,
            left_state=self._left_state,
            skipped_a_wait=self._hangs.skipped_a_wait,
            seconds=self._hangs.seconds,
        )
        if self.order.mutated:
            result = result._replace(seen=self.footprints.take())
        if self.order.observe:
            result = result._replace(
                steps=[*self._steps, self._watch.step("", PASSED)],
                loads=list(self._watch.loads.values()),
                unloadable=self._unloadable,
                cpu_seconds=sum(os.times()[:4]) + self._startup_seconds,
                shared=self._watch.shared or ("" if self.has_leftovers else database_in_use()),
                bundles=self._bundles,
                search_path=[entry for entry in sys.path if isinstance(entry, str)],
                version=sys.version,
                has_leftovers=self.has_leftovers,
            )
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        messages.send(open_descriptor(f"{self.setup.scratch}/result", flags), result)

    def _run(self, suite: Suite, tests: Sequence[int]) -> None:
        """Run these tests, and then all later ones if a covering test leaves state that it did not before."""
        order, is_fresh = self.order, True
        covering, digests, unwatched = set(order.covering), dict(order.state_digests), set(order.unwatched)
        self._left_state = not order.watch_state
        for index in tests:
            if index in covering and not is_fresh and order.watch_state:
                self._state_has_changed(suite)
            self._run_one(suite, index)
            if not (is_fresh := index in covering):
                continue
            if not self._has_reached_the_mutant():
                # The test needs something from one that was skipped.
                self._finish(suite, messages.UNSURE)
            if self._left_state or (
                index not in unwatched and self._has_left_more(suite, digests.get(index))
            ):
                self._left_state = True
                for later in range(index + 1, len(suite)):
                    self._run_one(suite, later)
                return

    def _has_left_more(self, suite: Suite, expected: str | None) -> bool:
        """Whether the last test left other state than it did in the dry run.

        `expected` is the digest of what the test leaves with no mutant, if it leaves anything.
        """
        if expected is None:
            return self._state_has_changed(suite)
        return not expected or self._digest_of_change(suite) != expected

    def _run_one(self, suite: Suite, index: int) -> None:
        """Run one test. A dry run records what it did, and any other trial ends if it fails."""
        order, self._running = self.order, (suite, index)
        self._hangs.start_test()
        if order.observe:
            self._watch.start_step()
        # Even if the next test is skipped, fixtures last as they do in a whole run.
        following = index + 1 if index + 1 < len(suite) else None
        outcome = suite.run(index, following, order.quick and self.setup.direct_calls)
        if outcome != PASSED and suite.name(index) in order.failing:
            outcome, self._has_forgiven = SKIPPED, True
        self._running = None
        self._hangs.end_test()
        if order.observe:
            step = self._watch.step(suite.name(index), outcome)
            started = thread_time()
            digest = self._digest_of_change(suite) if order.watch_state else ""
            step = step._replace(leaves_state=digest is not None, digest=digest or "")
            self._steps.append(
                step._replace(selector=suite.selector(index), watching=thread_time() - started)
            )
        if outcome not in (PASSED, SKIPPED) and self._result.outcome == PASSED:
            self._result = Result(outcome, suite.name(index), index, len(suite))
            if not order.observe:
                self._finish(suite, outcome)

    def _has_reached_the_mutant(self) -> bool:
        """Whether the mutated function was entered, or its file read as text, since the last call."""
        assert self.order.mutated and self.order.function
        _, first_line, text = self.order.function
        has_read = self.order.mutated in self.loader.read
        self.loader.read.clear()
        lines = range(first_line, text.count("\n") + 1)
        return self.footprints.has_entered(self.order.mutated, lines) or has_read

    def _digest_of_change(self, suite: Suite) -> str | None:
        """Hash the state that the last test left. None if it left none, and empty if it cannot be hashed."""
        escaped = self._watch.escaped
        if not self._state_has_changed(suite):
            return None
        with self._watch.suspended():
            return "" if escaped else self.state.digest()

    def _state_has_changed(self, suite: Suite, exactly: bool = False) -> bool:
        """Whether the tests have changed any state since the last call, inside or outside the process."""
        escaped, self._watch.escaped = self._watch.escaped, False
        with self._watch.suspended():
            return self.state.has_changed(suite.fixtures(), exactly) or escaped

    def _finish(self, suite: Suite, outcome: str) -> NoReturn:
        """Report the outcome, tear the fixtures down, and exit."""
        self._report(outcome)
        # A fixture may hold something that outlives the process, such as rows in a database.
        try:
            suite.tear_down()
        finally:
            _exit(0)

    def _time_out(self) -> NoReturn:
        """Report a timeout, naming the running test if there is one, and exit."""
        if self._running:
            suite, index = self._running
            self._result = Result(messages.TIMED_OUT, suite.name(index), index, len(suite))
            # The teardown may need what the test still holds.
            signal.alarm(messages.TEARDOWN_SECONDS)
            self._finish(suite, messages.TIMED_OUT)
        self.end(messages.TIMED_OUT)

    def _serve(self, suite: Suite | None, clean: bool) -> None:
        """Take orders from oxmutate in a loop. Returns only in a process that is to go on with the suite."""
        server, self._watch.on = self._server, False
        server.say_state(clean, self._watch.has_spawned)
        while True:
            self.order = order = server.next_order()
            self.loader.traced, self.left_out = order.traced, set(order.left_out)
            if order.action == ADVANCE:
                assert suite is not None and order.tests
                server.reap_branches()
                self._position = order.tests[-1] + 1
                self._watch.on = True
                self._run(suite, order.tests)
                self._watch.on, self.state.is_touched = False, True
                self._settle(suite)
                server.say_state(not self._watch.shared, self._watch.has_spawned)
            elif order.action == SHARE:
                if suite is not None and server.branch():
                    self._serve_many_mutants(suite)
            elif order.action == COLLECT or order.until:
                if order.until:
                    server.reap_branches()
                if order.until or server.branch():
                    self._watch.on = True
                    return None
            else:
                for path in self.loader.loaded if order.probed else ():
                    self.loader.code(path, probed=True)
                if server.fork_trial():
                    return self._start_trial(is_warm=suite is not None)

    def _settle(self, suite: Suite | None) -> None:
        """Record the state and the live functions that forks will start from."""
        if suite is not None and self.order.watch_state:
            self._state_has_changed(suite)
        self.loader.read.clear()
        self._live.index_and_freeze()

    def _serve_many_mutants(self, suite: Suite) -> NoReturn:
        """Act as the shared process: try one mutant for each order, until one leaves state."""

        def is_as_it_was() -> bool:
            """Whether the last mutant's tests left no state, read no source and started no process."""
            self.state.forget_cost()
            saw_the_file = self.loader.read or self._watch.has_spawned
            return not saw_the_file and not self._state_has_changed(suite, exactly=True)

        try:
            self._server.start_process_group()
            self._watch.has_spawned = False
            self._watch.on = True
            shared = SharedProcess(suite, self._live, self.footprints, is_as_it_was, self.setup.direct_calls)
            while not (result := shared.try_mutant(self._server.next_order())).left_state:
                self._server.say(result)
            self._server.say(result)
            suite.tear_down()
        finally:
            _exit(0)

    def _start_trial(self, is_warm: bool) -> None:
        """Prepare a new fork for its order: start the timers and probes, and put the mutant in."""
        order, self._pid = self.order, os.getpid()
        self._hangs.start(order)
        # A dry run that stops watching makes every later trial slower, so a big job can spend more on it.
        grace = min(_GRACE_FOR_A_PROBE * self.setup.probe_count, _MAX_GRACE_SECONDS)
        self.state.forget_cost(grace if order.observe else 0)
        self.loader.probed = order.probed
        if order.mutated:
            self.loader.take_mutant(order.mutated)
        if order.probed:
            self._watch.start_probes()
        self._watch.on = True
        self._watch.start_step()
        if is_warm:
            try:
                self.after_fork()
            except BaseException:
                self.end(messages.UNSURE)
            self.footprints.take()
            if order.probed:
                self._live.probe()
        if (path := order.mutated) in self.loader.loaded:
            # Start-up need not take the order that it took in the dry run.
            is_open = order.function and path not in self.loader.running()
            is_open = is_open and (is_warm or not self._has_reached_the_mutant())
            if not (is_open and self._live.mutate(order, plain=not order.covering)):
                self.end(messages.UNSURE)
