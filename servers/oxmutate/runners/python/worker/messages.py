"""What oxmutate and a worker say to each other, as lines of JSON. Paths are from the project's root."""

from __future__ import annotations

import json
import os
import signal
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from zlib import crc32

# Tests may replace these, and leave them so.
_dumps, _loads, _read, _write = json.dumps, json.loads, os.read, os.write

CLEAN, UNCLEAN, NO_PYTEST = "clean", "unclean", "no-pytest"
"""A server's state. It is clean when a fork of it shares nothing with it: no thread, open file or child."""
SPAWNED = "spawned"
"""It is clean, but has run another process."""

TRY, PREPARE, COLLECT, ADVANCE, SCOUT, CLEAN_UP = "try", "prepare", "collect", "advance", "scout", "clean-up"

PASSED, SKIPPED, FAILED, NO_MEMORY = "passed", "skipped", "failed", "no-memory"
TIMED_OUT, CRASHED, NO_TESTS = "timed-out", "crashed", "no-tests"
UNSURE = "unsure"
"""The quick way cannot tell, so the trial must be repeated in a slower one."""

GIVE_UP = signal.SIGSYS
"""Asks a trial that has waited too long to report a timeout."""

TEARDOWN_SECONDS = 2
"""What a trial has for that, once its time is up."""

RAN_ELSEWHERE = 0
"""The probe that another process sets when it runs any of a source."""


class Setup(NamedTuple):
    framework: str
    arguments: Sequence[str]
    script: str
    """For Django, its manage.py if it has one."""
    project: str
    """The user's own folder. The working directory is its copy."""
    scratch: str
    groups: str
    probes: dict[str, int]
    """For each file with mutants: the probe of its line N is this number plus N."""
    probe_count: int
    temporary: str
    """The folder that TMPDIR names."""
    label: str
    """Unique to this worker and project, for naming what lives outside them, such as a database."""
    pause_early: bool
    """Pause before the test framework starts, not at the last moment before a source is loaded."""


class Order(NamedTuple):
    action: str = TRY
    tests: Sequence[int] | None = None
    """By place in the suite. None is all that the server has not run."""
    reaching: Sequence[int] = ()
    """The tests that can see the mutant. Once one of them has left something new, or may have since
    `watch_state` is off, every later test runs."""
    unwatched: Sequence[int] = ()
    """Those of them that the next test is watched for."""
    leavings: Sequence[tuple[int, str]] = ()
    """Those of them that left something with no mutant, each with its step's `digest`."""
    lineup: int | None = None
    """For a server that collects: the `lineup` of the dry run, if its tests must come in that order."""
    renamed: Sequence[int] = ()
    until: str = ""
    """For a server that has not collected, the module before whose loading it is to pause again."""
    only: Sequence[str] = ()
    """Collect just these test functions, though every test file is still imported."""
    quick: bool = False
    """Call simple tests without pytest's reporting."""
    observe: bool = False
    """Go on after a failure, and say what each test did."""
    probed: bool = False
    witnessed: Sequence[tuple[str, str]] = ()
    """Sources, each with the text to load in its place."""
    traced: bool = False
    """Note each function that is entered."""
    watch_state: bool = False
    mutated: str | None = None
    """The file that holds a mutant."""
    function: tuple[str, int, str] | None = None
    """The name, first line and text of the mutated function, for a server that has collected."""
    cpu_seconds: float = 0
    longest_wait: float = 0
    """If set, a longer wait is cut short when no thread can do anything before it ends."""
    left_out: Sequence[str] = ()
    bundled: Sequence[str] = ()
    """Test functions to call without making a pytest item for each set of parameters."""
    patterns: Sequence[tuple[str, int]] = ()
    modules: Sequence[str] = ()
    files: Sequence[str] = ()


class Seen(NamedTuple):
    """What was run and read. These paths are absolute, and may pass through links."""

    entered: Sequence[str] = ()
    """Functions, as LINE:PATH."""
    loaded: Sequence[str] = ()
    read: Sequence[str] = ()
    looked_for: Sequence[str] = ()
    variables: Sequence[str] | None = None
    """None is all of them."""
    native: bool = False
    """A compiled library was loaded, which can read files and variables unseen."""
    complete: bool = False
    """False if another process or the network had a part."""


class Load(NamedTuple):
    """The first loading of a module, other than of the standard library, before the first test."""

    module: str
    source: str
    """Its path, if it has mutants."""
    seconds: float
    """Of CPU time since the fork."""
    running: Sequence[str]
    """The sources that have code under way."""
    hits: list[int]
    """From then until the next."""


class Step(NamedTuple):
    """What one test did. A step with no name is what happens before the first test or after the last."""

    name: str
    outcome: str
    seconds: float
    hits: Sequence[int]
    read: Sequence[str]
    """Sources that it read as text."""
    spawned: bool
    reached_out: bool
    """It wrote a file, or started a thread, a process or a connection."""
    waited: bool
    """It slept or blocked, so its outcome may depend on timing."""
    seen: Seen
    leaves_state: bool = True
    digest: str = ""
    """Of the state that it left, if that can be told."""
    selector: str = ""
    """What names it on the test framework's command line."""
    watching: float = 0
    """The seconds that it took to find out what it left."""
    is_doubted: bool = False
    """In a run with witnesses: it used random numbers, or a traceback's text."""


class Result(NamedTuple):
    outcome: str
    failed: str = ""
    """The name of the test that failed."""
    failed_at: int | None = None
    total: int = 0
    """How many tests there are."""
    steps: Sequence[Step] = ()
    loads: Sequence[Load] = ()
    unloadable: Sequence[str] = ()
    cpu_seconds: float = 0
    shared: str = ""
    """A file or port outside the copy that the suite used."""
    preparation: Order | None = None
    """What a server could do once, to spare each of its forks the work."""
    seen: Seen = Seen()
    left_state: bool = True
    """False if each of the tests that reach the mutant, and passed, was seen to leave what it does
    with no mutant."""
    hurried: bool = False
    """A wait was cut short."""
    seconds: float = 0
    """Of the last test."""
    was_slow: bool = False
    """That test outlasted the time limit of a suite that has no other, which is no matter of chance."""
    search_path: Sequence[str] = ()
    version: str = ""
    has_leftovers: bool = False
    """Trials leave something outside the workspace, which an order to clean up removes."""


def without_parameters(test: str) -> str:
    return test.partition("[")[0]


def lineup(names: Iterable[str], renamed: Iterable[int]) -> int:
    """The same for tests in the same order. Those at the `renamed` places may have other parameters."""
    places = set(renamed)
    steady = [without_parameters(name) if place in places else name for place, name in enumerate(names)]
    return crc32(ascii(steady).encode())


def encode(message: object) -> bytes:
    return _dumps(message).encode() + b"\n"


def decode_result(fields: Sequence[Any]) -> Result:
    result = Result(*fields)
    preparation = Order(*result.preparation) if result.preparation else None
    steps = [Step(*step) for step in result.steps]
    steps = [step._replace(seen=Seen(*step.seen)) for step in steps]
    loads = [Load(*load) for load in result.loads]
    return result._replace(steps=steps, loads=loads, preparation=preparation, seen=Seen(*result.seen))


def send(descriptor: int, message: object) -> None:
    data = encode(message)
    while data:
        data = data[_write(descriptor, data) :]


def receive(descriptor: int) -> Any:
    """Raises EOFError when oxmutate has gone. It waits for an answer before it sends again."""
    chunks = [b""]
    while not chunks[-1].endswith(b"\n"):
        chunks.append(_read(descriptor, 65_536))
        if not chunks[-1]:
            raise EOFError
    return _loads(b"".join(chunks))
