"""Decide JavaScript and TypeScript mutants with the project's own Node and test runner."""

import shutil
from functools import partial

from oxkit import Exit, OxError
from oxmutate.language import Job, Suite, no_tests
from oxmutate.languages.javascript.layout import SCRIPT
from oxmutate.runners.javascript.campaign import Campaign
from oxmutate.runners.javascript.command import SuiteCommand, find_command
from oxmutate.runners.javascript.node_test import NodeTestSlot
from oxmutate.runners.javascript.runs import Unsupported
from oxmutate.runners.javascript.slot import Cancelled, suite_env
from oxmutate.runners.javascript.vitest import VitestSlot
from oxmutate.runners.plain import PlainRunner

_SLOTS = {"vitest": VitestSlot, "node": NodeTestSlot}


def decide(job: Job) -> Suite:
    env = partial(suite_env, job)
    if job.test_command:
        return PlainRunner(job, job.test_command, env).decide()
    command = find_command(job.root, job.workspace.tree.contents.get("package.json"))
    _require_runner(job, command)
    plain = PlainRunner(job, command.shell, env)
    if command.runner == "other":
        return plain.decide()
    try:
        with Campaign(job, partial(_SLOTS[command.runner], job, command), plain) as campaign:
            try:
                suite = campaign.dry_run()
            except Unsupported as unsupported:
                why = str(unsupported)
            else:
                campaign.decide()
                return suite
    except Cancelled:
        return Suite([])
    if not any(SCRIPT.search(path) for path in job.layout.tests):
        raise no_tests("JavaScript", "test/index.test.js")
    suite = plain.decide()
    job.warn(f"each mutant ran the whole of `{command.shell}`, which is slow, because the suite {why}")
    return suite


def _require_runner(job: Job, command: SuiteCommand) -> None:
    path = suite_env(job, job.root)["PATH"]
    if not shutil.which("node", path=path):
        fix = "install Node 20 or later, or name the Python sources with --mutate"
        raise OxError(
            "no-node", "JavaScript's tests need `node`, which is not on the PATH", fix=fix, code=Exit.PROJECT
        )
    if command.runner == "vitest" and not shutil.which("vitest", path=path):
        fix = "run `npm install`, or name the command that runs the tests with --test-command"
        raise OxError("no-runner", "the project's vitest is not installed", fix=fix, code=Exit.PROJECT)
