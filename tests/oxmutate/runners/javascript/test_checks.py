"""Only a test kills a mutant: never a coverage threshold, a type check or a linter."""

import json

import pytest

from tests.support.javascript import PACKAGES, project, run, verdicts

UNTYPED = {
    "src/rate.ts": "export function rate(): number {\n  return 7\n}\n",
    "tsconfig.json": json.dumps(
        {"compilerOptions": {"strict": True, "noEmitOnError": True, "types": [], "lib": ["es5"]}}
    ),
}


def statuses(root):
    return {mutant["status"] for mutant in verdicts(root).values()}


@pytest.mark.parametrize(
    "script", ["jest --coverage", "NODE_OPTIONS=--no-warnings eslint . && jest; exit $?"]
)
def test_a_threshold_or_a_linter_kills_nothing(tmp_path, script):
    settings = {"collectCoverage": True, "coverageThreshold": {"global": {"functions": 100}}, "transform": {}}
    files = {
        "package.json": json.dumps({"scripts": {"test": script}, "jest": settings}),
        "src/start.js": "function prepare() {}\nexports.start = () => prepare()\n",
        "start.test.js": "test('asserts nothing', () => { require('./src/start').start() })",
    }
    root = project(tmp_path, "jest", files)
    linter = root / "node_modules/.bin/eslint"
    linter.write_text("#!/usr/bin/env node\nprocess.exit(1)\n")
    linter.chmod(0o755)
    run(root, ("start.js", "() => prepare()", "() => undefined"))

    assert statuses(root) == {"Survived"}


def test_ts_jest_checks_no_types_and_still_inlines_an_enum_that_has_no_code(tmp_path):
    files = {
        **UNTYPED,
        "package.json": json.dumps({"scripts": {"test": "jest"}, "jest": {"preset": "ts-jest"}}),
        "units.d.ts": "export const enum Unit { Cent }",
        "rate.test.ts": """
            import { rate } from './src/rate'
            import { Unit } from './units'
            declare const test: any
            test('asserts nothing', () => { [rate(), Unit.Cent] })
        """,
    }
    root = project(tmp_path, "jest", files)
    run(root)

    assert [(it["status"], it["coveredBy"]) for it in verdicts(root).values()] == [
        ("Survived", ["asserts nothing"])
    ]


def test_a_build_before_the_tests_checks_no_types(tmp_path):
    script = f"{PACKAGES}/.bin/tsc && node test/rate.cjs"
    files = {
        **UNTYPED,
        "package.json": json.dumps({"scripts": {"test": script}}),
        "test/rate.cjs": "require('../src/rate.js').rate()",
    }
    root = project(tmp_path, "jest", files)
    run(root)

    assert statuses(root) == {"Survived"}
