"""One run of the suite, which pauses to be forked: before it loads a source, and again once it has collected.

Nothing before the first pause can depend on a mutant, so a fork from there is a fresh run with a head start.
"""

from __future__ import annotations

import atexit
import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from os import _exit
from os import open as open_descriptor
from typing import NoReturn, Protocol

from . import messages
from .forking import Forker
from .live import LiveCode
from .loader import Loader
from .messages import ADVANCE, COLLECT, PASSED, PREPARE, SKIPPED, Order, Result, Setup, Step
from .preparation import preparation, prepare, standard_modules_besides
from .watch import Watch


class Suite(Protocol):
    """The collected tests, by their place in the order of a whole run."""

    def __len__(self) -> int: ...

    def name(self, index: int) -> str: ...

    def run(self, index: int, following: int | None, quick: bool) -> str:
        """Returns its outcome, having torn down what the following test does not share."""

    def tear_down(self) -> None: ...

    def prepare(self) -> None:
        """Do what each fork would otherwise do for itself."""

    def bundles(self) -> list[str]: ...


class Session:
    def __init__(self, setup: Setup, channel: int) -> None:
        self.setup = setup
        self.order = Order()
        self._forker = Forker()
        self._channel = channel
        self._loader = Loader(setup, self.pause)
        self._watch = Watch(setup, self._loader)
        self._live = LiveCode(self._loader)
        self._paused = False
        self._position = 0
        self._pid = 0
        self._startup_seconds = 0.0
        self._result = Result(PASSED)
        self._steps: list[Step] = []
        self._unloadable: list[str] = []
        self._modules: list[str] = []
        self._bundles: list[str] = []

    def install(self) -> None:
        files = [getattr(module, "__file__", None) for module in sys.modules.values()]
        # As by a .pth file. No fork could undo that.
        if any(file and self._loader.source_at(file) for file in files):
            _exit(0)
        self._forker.expect_open_files()
        self._loader.install()
        self._watch.install()

    def expect_capture(self) -> None:
        """The test framework has opened the files that catch its output."""
        self._forker.expect_capture()

    def pause(self) -> None:
        """Serve orders. This returns only in a fork, which has one to carry out."""
        if self._paused:
            return
        self._paused = True
        self._modules, self._startup_seconds = list(sys.modules), sum(os.times()[:4])
        gc.freeze()
        self._serve(None, clean=not self._loader.read and not self._watch.shared)

    def drive(self, suite: Suite) -> None:
        """Run the tests that the order asks for. It returns only if the suite is to end as usual."""
        self.pause()
        if self.order.action == COLLECT:
            suite.prepare()
            self._live.index_and_freeze()
            self._serve(suite, clean=not self._watch.shared)
            self._change_live_code()
        order = self.order
        if order.observe:
            self._modules, self._bundles = standard_modules_besides(set(self._modules)), suite.bundles()
            self._steps.append(self._watch.step("", PASSED))
        tests = range(self._position, len(suite)) if order.tests is None else order.tests
        self._result = Result(PASSED, total=len(suite))
        if tests and tests[-1] >= len(suite):
            self.end(messages.UNSURE)
        self._run(suite, tests, None)
        if order.tests is not None:
            self.end(self._result.outcome)

    def cannot_load(self, name: str, outcome: str) -> None:
        """A test file failed to import."""
        self.pause()
        if name not in self.order.left_out:
            self._unloadable.append(name)
            self._result = Result(outcome, name)
            if not self.order.observe:
                self.end(outcome)

    def exit(self, outcome: str) -> NoReturn:
        """The test framework has returned. What follows is what the interpreter does, and can hang in."""
        if self._pid == os.getpid():
            threading._shutdown()  # type: ignore[attr-defined]
            atexit._run_exitfuncs()
        self.end(self._result.outcome if self._result.outcome != PASSED else outcome)

    def end(self, outcome: str) -> NoReturn:
        self._report(outcome)
        _exit(0)

    def _report(self, outcome: str) -> None:
        # A test's own fork may come this way too.
        if self._pid != os.getpid():
            return
        result = self._result._replace(outcome=outcome)
        if self.order.observe:
            result = result._replace(
                steps=[*self._steps, self._watch.step("", PASSED)],
                unloadable=self._unloadable,
                cpu_seconds=sum(os.times()[:4]) + self._startup_seconds,
                shared=self._watch.shared,
                preparation=preparation(self._loader, self._modules if self._steps else [], self._bundles),
            )
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        messages.send(open_descriptor(f"{self.setup.scratch}/result", flags), result)

    def _run(self, suite: Suite, tests: Sequence[int], last: int | None) -> None:
        order = self.order
        for index, following in zip(tests, [*tests[1:], last]):
            outcome = suite.run(index, following, order.quick)
            if order.observe:
                self._steps.append(self._watch.step(suite.name(index), outcome))
            if outcome not in (PASSED, SKIPPED) and self._result.outcome == PASSED:
                self._result = Result(outcome, suite.name(index), index, len(suite))
                if not order.observe:
                    self._report(outcome)
                    # A fixture may hold something that outlives the process, such as rows in a database.
                    try:
                        suite.tear_down()
                    finally:
                        _exit(0)

    def _serve(self, suite: Suite | None, clean: bool) -> None:
        self._watch.on = False
        self._say_state(clean)
        while True:
            try:
                self.order = order = Order(*messages.receive(self._channel))
            except (EOFError, OSError):
                _exit(0)
            if order.action == PREPARE:
                prepare(order, self._loader)
                self._live.index_and_freeze()
                messages.send(self._channel, messages.CLEAN)
            elif order.action == ADVANCE:
                assert suite is not None and order.tests
                self._position = order.tests[-1] + 1
                self._run(suite, order.tests, self._position)
                self._live.index_and_freeze()
                self._say_state(True)
            elif self._fork_collector() if order.action == COLLECT else self._fork_trial():
                return

    def _say_state(self, clean: bool) -> None:
        messages.send(
            self._channel, messages.CLEAN if clean and self._forker.is_clean() else messages.UNCLEAN
        )

    def _fork_collector(self) -> bool:
        """The fork goes on to collect, and then serves a channel of its own."""
        messages.send(self._channel, messages.CLEAN)
        with socket.socket(fileno=os.dup(self._channel)) as carrier:
            channel = socket.recv_fds(carrier, 1, 1)[1][0]
        if self._forker.fork():
            os.close(channel)
            messages.send(self._channel, messages.CLEAN)
            return False
        os.close(self._channel)
        os.set_inheritable(channel, False)
        self._channel, self._watch.on = channel, True
        self._forker.expect(channel)
        return True

    def _fork_trial(self) -> bool:
        order = self.order
        for path in self._loader.loaded if order.probed else ():
            self._loader.code(path, probed=True)
        if pid := self._forker.fork():
            messages.send(self._channel, ["ended", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])])
            return False
        self._pid = os.getpid()
        try:
            # Enrolled first, so that there is no moment at which a killed run could lose it.
            os.close(open_descriptor(f"{self.setup.groups}/{self._pid}", os.O_CREAT | os.O_WRONLY))
            os.setpgid(0, 0)
        except OSError:
            _exit(1)
        messages.send(self._channel, ["started", self._pid])
        os.close(self._channel)
        signal.setitimer(signal.ITIMER_PROF, order.cpu_seconds)
        self._loader.probed = order.probed
        if order.mutated:
            self._loader.take_mutant(order.mutated)
        if order.probed:
            self._watch.start_probes()
        self._watch.on = order.observe
        return True

    def _change_live_code(self) -> None:
        order = self.order
        if order.probed:
            self._live.probe()
        elif order.mutated and not (order.function and self._live.mutate(order.mutated, *order.function)):
            self.end(messages.UNSURE)
