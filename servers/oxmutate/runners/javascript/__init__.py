"""Decide JavaScript and TypeScript mutants with the project's own Node and test runner."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from oxkit import Exit, OxError
from oxmutate.language import Job, Suite, no_tests
from oxmutate.languages.javascript.layout import SCRIPT
from oxmutate.runners.javascript.campaign import Campaign
from oxmutate.runners.javascript.command import SuiteCommand, find_command, given_command, installed
from oxmutate.runners.javascript.environment import suite_env
from oxmutate.runners.javascript.jest import JestSlot
from oxmutate.runners.javascript.leaving_out import without
from oxmutate.runners.javascript.mocha import MochaSlot
from oxmutate.runners.javascript.node_test import NodeTestSlot
from oxmutate.runners.javascript.runs import Failing, Unsupported
from oxmutate.runners.javascript.slot import Cancelled, Slot
from oxmutate.runners.javascript.vitest import VitestSlot
from oxmutate.runners.plain import PlainRunner

_SLOTS: dict[str, Callable[[Job, SuiteCommand], Slot]] = {
    "vitest": VitestSlot,
    "node": NodeTestSlot,
    "jest": JestSlot,
    "mocha": MochaSlot,
}


def decide(job: Job) -> Suite:
    if job.test_command:
        command = given_command(job.test_command)
    else:
        command = find_command(job.root, job.workspace.tree.contents.get("package.json"))
        _require_runner(job, command)
    env = partial(suite_env, job, variables=command.env)
    plain = PlainRunner(job, command.line_without_checks, env, shown=job.test_command or command.shell)
    if command.runner == "other":
        return plain.decide()
    for attempt in _attempts(job, command):
        try:
            with Campaign(job, partial(_SLOTS[command.runner], job, attempt), plain) as campaign:
                try:
                    suite = campaign.dry_run()
                except Unsupported as unsupported:
                    why = unsupported
                else:
                    campaign.decide()
                    return suite
        except Cancelled:
            return Suite([])
        if not isinstance(why, Failing):
            break
    if not job.test_command and not any(SCRIPT.search(path) for path in job.layout.tests):
        raise no_tests("JavaScript", "test/index.test.js")
    suite = plain.decide(without(command, why.files, why.tests) if isinstance(why, Failing) else None)
    job.warn(f"each mutant ran the whole of `{command.shell}`, which is slow, because the suite {why}")
    return suite


def _attempts(job: Job, command: SuiteCommand) -> Iterator[SuiteCommand]:
    """TypeScript compiles much faster one file at a time, but a few programs then break."""
    compiles = any(installed(job.root, compiler) for compiler in ("ts-jest", "ts-node"))
    if compiles and command.runner in ("jest", "mocha") and not job.set_aside_failures:
        yield replace(command, env={"TS_NODE_TRANSPILE_ONLY": "true", **command.env})
    yield command


def _require_runner(job: Job, command: SuiteCommand) -> None:
    path = suite_env(job, job.root)["PATH"]
    if not shutil.which("node", path=path):
        fix = "install Node 20 or later, or name the Python sources with --mutate"
        raise OxError(
            "no-node", "JavaScript's tests need `node`, which is not on the PATH", fix=fix, code=Exit.PROJECT
        )
    if command.runner not in ("node", "other") and not shutil.which(command.runner, path=path):
        fix = "run `npm install`, or name the command that runs the tests with --test-command"
        message = f"the project's {command.runner} is not installed"
        raise OxError("no-runner", message, fix=fix, code=Exit.PROJECT)
