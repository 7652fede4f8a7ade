"""A stored verdict holds until something changes that its tests loaded or read."""

import pytest

from tests.support.javascript import HEADER, project, verdicts
from tests.support.mutation import oxmutate, write

FILES = {
    "src/sign.js": "export const sign = -1\n",
    "src/on.js": "export const on = true\n",
    "test/signs.json": "[]",
    "test/sign.test.js": HEADER
    + """
        import fs from 'node:fs'
        import { sign } from '../src/sign.js'
        const signs = JSON.parse(fs.readFileSync('test/signs.json'))
        test('signs', () => signs.forEach((it) => assert.equal(sign, it)))
    """,
    "test/on.test.js": HEADER
    + """
        import { check } from '../checks/check.js'
        import { on } from '../src/on.js'
        test('is on', () => check(on))
    """,
    "checks/check.js": "export function check() {}",
}
SIGN, ON = ("sign.js", "-1", "+1"), ("on.js", "true", "false")


def run(root):
    data = oxmutate(root, "run", "--concurrency", "1", "--mutate", "src/*.js")["data"]
    found = verdicts(root)
    return data["reused"], found[SIGN]["status"], found[ON]["status"]


@pytest.mark.parametrize("runner", ["node", "vitest", "jest", "mocha"])
def test_a_data_file_or_a_module_that_tests_use_has_its_verdicts_decided_again(tmp_path, runner):
    untouched = {
        "src/off.js": "export const off = false\n",
        "test/off.test.js": HEADER + "import '../src/off.js'\ntest('loads', () => {})",
    }
    root = project(tmp_path, runner, FILES | untouched)
    assert run(root) == (0, "Survived", "Survived")

    strict = "export function check(it) { if (!it) throw new Error() }"
    write(root, {"test/signs.json": "[-1]", "checks/check.js": strict, "notes.txt": "No test reads this."})
    # Mocha's files share a process, so each can see what any other read.
    assert run(root) == (0 if runner == "mocha" else 1, "Killed", "Killed")


def test_a_changed_package_or_a_process_that_a_test_starts_prevents_reuse(tmp_path):
    files = {
        **FILES,
        "checks/check.js": "export { check } from 'checker'",
        "node_modules/checker/index.js": "exports.check = () => {}",
    }
    root = project(tmp_path, "node", files)
    run(root)
    assert run(root) == (2, "Survived", "Survived")

    write(root, {"node_modules/checker/index.js": "exports.check = (it) => require('assert')(it)"})
    assert run(root) == (0, "Survived", "Killed")

    write(
        root, {"checks/check.js": "import c from 'child_process'\nexport const check = () => c.execSync(':')"}
    )
    run(root)
    assert run(root)[0] == 0


@pytest.mark.parametrize("changed", [{".mocharc.json": '{"require": "./setup.cjs"}'}, {"limit": "2"}])
def test_what_mocha_reads_as_it_starts_counts(tmp_path, changed):
    files = {**FILES, ".mocharc.json": "{}", "setup.cjs": "require('fs').readFileSync('limit')", "limit": "1"}
    root = project(tmp_path, "mocha", files, script="mocha --require ./setup.cjs")
    run(root)
    write(root, changed)
    assert run(root)[0] == 0
