"""oxmutate on real Python projects, as whole commands with two workers. Linux only.

    python tests/benchmarks/mutation_python.py speed [--keep FOLDER] [--only TOOL] [PROJECT ...]
    python tests/benchmarks/mutation_python.py shortcuts [--keep FOLDER] [SHORTCUT ...]
    python tests/benchmarks/mutation_python.py reuse [--keep FOLDER] [PROJECT ...]
    python tests/benchmarks/mutation_python.py django [--mutate FILE] FOLDER PYTHON

`speed` is a first run beside a tuned mutmut, and `reuse` is later runs beside the first. They fetch what they
need with pip. A `weak-` project has had the assertions taken out of its tests, so that survivors dominate.
`shortcuts` is a run with each shortcut off beside one with all on, on a sample of code that suits it.
`django` is warm workers beside a fresh `manage.py test --failfast` for each mutant.
"""

import argparse
import ast
import ctypes
import json
import os
import random
import re
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

PROJECTS = {
    # name: (requirement, sources, tests)
    "cachetools": ("cachetools==8.0.5", "src/cachetools", "tests"),
    "inflection": ("inflection==0.6.1", "inflection", "test_inflection.py"),
    "iniconfig": ("iniconfig==2.3.1", "src/iniconfig", "testing"),
    "isodate": ("isodate==0.7.2", "src/isodate", "tests"),
    "itsdangerous": ("itsdangerous==2.2.0", "src/itsdangerous", "tests"),
    "parse": ("parse==1.22.4", "parse", "tests"),
    "pyjwt": ("pyjwt==2.15.1", "jwt", "tests"),
    "schedule": ("schedule==1.2.2", "schedule", "test_schedule.py"),
    "schema": ("schema==0.7.8", "schema", "test_schema.py"),
    "semantic_version": ("semantic_version==2.10.0", "semantic_version", "tests"),
    "weak-semver": ("semver==3.2.2", "src/semver", "tests"),
}
SAMPLES = {
    # (project, what to mutate): the shortcuts to measure there
    ("cachetools", "_decorator.py:74-240"): ["skipped-waits"],
    ("cachetools", "__init__.py:71-87"): ["endless-loops"],
    ("isodate", "duration.py:150-260"): ["shared-process", "warm-fork"],
    ("isodate", "tzinfo.py"): ["unreached-code", "direct-calls"],
    ("parse", "__init__.py:700-800"): ["state-watch"],
    ("inflection", "**/*.py"): ["parameter-bundles"],
    ("iniconfig", "**/*.py"): ["import-fork-points"],
}
PACKAGES = ["mutmut==3.10.0", "pytest", "freezegun"]
TUNING = ["--tb=no", "--assert=plain", "-p", "no:cacheprovider", "-o", "addopts="]
# mutmut will not start unless its own forced failure gets through.
GUARD = """
try: pass
except BaseException as error:
    if type(error).__name__.startswith("Mutmut"): raise
"""
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
OXMUTATE = [sys.executable, "-P", "-m", "oxmutate", "run", "--concurrency", "2"]
PR_SET_CHILD_SUBREAPER = 36
EDITS = 5


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu: float
    mutants: int = 0

    def __str__(self):
        return f"{self.mutants:6} mutants{self.seconds:8.1f} s{self.cpu:8.1f} s of CPU"

    def lead_over(self, other):
        """In mutants a second, by the clock and by CPU time."""
        more = self.mutants / other.mutants
        return more * other.seconds / self.seconds, more * other.cpu / self.cpu


def timed(command, cwd, env=ENV):
    """The CPU time includes processes that outlive their parents, which this one adopts."""
    started, spent = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return Timing(seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - spent)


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


def environment(folder):
    python = str(folder / "venv/bin/python")
    if not os.path.exists(python):
        timed([sys.executable, "-m", "venv", "venv"], folder)
        timed([python, "-m", "pip", "install", *PACKAGES], folder)
        # A developer has run pytest before, which compiles its plugins. oxmutate may not write there.
        timed([python, "-m", "pytest", "-VV"], folder)
    return python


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


def fresh_copy(project, purpose):
    copy = project.with_name(f"{project.name}-{purpose}")
    shutil.rmtree(copy, ignore_errors=True)
    return shutil.copytree(project, copy)


def suite(name, python):
    return [python, "-m", "pytest", "-q", "-o", "addopts=", PROJECTS[name][2]]


def run_mutmut(name, project, python):
    _, sources, tests = PROJECTS[name]
    copy = fresh_copy(project, "mutmut")
    settings = {
        "source_paths": [sources],
        "pytest_add_cli_args_test_selection": [tests],
        "pytest_add_cli_args": TUNING,
        "also_copy": [
            tests,
            *(
                path.name
                for pattern in (".pytest.ini", "LICENSE*", "*.egg-info")
                for path in copy.glob(pattern)
            ),
        ],
    }
    with open(copy / "pyproject.toml", "a") as file:
        file.write("\n[tool.mutmut]\n" + "".join(f"{key} = {json.dumps(v)}\n" for key, v in settings.items()))
    timing = timed([str(Path(python).with_name("mutmut")), "run", "--max-children", "2"], copy)
    metas = (json.loads(path.read_text()) for path in copy.glob("mutants/**/*.meta"))
    return replace(timing, mutants=sum(len(meta["exit_code_by_key"]) for meta in metas))


def run_oxmutate(copy, *options):
    timing = timed([*OXMUTATE, *options], copy)
    files = json.loads((copy / "reports/mutation/mutation.json").read_text())["files"]
    return replace(timing, mutants=sum(len(file["mutants"]) for file in files.values()))


def options_for(name, python):
    return "--mutate", f"{PROJECTS[name][1]}/**/*.py", "--test-command", shlex.join(suite(name, python))


def speed(args, folder):
    python, leads = environment(folder), []
    for name in args.projects or PROJECTS:
        project = fetch(name, folder, python)
        if args.only != "mutmut":
            ours = run_oxmutate(fresh_copy(project, "oxmutate"), *options_for(name, python))
            print(f"{name:18}oxmutate{ours}", flush=True)
        if args.only != "oxmutate":
            theirs = run_mutmut(name, project, python)
            print(f"{name:18}mutmut  {theirs}", flush=True)
        if not args.only:
            leads.append(ours.lead_over(theirs))
            print("{:18}{:.1f} times by the clock, {:.1f} by CPU time".format(name, *leads[-1]), flush=True)
    if leads:
        means = map(statistics.geometric_mean, zip(*leads, strict=True))
        print("geometric mean: {:.1f} times by the clock, {:.1f} by CPU time".format(*means))


def shortcuts(args, folder):
    python = environment(folder)
    for (name, sample), own in SAMPLES.items():
        if not (wanted := [it for it in own if it in (args.shortcuts or own)]):
            continue
        project, command = fetch(name, folder, python), shlex.join(suite(name, python))
        options = ("--mutate", f"{PROJECTS[name][1]}/{sample}", "--test-command", command)
        on = run_oxmutate(copy := fresh_copy(project, "shortcuts"), *options)
        print(f"{name} {sample}\n  {'all on':22}{on}", flush=True)
        expected = detected(copy)
        for shortcut in wanted:
            off = run_oxmutate(fresh_copy(project, "shortcuts"), *options, "--no-shortcut", shortcut)
            saved = "saves {:.0%} by the clock, {:.0%} by CPU".format(
                *(1 - 1 / it for it in on.lead_over(off))
            )
            print(f"  {shortcut:22}{off}  {saved}, {len(expected ^ detected(copy))} differ", flush=True)


def detected(copy):
    files = json.loads((copy / "reports/mutation/mutation.json").read_text())["files"].values()
    return {it["id"] for file in files for it in file["mutants"] if it["status"] in ("Killed", "Timeout")}


def change_a_function(path, choices, is_test):
    """Give a function one more statement, or a test a twin under another name."""
    files = [path] if path.is_file() else sorted(path.rglob("*.py"))
    file, node = choices.choice(
        [
            (file, node)
            for file in files
            for node in ast.walk(ast.parse(file.read_bytes()))
            if isinstance(node, ast.FunctionDef)
            and node.name.startswith("test") == is_test
            and node.body[-1].lineno > node.lineno
        ]
    )
    lines = file.read_text().splitlines(keepends=True)
    if is_test:
        twin = "".join(lines[min(each.lineno for each in (node, *node.decorator_list)) - 1 : node.end_lineno])
        lines.insert(node.end_lineno, twin.replace(f"def {node.name}", f"def {node.name}_{len(lines)}", 1))
    else:
        last = node.body[-1]
        lines.insert(last.lineno - 1, f"{' ' * last.col_offset}edited = None\n")
    file.write_text("".join(lines))


def reuse(args, folder):
    python = environment(folder)
    for name in args.projects or PROJECTS:
        copy, options = fresh_copy(fetch(name, folder, python), "reuse"), options_for(name, python)
        first, unchanged = run_oxmutate(copy, *options), run_oxmutate(copy, *options)
        # The first plain run fills the caches of bytecode.
        plain = [timed(suite(name, python), copy, {**ENV, "PYTHONPATH": "src"}) for _ in range(2)][-1]
        print(f"{name:18}first{first}")
        print(
            f"{name:18}unchanged: {unchanged.seconds / plain.seconds:.1f} plain runs of {plain.seconds:.1f} s"
        )
        choices = random.Random(0)
        for label, place, is_test in (("an edit", 1, False), ("a new test", 2, True)):
            shares = []
            for _ in range(EDITS):
                change_a_function(copy / PROJECTS[name][place], choices, is_test)
                shares.append(run_oxmutate(copy, *options).seconds / first.seconds)
            middle = statistics.median(shares)
            print(f"{name:18}{label}: median {middle:.2f} of the first, worst {max(shares):.2f}", flush=True)


def django(args, folder):
    left_out = shutil.ignore_patterns("reports", ".venv")
    warm, fresh = (shutil.copytree(args.folder, folder / name, ignore=left_out) for name in ("warm", "fresh"))
    python, chosen = os.path.abspath(args.python), ["--mutate", args.mutate] if args.mutate else []
    ours = run_oxmutate(warm, "--fresh", "--python", python, *chosen)
    print(f"warm {ours}", flush=True)
    # `&&` keeps oxmutate from recognising the command.
    command = f"true && {shlex.quote(python)} manage.py test --failfast"
    theirs = run_oxmutate(fresh, "--fresh", "--test-command", command, *chosen)
    print(f"fresh{theirs}")
    print("{:.1f} times by the clock, {:.1f} by CPU time".format(*ours.lead_over(theirs)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(required=True)
    for measure in (speed, shortcuts, reuse, django):
        part = parts.add_parser(measure.__name__)
        part.set_defaults(measure=measure)
        part.add_argument("--keep", type=Path, help="a folder that keeps the downloads and the reports")
        if measure is django:
            part.add_argument("--mutate", help="only these files, since fresh processes are slow")
            part.add_argument("folder", type=Path, help="where manage.py is")
            part.add_argument("python", help="an interpreter that has the project's requirements")
        elif measure is shortcuts:
            part.add_argument("shortcuts", nargs="*", metavar="SHORTCUT")
        else:
            part.add_argument("projects", nargs="*", metavar="PROJECT", help=", ".join(PROJECTS))
        if measure is speed:
            part.add_argument("--only", choices=["oxmutate", "mutmut"])
    args = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        args.measure(args, folder)


if __name__ == "__main__":
    main()
