"""`oxmutate survivors` on a report of 100,000 mutants, beside `json.load` of the same file.

    python tests/benchmarks/survivors.py

Each is a whole fresh process, less the same process on a report of one file, which takes start-up aside.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES, MUTANTS_EACH, TESTS, ROUNDS = 500, 200, 2000, 7
STATUSES = ["Killed"] * 14 + ["Survived"] * 4 + ["NoCoverage", "Timeout"]

LOAD = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))"]
SURVIVORS = [sys.executable, "-P", "-m", "oxmutate", "survivors", "--json"]
COMMANDS = {
    "json.load": LOAD,
    "first page of 50": [*SURVIVORS, "--limit", "50", "--report"],
    "late page, --detail": [*SURVIVORS, "--limit", "50", "--offset", "24000", "--detail", "--report"],
    "all 25,000": [*SURVIVORS, "--report"],
}


def write_report(path, files):
    rng = random.Random(0)

    def mutant(file, line):
        status = rng.choice(STATUSES)
        return {
            "id": str(file * MUTANTS_EACH + line),
            "mutatorName": "EqualityOperator",
            "replacement": f"value > {line}",
            "status": status,
            "coveredBy": [] if status == "NoCoverage" else [str(rng.randrange(TESTS)) for _ in range(3)],
            "location": {"start": {"line": line, "column": 5}, "end": {"line": line, "column": 17}},
        }

    lines = range(1, MUTANTS_EACH + 1)
    source = "".join(f"if (value >= {line:<3}) count++;\n" for line in lines)
    report = {
        "schemaVersion": "1.0",
        "thresholds": {"high": 80, "low": 60},
        "files": {
            f"src/f{n}.js": {
                "language": "javascript",
                "source": source,
                "mutants": [mutant(n, i) for i in lines],
            }
            for n in range(files)
        },
        "testFiles": {"all.test.js": {"tests": [{"id": str(n), "name": f"test {n}"} for n in range(TESTS)]}},
    }
    path.write_text(json.dumps(report))


def seconds(command, report):
    started = time.perf_counter()
    subprocess.run([*command, report], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.json"), Path(folder, "small.json")
        write_report(large, FILES)
        write_report(small, 1)
        print(f"{FILES * MUTANTS_EACH:,} mutants, {large.stat().st_size / 1e6:.0f} MB, median of {ROUNDS}")
        times = {name: [] for name in COMMANDS}
        for _ in range(ROUNDS):
            for name, command in COMMANDS.items():
                times[name].append(seconds(command, large) - seconds(command, small))
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, median in medians.items():
        print(f"{name:20} {median:6.3f} s  {median / medians['json.load']:5.2f}x")


if __name__ == "__main__":
    main()
