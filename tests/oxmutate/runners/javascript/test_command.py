import json

import pytest

from oxmutate.runners.javascript.command import find_command


def command(root, **package):
    (root / "package.json").write_text("\ufeff" + json.dumps(package), encoding="utf-8")
    return find_command(root)


@pytest.mark.parametrize(
    ("scripts", "runner", "arguments"),
    [
        ({"test": "vitest"}, "vitest", ()),
        (
            {"test": "pnpm lint && vitest run --coverage --dir 'my tests'", "lint": "eslint ."},
            "vitest",
            ("--dir", "my tests"),
        ),
        (
            {"test": "npm run unit -- test/", "unit": "c8 --100 node --test", "posttest": "tsc --noEmit"},
            "node",
            ("--test", "test/"),
        ),
        ({"test": "tsx --test a.ts"}, "node", ("--import=tsx", "--test", "a.ts")),
        ({"test": 'echo "Error: no test specified" && exit 1'}, "node", ("--test",)),
    ],
)
def test_the_runner_is_found_behind_linters_and_coverage_tools(tmp_path, scripts, runner, arguments):
    found = command(tmp_path, scripts=scripts)
    assert (found.runner, found.arguments) == (runner, arguments)


@pytest.mark.parametrize(
    ("scripts", "shell"),
    [
        ({"pretest": "tsc", "test": "node --test dist"}, "tsc && node --test dist"),
        ({"test": "standard && nyc --check-coverage mocha -R dot"}, "mocha -R dot"),
        ({"test": "vitest run || true"}, "npm test"),
        ({"test": "npm test"}, "npm test"),
        ({"test": "jest 'unclosed"}, "npm test"),
    ],
)
def test_anything_else_is_run_whole(tmp_path, scripts, shell):
    found = command(tmp_path, scripts=scripts)
    assert (found.runner, found.shell) == ("other", shell)


def test_a_scripts_variables_reach_the_workers(tmp_path):
    assert command(tmp_path, scripts={"test": "cross-env TZ=UTC vitest"}).env == {"TZ": "UTC"}


def test_without_a_script_the_dependencies_decide(tmp_path):
    assert command(tmp_path, devDependencies={"vitest": "4"}).runner == "vitest"
    assert command(tmp_path, devDependencies={"jest": "30"}).shell == "jest"


def test_an_old_manifest_takes_the_place_of_todays(tmp_path):
    command(tmp_path, scripts={"test": "node --test one.js"})
    assert find_command(tmp_path, b'{"scripts": {"test": "node --test"}}').arguments == ("--test",)
