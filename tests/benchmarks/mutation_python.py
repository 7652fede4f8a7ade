"""oxmutate beside a tuned mutmut: two workers each, the whole command from cold. Also times `run --id`.

    python tests/benchmarks/mutation_python.py [--keep FOLDER] [--repeat N] [PROJECT ...]

It fetches mutmut, pytest and the projects with pip. A `weak-` project has had the assertions taken out of its
tests, so that survivors dominate. semver's suite starts several processes, which each survivor has to repeat.
"""

import argparse
import ast
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

PROJECTS = {
    # name: (requirement, sources, tests)
    "inflection": ("inflection==0.6.1", "inflection", "test_inflection.py"),
    "parse": ("parse==1.22.4", "parse", "tests"),
    "weak-parse": ("parse==1.22.4", "parse", "tests"),
    "weak-semver": ("semver==3.2.2", "src/semver", "tests"),
}
TUNING = ["--tb=no", "--assert=plain", "-p", "no:cacheprovider", "-o", "addopts="]
# mutmut will not start unless its own forced failure gets through.
GUARD = """
try: pass
except BaseException as error:
    if type(error).__name__.startswith("Mutmut"): raise
"""
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


@dataclass
class Timing:
    mutants: int
    seconds: float
    survived: int

    @property
    def rate(self):
        return self.mutants / self.seconds


def timed(command, cwd):
    started = time.perf_counter()
    done = subprocess.run(command, cwd=cwd, env=ENV, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return time.perf_counter() - started, done.stdout


class WithoutAssertions(ast.NodeTransformer):
    def visit_Assert(self, node):
        return ast.Expr(node.test)

    def visit_With(self, node):
        expects = re.match(r"pytest\.(raises|warns|deprecated_call)", ast.unparse(node.items[0]))
        return ast.Pass() if expects else self.generic_visit(node)

    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        if node.name.startswith("test"):
            guarded = ast.parse(GUARD).body[0]
            guarded.body, node.body = node.body, [guarded]
        return node


def fetch(name, folder, python):
    project = folder / name
    if not project.exists():
        requirement = PROJECTS[name][0]
        package, version = requirement.split("==")
        timed([python, "-m", "pip", "download", "--no-deps", "--no-binary", package, requirement], folder)
        with tarfile.open(folder / f"{package}-{version}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
        (folder / f"{package}-{version}").rename(project)
        for test in project.glob("tests/test_*.py") if name.startswith("weak-") else ():
            test.write_text(ast.unparse(WithoutAssertions().visit(ast.parse(test.read_text()))))
    return project


def fresh_copy(project):
    copy = project.with_name("run")
    shutil.rmtree(copy, ignore_errors=True)
    return shutil.copytree(project, copy)


def run_mutmut(name, project, python, isolation):
    _, sources, tests = PROJECTS[name]
    copy = fresh_copy(project)
    settings = {
        "source_paths": [sources],
        "pytest_add_cli_args_test_selection": [tests],
        "pytest_add_cli_args": TUNING,
        "also_copy": [tests, *(path.name for path in copy.glob(".pytest.ini"))],
        "process_isolation": isolation,
    }
    with open(copy / "pyproject.toml", "a") as file:
        file.write("\n[tool.mutmut]\n" + "".join(f"{key} = {json.dumps(v)}\n" for key, v in settings.items()))
    seconds, _ = timed([str(Path(python).with_name("mutmut")), "run", "--max-children", "2"], copy)
    metas = (json.loads(path.read_text()) for path in copy.glob("mutants/**/*.meta"))
    codes = [code for meta in metas for code in meta["exit_code_by_key"].values()]
    return Timing(len(codes), seconds, codes.count(0))


def run_oxmutate(name, project, python):
    """Returns its timing, and the time of re-checking a survivor over that of a plain run of the suite."""
    copy = fresh_copy(project)
    suite = [python, "-m", "pytest", "-q", "-o", "addopts=", PROJECTS[name][2]]
    command = [sys.executable, "-P", "-m", "oxmutate", "run", "--concurrency", "2"]
    command += ["--test-command", " ".join(suite)]
    seconds, _ = timed(command, copy)
    files = json.loads((copy / "reports/mutation/mutation.json").read_text())["files"]
    mutants = [mutant for file in files.values() for mutant in file["mutants"]]
    survivors = [mutant["id"] for mutant in mutants if mutant["status"] == "Survived"]
    timed(suite, copy)
    pairs = [(timed([*command, "--id", id], copy)[0], timed(suite, copy)[0]) for id in survivors[::7][:5]]
    timing = Timing(len(mutants), seconds, Counter(mutant["status"] for mutant in mutants)["Survived"])
    return timing, [statistics.median(column) for column in zip(*pairs, strict=True)]


def show(label, timing):
    print(
        f"  {label:20}{timing.mutants:6} mutants{timing.survived:6} survived"
        f"{timing.seconds:8.1f} s{timing.rate:8.1f} a second",
        flush=True,
    )


def measure(names, folder, repeat, isolations):
    python = str(folder / "venv/bin/python")
    if not os.path.exists(python):
        timed([sys.executable, "-m", "venv", "venv"], folder)
        timed([python, "-m", "pip", "install", "mutmut==3.10.0", "pytest"], folder)
    ratios = {}
    for name in names:
        project, ours, theirs = fetch(name, folder, python), [], []
        print(name)
        for _ in range(repeat):
            timing, (recheck, plain) = run_oxmutate(name, project, python)
            ours.append(timing)
            show("oxmutate", timing)
            print(f"  --id {recheck:.2f} s, one plain run {plain:.2f} s: {recheck / plain:.1f} times")
            for isolation in isolations:
                theirs.append(run_mutmut(name, project, python, isolation))
                show(f"mutmut ({isolation})", theirs[-1])
        ratios[name] = max(run.rate for run in ours) / max(run.rate for run in theirs)
        print(f"  {ratios[name]:.1f} times mutmut's best rate", flush=True)
    if {"inflection", "parse"} <= ratios.keys():
        mean = statistics.geometric_mean([ratios["inflection"], ratios["parse"]])
        print(f"geometric mean of inflection and parse: {mean:.1f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("projects", nargs="*", metavar="PROJECT", help=", ".join(PROJECTS))
    parser.add_argument("--keep", type=Path, help="a folder that keeps the downloads for the next run")
    parser.add_argument("--repeat", type=int, default=1)
    parser.add_argument("--isolation", action="append", choices=["fork", "forkserver"], help="mutmut's")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        measure(args.projects or list(PROJECTS), folder, args.repeat, args.isolation or ["fork"])


if __name__ == "__main__":
    main()
