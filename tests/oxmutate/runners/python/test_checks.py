"""Lint steps, type checks and coverage reports never kill."""

import pytest

from oxmutate.languages.python.pytest_settings import pytest_settings
from oxmutate.runners.python.checks import without_checks
from tests.support.mutation import write
from tests.support.python_projects import by_change, mutate, needs

# It stands in for pytest-flake8 and its like: a flag that fails code for its looks.
LINT_PLUGIN = """\
import pathlib, pytest
def pytest_addoption(parser):
    parser.addoption("--flake8", action="store_true")
@pytest.fixture(autouse=True)
def lint(request):
    assert not request.config.option.flake8 or "if paid:" in pathlib.Path("fee.py").read_text()
"""


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("ruff check . && uv run mypy src && pytest -k 'a && b'", "pytest -k 'a && b'"),
        ("coverage erase; coverage run t.py; bin/python -m coverage report", "coverage run t.py"),
        ("make && A=1 flake8 && pytest --mypy-config-file x.ini -q --ruff", "make && pytest  -q "),
        ("pytest --cov-fail-under 90 --blacklist", "pytest --cov-fail-under 0 --blacklist"),
        ("mypy . && pyright", "mypy . && pyright"),
        ("(mypy . && pytest) || make", "(mypy . && pytest) || make"),
    ],
)
def test_checks_are_taken_out_of_a_command(line, left):
    assert without_checks(line) == left


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"pyproject.toml": "[tool.pytest.ini_options]\naddopts = ['-k', 'a b']"}, "-k 'a b'"),
        ({"pyproject.toml": "[tool.pytest]\naddopts = ['-q']", "tox.ini": "[pytest]\naddopts = -v"}, "-q"),
        ({"pyproject.toml": "", "tox.ini": "[tox]", "setup.cfg": "[tool:pytest]\naddopts = -k %"}, "-k %"),
        ({"pytest.ini": "", "tox.ini": "[pytest]\naddopts = -v"}, None),
        ({"pyproject.toml": "tool = 1"}, None),
    ],
)
def test_settings_come_from_the_file_that_pytest_reads(tmp_path, files, options):
    assert pytest_settings(write(tmp_path, files)).get("addopts") == options


def test_a_mutant_that_only_checks_object_to_survives_in_a_warm_worker(tmp_path):
    needs("coverage")
    files = {
        "fee.py": "def fee(paid):  # oxmutate: ignore[BlockStatement]\n    if paid:\n        print()\n",
        "test_fee.py": "from fee import fee\ndef test_fee():\n    fee(True)\ndef test_old():\n    assert 0\n",
        "conftest.py": LINT_PLUGIN,
        "pytest.ini": "[pytest]\naddopts = --flake8\n  -k 'not old'\n",
        ".coveragerc": "[report]\nfail_under = 100\n",
    }
    root = write(tmp_path, files)
    command = "coverage run --source fee -m pytest && coverage report"
    mutate(root, "--mutate", "fee.py:2-2", "--test-command", command)
    found = [(mutant["status"], mutant["covering"]) for mutant in by_change(root).values()]
    assert found[1:] == [("Survived", ["test_fee"])] * 2
