"""JavaScript projects for oxmutate's tests, which run under either vitest or node:test."""

import json
import os
import shutil
from pathlib import Path

import pytest

from oxmutate.source import Position, Source
from tests.support.mutation import read_report, write

FIXTURES = Path(__file__).parent.parent / "fixtures"
PACKAGES = FIXTURES / "node_modules"
SCRIPTS = {"vitest": "vitest run", "node": "node --test"}
HEADER = "import assert from 'node:assert/strict'\nimport { describe, test } from 'node:test'\n"


def require_node(vitest=False):
    if not shutil.which("node"):
        missing = "Node is not installed"
    elif vitest and not (PACKAGES / "vitest").exists():
        missing = "vitest is not installed: run `npm ci --prefix tests/fixtures`"
    else:
        return
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)


def project(root, runner, files=None, fixture=None, script=None):
    """Tests are written for node:test, and turned to vitest by changing their import."""
    require_node(vitest=runner == "vitest")
    if fixture:
        shutil.copytree(FIXTURES / "javascript" / fixture, root, dirs_exist_ok=True)
    package = {"type": "module", "scripts": {"test": script or SCRIPTS[runner]}}
    write(root, {"package.json": json.dumps(package), **(files or {})})
    if (root / "packages").exists():
        (root / "packages").rename(root / "node_modules")
    if runner == "vitest":
        for test in root.rglob("*.test.js"):
            test.write_bytes(test.read_bytes().replace(b"'node:test'", b"'vitest'"))
        (root / "node_modules").mkdir(exist_ok=True)
        for name in (".bin", "vitest"):
            (root / "node_modules" / name).symlink_to(PACKAGES / name)
    return root


def verdicts(root):
    """Each mutant, with its tests' names, by file, original text and replacement."""
    report = read_report(root)
    names = {test["id"]: test["name"] for file in report["testFiles"].values() for test in file["tests"]}
    found = {}
    for path, file in report["files"].items():
        source = Source(path, file["source"])
        for mutant in file["mutants"]:
            start, end = (source.offset(Position(**mutant["location"][edge])) for edge in ("start", "end"))
            tests = {key: [names[test] for test in mutant.get(key, [])] for key in ("coveredBy", "killedBy")}
            found[Path(path).name, source.text[start:end], mutant["replacement"]] = mutant | tests
    return found
