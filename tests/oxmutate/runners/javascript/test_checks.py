"""Only a test kills a mutant: never a coverage threshold, a type check or a linter."""

import json

from tests.support.javascript import PACKAGES, project, run, verdicts

UNTYPED = {
    "src/rate.ts": "export function rate(): number {\n  return 7\n}\n",
    "tsconfig.json": json.dumps(
        {"compilerOptions": {"strict": True, "noEmitOnError": True, "types": [], "lib": ["es5"]}}
    ),
}


def statuses(root):
    return {mutant["status"] for mutant in verdicts(root).values()}


def test_a_threshold_kills_nothing(tmp_path):
    settings = {"collectCoverage": True, "coverageThreshold": {"global": {"functions": 100}}, "transform": {}}
    files = {
        "package.json": json.dumps({"scripts": {"test": "jest --coverage"}, "jest": settings}),
        "src/start.js": "function prepare() {}\nexports.start = () => prepare()\n",
        "start.test.js": "test('asserts nothing', () => { require('./src/start').start() })",
    }
    root = project(tmp_path, "jest", files)
    run(root, ("start.js", "() => prepare()", "() => undefined"))

    assert statuses(root) == {"Survived"}


def test_a_linter_kills_nothing_even_in_a_script_that_replaces_node_options(tmp_path):
    files = {
        "src/on.js": "export const on = true",
        "test/on.js": "import '../src/on.js'\nif (!process.noDeprecation) process.exit(1)",
        "node_modules/.bin/eslint": "#!/usr/bin/env node\nprocess.exit(1)\n",
    }
    script = "export NODE_OPTIONS=--no-deprecation; eslint . && node test/on.js"
    root = project(tmp_path, "node", files, script=script)
    (root / "node_modules/.bin/eslint").chmod(0o755)
    run(root)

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
