"""What is particular to mocha. test_verdicts.py has what all runners share."""

import json

from tests.support.javascript import project, verdicts
from tests.support.mutation import oxmutate, read_report

FILES = {
    "package.json": json.dumps({"scripts": {"test": "nyc --check-coverage mocha"}}),
    ".mocharc.json": json.dumps({"require": ["./node_modules/page/index.js", "./test/support/hooks.js"]}),
    "node_modules/page/index.js": "globalThis.page = []",
    "src/app.js": """\
exports.show = () => { if (false) page.push(1) }
exports.twice = (n) => n * 2
exports.unused = (n) => n + 1
exports.limit = () => 3 - 1
""",
    "test/support/hooks.js": """
        const app = require('../../src/app')
        exports.mochaHooks = { beforeAll() { this.limit = app.limit() } }
    """,
    "test/a.js": """
        const { show, twice } = require('../src/app')
        it('shows', () => { show(); globalThis.two = twice(1) })
    """,
    "test/b.js": """
        const assert = require('node:assert')
        it('sees an empty page', () => assert.equal(page.length, 0))
        it('has a limit', function () { assert.equal(this.limit, 2) })
        it('sees what the other file did', () => assert.notEqual(two, 0.5))
    """,
}


def test_files_share_a_process_but_runs_share_nothing(tmp_path):
    root = project(tmp_path, "mocha", FILES)
    assert not oxmutate(root, "run", "--concurrency", "1")["data"].get("warnings")

    found = verdicts(root)
    assert found["app.js", "false", "true"]["killedBy"] == ["sees an empty page"]
    assert found["app.js", "(n) => n * 2", "() => undefined"]["status"] == "Survived"
    assert found["app.js", "n * 2", "n / 2"]["coveredBy"] == ["shows"]
    assert found["app.js", "n * 2", "n / 2"]["killedBy"] == ["sees what the other file did"]
    assert found["app.js", "n + 1", "n - 1"]["status"] == "NoCoverage"
    assert found["app.js", "3 - 1", "3 + 1"]["killedBy"] == ["has a limit"]
    assert set(read_report(root)["testFiles"]) == {"test/a.js", "test/b.js"}
