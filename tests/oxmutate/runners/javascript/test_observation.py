"""A stored verdict holds until something changes that its tests loaded or read."""

import random

import pytest

from tests.support.javascript import HEADER, project, run, verdicts
from tests.support.mutation import write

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


def outcome(root):
    data = run(root, mutate=["src/*.js"])
    found = verdicts(root)
    return data["reused"], found[SIGN]["status"], found[ON]["status"]


@pytest.mark.parametrize("runner", ["node", "vitest", "jest", "mocha"])
def test_a_data_file_or_a_module_that_tests_use_has_its_verdicts_decided_again(tmp_path, runner):
    untouched = {
        "src/off.js": "export const off = false\n",
        "test/off.test.js": HEADER + "import '../src/off.js'\ntest('loads', () => {})",
    }
    root = project(tmp_path, runner, FILES | untouched)
    assert outcome(root) == (0, "Survived", "Survived")

    strict = "export function check(it) { if (!it) throw new Error() }"
    write(root, {"test/signs.json": "[-1]", "checks/check.js": strict, "notes.txt": "No test reads this."})
    # Mocha's files share a process, so each can see what any other read.
    assert outcome(root) == (0 if runner == "mocha" else 1, "Killed", "Killed")


def test_after_each_kind_of_edit_a_run_that_reuses_equals_a_fresh_one(tmp_path, monkeypatch):
    """Each edit flips one of the switches on which the mutant's verdict depends."""
    edits = {
        "src/switch.js": "export default %d",
        "test/switch.js": "export default %d",
        "test/switch.json": "%d",
        "node_modules/switch/index.js": "module.exports = %d",
        ".env": "FROM_FILE=%d",
    }
    tests = """
        import fs from 'node:fs'
        import ofPackage from 'switch'
        import { on } from '../src/on.js'
        import ofCode from '../src/switch.js'
        import ofTests from './switch.js'
        const ofData = fs.readFileSync('test/switch.json')
        const isStrict = ofCode ^ ofTests ^ ofData ^ ofPackage ^ process.env.FROM_FILE ^ process.env.SWITCH
        test('is on', () => assert.ok(on || !isStrict))
    """
    files = {path: text % 0 for path, text in edits.items()}
    files |= {"src/on.js": FILES["src/on.js"], "test/on.test.js": HEADER + tests}
    root = project(tmp_path, "node", files, script="node --env-file=.env --test test/on.test.js")

    def status(**options):
        return run(root, mutate=["src/on.js"], **options)["reused"], verdicts(root)[ON]["status"]

    assert [status(), status()] == [(0, "Survived"), (1, "Survived")]
    for count, path in enumerate(random.Random(15).sample([*edits, None], len(edits) + 1)):
        if path:
            write(root, {path: edits[path] % 1})
        else:
            monkeypatch.setenv("SWITCH", "1")
        assert status() == (0, "Survived" if count % 2 else "Killed"), path
    assert status(fresh=True) == (0, "Survived")

    write(root, {"test/switch.js": "import c from 'child_process'\nexport default c.execSync('echo 1')"})
    assert [status(), status()] == [(0, "Survived")] * 2


def test_what_mocha_reads_as_it_starts_counts(tmp_path):
    files = {**FILES, ".mocharc.json": "{}", "setup.cjs": "require('fs').readFileSync('limit')", "limit": "1"}
    root = project(tmp_path, "mocha", files, script="mocha --require ./setup.cjs")
    outcome(root)
    for changed in ({".mocharc.json": '{"require": "./setup.cjs"}'}, {"limit": "2"}):
        assert outcome(write(root, changed))[0] == 0
