"""What is particular to mocha. test_verdicts.py has what all runners share."""

import json

from tests.support.javascript import project, run, verdicts
from tests.support.mutation import read_report

FILES = {
    "package.json": json.dumps({"scripts": {"test": "nyc --check-coverage mocha"}}),
    ".mocharc.json": json.dumps({"require": ["./node_modules/page/index.js", "./test/support/hooks.js"]}),
    "node_modules/page/index.js": "globalThis.page = []",
    "src/app.js": """\
exports.show = () => { if (false) page.push(1) }
exports.twice = (n) => n * 2
exports.unused = (n) => n + 1
exports.limit = () => 3 - 1
exports.hangs = !1
exports.pause = 50 / 10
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
        const { hangs, pause } = require('../src/app')
        it('ends at once', () => { for (; hangs; ); }).timeout(300)
        it('asks for more time', function () {
          this.timeout(0)
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, pause)
        }).timeout(1)
        it('sees what the other file did', () => assert.notEqual(two, 0.5))
    """,
}


def test_files_share_a_process_but_runs_share_nothing(tmp_path):
    root = project(tmp_path, "mocha", FILES)
    run(root)

    found = verdicts(root)
    assert found["app.js", "false", "true"]["killedBy"] == ["sees an empty page"]
    assert found["app.js", "(n) => n * 2", "() => undefined"]["status"] == "Survived"
    assert found["app.js", "n * 2", "n / 2"]["coveredBy"] == ["shows"]
    assert found["app.js", "n * 2", "n / 2"]["killedBy"] == ["sees what the other file did"]
    assert found["app.js", "n + 1", "n - 1"]["status"] == "NoCoverage"
    assert found["app.js", "3 - 1", "3 + 1"]["killedBy"] == ["has a limit"]
    assert found["app.js", "!1", "1"]["status"] == "Timeout"
    assert found["app.js", "50 / 10", "50 * 10"]["status"] == "Survived"
    assert set(read_report(root)["testFiles"]) == {"test/a.js", "test/b.js"}
