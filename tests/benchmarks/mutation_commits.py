"""What oxmutate costs on the lines of a real commit, in runs of the project's own suite. Linux only.

    python tests/benchmarks/mutation_commits.py [--keep FOLDER] [--earlier FOLDER] [--only RUN] [PROJECT ...]

For each project it times the plain suite at the commit, and then `oxmutate run --since` the commit's parent:

    warm     after a run at the parent, on a few lines of another file
    cold     with nothing stored
    earlier  with nothing stored, by the release that is checked out in the folder of --earlier

`--without SHORTCUT` adds a cold run with that shortcut off.
`tried` is the time until every mutant has met the tests that run its line, `confirmed` until the run ends.
It clones the projects and installs their packages, unless --keep has them. valtio and jotai need Node 22.
"""

import argparse
import ctypes
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PYTEST = ".venv/bin/python -m pytest -q"
PIP = "python3 -m venv .venv && .venv/bin/pip install -q"
NPM = "npm install --silent --ignore-scripts --legacy-peer-deps --no-save"
PR_SET_CHILD_SUBREAPER = 36
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class Project:
    repository: str
    commit: str
    test: str
    install: str
    other_lines: str
    """What the run before the warm one mutates."""


PROJECTS = {
    "click": Project(
        "pallets/click", "07c909f2", PYTEST, f"{PIP} -e . pytest", "src/click/formatting.py:14-22"
    ),
    "microblog-api": Project(
        "miguelgrinberg/microblog-api",
        "442c0fb",
        PYTEST,
        f"{PIP} -r requirements.txt pytest",
        "api/errors.py:10-16",
    ),
    "healthchecks": Project(
        "healthchecks/healthchecks",
        "456e846d",
        ".venv/bin/python manage.py test hc.integrations",
        f"{PIP} -r requirements.txt time-machine apprise braintree minio",
        "hc/lib/date.py::format_hms",
    ),
    "starlette": Project(
        "encode/starlette",
        "9f7ec2eb",
        # Two tests of file permissions fail for root.
        f"{PYTEST} -k 'not permission'",
        f"{PIP} -e '.[full]' pytest==8.4.1 trio==0.30.0 anyio==4.10.0",
        "starlette/config.py::Config.get",
    ),
    "bt": Project(
        "pmorissette/bt",
        "ca01524",
        f"{PYTEST} tests",
        # Installing bt itself would compile the file that the commit changes.
        f"{PIP} cython ffn pyprind tqdm pytest pytest-benchmark",
        "bt/algos.py::RunOnce.__call__",
    ),
    "ffn": Project(
        "pmorissette/ffn",
        "cdb4d6b",
        f"{PYTEST} tests",
        f"{PIP} -e . pytest pytest-benchmark",
        "ffn/utils.py::fmtp",
    ),
    "luxon": Project(
        "moment/luxon", "765f90bf", "TZ=America/New_York npx jest", NPM, "src/zones/fixedOffsetZone.js:14-22"
    ),
    "valtio": Project(
        "pmndrs/valtio",
        "c24a93a",
        "npx vitest run",
        f"{NPM} && {NPM} @testing-library/dom",
        "src/vanilla/utils/subscribeKey.ts",
    ),
    "jotai": Project("pmndrs/jotai", "e0afc70d", "npx vitest run", NPM, "src/vanilla/utils/atomWithLazy.ts"),
    "commander": Project("tj/commander.js", "201d9324", "npx jest", NPM, "lib/error.js"),
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float

    def __sub__(self, other):
        return Cost(self.seconds - other.seconds, self.cpu - other.cpu)

    def __truediv__(self, other):
        return Cost(self.seconds / other.seconds, self.cpu / other.cpu)

    def __str__(self):
        return f"{self.seconds:5.1f} ({self.cpu:4.1f} by CPU)"


def now():
    """The clock, and the CPU time of all our descendants, living or dead."""
    parents, ticks = {}, {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            pid = int(stat.parent.name)
            parents[pid], ticks[pid] = int(fields[1]), sum(map(int, fields[11:15]))
    family = [os.getpid()]
    for ancestor in family:
        family += [pid for pid, parent in parents.items() if parent == ancestor]
    living = sum(ticks[pid] for pid in family[1:]) / os.sysconf("SC_CLK_TCK")
    return Cost(time.perf_counter(), living + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))


def shell(command, folder, env=ENV):
    started = now()
    # Linux shares a busy machine between sessions, and each of oxmutate's workers has its own.
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        check=False,
        start_new_session=True,
    )
    if done.returncode:
        sys.exit(f"`{command}` failed in {folder}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return now() - started


def mutate(project, folder, *arguments, release=None, confirm=True):
    """The costs until every mutant was tried and until the end, and the result's `data` if it has one."""
    command = [sys.executable, "-P", "-m", "oxmutate", "run", "--json", "--progress", "--concurrency", "2"]
    command += ["--test-command", project.test, *arguments]
    env = ENV | ({"PYTHONPATH": str(release / "servers")} if release else {})
    started, tried = now(), None
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=subprocess.PIPE) as process:
            for line in process.stderr:
                if not line.startswith(b"{"):
                    print(f"    {line.decode().strip()}")
                elif not tried and (event := json.loads(line))["done"] == event["total"]:
                    tried = now() - started
                    if not confirm:
                        process.terminate()
        if tried and not confirm:
            return tried, None, None
        output.seek(0)
        result = json.load(output)
    if not result["ok"]:
        sys.exit(f"oxmutate failed in {folder}: {result['error']}")
    ended = now() - started
    return tried or ended, ended, result["data"]


def forget(folder):
    for stored in (".git/oxmutate", "reports/mutation"):
        shutil.rmtree(folder / stored, ignore_errors=True)


def replay(name, folder, runs, options):
    """Each run's costs, in runs of the suite."""
    project, costs = PROJECTS[name], {}
    if not folder.exists():
        shell(f"git clone -q https://github.com/{project.repository} {name}", folder.parent)
        shell(f"git checkout -q {project.commit} && {project.install}", folder)
    if "warm" in runs:
        forget(folder)
        shell(f"git checkout -q {project.commit}~1", folder)
        mutate(project, folder, "--mutate", project.other_lines, confirm=False)
    shell(f"git checkout -q {project.commit}", folder)
    # The suite is timed with its caches filled, as a developer has them.
    timed_before, env = folder / ".git/suite-has-run", ENV | {"PYTHONPATH": "src"}
    if not timed_before.exists():
        shell(project.test, folder, env)
        timed_before.touch()
    suite = shell(project.test, folder, env)
    print(f"{name}: the suite takes {suite} seconds, at a load of {os.getloadavg()[0]:.1f}", flush=True)
    slowest = 0
    for run in runs:
        if run != "warm":
            forget(folder)
        is_cut = options.brief and run == "earlier" and slowest
        limit = f"{1.2 * slowest if is_cut else options.patience * suite.seconds:.0f}s"
        lines = ("--mutate", options.mutate) if options.mutate else ("--since", "HEAD~1")
        arguments = (*lines, "--max-time", limit, "--report-dir", f"reports/mutation-{run}")
        arguments += ("--no-shortcut", run) if run in options.without else ()
        release = options.earlier.resolve() if run == "earlier" else None
        confirm = not options.brief or run in ("warm", "earlier")
        tried, ended, data = mutate(project, folder, *arguments, release=release, confirm=confirm)
        costs[run] = tried / suite
        if not data:
            print(f"{name:14}{run:8}{'':25}  tried {tried / suite}", flush=True)
            continue
        counts = data["counts"]
        slowest = max(slowest, ended.seconds)
        left = counts["pending"] + counts.get("unconfirmed", 0)
        print(
            f"{name:14}{run:8}{counts['total']:4} mutants{counts['survived']:3} survivors"
            f"  tried {tried / suite}  confirmed {ended / suite}" + f"  out of time for {left}" * bool(left),
            flush=True,
        )
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("projects", nargs="*", metavar="PROJECT", help=", ".join(PROJECTS))
    parser.add_argument("--keep", type=Path, help="where the projects are kept between runs")
    parser.add_argument("--earlier", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--only", action="append", choices=["warm", "cold", "earlier"])
    parser.add_argument("--without", action="append", default=[], metavar="SHORTCUT")
    parser.add_argument("--mutate", help="these lines in place of the commit's")
    parser.add_argument("--patience", type=float, default=30, help="stop after this many runs of the suite")
    parser.add_argument(
        "--brief",
        action="store_true",
        help="confirm only in the warm run, and stop the earlier release once it is behind",
    )
    options = parser.parse_args()
    wanted = options.only or ["warm", "cold", "earlier"]
    runs = [it for it in ("warm", "cold", "earlier") if it in wanted and (it != "earlier" or options.earlier)]
    runs += options.without
    # Workers that outlive their parents become ours, so that their CPU time is counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as temporary:
        home = (options.keep or Path(temporary)).resolve()
        home.mkdir(exist_ok=True)
        costs = [replay(name, home / name, runs, options) for name in options.projects or PROJECTS]
    for run in runs:
        clock, cpu = [it[run].seconds for it in costs], [it[run].cpu for it in costs]
        median, worst = (Cost(pick(clock), pick(cpu)) for pick in (statistics.median, max))
        print(f"{run}: tried in a median of {median}, and {worst} at worst")


if __name__ == "__main__":
    main()
