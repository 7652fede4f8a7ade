"""Shortcuts change what a run costs, and never a verdict."""

import json

import pytest

from tests.support.javascript import HEADER, project, run, verdicts
from tests.support.mutation import call, write

DETECTED = ("Killed", "Timeout")
RUNNERS = ["node", "vitest", "jest", "mocha"]


@pytest.mark.parametrize("runner", RUNNERS)
def test_all_shortcuts_on_and_all_off_detect_the_same_mutants(tmp_path, runner):
    root = project(tmp_path, runner, fixture="shortcuts")
    # With shortcuts off, the endless loop in steps.js is slow, so only the quickest runner gets it.
    sources = ["src/*.js" if runner == "node" else "src/shop.js"]

    def detected(**options):
        run(root, mutate=sources, fresh=True, concurrency=2, **options)
        return {key: mutant["status"] in DETECTED for key, mutant in verdicts(root).items()}

    with_shortcuts = detected()
    assert with_shortcuts == detected(no_shortcut=["all"])
    assert set(with_shortcuts.values()) == {True, False}


def logging_test(log, name, body):
    """A test file that notes in `log` each time that its test runs."""
    return f"""{HEADER}
        import fs from 'node:fs'
        import {{ fee, tax }} from '../src/index.js'
        const note = (it) => fs.appendFileSync({json.dumps(str(log))}, it + ' ')
        test('{name}', () => {{ {body} }})
    """


@pytest.mark.parametrize("runner", ["node", "vitest", "jest"])
def test_after_a_run_on_other_lines_a_mutant_meets_its_own_tests_before_the_rest_run(
    tmp_path, outside, runner
):
    log = outside / "log"
    files = {
        "src/index.js": "export * from './fee.js'\nexport * from './tax.js'\n",
        "src/fee.js": "export function fee(n) { return n + 1 }\n",
        "src/tax.js": "export function tax(n) { return n * 2 }\n",
        "test/a.test.js": logging_test(log, "taxes", "note('tax'); assert.equal(tax(1), 2)"),
        "test/b.test.js": logging_test(log, "charges", "note(fee(1)); assert.equal(fee(1), 2)"),
    }
    root = project(tmp_path / "project", runner, files)
    run(root, ("tax.js", "n * 2", "n / 2"))
    log.unlink()
    minus = ("fee.js", "n + 1", "n - 1")
    run(root, minus)

    notes = log.read_text().split()
    assert notes.index("0") < notes.index("tax")
    assert verdicts(root)[minus]["killedBy"] == ["charges"]


def test_a_map_that_is_out_of_date_hides_no_killer(tmp_path):
    files = {
        "src/fee.js": "export function fee(n) { return n + 1 }\nexport function tax(n) { return n * 2 }\n",
        "checks/check.js": "export const check = () => true",
        "test/a.test.js": HEADER + "import { fee } from '../src/fee.js'\ntest('runs', () => { fee(1) })",
        "test/b.test.js": HEADER
        + "import { check } from '../checks/check.js'\ntest('checks', () => assert.ok(check()))",
    }
    root = project(tmp_path, "node", files)
    run(root, ("fee.js", "n * 2", "n / 2"))
    write(
        root,
        {"checks/check.js": "import { fee } from '../src/fee.js'\nexport const check = () => fee(1) === 2"},
    )
    minus = ("fee.js", "n + 1", "n - 1")
    run(root, minus)

    assert verdicts(root)[minus]["killedBy"] == ["checks"]
    assert verdicts(root)[minus]["coveredBy"] == ["runs", "checks"]


def test_a_test_that_reads_another_source_as_text_does_not_see_its_marks(tmp_path):
    tax = "export function tax(n) { return n * 2 }\n"
    files = {
        "src/fee.js": "export function fee(n) { return n + 1 }\n",
        "src/tax.js": tax,
        "test/a.test.js": HEADER + "test('is here', () => {})",
        "test/b.test.js": f"""{HEADER}
            import fs from 'node:fs'
            import {{ fee }} from '../src/fee.js'
            test('reads', () => assert.equal(fs.readFileSync('src/tax.js', 'utf8'), {json.dumps(tax)}))
            test('runs', () => {{ fee(1) }})
        """,
    }
    root = project(tmp_path, "node", files)
    minus = ("fee.js", "n + 1", "n - 1")
    run(root, minus)

    assert (verdicts(root)[minus]["status"], verdicts(root)[minus]["coveredBy"]) == ("Survived", ["runs"])


def test_an_unknown_major_version_takes_the_reference_path(tmp_path):
    files = {
        "src/on.js": "export const on = true\n",
        "test/on.test.js": HEADER + "import { on } from '../src/on.js'\ntest('is on', () => assert.ok(on))",
    }
    root = project(tmp_path, "mocha", files)
    (root / "node_modules/mocha").unlink()
    write(root, {"node_modules/mocha/package.json": '{"version": "99.0.0"}'})
    warnings = []
    call(root, "run", warnings, concurrency=1)

    assert verdicts(root)["on.js", "true", "false"]["killedBy"] == ["mocha"]
    assert "runs on mocha 99" in warnings[0]


def test_a_mutant_that_only_makes_its_tests_wait_is_no_timeout(tmp_path):
    """It outlasts the short limit of the first stage, and not the whole one."""
    files = {
        "src/pause.js": "export function pause() { return 400 - 400 }\n",
        "test/pause.test.js": f"""{HEADER}
            import {{ pause }} from '../src/pause.js'
            test('waits', () => {{ for (const end = Date.now() + pause(); Date.now() < end; ); }})
        """,
    }
    root = project(tmp_path, "jest", files)
    longer = ("pause.js", "400 - 400", "400 + 400")
    run(root, longer)

    assert verdicts(root)[longer]["status"] == "Survived"
    assert not verdicts(root)[longer].get("unconfirmed")


def test_a_mutant_that_exits_under_jest_is_killed_even_if_the_test_catches_errors(tmp_path):
    files = {
        "src/check.js": "export function check(n) { if (n < 0) process.exit(1) }\n",
        "test/check.test.js": f"""{HEADER}
            import {{ check }} from '../src/check.js'
            test('accepts', () => {{ try {{ check(1) }} catch {{}} }})
        """,
    }
    root = project(tmp_path, "jest", files)
    always = ("check.js", "n < 0", "true")
    run(root, always)

    assert (verdicts(root)[always]["status"], verdicts(root)[always]["killedBy"]) == ("Killed", ["accepts"])
